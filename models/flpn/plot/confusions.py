"""Which classes are taken for which."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image

from flpn.plot.pictures import image_address
from flpn.scores import Evaluation

LISTED = 8


@dataclass(frozen=True)
class Mistake:
    actual: str
    actual_is_seen: bool
    predicted: str
    predicted_is_seen: bool
    count: int
    of: int


@dataclass(frozen=True)
class Confusions:
    matrix: str  # a pixel for each pair of classes, the seen ones first
    seen_share: float
    worst: list[Mistake]


def confusions(evaluation: Evaluation) -> Confusions:
    seen, names = evaluation.seen, evaluation.class_names
    counts = np.zeros((len(seen), len(seen)), dtype=np.int32)
    np.add.at(counts, (evaluation.labels, evaluation.predictions()), 1)
    totals = counts.sum(axis=1)
    order = np.argsort(~seen, kind="stable")
    shares = (counts / np.maximum(totals, 1)[:, None])[np.ix_(order, order)]
    # The root keeps rare mistakes visible beside the diagonal.
    pixels = colormaps["Blues"](np.sqrt(shares), bytes=True)

    np.fill_diagonal(counts, 0)
    pairs = sorted(np.argwhere(counts).tolist(), key=lambda pair: -counts[pair[0], pair[1]])[:LISTED]
    worst = [
        Mistake(names[actual], seen[actual], names[taken], seen[taken], counts[actual, taken], totals[actual])
        for actual, taken in pairs
    ]
    return Confusions(image_address(Image.fromarray(pixels), "png"), float(seen.mean()), worst)
