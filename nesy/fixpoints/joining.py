"""Joining the cells that changed with another relation: pair by pair, or as a product of matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nesy.fixpoints.cells import ABSENT, Cells, Relation
from nesy.fixpoints.keys import Array, Sizes, extent, projection
from nesy.logic.tree import Atom
from nesy.planner.situation import Costs

# What a listed pair costs, and a multiplication of booleans, in cells of a product of truths.
LISTED, MULTIPLIED = 12, 1 / 32

Candidates = tuple[Array, Array, Array | int, Array | int]  # keys, values, and the two premises of each


@dataclass(frozen=True)
class Means:
    conjunction: Callable[[Tensor, Tensor], Tensor]
    device: torch.device
    costs: Costs
    most_tuples: int  # in one relation
    most_work: float

    def on_device(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.device.type == "cpu" else tensor.to(self.device)


class Join:
    def __init__(
        self,
        head: Atom,
        changed: Atom,
        other: Atom,
        relation: Relation,
        sizes: Sizes,
        means: Means,
        crisp: bool,
    ) -> None:
        """`relation` is that of `other`. With `crisp`, one of the two has only true cells."""
        self.relation, self.means, self.crisp = relation, means, crisp
        self.cells: Cells = relation.cells
        target, ours, theirs = head.arguments, changed.arguments, other.arguments
        shared = [v for v in theirs if v in ours]
        self._wanted = projection(ours, shared, sizes)
        self._index = relation.index(projection(theirs, shared, sizes))
        self._our_part = projection(ours, target, sizes)
        self._their_part = projection(theirs, target, sizes, without=shared)
        batch, inner = [v for v in shared if v in target], [v for v in shared if v not in target]
        rows, columns = [v for v in ours if v not in shared], [v for v in theirs if v not in shared]
        self.projects = bool(inner)
        self._shape = tuple(extent(variables, sizes) for variables in (batch, columns, inner))
        self._places = [projection(ours, variables, sizes) for variables in (batch, rows, inner)]
        self._their_places = projection(theirs, [*batch, *columns, *inner], sizes)
        self._head_parts = [projection(variables, target, sizes) for variables in (batch, rows, columns)]
        self._matrix: tuple[int, Array] = (-1, np.zeros(0))

    def __call__(
        self, changed: Array, values: Array, announce: Callable[[float, int], None]
    ) -> Iterator[Candidates]:
        """`announce` is told the work ahead, and how many distinct tuples it is sure to give."""
        keys = self.cells.keys[changed]
        found = self._index().all_of(self._wanted(keys))
        pairs = sum(each.total for each in found)
        if (
            self.projects
            and pairs > self.means.costs.small
            and (cost := self._product_cost(keys)) < LISTED * pairs
        ):
            announce(cost, 0)
            yield from self._product(changed, keys)
            return
        announce(LISTED * pairs, 0 if self.projects else pairs)
        ours = self._our_part(keys)
        for places, others in (some for each in found for some in each.pairs()):
            heads = ours[places] + self._their_part(self.cells.keys[others])
            yield heads, self._both(values[places], self.cells.values[others]), changed[places], others

    def _both(self, a: Array, b: Array) -> Array:
        """Never above an operand, even by rounding: or a cycle could improve on itself."""
        least = np.minimum(a, b)
        if self.crisp:
            return least
        both = self.means.conjunction(self.means.on_device(a), self.means.on_device(b))
        return np.minimum(least, both.numpy(force=True), out=least, casting="same_kind")

    @property
    def _multiplies(self) -> bool:
        return self.cells.values.dtype == bool and not self.cells.traced

    def _product_cost(self, keys: Array) -> float:
        batch, columns, inner = self._shape
        if batch * columns * inner > self.means.most_tuples:
            return np.inf
        rows = len(np.unique(self._places[1](keys)))
        if batch * rows * inner > self.means.most_tuples:
            return np.inf
        tables = batch * (rows * columns + rows * inner + columns * inner / 4)
        return batch * rows * columns * inner * (MULTIPLIED if self._multiplies else 1) + LISTED * tables

    def _product(self, changed: Array, keys: Array) -> Iterator[Candidates]:
        """[batch, row, inner] times [batch, column, inner], with the maximum for a sum."""
        cells, (batch, columns, inner) = self.cells, self._shape
        in_batch, in_rows, in_inner = (place(keys) for place in self._places)
        rows, in_rows = np.unique(in_rows, return_inverse=True)
        left = np.full((batch, len(rows), inner), ABSENT)
        left[in_batch, in_rows, in_inner] = changed
        right = self._right()
        a, b = (self.means.on_device(cells.values[matrix]) for matrix in (left, right))
        a, b = (x if x.is_floating_point() else x.float() for x in (a, b))
        parts = [
            part(along)
            for part, along in zip(
                self._head_parts, (np.arange(batch), rows, np.arange(columns)), strict=True
            )
        ]
        for some in _slices((batch, len(rows)), self.means.costs.gpu_chunk // 64 // columns):
            if self._multiplies:
                holds, best = (a[some] @ b[some[0]].mT > 0).numpy(force=True), None
            else:
                holds, best = self._maxima(a[some], b[some[0]])
            i, j, k = holds.nonzero()
            heads = parts[0][some[0]][i] + parts[1][some[1]][j] + parts[2][k]
            if best is None:
                yield heads, np.ones(len(heads), bool), ABSENT, ABSENT
            else:
                ours, others = left[some][i, j, best[i, j, k]], right[some[0]][i, k, best[i, j, k]]
                yield heads, self._both(cells.values[ours], cells.values[others]), ours, others

    def _right(self) -> Array:
        if self._matrix[0] != self.relation.count:
            members, matrix = self.relation.members(), np.full(self._shape, ABSENT)
            matrix.flat[self._their_places(self.cells.keys[members])] = members
            self._matrix = self.relation.count, matrix
        return self._matrix[1]

    def _maxima(self, a: Tensor, b: Tensor) -> tuple[Array, Array]:
        """Where a maximum is above false, and at which inner member it is."""
        costs, conjunction = self.means.costs, torch.minimum if self.crisp else self.means.conjunction
        chunk = costs.cpu_chunk if a.is_cpu else costs.gpu_chunk
        shape = (*a.shape[:2], b.shape[1])
        most, best = a.new_empty(shape), a.new_empty(shape, dtype=torch.int64)
        for i, j, k in _slices(shape, chunk // a.shape[2]):
            most[i, j, k], best[i, j, k] = conjunction(a[i, j, None], b[i, None, k]).max(-1)
        return (most > float(self.cells.false)).numpy(force=True), best.numpy(force=True)


def _slices(shape: tuple[int, ...], cells: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of about so many cells, whole along the last dims as far as that fits."""
    *outer, last = shape
    step = max(1, min(cells, last))
    for cut in _slices(tuple(outer), cells // step) if outer else [()]:
        for start in range(0, last, step):
            yield (*cut, slice(start, start + step))
