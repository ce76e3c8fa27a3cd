"""A goal is what is left to do of a quantifier. A rule answers it with proposals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nesy.kernels.counting import counts
from nesy.kernels.indexing import flat_position, fold_repeated
from nesy.kernels.waiting import Waiting
from nesy.logic.tree import Compare, Formula, Node, Term, Var, fresh, substitute
from nesy.normal.nodes import Aggregation
from nesy.planner.axes import Axis, Value, most, ordered, sizes
from nesy.planner.context import Context
from nesy.planner.costs import Tensors, Work, fits, tensors, work
from nesy.planner.frames import Frame, Regrouped
from nesy.planner.ops import DEVICE, Op, call
from nesy.planner.plan import Rule, Step


@dataclass(frozen=True)
class Proposal:
    """One way to reach a goal: reach `parts`, and `combine` their values. It has no effect until chosen."""

    rule: Rule
    text: str
    work: Work  # its own, without that of its parts
    combine: Callable[..., Value]
    parts: tuple[Goal, ...] = ()
    cells: int = 0
    builds: tuple[Tensors, ...] = ()  # if they do not fit in memory, the search runs it in chunks
    details: tuple[Step, ...] = ()
    shares: tuple[float, ...] = ()  # how often each part is expected to run, if not once
    repeats: int = 1  # and how often at most

    @property
    def runs(self) -> tuple[float, ...]:
        return self.shares or (1,) * len(self.parts)


@dataclass(frozen=True)
class Goal:
    """The aggregator's total, over `summed`, of the product of `factors` where `conjuncts` hold.
    Without factors it counts those tuples. Without an aggregator it lists `terms` at them."""

    context: Context
    frame: Frame
    summed: frozenset[Axis]
    aggregator: Op | None
    conjuncts: tuple[Formula, ...]
    factors: tuple[Any, ...] = ()  # formulas, or the one term of a sum
    terms: tuple[Term, ...] = ()
    has_matmul: bool = True
    aggregation: Aggregation | None = None  # if its totals may stand among its factors
    counts: tuple[Any, ...] = ()  # over what was summed out of a count; its one factor is their product
    trailing: int = 0  # the expected length of one more dim that totals have, as distributions do
    density: float | None = None  # of its masks, once a branch has looked
    squares: bool | None = None  # whether it is a contraction of squares, once a branch has decided
    may_match: bool = True
    may_window: bool = True
    cases: int = 1  # how many goals the guard has been split into
    ties: tuple[Formula, ...] = ()  # conjuncts that equate an outer variable with its summed copy

    @property
    def lists(self) -> bool:
        return self.aggregator is None

    @property
    def pieces(self) -> tuple[Node, ...]:
        return self.conjuncts + self.factors + self.terms

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return self.frame.axes(*self.pieces)

    @cached_property
    def work(self) -> Work:
        """To compute every piece over its own axes."""
        return work(self.context, self.frame, self.pieces)

    @property
    def small(self) -> bool:
        return most(self.axes) <= self.context.costs.small

    @property
    def splits(self) -> bool:
        """Whether its total can be a sum of products, and is large enough for that."""
        return not (self.lists or self.trailing or self.small)

    @property
    def sums_products(self) -> bool:
        """Unless p is 2, that waits for a check for underflow. What must not wait stays dense if it can."""
        context = self.context
        if not self.splits:
            return False
        return (
            context.situation.waiting is not Waiting.AVOIDED
            or bool(self.squares)
            or not self.factors
            or not fits(context, tensors(context, self.frame, self.pieces))
        )

    @property
    def unknowns(self) -> list[Var]:
        """The summed variables that still run over their whole sort."""
        return [v for v, axis in self.frame.axis.items() if axis in self.summed and axis.kind == "sort"]

    def without(self, *conjuncts: Formula) -> tuple[Formula, ...]:
        return tuple(conjunct for conjunct in self.conjuncts if conjunct not in conjuncts)

    def over(self, axes: Sequence[Axis]) -> tuple[Formula, ...]:
        """The conjuncts that need no other axis."""
        return tuple(c for c in self.conjuncts if set(self.frame.axes(c)) <= set(axes))

    def binding(self, variables: tuple[Var, ...], conjuncts: tuple[Formula, ...]) -> Goal:
        """With more variables to sum over, and other conjuncts."""
        frame = self.context.bind(self.frame, variables)
        summed = self.summed.union(frame.axis[variable] for variable in variables)
        return replace(self, frame=frame, summed=summed, conjuncts=conjuncts)

    def over_copies(self, outer: Sequence[Var]) -> Goal:
        """f(x) is the total of f(x') over the x' that equal x."""
        copies: dict[Var, Var] = {}
        for variable in outer:
            copies[variable] = fresh(variable, {*self.frame.axis, *copies.values()})
        ties = tuple(Compare("==", *pair) for pair in copies.items())
        goal = self._with(copies)
        return replace(goal.binding(tuple(copies.values()), goal.conjuncts + ties), ties=self.ties + ties)

    def substituted(self, variable: Var, value: Term) -> Goal:
        return replace(self._with({variable: value}), summed=self.summed - {self.frame.axis[variable]})

    def _with(self, terms: Mapping[Var, Term]) -> Goal:
        fields: dict[str, Any] = {
            name: tuple(substitute(piece, terms) for piece in getattr(self, name))
            for name in ("conjuncts", "factors", "terms", "counts")
        }
        return replace(self, **fields)

    def total(self, method: str, axes: Iterable[Axis], *arguments: Any) -> Value:
        op = getattr(self.aggregator, method)(*arguments)
        return Value(op.named("total" if self.factors else "count"), tuple(axes))

    def dims(self, axes: Sequence[Axis]) -> tuple[int, ...]:
        return tuple(dim for dim, axis in enumerate(axes) if axis in self.summed)

    def remaining(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        return tuple(axis for axis in axes if axis not in self.summed)

    def finish(self, value: Value, done: Iterable[Axis]) -> Value:
        """Sums what is still to be summed: axes that the value has, then those that it lacks."""
        unused = ordered(self.summed.difference(done, value.axes))
        if not self.summed.isdisjoint(value.axes):
            value = self.total("fold", self.remaining(value.axes), value.op, self.dims(value.axes))
        if not unused:
            return value
        times = math.prod(sizes(unused))
        return (
            Value(times, number=True) if value.number else self.total("repeat", value.axes, value.op, times)
        )

    def spread(self, value: Value, axes: Sequence[Axis]) -> Op:
        """A part of this total along all of `axes`. A count without any may be a Python number."""
        if not (value.axes or self.factors or self.lists):
            value = Value(call(counts, value.op, DEVICE).named("count"))
        return value.expanded(axes, bool(self.trailing))

    def over_rows(
        self, child: Regrouped, conjuncts: tuple[Formula, ...], times: Callable[[], Op] | None = None
    ) -> tuple[Goal, Callable[[Value], Value]]:
        """The goal in a frame of rows, and how to fold its value onto the outer axes that they replaced."""
        outer, rows = self.remaining(child.replaced), child.rows
        summed = self.summed.difference(child.replaced)
        if not outer and not times:
            return replace(
                self, frame=child, summed=summed | {rows}, conjuncts=conjuncts
            ), lambda value: value

        def fold(value: Value) -> Value:
            others = [axis for axis in value.axes if axis is not rows]
            by_row = self.spread(value, (rows, *others))
            if times:
                weights = Value(times(), (rows,)).aligned((rows, *others))
                return Value(call(fold_repeated, self.aggregator, by_row, weights).named("total"), (*others,))
            groups = tuple(map(child.position, outer))
            group = groups[0] if len(outer) == 1 else call(flat_position, sizes(outer), groups)
            flat = self.total("fold_groups", (*outer, *others), by_row, group, math.prod(sizes(outer)))
            return flat if len(outer) == 1 else Value(flat.op.unflatten(0, sizes(outer)), flat.axes)

        return replace(self, frame=child, summed=summed, conjuncts=conjuncts), fold
