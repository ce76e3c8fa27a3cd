"""t-SNE of the test images, and of their attributes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from flpn.plot.pictures import PALETTE, colour
from flpn.plot.sampling import class_marks, sample_images
from flpn.runs import Run
from flpn.scores import Evaluation

IMAGES_PER_CLASS = 25
ATTRIBUTES = 12
IMAGES_FOR_ATTRIBUTES = 60
BATCH = 12  # an image has an embedding for every attribute
FEWEST_POINTS = 8


@dataclass(frozen=True)
class Cluster:
    name: str
    colour: str
    points: list[list[float]]  # within the unit square


def class_clusters(evaluation: Evaluation, seen: bool) -> list[Cluster]:
    """Each image as its scores for all classes, as in the paper."""
    chosen = sample_images(evaluation, seen, classes=len(PALETTE), per_class=IMAGES_PER_CLASS)
    scores = evaluation.scores[chosen]
    return _clusters(
        scores - scores.mean(axis=1, keepdims=True), evaluation.labels[chosen], evaluation.class_names
    )


def attribute_clusters(run: Run, evaluation: Evaluation, seen: bool) -> list[Cluster]:
    """A point for each image and each attribute that its class has."""
    chosen = sample_images(evaluation, seen, IMAGES_FOR_ATTRIBUTES, per_class=IMAGES_FOR_ATTRIBUTES)
    chosen = chosen[:IMAGES_FOR_ATTRIBUTES]
    if not len(chosen):
        return []
    marks = class_marks(run, evaluation)
    attributes = np.argsort(-marks.std(axis=0), kind="stable")[:ATTRIBUTES]
    paths = [evaluation.images[index] for index in chosen]
    embeddings = np.concatenate(
        [
            run.attend(paths[start : start + BATCH]).embeddings[:, attributes]
            for start in range(0, len(paths), BATCH)
        ]
    )
    image, column = np.nonzero(marks[np.ix_(evaluation.labels[chosen], attributes)] > 0)
    return _clusters(embeddings[image, column], attributes[column], run.attribute_names)


def _clusters(vectors: np.ndarray, groups: NDArray[np.int64], names: Sequence[str]) -> list[Cluster]:
    if len(vectors) < FEWEST_POINTS:
        return []
    perplexity = min(30.0, (len(vectors) - 1) / 3)
    points = TSNE(
        perplexity=perplexity, metric="cosine", init="random", max_iter=500, random_state=0
    ).fit_transform(vectors)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    return [
        Cluster(names[group], colour(position), points[groups == group].tolist())
        for position, group in enumerate(np.unique(groups))
    ]
