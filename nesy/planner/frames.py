"""Frames say along which axis each variable runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from nesy.kernels.admitting import admitted
from nesy.kernels.indexing import every_tuple, pick, select, shrink
from nesy.logic.tree import Node, Var
from nesy.planner.axes import Axis, Value, expected, most, named, ordered, sizes
from nesy.planner.ops import DEVICE, Op, call, parameter

Columns = Sequence[Op | None]  # per replaced axis, each row's position on it; None if the rows are that axis


def counting_up(axis: Axis) -> Op:
    return call(torch.arange, axis.size, device=DEVICE).named(axis.name)


@dataclass(eq=False)
class Frame:
    """The root, or its parent with more variables."""

    parent: Frame | None = None
    axis: dict[Var, Axis] = field(default_factory=dict)
    values: dict[Node, Value] = field(default_factory=dict)
    children: dict[Hashable, Any] = field(default_factory=dict)
    spans: dict[frozenset[Var], tuple[Axis, ...]] = field(default_factory=dict)

    def axes(self, *nodes: Node) -> tuple[Axis, ...]:
        free = nodes[0].free if len(nodes) == 1 else frozenset().union(*(node.free for node in nodes))
        if free not in self.spans:
            self.spans[free] = ordered(self.axis[variable] for variable in free)
        return self.spans[free]

    def changes(self, node: Node) -> bool:
        """Whether the node runs along other axes here than in the parent."""
        assert self.parent
        return any(self.axis[variable] is not self.parent.axis.get(variable) for variable in node.free)

    def inside(self, kind: type[Frame]) -> bool:
        return isinstance(self, kind) or (self.parent is not None and self.parent.inside(kind))

    def pull(self, value: Value) -> Value:
        """A value of the parent, along this frame's axes."""
        return value

    def regrouped(
        self,
        key: Hashable,
        axes: Sequence[Axis],
        columns: Callable[[], Columns],
        rows: float,
        *,
        at_most: int = 0,
        joined: bool = False,
        ascending: bool = False,
    ) -> Regrouped:
        """A frame in which `axes` are one list of about so many `rows`. `key` says what chose them."""
        if key not in self.children:

            def measure() -> Any:
                first = child.columns[0]
                return axes[0].size if first is None else first.numel().named("n_rows")

            name = axes[0].name if len(axes) == 1 else f"({named(axes).replace('(', '').replace(')', '')})"
            kind, rank = "join" if joined else "rows", ordered(axes)[0].rank
            new = Axis(name, measure, at_most or most(axes), max(rows, 1), kind, rank=rank)  # type: ignore[arg-type]
            axis = {variable: new if old in axes else old for variable, old in self.axis.items()}
            self.children[key] = child = Regrouped(
                self, axis, rows=new, replaced=tuple(axes), find=columns, ascending=ascending
            )
        return self.children[key]

    def where(
        self,
        key: Hashable,
        axes: Sequence[Axis],
        mask: Callable[[], Value],
        share: float,
        in_graph: bool = False,
    ) -> Regrouped:
        """The tuples of `axes` at which a mask holds."""

        def columns() -> Columns:
            whole = mask().expanded(axes)
            found = call(admitted, whole) if in_graph else whole.nonzero()
            kept = found.unbind(1).named("kept")
            parts = [found[:, 0]] if len(axes) == 1 else [kept[at] for at in range(len(axes))]
            return [part.named(f"{axis.name}_kept", True) for part, axis in zip(parts, axes, strict=True)]

        lone, rows = len(axes) == 1, expected(axes) * share
        joined = lone and axes[0].kind == "join"
        return self.regrouped((key, *axes), axes, columns, rows, joined=joined, ascending=lone)

    def flattened(self, axes: Sequence[Axis]) -> Regrouped:
        def columns() -> Columns:
            found = call(every_tuple, sizes(axes), DEVICE).named("tuples")
            return [found[at].named(axis.name) for at, axis in enumerate(axes)]

        return self.regrouped(("all", *axes), axes, columns, expected(axes))


@dataclass(eq=False, kw_only=True)
class Regrouped(Frame):
    """Its parent, with some axes replaced by one list of their tuples."""

    rows: Axis
    replaced: tuple[Axis, ...]
    find: Callable[[], Columns]
    ascending: bool

    @cached_property
    def columns(self) -> Columns:
        return self.find()

    def position(self, axis: Axis) -> Op:
        return self.columns[self.replaced.index(axis)] or counting_up(axis)

    def pull(self, value: Value) -> Value:
        taken = [axis for axis in value.axes if axis in self.replaced]
        if not taken:
            return value
        table, hint = value.op, value.op.hint
        if len(taken) > 1:
            rest = [axis for axis in value.axes if axis not in taken]
            order = tuple(value.axes.index(axis) for axis in (*taken, *rest))
            if list(order) != sorted(order):
                table = table.movedim(order, tuple(sorted(order)))
            return Value(call(pick, table, *map(self.position, taken)).named(hint), (self.rows, *rest))
        position, dim = self.columns[self.replaced.index(taken[0])], value.axes.index(taken[0])
        axes = (*value.axes[:dim], self.rows, *value.axes[dim + 1 :])
        if position is None or value.counts_up:
            return Value(position or table, axes, ascending=self.ascending)
        if self.ascending:
            return Value(call(shrink, table, dim, position).named(hint), axes)
        return Value(call(select, table, dim, position).named(f"{hint}_{taken[0].name}"), axes)


@dataclass(eq=False, kw_only=True)
class Chunk(Frame):
    """The body of a function that runs once per slice of some axes."""

    slices: dict[Axis, Axis]
    inputs: dict[tuple[Op, tuple[int | None, ...]], Op] = field(default_factory=dict)

    def pull(self, value: Value) -> Value:
        if not any(axis in self.slices for axis in value.axes):
            return value
        part = self.inputs.setdefault((value.op, self.along(value.axes)), parameter(f"{value.op.hint}_part"))
        return Value(part, tuple(self.slices.get(axis, axis) for axis in value.axes))

    def along(self, axes: Sequence[Axis]) -> tuple[int | None, ...]:
        return tuple(list(self.slices).index(axis) if axis in self.slices else None for axis in axes)


@dataclass(eq=False, kw_only=True)
class Branch(Frame):
    """One arm of an `if` on the density of a mask. What only it computes stays out of its parent."""

    masked: frozenset[Axis]
