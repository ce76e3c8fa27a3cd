"""Learns the species of Fisher's irises."""

from pathlib import Path

import torch
from sklearn.datasets import load_iris

import nesy
from experiments.examples.common import Figures, halves, minimize, mlp, share, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))


def run(seed: int, steps: int = 200) -> Figures:
    torch.manual_seed(seed)
    sizes, labels = map(torch.tensor, load_iris(return_X_y=True))
    (flowers, species), (test_flowers, test_species) = halves(sizes.float(), labels)
    theory = KB.compile("log").bind(isOf=nesy.softmax(mlp(4, 3)))
    minimize(lambda: theory(Flower=flowers, species=species).loss, theory, steps)
    return {"accuracy": share(theory.query("isOf", Flower=test_flowers).argmax(1) == test_species)}


if __name__ == "__main__":
    show(map(run, range(5)))
