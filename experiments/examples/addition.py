"""Learns to read digits from the sums of two handwritten numbers, with no label for any digit."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer
from torch import Tensor

import nesy
from experiments.examples.common import Figures, Seeds, share, show
from experiments.examples.digits import Digits, MnistFolder, Reader, Validation, load

KB = nesy.load(Path(__file__).with_suffix(".kb"))
IMAGES_PER_STEP = 128
LEARNING_RATE = 0.01
SHARPNESS = nesy.Schedule(1, step=1, every=3, stop=4)

Logic = Literal["log", "product", "ltntorch"]
# From logits [sum, 2, place, 10], the sums' totals, and the p or α of `exists`.
Loss = Callable[[Tensor, Tensor, float], Tensor]


def loss_of(logic: Logic, places: int) -> Loss:
    if logic == "ltntorch":
        from experiments.examples.addition_ltntorch import loss as by_hand

        return by_hand
    theory = KB.compile(only=[f"digits_{places}"])

    def loss(logits: Tensor, totals: Tensor, sharpness: float) -> Tensor:
        theory.semantics = nesy.Log(alpha=sharpness) if logic == "log" else nesy.Product(p_exists=sharpness)
        return theory(upper=nesy.softmax(logits[:, 0]), lower=nesy.softmax(logits[:, 1]), total=totals).loss

    return loss


def as_sums(rows: Tensor, places: int) -> Tensor:
    """[n, ...] as [sum, 2, place, ...]: each image is in one sum at most."""
    return rows[: len(rows) - len(rows) % (2 * places)].unflatten(0, (-1, 2, places))


def add(digits: Tensor) -> Tensor:
    return (digits * 10 ** torch.arange(digits.shape[2])).sum((1, 2))


def run(train: Digits, test: Digits, places: int, logic: Logic, epochs: int, seed: int) -> Figures:
    torch.manual_seed(seed)
    images, totals = as_sums(train.images, places), add(as_sums(train.labels, places))
    reader, loss = Reader(), loss_of(logic, places)
    steps = len(train.images) // IMAGES_PER_STEP
    optimizer = torch.optim.Adam(reader.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=epochs * steps)
    start = time.process_time()
    for epoch in range(epochs):
        for batch in torch.randperm(len(totals)).tensor_split(steps):
            optimizer.zero_grad()
            loss(reader(images[batch]), totals[batch], SHARPNESS(epoch)).backward()
            optimizer.step()
            schedule.step()
    seconds = (time.process_time() - start) / epochs
    read = reader.read(test.images)
    sums_right = add(as_sums(read, places)) == add(as_sums(test.labels, places))
    return {
        "digits right": share(read == test.labels),
        "sums right": share(sums_right),
        "CPU seconds per epoch": seconds,
    }


def main(
    mnist: MnistFolder = None,
    places: Annotated[Literal[1, 2, 15], typer.Option("--digits", help="Digits in each number.")] = 2,
    logic: Logic = "log",
    epochs: Annotated[int, typer.Option(min=1)] = 12,
    seeds: Seeds = 3,
    validation: Validation = False,
) -> None:
    if logic == "ltntorch" and places > 2:
        raise typer.BadParameter(f"LTNtorch would need 10^{2 * places} cells for each sum.")
    show(run(*load(mnist, validation), places, logic, epochs, seed) for seed in range(seeds))


if __name__ == "__main__":
    typer.run(main)
