"""Learns whether a handwritten digit is even or odd, and small or large, from positive examples alone."""

from pathlib import Path

import torch
from sklearn.datasets import load_digits

import nesy
from experiments.examples.common import Figures, halves, minimize, mlp, share, show

KB = nesy.load(Path(__file__).with_suffix(".kb"))


def run(seed: int, steps: int = 200) -> Figures:
    pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
    tags = torch.stack([digits % 2 == 0, digits % 2 == 1, digits < 5, digits >= 5], 1)

    def tags_right(without: list[str]) -> float:
        torch.manual_seed(seed)
        (images, tagged), (test_images, test_tagged) = halves(pixels.float() / 16, tags)
        theory = KB.compile(without=without).bind(has=nesy.multilabel(mlp(64, 4)))
        minimize(lambda: theory(Image=images, tagged=tagged).loss, theory, steps)
        return share((theory.query("has", Image=test_images) > 0.5) == test_tagged)

    return {"tags right": tags_right([]), "without the rule": tags_right(["exclusion"])}


if __name__ == "__main__":
    show(map(run, range(5)))
