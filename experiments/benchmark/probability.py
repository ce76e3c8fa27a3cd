"""Exact probabilities beside KLay and a CRF by hand. A whole run rewrites the tables of docs/probability.md.

python -m experiments.benchmark.probability --data FOLDER
"""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

import nesy
from experiments.benchmark import page, probability_peers, probability_tagging
from experiments.benchmark.probability_deepproblog import addition_loss
from experiments.benchmark.probability_shapes import shapes
from experiments.benchmark.probability_tasks import BATCH, Task, addition, tasks

DOCS = Path(__file__).parents[2] / "docs"
ROUNDS, ROUND_SECONDS = 5, 0.08
FEW = 4  # examples for DeepProbLog, which needs seconds and 100 MB to compile each

Step = Callable[[], Tensor]


def seconds(step: Callable[[], object]) -> float:
    """Of the processor, on one thread."""
    start = time.process_time()
    step()
    return time.process_time() - start


def medians(steps: dict[str, Callable[[], object]]) -> dict[str, float]:
    """In ms. Contenders take turns, so that drift hits all."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(ROUNDS):
        for name, step in steps.items():
            end = time.process_time() + ROUND_SECONDS
            while time.process_time() < end:
                times[name].append(seconds(step))
    return {name: 1e3 * statistics.median(taken) for name, taken in times.items()}


def with_gradient(loss_of: Step, logits: Tensor) -> Callable[[], tuple[Tensor, Tensor]]:
    def step() -> tuple[Tensor, Tensor]:
        loss = loss_of()
        return loss.detach(), torch.autograd.grad(loss, logits)[0]

    return step


def agree(ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> bool:
    close = abs(ours[0] - theirs[0]) <= 1e-4 * max(1, abs(ours[0]))
    return bool(close and (ours[1] - theirs[1]).abs().max() <= 1e-3 * ours[1].abs().max())


def started(task: Task, batch: int = BATCH) -> tuple[Callable[[], tuple[Tensor, Tensor]], Tensor, float]:
    """nesy's step, its logits, and the seconds from the text to the first gradient."""
    logits = (
        2 * torch.randn(batch, *task.shape, generator=torch.Generator().manual_seed(0))
    ).requires_grad_()
    start = time.process_time()
    theory = nesy.parse(task.kb).compile("probability")
    step = with_gradient(lambda: theory(on=task.wrapper(logits), **task.data, **task.fresh()).loss, logits)
    step()
    return step, logits, time.process_time() - start


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def beside(theirs: float, ours: float) -> str:
    return f"{theirs:.1f} ({theirs / ours:.1f}×)"


def against_klay(task: Task) -> str:
    """KLay runs in logarithms, its default, and in each float type that gives the same loss and gradient."""
    ours, logits, first = started(task)
    assert task.sdd is not None
    task.literals(logits)  # to be at the same batch
    steps = {
        name: with_gradient(lambda loss=loss: loss(*task.literals(logits)), logits)
        for name, loss in probability_peers.losses(task.sdd()).items()
    }
    right = {name: step for name, step in steps.items() if agree(ours(), step())}
    if "logarithms" not in right:
        raise AssertionError(f"{task.name}: nesy gives {ours()[0]}, KLay {steps['logarithms']()[0]}")
    times = medians({"nesy": ours, **right})
    own, fastest = times["nesy"], min(right, key=times.__getitem__)
    return row(
        task.name, f"{own:.2f}", beside(times["logarithms"], own), beside(times[fastest], own), f"{first:.2f}"
    )


def klay_table(data: Path | None, only: str) -> Iterator[str]:
    yield "| Work | nesy, ms | KLay, ms | KLay at its fastest, ms | First call, s |\n|---|--:|--:|--:|--:|"
    yield from (against_klay(task) for task in tasks(data) if only in task.name)


def deepproblog_table(only: str) -> Iterator[str]:
    yield "| Work | nesy, ms | DeepProbLog, ms | DeepProbLog's first call, s |\n|---|--:|--:|--:|"
    if only in "DeepProbLog":
        task = addition(2)
        task = replace(task, data={"total": task.fresh()["total"][:FEW]}, fresh=dict)
        ours, logits, _ = started(task, FEW)
        theirs = with_gradient(addition_loss(logits, task.data["total"]), logits)
        first = seconds(theirs)
        if not agree(ours(), theirs()):
            raise AssertionError(f"nesy gives {ours()[0]}, DeepProbLog {theirs()[0]}")
        yield row(
            task.name,
            f"{medians({'nesy': ours})['nesy']:.2f}",
            f"{1e3 * seconds(theirs):,.0f}",
            f"{first:.0f}",
        )


def shapes_table(only: str) -> Iterator[str]:
    yield "| Constraint | Step, ms | First call, s |\n|---|--:|--:|"
    for task in (task for task in shapes() if only in task.name):
        step, _, first = started(task)
        yield row(task.name, f"{medians({'nesy': step})['nesy']:.1f}", f"{first:.2f}")


def tagging_table(only: str) -> Iterator[str]:
    yield "| Work | nesy, ms | By hand, ms |\n|---|--:|--:|"
    if only in "tagging":
        logits, steps = probability_tagging.steps()
        losses = {name: with_gradient(steps[name], logits) for name in ("loss", "CRF")}
        if not (
            agree(losses["loss"](), losses["CRF"]()) and torch.equal(steps["best"](), steps["Viterbi"]())
        ):
            raise AssertionError("conditioning differs from the CRF or from Viterbi")
        times = medians(steps | losses)
        for work, ours, theirs in (
            ("The loss of a CRF", "loss", "CRF"),
            ("Viterbi's tags", "best", "Viterbi"),
        ):
            yield row(work, f"{times[ours]:.1f}", beside(times[theirs], times[ours]))


def main(
    data: Annotated[Path | None, typer.Option(help="A folder with road_r/ and hierarchies/.")] = None,
    only: Annotated[str, typer.Option(help="Run the rows with this in their name, and write nothing.")] = "",
) -> None:
    torch.set_num_threads(1)
    started(Task("", "sort X pred on(X) axiom a: forall x in X: on(x) <-> on(x)", ()))  # loads the libraries
    tables = {
        "klay": klay_table(data, only),
        "deepproblog": deepproblog_table(only),
        "tagging": tagging_table(only),
        "shapes": shapes_table(only),
    }
    for section, table in tables.items():
        lines = []
        for line in table:
            print(line, flush=True)
            lines.append(line)
        if not only:
            page.rewrite(DOCS / "probability.md", section, "\n".join(lines))


if __name__ == "__main__":
    typer.run(main)
