"""Axes, values over axes, and the frames that say along which axis each variable runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nesy.logic.tree import Node, Var
from nesy.planner.code import Block

_RANKS = itertools.count()


@dataclass(eq=False)
class Axis:
    """A variable's whole sort, a list of tuples of several axes, or a slice of an axis."""

    name: str
    size: str  # source
    most: int
    expected: float
    kind: Literal["sort", "rows", "join", "slice"] = "sort"
    whole: Axis | None = None  # of a slice
    rank: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self.rank = (*self.rank, next(_RANKS))


def ordered(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    return tuple(sorted(set(axes), key=lambda axis: axis.rank))


def most(axes: Iterable[Axis]) -> int:
    return math.prod(axis.most for axis in axes)


def expected(axes: Iterable[Axis]) -> float:
    return math.prod(float(axis.expected) for axis in axes)


def named(axes: Iterable[Axis]) -> str:
    return ", ".join(axis.name for axis in ordered(axes))


@dataclass(frozen=True)
class Value:
    """A tensor with one dim per axis, and a last one more if it holds vectors."""

    code: str
    axes: tuple[Axis, ...] = ()
    number: bool = False  # a Python number, not a tensor
    counts_up: bool = False  # it is 0, 1, 2, … along its one axis
    ascending: bool = False  # it is some of those, in order


@dataclass(eq=False)
class Frame:
    """The root, or its parent with more variables."""

    block: Block
    parent: Frame | None = None
    axis: dict[Var, Axis] = field(default_factory=dict)
    values: dict[Node, Value] = field(default_factory=dict)
    children: dict[object, Frame] = field(default_factory=dict)

    def axes(self, *nodes: Node) -> tuple[Axis, ...]:
        return ordered(self.axis[variable] for node in nodes for variable in node.free)

    def changes(self, node: Node) -> bool:
        """Whether the node runs along other axes here than in the parent."""
        assert self.parent
        return any(self.axis[variable] is not self.parent.axis.get(variable) for variable in node.free)

    def outside_chunks(self) -> Frame:
        """The innermost frame whose code runs once."""
        if self.parent is None:
            return self
        outer = self.parent.outside_chunks()
        return outer if isinstance(self, Chunk) or outer is not self.parent else self

    def pull(self, value: Value, hint: str) -> Value:
        """A value of the parent, along this frame's axes."""
        return value

    def let(self, text: str, hint: str, axes: Sequence[Axis] = (), *, named: bool = False) -> Value:
        return Value(self.block.let(text, hint, named=named), tuple(axes))

    def aligned(self, value: Value, axes: Sequence[Axis], vector: bool = False) -> str:
        """Source for the value with one dim per axis in that order, of size 1 where it lacks one."""
        if value.number:
            return value.code
        order = [value.axes.index(axis) for axis in axes if axis in value.axes]
        text = value.code
        if order != sorted(order):
            if vector:
                order.append(len(order))
            text += ".T" if len(order) == 2 else f".permute({', '.join(map(str, order))})"
        index = [":" if axis in value.axes else "None" for axis in axes]
        while index and index[-1] == ":":
            index.pop()
        return self.block.let(
            f"{text}[{', '.join(index)}]" if index else text, self.block.code.stem(value.code)
        )

    def broadcast(self, value: Value, axes: Sequence[Axis], vector: bool = False) -> str:
        """As `aligned`, less the leading dims that broadcasting supplies."""
        first = next((at for at, axis in enumerate(axes) if axis in value.axes), len(axes))
        return self.aligned(value, axes[first:], vector)

    def pointwise(self, template: str, hint: str, *values: Value) -> Value:
        axes = (
            values[0].axes
            if all(v.axes in (values[0].axes, ()) for v in values)
            else ordered(axis for value in values for axis in value.axes)
        )
        return self.let(template.format(*(self.broadcast(value, axes) for value in values)), hint, axes)

    def expanded(self, value: Value, axes: Sequence[Axis], vector: bool = False) -> str:
        """As `aligned`, with every dim at its full size."""
        text = self.aligned(value, axes, vector)
        if all(axis in value.axes for axis in axes):
            return text
        sizes = [axis.size for axis in axes] + (["-1"] if vector else [])
        return self.block.let(f"{text}.expand({', '.join(sizes)})", self.block.code.stem(value.code))


@dataclass(eq=False, kw_only=True)
class Regrouped(Frame):
    """Its parent, with some axes replaced by one list of their tuples."""

    rows: Axis
    positions: dict[Axis, str | None]  # None: the rows are that axis itself
    ascending: bool = False

    def pull(self, value: Value, hint: str) -> Value:
        taken = [axis for axis in value.axes if axis in self.positions]
        if not taken:
            return value
        if len(taken) > 1:
            rest = [axis for axis in value.axes if axis not in taken]
            order = [value.axes.index(axis) for axis in (*taken, *rest)]
            table = (
                value.code
                if order == sorted(order)
                else f"{value.code}.movedim({tuple(order)}, {tuple(sorted(order))})"
            )
            positions = ", ".join(self.position(axis) for axis in taken)
            return self.let(f"pick({table}, {positions})", hint, (self.rows, *rest))
        position, dim = self.positions[taken[0]], value.axes.index(taken[0])
        axes = (*value.axes[:dim], self.rows, *value.axes[dim + 1 :])
        if position is None or value.counts_up:
            return Value(position or value.code, axes, ascending=self.ascending)
        text = "shrink({}, {}, {})" if self.ascending else "{}.index_select({}, {})"
        return self.let(
            text.format(value.code, dim, position),
            hint if self.ascending else f"{hint}_{taken[0].name}",
            axes,
        )

    def position(self, axis: Axis) -> str:
        return self.positions[axis] or self.block.let(f"torch.arange({axis.size}, device=device)", axis.name)


@dataclass(eq=False, kw_only=True)
class Chunk(Frame):
    """The body of a function that runs once per slice of some axes."""

    slices: dict[Axis, Axis]
    inputs: dict[tuple[str, tuple[int | None, ...]], str] = field(default_factory=dict)

    def pull(self, value: Value, hint: str) -> Value:
        if not any(axis in self.slices for axis in value.axes):
            return value
        key = value.code, self.along(value.axes)
        if key not in self.inputs:
            code = self.block.code
            self.inputs[key] = name = code.name(f"{code.stem(value.code)}_part")
            if value.code in code.with_gradient:
                code.with_gradient.add(name)
        return Value(self.inputs[key], tuple(self.slices.get(axis, axis) for axis in value.axes))

    def along(self, axes: Sequence[Axis]) -> tuple[int | None, ...]:
        return tuple(list(self.slices).index(axis) if axis in self.slices else None for axis in axes)


@dataclass(eq=False, kw_only=True)
class Branch(Frame):
    """One arm of an `if` on the density of a mask."""

    masked: frozenset[Axis]


def regrouped(
    parent: Frame, rows: Axis, positions: dict[Axis, str | None], ascending: bool = False
) -> Regrouped:
    key = tuple(positions.items())
    if key not in parent.children:
        axis = {variable: rows if old in positions else old for variable, old in parent.axis.items()}
        parent.children[key] = Regrouped(
            parent.block, parent, axis, rows=rows, positions=positions, ascending=ascending
        )
    child = parent.children[key]
    assert isinstance(child, Regrouped)
    return child


def rows_axis(axes: Iterable[Axis], size: str, at_most: int, share: float, joined: bool = False) -> Axis:
    """`share` rows are expected."""
    old = ordered(axes)
    name = old[0].name if len(old) == 1 else f"({named(old).replace('(', '').replace(')', '')})"
    return Axis(name, size, at_most, max(share, 1), "join" if joined else "rows", rank=old[0].rank)
