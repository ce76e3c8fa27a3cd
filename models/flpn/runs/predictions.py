"""What a run says of an image, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

REASONS = 3


@dataclass(frozen=True)
class Guess:
    name: str
    score: float  # after calibration
    seen: bool
    attributes: tuple[str, ...]  # those that speak most for it


@dataclass(frozen=True)
class Prediction:
    image: Path | Image
    guesses: tuple[Guess, ...]  # the best first

    @property
    def name(self) -> str:
        return self.guesses[0].name


def salience(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each value's excess over the mean of its column in `table`, as a share of that column's range."""
    spread = np.ptp(table, axis=0)
    return (rows - table.mean(axis=0)) / np.where(spread > 0, spread, np.inf)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The classes that an image may be taken for."""

    names: Sequence[str]
    seen: np.ndarray  # [C]
    attributes: np.ndarray  # [C, A]
    attribute_names: Sequence[str]
    salience: np.ndarray  # [C, A]: beside the run's own table, so that an added class changes no other's

    def implied_attributes(self, probabilities: Tensor) -> Tensor:
        """[n, A]: how likely each image is to be of a class that has more of an attribute than is usual."""
        return probabilities @ torch.from_numpy(self.salience > 0).float()

    def guesses(self, scores: Tensor, shown: Tensor, top: int) -> list[tuple[Guess, ...]]:
        """Each image's best classes, with the attributes that both mark the class and are `shown` [n, A]."""
        best = scores.topk(min(top, len(self.names)))
        marks = torch.from_numpy(self.salience)
        support = (shown[:, None] * marks[best.indices]).topk(min(REASONS, marks.shape[1]))
        reasons = support.indices.where(support.values > 0, -1)
        by_image = zip(best.indices.tolist(), best.values.tolist(), reasons.tolist(), strict=True)
        return [tuple(map(self._guess, *of_image)) for of_image in by_image]

    def _guess(self, label: int, score: float, reasons: list[int]) -> Guess:
        attributes = tuple(self.attribute_names[reason] for reason in reasons if reason >= 0)
        return Guess(self.names[label], score, bool(self.seen[label]), attributes)
