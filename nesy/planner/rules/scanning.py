"""The rule for a guard that compares two axes, over a body that splits between them."""

import math
from collections.abc import Iterator

from nesy.kernels.order import Order
from nesy.logic.tree import Compare, Formula
from nesy.normal.equations import separated
from nesy.normal.nodes import MIRRORED
from nesy.planner.axes import Axis, Value, expected, most
from nesy.planner.costs import STEP_WEIGHT, calls, tensors
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import call
from nesy.planner.plan import Rule
from nesy.planner.rules.operands import operands_of, work_with
from nesy.planner.terms import compared

SCAN_CALLS = 45


def comparisons(goal: Goal) -> Iterator[tuple[Formula, Compare, Axis, Axis]]:
    """Each conjunct that compares two axes; the same with one a side, a summed one on the left; and those."""
    axis_of = goal.frame.axis
    for conjunct in goal.conjuncts:
        axes = goal.frame.axes(conjunct)
        if not isinstance(conjunct, Compare) or len(axes) != 2 or goal.summed.isdisjoint(axes):
            continue
        first, second = axes if axes[0] in goal.summed else axes[::-1]
        left = frozenset(variable for variable in conjunct.free if axis_of[variable] is first)
        turned = Compare(MIRRORED[conjunct.operator], conjunct.right, conjunct.left)
        for form in (conjunct, turned, separated(conjunct, left, goal.context.situation.fractional)):
            if form and goal.frame.axes(form.left) == (first,) and goal.frame.axes(form.right) == (second,):
                yield conjunct, form, first, second
                break


def scan(goal: Goal) -> Iterator[Proposal]:
    """Σ over u, where k(u) < b(t), of f(u)·g(t)  =  g(t) · a running sum of f in the order of k."""
    for conjunct, turned, keys, bounds in comparisons(goal) if goal.sums_products else ():
        spans = [set(goal.frame.axes(piece)) for piece in (*goal.without(conjunct), *goal.factors)]
        batch = [axis for axis in goal.axes if axis not in (keys, bounds)]
        if not any({keys, bounds} <= span for span in spans):
            yield _scanned(goal, conjunct, turned, batch, keys, bounds)
            return


def _scanned(
    goal: Goal, conjunct: Formula, turned: Compare, batch: list[Axis], keys: Axis, bounds: Axis
) -> Proposal:
    context, frame = goal.context, goal.frame
    operands = operands_of(goal, goal.without(conjunct))

    def combine() -> Value:
        left, right = compared(context, turned, frame)
        order = call(Order, left.op, turned.operator, right.op).named("order")
        if not operands:
            return goal.finish(Value(order.count().named("count"), (bounds,)), [keys])
        inner = [each.value(goal).aligned((*batch, keys)) for each in operands if keys in each.axes]
        outer = [each.value(goal).aligned((*batch, bounds)) for each in operands if keys not in each.axes]
        total = goal.total("total_of_product", (*batch, bounds), order.over(len(inner)), *inner, *outer)
        return goal.finish(total, [keys])

    passes = 2 * STEP_WEIGHT * expected(batch) + math.log2(keys.expected + 1)
    built = tensors(context, frame, [operand.formula for operand in operands], STEP_WEIGHT)
    return Proposal(
        Rule.SCAN,
        f"sums over {keys.name} in sorted order, for {context.shown(conjunct)}",
        work_with(goal, operands, passes * (keys.expected + bounds.expected) + calls(context, SCAN_CALLS)),
        combine,
        cells=most(batch) * max(keys.most, bounds.most),
        # Slices of the two axes would meet pair by pair, so only the batch is ever cut.
        builds=(built._replace(axes=batch, weight=built.weight * max(keys.most, bounds.most)),),
    )
