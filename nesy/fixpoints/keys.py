"""Tuples as single integers, and finding them in a set that keeps growing.

The search is in NumPy: it makes many small steps, each of which would cost PyTorch more or wait for a GPU.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nesy.logic.tree import Term

Array = NDArray[Any]
Sizes = Mapping[Any, int]  # of each sort
MERGED = 4  # each run of an index is this many times as long as the next
SHORT_RUN = 512
PAIRS_AT_ONCE = 1 << 18


def extent(variables: Sequence[Any], sizes: Sizes) -> int:
    return math.prod(sizes[variable.sort] for variable in variables)


def projection(
    source: Sequence[Any], target: Sequence[Term], sizes: Sizes, without: Sequence[Term] = ()
) -> Callable[[Array], Array]:
    """From keys over `source` to keys over `target`, in which a variable that is left out is at 0."""
    digits = [
        (extent(source[at + 1 :], sizes), at and sizes[v.sort], extent(target[target.index(v) + 1 :], sizes))
        for at, v in enumerate(source)
        if v in target and v not in without
    ]

    def project(keys: Array) -> Array:
        total = None
        for unit, size, new_unit in digits:
            digit = keys // unit if unit > 1 else keys
            digit = digit - digit // size * size if size else digit  # NumPy's `%` is several times slower
            digit = digit * new_unit if new_unit > 1 else digit
            total = digit if total is None else total + digit
        return np.zeros_like(keys) if total is None else total

    return (lambda keys: keys) if tuple(source) == tuple(target) and not without else project


def columns_of(keys: Array, variables: Sequence[Any], sizes: Sizes) -> list[Array]:
    return [projection(variables, [variable], sizes)(keys) for variable in variables]


def best_of_each(keys: Array, values: Array) -> Array:
    """For each distinct key, in their order, a row with its largest value."""
    order = keys.argsort()
    keys = keys[order]
    differs = keys[1:] != keys[:-1]
    if np.count_nonzero(differs) == len(differs):
        return order
    starts, values = np.flatnonzero(np.concatenate([[True], differs])), values[order]
    best = np.maximum.reduceat(values, starts).repeat(np.diff(starts, append=len(keys)))
    return np.minimum.reduceat(np.where(values == best, order, len(keys)), starts)


@dataclass
class Run:
    keys: Array  # ascending
    cells: Array

    @cached_property
    def _starts(self) -> Array | None:
        """Where the keys lie close together, a table of each one's first row beats a search."""
        if not SHORT_RUN < len(self.keys) > self.keys[-1] // 4:
            return None
        return np.concatenate([[0], np.bincount(self.keys).cumsum()])

    def rows(self, keys: Array) -> tuple[Array, Array]:
        """For each key, where its rows begin and end."""
        if self._starts is None:
            return self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")
        return self._starts.take(keys, mode="clip"), self._starts.take(keys + 1, mode="clip")


class Found(NamedTuple):
    """For each wanted key, its `counts` cells from `first` on."""

    cells: Array
    first: Array
    counts: Array
    total: int

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """The place of a wanted key beside each of its cells, some at a time."""
        ends = self.counts.cumsum()
        offsets, low, done = self.first - ends + self.counts, 0, 0
        while done < self.total:
            high = len(ends)
            if self.total - done > PAIRS_AT_ONCE:
                high = max(low + 1, int(ends.searchsorted(done + PAIRS_AT_ONCE, "right")))
            places, end = np.arange(low, high).repeat(self.counts[low:high]), int(ends[high - 1])
            yield places, self.cells[offsets[places] + np.arange(done, end)]
            low, done = high, end


class Index:
    """Cells by key, in a few sorted runs. Adding and finding take time by their own size, not by its size."""

    def __init__(self) -> None:
        self.runs: list[Run] = []

    def add(self, keys: Array, cells: Array) -> None:
        while self.runs and len(self.runs[-1].keys) < max(MERGED * len(keys), SHORT_RUN):
            last = self.runs.pop()
            keys, cells = np.concatenate([last.keys, keys]), np.concatenate([last.cells, cells])
        order = keys.argsort(kind="stable")  # which merges sorted stretches in one pass
        self.runs.append(Run(keys[order], cells[order]))

    def all_of(self, keys: Array) -> list[Found]:
        found = []
        for run in self.runs:
            first, end = run.rows(keys)
            counts = end - first
            found.append(Found(run.cells, first, counts, int(np.add.reduce(counts))))
        return found

    def one_of(self, keys: Array) -> Array:
        """The cell of each key, or 0."""
        cells = np.zeros_like(keys)
        for run in self.runs:
            rows = run.keys.searchsorted(keys)
            np.copyto(
                cells, run.cells.take(rows, mode="clip"), where=run.keys.take(rows, mode="clip") == keys
            )
        return cells
