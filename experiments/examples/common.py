"""What the examples share: a small network, a training loop, and the printing of results."""

from collections.abc import Callable, Iterable
from statistics import mean
from typing import Annotated

import torch
import typer
from torch import Tensor, nn

Figures = dict[str, float]
Seeds = Annotated[int, typer.Option(min=1, help="How many runs to average.")]


def mlp(inputs: int, outputs: int, width: int = 32) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ELU(), nn.Linear(width, width), nn.ELU(), nn.Linear(width, outputs)
    )


def minimize(loss: Callable[[], Tensor], model: nn.Module, steps: int, rate: float = 0.01) -> None:
    optimizer = torch.optim.Adam(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        schedule.step()


def halves(*columns: Tensor) -> list[tuple[Tensor, ...]]:
    """A random half of the rows to train on, and the others to test on."""
    return [tuple(column[rows] for column in columns) for rows in torch.randperm(len(columns[0])).chunk(2)]


def share(right: Tensor) -> float:
    return right.float().mean().item()


def show(runs: Iterable[Figures]) -> None:
    """Each figure's mean and range over the runs."""
    figures = list(runs)
    for name in figures[0]:
        values = [run[name] for run in figures]
        print(f"{name}: {mean(values):.3f} ({min(values):.3f} to {max(values):.3f})")
