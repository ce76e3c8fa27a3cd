"""Learns to read digits from a few labels, with and without the rules of Sudoku on unlabelled boards."""

from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

import nesy
from experiments.examples.common import Figures, Seeds, minimize, share, show
from experiments.examples.digits import Digits, MnistFolder, Reader, Validation, load

KB = nesy.load(Path(__file__).with_suffix(".kb"))
LABELS_PER_DIGIT = 2


def solved_grid() -> Tensor:
    """[81] digits from 0: one pattern, with its digits, bands, stacks, rows and columns shuffled."""
    rows, columns = (torch.cat([3 * band + torch.randperm(3) for band in torch.randperm(3)]) for _ in "rc")
    return torch.randperm(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9].flatten()


def deal(train: Digits) -> tuple[Tensor, Tensor]:
    """Labelled images [digit, n, ...] and boards [board, 81, ...]. No image is used twice."""
    piles = [train.images[train.labels == digit] for digit in range(1, 10)]
    boards = (min(map(len, piles)) - LABELS_PER_DIGIT) // 9
    dealt = torch.stack([pile[torch.randperm(len(pile))[: LABELS_PER_DIGIT + 9 * boards]] for pile in piles])
    labelled, *hands = dealt.split([LABELS_PER_DIGIT] + [9] * boards, 1)
    # A hand is sorted by digit, so a cell takes the image at its own rank in the grid.
    return labelled, torch.stack([hand.flatten(0, 1)[solved_grid().argsort().argsort()] for hand in hands])


def accuracy(train: Digits, test: Digits, without: list[str], steps: int, seed: int) -> float:
    torch.manual_seed(seed)
    labelled, boards = deal(train)
    labels = torch.arange(1, 10).repeat_interleave(LABELS_PER_DIGIT)
    reader, theory = Reader(classes=9), KB.compile("log", without=without)

    def loss() -> Tensor:
        board = boards[torch.randint(len(boards), ())]
        examples, cells = reader(torch.cat([labelled.flatten(0, 1), board])).split([len(labels), 81])
        return theory(shows=nesy.softmax(examples), label=labels, holds=nesy.softmax(cells[None])).loss

    minimize(loss, reader, steps)
    return share((reader.read(test.images) + 1 == test.labels)[test.labels > 0])


def run(train: Digits, test: Digits, steps: int, seed: int) -> Figures:
    return {
        "labels alone": accuracy(train, test, ["no_digit_twice"], steps, seed),
        "with the rule": accuracy(train, test, [], steps, seed),
    }


def main(
    mnist: MnistFolder = None,
    steps: Annotated[int, typer.Option(min=1)] = 400,
    seeds: Seeds = 5,
    validation: Validation = False,
) -> None:
    show(run(*load(mnist, validation), steps, seed) for seed in range(seeds))


if __name__ == "__main__":
    typer.run(main)
