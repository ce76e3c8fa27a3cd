"""The last steps in listing the tuples that a guard admits, for a callable that is to see only those."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nesy.kernels.counting import Counting
from nesy.logic.symbols import Numeric
from nesy.logic.tree import type_of
from nesy.normal.nodes import all_of
from nesy.planner.axes import Axis, Value, expected, most, named, ordered
from nesy.planner.costs import Tensors, Work, tensors
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import build, call
from nesy.planner.plan import Rule

ROW = 20  # to list a tuple, and later to sort it among the others


def _columns(goal: Goal, axes: Sequence[Axis], mask: Value | None) -> Value:
    """A tuple with a column for each term."""
    context, frame = goal.context, goal.frame
    if axes and (mask or len(axes) > 1):
        frame = frame.where(mask, axes, lambda: mask, 0.25) if mask else frame.flattened(axes)
        axes = (frame.rows,)
    columns = [context.value(t, frame).expanded(axes, type_of(t) is Numeric.VECTOR) for t in goal.terms]
    if not axes:  # a mask without dims gives one row or none
        columns = [column[mask.op if mask else None] for column in columns]
    return Value(build("constant", tuple(columns)).named("rows"))


def listed(goal: Goal) -> Iterator[Proposal]:
    """The tuples at which the mask of all conjuncts holds."""
    context, frame, axes = goal.context, goal.frame, ordered(goal.summed)
    if not goal.lists:
        return
    where = f" where {context.shown(*goal.conjuncts)}" if goal.conjuncts else ""
    yield Proposal(
        Rule.DENSE,
        f"list {named(axes) or 'one tuple'}{where}",
        Work(goal.work.own + expected(axes) * ROW / (4 if where else 1), goal.work.nested),
        lambda: _columns(goal, axes, context.value(all_of(goal.conjuncts), frame) if where else None),
        cells=most(axes),
        builds=(tensors(context, frame, goal.conjuncts, 3)._replace(axes=axes),),
    )


def project(goal: Goal) -> Iterator[Proposal]:
    """The x with some y where g(x, y) are those at which the count of such y is above 0."""
    kept = goal.frame.axes(*goal.terms)
    hidden = goal.summed.difference(kept)
    if not goal.lists or not hidden:
        return

    def combine(count: Value) -> Value:
        return _columns(goal, kept, Value(build(">", counted.spread(count, kept), 0).named("needed"), kept))

    counted = replace(goal, aggregator=call(Counting).named("counting"), summed=hidden, terms=())
    text = f"list the {named(kept) or 'one tuple'} for which some {named(hidden)} is admitted"
    work = Work(expected(kept) * ROW / 4)
    yield Proposal(Rule.PROJECT, text, work, combine, (counted,), most(kept), (Tensors(kept, 4),))
