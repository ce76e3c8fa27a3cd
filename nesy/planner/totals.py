"""What is left to do of a quantifier, and the plainest way to do it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nesy.logic.tree import Formula, Var
from nesy.planner.code import Block, listed
from nesy.planner.connectives import truth_of
from nesy.planner.context import Context
from nesy.planner.frames import Axis, Branch, Frame, Regrouped, Value, most, named, ordered
from nesy.planner.nodes import all_of
from nesy.planner.rules import Rule


@dataclass(frozen=True)
class Total:
    """The aggregator's total, over `summed`, of the product of `factors` where `conjuncts` hold.
    Without factors it counts those tuples."""

    context: Context
    frame: Frame
    aggregator: str  # source
    summed: frozenset[Axis]
    conjuncts: tuple[Formula, ...]
    factors: tuple[Formula, ...]
    plan: Callable[[Total], Value]  # a rule hands what it leaves to this
    has_matmul: bool = True
    shown: bool = True  # a mean's count mostly reuses the work of its total, so plans leave it out
    may_gather: bool = True
    may_match: bool = True
    may_window: bool = True
    cases: int = 1  # how many totals the guard has been split into

    def then(self, **changes: Any) -> Value:
        return self.plan(replace(self, **changes))

    @property
    def pieces(self) -> tuple[Formula, ...]:
        return self.conjuncts + self.factors

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.frame.axes(*self.pieces)

    @property
    def small(self) -> bool:
        return most(self.axes) <= self.context.costs.small

    @property
    def must_not_wait(self) -> bool:
        """Whether to stay dense, because a sum of products waits for its check for underflow."""
        context, pieces = self.context, self.pieces
        if context.situation.may_wait or not self.factors:
            return False
        return context.fits(self.axes, context.weight(pieces, self.frame), pieces)

    @property
    def unknowns(self) -> list[Var]:
        """The summed variables that still run over their whole sort."""
        return [v for v, axis in self.frame.axis.items() if axis in self.summed and axis.kind == "sort"]

    def without(self, *conjuncts: Formula) -> tuple[Formula, ...]:
        return tuple(conjunct for conjunct in self.conjuncts if conjunct not in conjuncts)

    def record(self, rule: Rule, text: str, cells: int = 0, multiplications: int = 0) -> None:
        if self.shown:
            self.context.record(rule, text, cells, multiplications)

    def call(self, method: str, arguments: Iterable[object], axes: Iterable[Axis]) -> Value:
        text = f"{self.aggregator}.{method}({', '.join(map(str, arguments))})"
        return self.frame.let(text, "total" if self.factors else "count", tuple(axes))

    def dims(self, axes: Sequence[Axis]) -> str:
        return listed(dim for dim, axis in enumerate(axes) if axis in self.summed)

    def remaining(self, axes: Iterable[Axis]) -> list[Axis]:
        return [axis for axis in axes if axis not in self.summed]

    def finish(self, value: Value, done: Iterable[Axis]) -> Value:
        """Sums what is still to be summed: axes that the value has, then those that it lacks."""
        unused = ordered(self.summed.difference(done, value.axes))
        if not self.summed.isdisjoint(value.axes):
            value = self.call("fold", (value.code, self.dims(value.axes)), self.remaining(value.axes))
        if not unused:
            return value
        times = " * ".join(axis.size for axis in unused)
        if value.number:
            return Value(times if len(unused) == 1 else self.frame.block.let(times, "count"), number=True)
        return self.call("repeat", (value.code, times), value.axes)

    def spread(self, value: Value, frame: Frame, axes: Sequence[Axis]) -> str:
        """Source for a part of this total along all of `axes`. A count without any may be a Python number."""
        if not value.axes and not self.factors:
            value = frame.let(f"counts({value.code}, device)", "count")
        return frame.expanded(value, axes)

    def branch(
        self, axes: Sequence[Axis], condition: str, text: str, *arms: Callable[[Total], Value]
    ) -> Value:
        """The first arm if the condition on the tuples of `axes` holds at run time, else the second."""
        context, frame = self.context, self.frame
        outer = self.remaining(self.axes)
        result = context.code.name("total" if self.factors else "count")
        blocks = []
        for header, arm in zip((f"if {text}", "otherwise"), arms, strict=True):
            self.record(Rule.BRANCH, header)
            branch = Branch(Block(context.code, frame.block), frame, frame.axis, masked=frozenset(axes))
            with context.nested():
                value = arm(replace(self, frame=branch))
            branch.block.close(self.spread(value, branch, outer), result)
            blocks.append(branch.block)
        frame.block.add((result,), f"if {condition}:", *blocks)
        if self.factors:
            context.code.with_gradient.add(result)
        return Value(result, tuple(outer))

    def over_rows(self, child: Regrouped, conjuncts: tuple[Formula, ...], times: str | None = None) -> Value:
        """The total in a frame of rows, folded back onto the outer axes that those rows replaced."""
        outer = self.remaining(child.positions)
        summed = self.summed.difference(child.positions)
        if not outer and not times:
            return self.then(frame=child, summed=summed | {child.rows}, conjuncts=conjuncts)
        value = self.then(frame=child, summed=summed, conjuncts=conjuncts)
        others = [axis for axis in value.axes if axis is not child.rows]
        rows = self.spread(value, child, (child.rows, *others))
        if times:
            weights = child.aligned(Value(times, (child.rows,)), (child.rows, *others))
            return self.call("fold", (self.call("repeat", (rows, weights), ()).code, "(0,)"), others)
        sizes = [axis.size for axis in outer]
        if len(outer) == 1:
            return self.call("fold_groups", (rows, child.position(outer[0]), sizes[0]), (*outer, *others))
        groups = f"flat_position({listed(sizes)}, {listed(map(child.position, outer))})"
        flat = self.call("fold_groups", (rows, groups, " * ".join(sizes)), ())
        return self.frame.let(f"{flat.code}.unflatten(0, {listed(sizes)})", "total", (*outer, *others))


def dense(total: Total) -> Value:
    """Every tuple, masked."""
    context, frame = total.context, total.frame
    if not total.pieces:
        return total.finish(Value("1", number=True), ())
    mask = context.value(all_of(total.conjuncts), frame) if total.conjuncts else None
    body = truth_of(context, all_of(total.factors), frame) if total.factors else None
    values = [value for value in (body, mask) if value]
    axes = values[0].axes if set(values[-1].axes) <= set(values[0].axes) else total.axes
    arguments = [frame.aligned(values[0], axes), total.dims(axes)]
    if body and mask:
        arguments.append(frame.broadcast(mask, axes))
    context.spend(axes, context.weight(total.factors, frame) if body else 1)
    over = named(total.summed.intersection(axes))
    where = f" where {context.shown(*total.conjuncts)}" if mask else ""
    total.record(
        Rule.DENSE, f"{'aggregate' if body else 'count'} over {over or 'one tuple'}{where}", most(axes)
    )
    return total.finish(total.call("total", arguments, total.remaining(axes)), axes)
