"""Learns a noisy curved surface, with a fuzzy equality in place of a squared error."""

from pathlib import Path

import torch
from sklearn.datasets import make_friedman1
from torch.nn.functional import mse_loss

import nesy
from experiments.examples.common import Figures, halves, minimize, mlp, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))


def run(seed: int, steps: int = 400) -> Figures:
    torch.manual_seed(seed)
    x, y = (torch.tensor(a).float() for a in make_friedman1(1000, 5, noise=1, random_state=seed))
    (points, outcomes), (test_points, test_outcomes) = halves(4 * x - 2, y / 10 - 1.5)
    theory = KB.compile().bind(estimate=mlp(5, 1), close=lambda a, b: torch.exp(-(a - b).abs()))
    minimize(lambda: theory(Point=points, outcome=outcomes).loss, theory, steps)
    error = mse_loss(theory.query("estimate", Point=test_points), test_outcomes)
    return {"variance explained": 1 - (error / test_outcomes.var()).item()}


if __name__ == "__main__":
    show(map(run, range(5)))
