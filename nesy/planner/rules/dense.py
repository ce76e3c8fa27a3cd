"""The rule that always applies."""

from collections.abc import Iterator, Sequence

from nesy.kernels.fusing import all_hold
from nesy.kernels.waiting import Waiting
from nesy.normal.nodes import all_of
from nesy.planner.axes import Axis, Value, expected, most, named
from nesy.planner.connectives import truth_of
from nesy.planner.costs import CRISP, Work, tensors
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import Op, call
from nesy.planner.plan import Rule
from nesy.planner.rules.operands import operands_of


def dense(goal: Goal) -> Iterator[Proposal]:
    """Every tuple, masked."""
    context, frame = goal.context, goal.frame
    if goal.lists:
        return
    over = named(goal.summed.intersection(goal.axes)) or "one tuple"
    where = f" where {context.shown(*goal.conjuncts)}" if goal.conjuncts else ""
    if goal.factors:
        passes: float = 2 * (len(goal.factors) + bool(goal.conjuncts)) + 1 + 4 * goal.trailing
    else:  # only a count of a whole mask stays in bytes
        passes = 1 if goal.remaining(goal.axes) else CRISP
    yield Proposal(
        Rule.DENSE,
        f"{'aggregate' if goal.factors else 'count'} over {over}{where}",
        Work(goal.work.own + expected(goal.axes) * passes, goal.work.nested),
        lambda: _total(goal),
        cells=most(goal.axes),
        builds=(tensors(context, frame, goal.pieces, 4 * goal.trailing),),
    )


def _total(goal: Goal) -> Value:
    context, frame = goal.context, goal.frame
    if not goal.pieces:
        return goal.finish(Value(1, number=True), ())
    mask = context.value(all_of(goal.conjuncts), frame) if goal.conjuncts else None
    body = truth_of(context, all_of(goal.factors), frame) if goal.factors else None
    values = [value for value in (body, mask) if value]
    axes = values[0].axes if set(values[-1].axes) <= set(values[0].axes) else goal.axes
    cells = values[0].aligned(axes, bool(goal.trailing))
    masks = [_fused_mask(goal, axes) or mask.broadcast(axes)] if body and mask else []
    total = goal.total("total", goal.remaining(axes), cells, goal.dims(axes), *masks)
    return goal.finish(total, axes)


def _fused_mask(goal: Goal, axes: Sequence[Axis]) -> Op | None:
    """For a compiled loop on a CPU, if a conjunct is the same all along the innermost axis."""
    situation = goal.context.situation
    if situation.waiting is not Waiting.TRACED or not situation.on_cpu or goal.small or not axes:
        return None
    masks = [each.value(goal) for each in operands_of(goal, goal.conjuncts) if each.is_mask]
    if all(axes[-1] in mask.axes for mask in masks):
        return None
    return call(all_hold, [mask.broadcast(axes) for mask in masks], axes[-1].size).named("mask")
