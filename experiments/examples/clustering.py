"""Finds four clouds of points."""

from pathlib import Path

import torch
from sklearn.metrics import adjusted_rand_score
from torch import Tensor

import nesy
from experiments.examples.common import Figures, minimize, mlp, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))


def cluster(points: Tensor, steps: int) -> nesy.Result:
    theory = KB.compile("log").bind(Point=points, position=points, belongs=nesy.softmax(mlp(2, 4)))
    minimize(lambda: theory().loss, theory, steps)
    return theory()


def run(seed: int, steps: int = 60, starts: int = 4) -> Figures:
    torch.manual_seed(seed)
    clouds = torch.arange(4).repeat(40)
    centres = torch.tensor([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])
    points = centres[clouds] + 0.15 * torch.randn(len(clouds), 2)
    # As in k-means, one start can merge two clouds. The loss tells which start did best.
    best = min((cluster(points, steps) for _ in range(starts)), key=lambda result: result.loss.item())
    return {"adjusted Rand index": adjusted_rand_score(clouds, best.query("belongs").argmax(1))}


if __name__ == "__main__":
    show(map(run, range(5)))
