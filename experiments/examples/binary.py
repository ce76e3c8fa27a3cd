"""Learns which points of a square lie in a disc."""

from pathlib import Path

import torch

import nesy
from experiments.examples.common import Figures, halves, minimize, mlp, share, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))


def run(seed: int, steps: int = 300) -> Figures:
    torch.manual_seed(seed)
    square = 2 * torch.rand(1000, 2) - 1
    (points, positive), (test_points, test_positive) = halves(square, square.norm(dim=1) < 0.7)
    theory = KB.compile().bind(inside=nesy.sigmoid(mlp(2, 1)))
    minimize(lambda: theory(Point=points, positive=positive).loss, theory, steps)
    return {"accuracy": share((theory.query("inside", Point=test_points) > 0.5) == test_positive)}


if __name__ == "__main__":
    show(map(run, range(5)))
