"""T1, U, S and H: accuracy per class, with the seen classes' scores lowered by γ."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Metrics = dict[str, float]


class _Contenders(NamedTuple):
    """Each image's best seen class, its best unseen one, and the lead of the first."""

    seen: NDArray[np.int64]
    unseen: NDArray[np.int64]
    lead: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The scores of n labelled images for C classes."""

    scores: Floats  # [n, C], before calibration
    labels: NDArray[np.int64]  # [n]
    seen: NDArray[np.bool_]  # [C]
    gamma: float = 0.0
    embeddings: Floats = field(default_factory=lambda: np.empty((0, 0)))  # [n, width]
    images: tuple[Path, ...] = ()
    class_names: tuple[str, ...] = ()

    def __repr__(self) -> str:
        scores = "".join(f", {name} {score:.1f}" for name, score in self.metrics().items())
        return f"<Evaluation: {len(self.labels)} images, {len(self.seen)} classes{scores}>"

    def predictions(self, gamma: float | None = None) -> NDArray[np.int64]:
        """Each image's class, among all classes."""
        best_seen, best_unseen, lead = self._contenders
        return np.where(lead > (self.gamma if gamma is None else gamma), best_seen, best_unseen)

    def per_class(self, gamma: float | None = None) -> dict[str, Floats]:
        """Accuracy in percent among `all` classes and among `unseen` ones; NaN where there is none."""
        return {
            "all": self._accuracy(self.predictions(gamma)),
            "unseen": np.where(self.seen, np.nan, self._accuracy(self._contenders.unseen)),
        }

    def metrics(self, gamma: float | None = None) -> Metrics:
        """In percent. A score that has no images is left out."""
        accuracy = self.per_class(gamma)
        groups = {"T1": accuracy["unseen"], "U": accuracy["all"][~self.seen], "S": accuracy["all"][self.seen]}
        metrics = {
            name: float(np.nanmean(group)) for name, group in groups.items() if np.isfinite(group).any()
        }
        if "U" in metrics and "S" in metrics:
            metrics["H"] = float(harmonic_mean(metrics["U"], metrics["S"]))
        return metrics

    def curve(self, gammas: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """γ, U and S; by default at every γ where a prediction changes."""
        best_seen, best_unseen, lead = self._contenders
        order = np.argsort(lead)
        gammas = lead[order] if gammas is None else gammas
        switched = np.searchsorted(lead[order], gammas, side="right")

        def gained(best: NDArray[np.int64], group: NDArray[np.bool_]) -> Floats:
            classes = max(1, int(np.count_nonzero(self._counts[group])))
            worth = 100 * (best == self.labels) * group[self.labels] / (self._counts[self.labels] * classes)
            return np.concatenate([[0], np.cumsum(worth[order])])

        unseen, seen = gained(best_unseen, ~self.seen), gained(best_seen, self.seen)
        return gammas, unseen[switched], seen[-1] - seen[switched]

    @property
    def leads(self) -> Floats:
        """By how much each image's best seen class beats its best unseen one."""
        return self._contenders.lead

    @cached_property
    def _contenders(self) -> _Contenders:
        if self.seen.all() or not self.seen.any():
            best = self.scores.argmax(1)
            return _Contenders(best, best, np.zeros(len(best)))
        groups = map(np.flatnonzero, (self.seen, ~self.seen))
        seen, unseen = (group[self.scores[:, group].argmax(1)] for group in groups)
        images = np.arange(len(seen))
        return _Contenders(seen, unseen, self.scores[images, seen] - self.scores[images, unseen])

    @cached_property
    def _counts(self) -> NDArray[np.int64]:
        return np.bincount(self.labels, minlength=len(self.seen))

    def _accuracy(self, predictions: NDArray[np.int64]) -> Floats:
        right = np.bincount(self.labels, predictions == self.labels, minlength=len(self.seen))
        return 100 * right / np.where(self._counts > 0, self._counts, np.nan)


def harmonic_mean(unseen: Floats | float, seen: Floats | float) -> Floats:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


def _sweep(folds: list[Evaluation]) -> tuple[Floats, Floats]:
    """A grid of γ, and the folds' mean H at each."""
    leads = np.concatenate([fold.leads for fold in folds])
    gammas = np.linspace(np.quantile(leads, 0.01), np.quantile(leads, 0.99), 200)
    return gammas, np.mean([harmonic_mean(*fold.curve(gammas)[1:]) for fold in folds], 0)


def best_gamma(folds: list[Evaluation]) -> float:
    """The γ with the best mean H over the folds: the middle one, if several are equally good."""
    gammas, harmonic = _sweep(folds)
    best = gammas[harmonic >= harmonic.max() - 1e-9]
    return float(best[len(best) // 2])


def mean_metrics(folds: list[Evaluation], gamma: float) -> Metrics:
    each = [fold.metrics(gamma) for fold in folds]
    return {name: float(np.mean([metrics[name] for metrics in each])) for name in each[0]}


def merit(folds: list[Evaluation]) -> float:
    """What every choice on folds maximises: the mean of T1 and of H at the best γ."""
    t1 = np.mean([np.nanmean(fold.per_class()["unseen"]) for fold in folds])
    return float(t1 + _sweep(folds)[1].max()) / 2
