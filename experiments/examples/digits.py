"""Handwritten digits and a network that reads them, for the addition and Sudoku examples."""

import gzip
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
import typer
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

SIDE = 28
SHIFT = 2

MnistFolder = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, help="Holds t10k-*-ubyte.gz. Default: scikit-learn's digits."),
]


Validation = Annotated[bool, typer.Option(help="Score the validation images in place of the test images.")]


class Digits(NamedTuple):
    images: Tensor  # [n, SIDE, SIDE]
    labels: Tensor


def load(mnist: Path | None, validation: bool = False) -> tuple[Digits, Digits]:
    """60% of the images to train on, and 30% to test on or else the other 10%, to choose settings."""
    images, labels = _mnist(mnist) if mnist else _bundled()
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    train, held_back, test = order.tensor_split([len(order) * 6 // 10, len(order) * 7 // 10])
    scored = held_back if validation else test
    return Digits(images[train], labels[train]), Digits(images[scored], labels[scored])


def _mnist(folder: Path) -> Digits:
    def read(name: str, header: int) -> Tensor:
        path = folder / f"t10k-{name}-ubyte.gz"
        if not path.is_file():
            raise typer.BadParameter(f"{path} is missing.", param_hint="--mnist")
        return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header))

    return Digits(read("images-idx3", 16).view(-1, SIDE, SIDE) / 255, read("labels-idx1", 8).long())


def _bundled() -> Digits:
    """Enlarged from 8×8 to MNIST's 20×20 within a margin."""
    bundled = load_digits()
    images = interpolate(torch.tensor(bundled.images).float()[:, None] / 16, 20, mode="bilinear")
    return Digits(pad(images[:, 0], (4, 4, 4, 4)), torch.tensor(bundled.target))


class Reader(nn.Module):
    """A LeNet, from [..., SIDE, SIDE] to [..., classes]. It shifts the images that it trains on."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 8, 5), nn.MaxPool2d(2), nn.BatchNorm2d(8), nn.ELU()),
            *(nn.Conv2d(8, 16, 5), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ELU()),
            *(nn.Flatten(), nn.Linear(256, 100), nn.BatchNorm1d(100), nn.ELU(), nn.Linear(100, classes)),
        ).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        batch = images.reshape(-1, 1, SIDE, SIDE)
        if self.training:
            views = pad(batch, [SHIFT] * 4).unfold(2, SIDE, 1).unfold(3, SIDE, 1)
            down, right = torch.randint(2 * SHIFT + 1, (2, len(batch)))
            batch = views[torch.arange(len(batch)), :, down, right]
        return self.layers(batch).unflatten(0, images.shape[:-2])

    @torch.no_grad()
    def read(self, images: Tensor) -> Tensor:
        return self.eval()(images).argmax(-1)
