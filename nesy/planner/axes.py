"""Axes, and values that lie along them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from nesy.kernels.numbers import scalar
from nesy.planner.ops import ALL, DEVICE, Op, call

_RANKS = itertools.count()


@dataclass(eq=False)
class Axis:
    """A variable's whole sort, a list of tuples of several axes, a slice of one, or a sum's terms."""

    name: str
    measure: Callable[[], Op | int]  # put off, since most axes belong to proposals that lose
    most: int
    expected: float
    kind: Literal["sort", "rows", "join", "slice", "terms"] = "sort"
    whole: Axis | None = None  # of a slice
    rank: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self.rank = (*self.rank, next(_RANKS))

    @cached_property
    def size(self) -> Any:
        return self.measure()


def ordered(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    return tuple(sorted(set(axes), key=lambda axis: axis.rank))


def most(axes: Iterable[Axis]) -> int:
    return math.prod(axis.most for axis in axes)


def expected(axes: Iterable[Axis]) -> float:
    return min(math.prod(float(axis.expected) for axis in axes), 1e200)


def sizes(axes: Iterable[Axis]) -> tuple[Any, ...]:
    return tuple(axis.size for axis in axes)


def named(axes: Iterable[Axis]) -> str:
    return ", ".join(axis.name for axis in ordered(axes))


@dataclass(frozen=True)
class Value:
    """A tensor with one dim per axis, and a last one more if it holds vectors."""

    op: Any  # an operation, or a constant number
    axes: tuple[Axis, ...] = ()
    number: bool = False  # a Python number, not a tensor
    counts_up: bool = False  # it is 0, 1, 2, … along its one axis
    ascending: bool = False  # it is some of those, in order

    @property
    def tensor(self) -> Value:
        return Value(call(scalar, self.op, DEVICE).named("number")) if self.number else self

    def aligned(self, axes: Sequence[Axis], vector: bool = False) -> Any:
        """With one dim per axis in that order, of size 1 where it lacks one."""
        if self.number:
            return self.op
        op, order = self.op, [self.axes.index(axis) for axis in axes if axis in self.axes]
        if order != sorted(order):
            order += [len(order)] * vector
            op = op.T if len(order) == 2 else op.permute(*order)
        index = [ALL if axis in self.axes else None for axis in axes]
        while index and index[-1] is ALL:
            index.pop()
        return (op[tuple(index)] if index else op).named(self.op.hint)

    def broadcast(self, axes: Sequence[Axis], vector: bool = False) -> Any:
        """As `aligned`, less the leading dims that broadcasting supplies."""
        first = next((at for at, axis in enumerate(axes) if axis in self.axes), len(axes))
        return self.aligned(axes[first:], vector)

    def expanded(self, axes: Sequence[Axis], vector: bool = False) -> Op:
        """As `aligned`, but always a tensor, with every dim at its full size."""
        op = self.tensor.aligned(axes, vector)
        if all(axis in self.axes for axis in axes):
            return op
        return op.expand(*sizes(axes), *[-1] * vector).named(op.hint)


def pointwise(operation: Callable[..., Op], hint: str, *values: Value) -> Value:
    axes = values[0].axes
    if any(value.axes not in (axes, ()) for value in values):
        axes = ordered(axis for value in values for axis in value.axes)
    return Value(operation(*(value.broadcast(axes) for value in values)).named(hint), axes)
