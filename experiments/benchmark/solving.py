"""Best worlds where counting is too large. Each answer is checked by a method made for its problem.

python -m experiments.benchmark.solving --data FOLDER
"""

import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import networkx as nx
import torch
import typer
from scipy.optimize import linear_sum_assignment
from torch import Tensor

import nesy
from experiments.benchmark import page
from experiments.benchmark.probability_tasks import HIERARCHY, hierarchy_edges, sudoku

PAGE = Path(__file__).parents[2] / "docs" / "probability.md"
ROWS = 16
UNITS = 10**9  # networkx's flows are exact only in integers


class Problem(NamedTuple):
    """Its one pred is `on`, whose first argument is the example. A call has one example."""

    name: str
    kb: str
    calls: list[dict[str, Any]]
    is_best: Callable[[int, Tensor], bool]  # of a call's number and its answer


def hard_sudokus(folder: Path) -> Problem:
    lines = (folder / "sudoku" / "sudoku-top95.txt").read_text().split()
    clues = torch.tensor([[int(cell.replace(".", "0")) for cell in line] for line in lines])
    kb = f"""{sudoku(3).kb}  func clue(X, Cell): Int
        axiom given: forall x in X, c in Cell, d in Digit where clue(x, c) == d: on(x, c, d)"""

    def is_solved(at: int, on: Tensor) -> bool:
        blocks = on.view(3, 3, 3, 3, 9)
        once = all((blocks.sum(dims) == 1).all() for dims in ((0, 1), (2, 3), (1, 3), (4,)))
        return once and bool(((on.long().argmax(1) + 1 == clues[at]) | (clues[at] == 0)).all())

    calls = [{"clue": each[None], "on": nesy.softmax(torch.randn(1, 81, 9))} for each in clues]
    return Problem(f"{len(clues)} hard 9×9 Sudokus", kb, calls, is_solved)


def gene_ontology(folder: Path) -> Problem:
    edges, labels = hierarchy_edges(folder, "GO")
    logits, under = 2 * torch.randn(ROWS, labels, dtype=torch.float64), torch.tensor(edges)

    def is_minimum_cut(at: int, on: Tensor) -> bool:
        graph = nx.DiGraph(edges)  # an edge with no capacity is never cut
        for label, logit in enumerate(logits[at].tolist()):
            graph.add_edge(
                *(("on", label) if logit > 0 else (label, "off")), capacity=round(abs(logit) * UNITS)
            )
        best = logits[at].clamp(min=0).sum() - nx.minimum_cut_value(graph, "on", "off") / UNITS
        return bool((on[under[:, 0]] <= on[under[:, 1]]).all() and abs(logits[at, on].sum() - best) < 1e-4)

    calls = [{"under": nesy.tuples(under), "on": nesy.sigmoid(row[None])} for row in logits]
    return Problem(
        f"Gene Ontology: {labels:,} labels, {len(edges):,} edges", HIERARCHY, calls, is_minimum_cut
    )


def assignment(size: int = 50) -> Problem:
    kb = "sort X  sort N  pred on(X, N, N)  axiom one: forall x in X, b in N: count(a in N: on(x, a, b)) == 1"
    logits = 2 * torch.randn(ROWS, size, size)

    def is_hungarian(at: int, on: Tensor) -> bool:
        return on.nonzero()[:, 1].tolist() == linear_sum_assignment(logits[at], maximize=True)[1].tolist()

    calls = [{"on": nesy.softmax(each[None])} for each in logits]
    return Problem(f"assignment of {size} to {size}", kb, calls, is_hungarian)


def dependency_tree(words: int = 40) -> Problem:
    kb = """sort X  sort Word  pred on(X, Word, Word)
        def rooted(x: X, w: Word) = w == 0 or exists h in Word: on(x, w, h) and rooted(x, h)
        axiom tree: forall x in X, w in Word: rooted(x, w)"""
    logits = 2 * torch.randn(ROWS, words, words)

    def is_arborescence(at: int, on: Tensor) -> bool:
        graph = nx.from_numpy_array(logits[at].T.numpy() + 100, create_using=nx.DiGraph)
        graph.remove_edges_from([*graph.in_edges(0), *nx.selfloop_edges(graph)])
        heads = {(head, word) for word, head in on.nonzero().tolist() if word}
        return heads == set(nx.maximum_spanning_arborescence(graph).edges)

    calls = [{"on": nesy.softmax(each[None])} for each in logits]
    return Problem(f"dependency tree of {words} words", kb, calls, is_arborescence)


def problems(folder: Path | None) -> Iterator[Problem]:
    yield from (assignment(), dependency_tree())
    if folder and folder.is_dir():
        yield from (hard_sudokus(folder), gene_ontology(folder))


def row(problem: Problem) -> str:
    theory, seconds = nesy.parse(problem.kb).compile(), []
    for at, groundings in enumerate(problem.calls):
        start = time.process_time()
        (answer,) = theory.condition(**groundings).best["on"]
        seconds.append(time.process_time() - start)
        if not problem.is_best(at, answer):
            raise AssertionError(f"{problem.name}: the answer to call {at} is not the best world")
    return (
        f"| {problem.name} | {seconds[0]:.2f} | {statistics.median(seconds):.2f} | {max(seconds[1:]):.2f} |"
    )


def main(
    data: Annotated[Path | None, typer.Option(help="A folder with sudoku/ and hierarchies/.")] = None,
    only: Annotated[str, typer.Option(help="Run the rows with this in their name, and write nothing.")] = "",
) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    lines = [
        "| `best` of one example | First call, s | Median, s | Slowest later call, s |\n|---|--:|--:|--:|"
    ]
    print(lines[0])
    for problem in problems(data):
        if only in problem.name:
            lines.append(row(problem))
            print(lines[-1], flush=True)
    if not only:
        page.rewrite(PAGE, "solver", "\n".join(lines))


if __name__ == "__main__":
    typer.run(main)
