"""Learns a vector for each person and a network for each predicate, then asks new questions."""

from pathlib import Path

import torch
from torch import Tensor, nn

import nesy
from experiments.examples.common import Figures, minimize, mlp, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))
PEOPLE, WIDTH = 14, 8
QUESTIONS = ("unscreened_smokers_are_ill", "unscreened_others_are_ill", "friendship_is_transitive")


class OfPairs(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(2 * WIDTH, 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.layers(torch.cat([x, y], 1))


def run(seed: int, steps: int = 200) -> Figures:
    torch.manual_seed(seed)
    theory = KB.compile().bind(
        Person=nn.Parameter(torch.randn(PEOPLE, WIDTH)),
        smokes=nesy.sigmoid(mlp(WIDTH, 1)),
        cancer=nesy.sigmoid(mlp(WIDTH, 1)),
        friends=nesy.sigmoid(OfPairs()),
    )
    minimize(lambda: theory().loss, theory, steps)
    result = theory()
    return {"sat": result.sat.item()} | {name: result.query(name).item() for name in QUESTIONS}


if __name__ == "__main__":
    show(map(run, range(5)))
