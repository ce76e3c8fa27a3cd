"""Constraints as a user writes them, with their data. Some need a data folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, cycle
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

import nesy
from experiments.benchmark import probability_peers as peers

BATCH, BATCHES = 64, 4
IMPOSSIBLE = -1e4  # as a logarithm; -inf would give NaN gradients


def _coins(logits: Tensor) -> tuple[Tensor, Tensor | None]:
    return logsigmoid(logits), logsigmoid(-logits)


def _dice(logits: Tensor) -> tuple[Tensor, Tensor | None]:
    return logits.log_softmax(-1).flatten(1), None


@dataclass(frozen=True)
class Task:
    """Its one pred is `on`, whose first argument is the example."""

    name: str
    kb: str
    shape: tuple[int, ...]  # of one example's logits
    wrapper: Callable[[Tensor], Any] = nesy.sigmoid
    data: dict[str, Any] = field(default_factory=dict)
    sdd: Callable[[], Any] | None = None
    literals: Callable[[Tensor], tuple[Tensor, Tensor | None]] = _coins  # the SDD's, as logarithms
    fresh: Callable[[], dict[str, Any]] = dict  # data that differs from step to step


def addition(places: int) -> Task:
    """Every step has new totals."""
    digits = torch.randint(10, (2, BATCHES, BATCH, places), generator=torch.Generator().manual_seed(0))
    batches = (digits * 10 ** torch.arange(places)).sum((0, 3))
    ours, theirs = cycle(batches), cycle(batches)
    kb = f"""
        sort X  sort Place = 0..{places - 1}  sort Side = 0..1  sort Digit = 0..9
        func total(X): Int  pred on(X, Place, Side, Digit)
        axiom adds: forall x in X: exists {", ".join(f"a{i}, b{i}" for i in range(places))} in Digit
            where {" + ".join(f"{10**i} * (a{i} + b{i})" for i in range(places))} == total(x):
            {" and ".join(f"on(x, {i}, 0, a{i}) and on(x, {i}, 1, b{i})" for i in range(places))}
    """

    def literals(logits: Tensor) -> tuple[Tensor, Tensor | None]:
        totals = next(theirs)[:, None]
        spelled, carry = totals // 10 ** torch.arange(places) % 10, totals >= 10**places
        inputs = torch.where(spelled[:, :, None, None] == torch.arange(10), 0, IMPOSSIBLE)
        positive = torch.cat([logits.log_softmax(-1), inputs], 2).flatten(1)
        negative = torch.cat([torch.zeros_like(positive), IMPOSSIBLE * carry], 1)
        return torch.cat([positive, IMPOSSIBLE * ~carry], 1), negative

    name, sdd = f"addition of {places} digits", partial(peers.addition, places)
    return Task(name, kb, (places, 2, 10), nesy.softmax, {}, sdd, literals, lambda: {"total": next(ours)})


def road(folder: Path) -> Task:
    lines = (folder / "road_r" / "requirements_dimacs.txt").read_text().splitlines()[1:]
    rows = [[int(word) for word in line.split()[:-1]] for line in lines if line.strip()]
    clauses = (" or ".join(f"{'not ' * (n < 0)}on(x, {abs(n)})" for n in row) for row in rows)
    kb = "sort X  sort Label = 1..41  pred on(X, Label)  axiom all: forall x in X: "
    kb += " and ".join(f"({clause})" for clause in clauses)
    return Task("ROAD-R's 243 clauses", kb, (41,), sdd=lambda: peers.clauses(rows, 41))


def sudoku(box: int) -> Task:
    n = box * box
    kb = f"""
        sort X  sort Cell = 0..{n * n - 1}  sort Digit = 1..{n}  pred on(X, Cell, Digit)
        def box(c: Cell) = c // {n * box} * {box} + c % {n} // {box}
        def peers(c: Cell, e: Cell) = c // {n} == e // {n} or c % {n} == e % {n} or box(c) == box(e)
        axiom apart: forall x in X: forall c, e in Cell, d in Digit where c < e and peers(c, e):
            not (on(x, c, d) and on(x, e, d))
    """
    places = [(c // n, n + c % n, 2 * n + c // (n * box) * box + c % n // box) for c in range(n * n)]
    pairs = [(a, b) for a, b in combinations(range(n * n), 2) if set(places[a]) & set(places[b])]
    return Task(f"{n}×{n} Sudoku", kb, (n * n, n), nesy.softmax, {}, lambda: peers.sudoku(pairs), _dice)


HIERARCHY = """
    sort X  sort Label  rel under(Label, Label)  pred on(X, Label)
    axiom up: forall x in X: forall c, d in Label where under(c, d): on(x, c) -> on(x, d)
"""


def hierarchy_edges(folder: Path, name: str) -> tuple[list[tuple[int, int]], int]:
    """Each child with a parent, in a shuffled numbering, and how many labels there are."""
    lines = (folder / "hierarchies" / f"cellcycle_{name}.train.arff").read_text().splitlines()
    paths = next(line for line in lines if "hierarchical" in line).split()[-1].split(",")
    pairs = [(path if name == "FUN" else path.rpartition("/")[2], path.rpartition("/")[0]) for path in paths]
    labels = list(dict.fromkeys(child for child, _ in pairs))
    Random(0).shuffle(labels)
    number = {label: at for at, label in enumerate(labels)}
    return [(number[child], number[parent]) for child, parent in pairs if parent in number], len(labels)


def hierarchy(folder: Path, name: str) -> Task:
    edges, labels = hierarchy_edges(folder, name)
    parents = dict(edges)
    data = {"under": nesy.tuples(torch.tensor(list(parents.items())))}
    title = f"tree of {labels:,} labels"
    return Task(title, HIERARCHY, (labels,), data=data, sdd=lambda: peers.hierarchy(parents, labels))


def grid_edges(side: int) -> list[tuple[int, int]]:
    nodes = range(side * side)
    return [(a, b) for a in nodes for b in (a + 1, a + side) if b in nodes and (b - a == side or b % side)]


def grid(side: int) -> Task:
    edges = grid_edges(side)
    kb = """
        sort X  sort Node  sort Edge  func tail(Edge): Node  func head(Edge): Node  pred on(X, Edge)
        def reach(x: X, n: Node) = n == 0 or exists e in Edge where head(e) == n or tail(e) == n:
            on(x, e) and reach(x, head(e) + tail(e) - n)
        axiom linked: forall x in X: reach(x, size(Node) - 1)
    """
    data = dict(zip(("tail", "head"), torch.tensor(edges).T.contiguous(), strict=True), Node=side * side)
    name = f"corner to corner, {side}×{side}"
    return Task(name, kb, (len(edges),), data=data, sdd=lambda: peers.reachability(edges, side * side))


def at_most() -> Task:
    kb = "sort X  sort Tag  pred on(X, Tag)  axiom few: forall x in X: count(t in Tag: on(x, t)) <= 10"
    return Task("at most 10 of 200", kb, (200,), sdd=lambda: peers.at_most(10, 200))


def tasks(folder: Path | None) -> Iterator[Task]:
    yield from (addition(2), addition(15), sudoku(2), grid(5), grid(6), at_most())
    if folder and folder.is_dir():
        yield from (road(folder), hierarchy(folder, "FUN"), hierarchy(folder, "GO"))
