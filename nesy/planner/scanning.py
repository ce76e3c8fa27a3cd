"""The rule for a guard that compares two axes, over a body that splits between them."""

from collections.abc import Iterator

from nesy.logic.tree import Compare
from nesy.planner.chunking import chunked
from nesy.planner.code import quoted
from nesy.planner.context import MATMUL_SPEEDUP, Context
from nesy.planner.frames import Axis, Value, expected, most
from nesy.planner.nodes import MIRRORED
from nesy.planner.operands import STEP_WEIGHT, operands_of
from nesy.planner.rules import Rule
from nesy.planner.terms import compared
from nesy.planner.totals import Total

SCAN_CALLS = 4  # sorting takes many calls, which only so many times a small mask repays


def _comparisons(total: Total) -> Iterator[tuple[Compare, Compare]]:
    """Each comparison with one axis a side, and the same with a summed axis on the left."""
    for conjunct in total.conjuncts:
        if isinstance(conjunct, Compare):
            left, right = map(total.frame.axes, (conjunct.left, conjunct.right))
            if len(left) == len(right) == 1 and left != right:
                if left[0] in total.summed:
                    yield conjunct, conjunct
                elif right[0] in total.summed:
                    yield conjunct, Compare(MIRRORED[conjunct.operator], conjunct.right, conjunct.left)


def _repays(context: Context, keys: Axis, bounds: Axis, batch: list[Axis]) -> bool:
    scanned = STEP_WEIGHT * expected(batch) * (keys.expected + bounds.expected)
    masked = expected((keys, bounds)) * (1 + expected(batch) / MATMUL_SPEEDUP)
    return (SCAN_CALLS * context.costs.small + scanned) * context.costs.gain <= masked


def scan(total: Total) -> Value | None:
    """Σ over u, where k(u) < b(t), of f(u)·g(t)  =  g(t) · a running sum of f in the order of k."""
    context, frame = total.context, total.frame
    if total.small or total.must_not_wait:
        return None
    for conjunct, turned in _comparisons(total):
        (keys,), (bounds,) = frame.axes(turned.left), frame.axes(turned.right)
        others = (*total.without(conjunct), *total.factors)
        spans = [set(frame.axes(piece)) for piece in others]
        batch = [axis for axis in total.axes if axis not in (keys, bounds)]
        if any({keys, bounds} <= span for span in spans) or not _repays(context, keys, bounds, batch):
            continue
        if batch and not any(span.issuperset(batch) for span in spans):
            continue  # its tensors would be wider than any that a contraction builds
        weight = STEP_WEIGHT + context.weight(others, frame)
        for axes in ([*batch, keys], [*batch, bounds]):
            if not context.fits(axes, weight, others):
                return chunked(total, axes, weight)
        return _scanned(total, conjunct, turned, batch)
    return None


def _scanned(total: Total, conjunct: Compare, turned: Compare, batch: list[Axis]) -> Value:
    context, frame = total.context, total.frame
    left, right = compared(context, turned, frame)
    (keys,), (bounds,) = left.axes, right.axes
    order = frame.block.let(
        f"Order({left.code}, {quoted(turned.operator)}, {right.code})", "order", gradient=False
    )
    text = f"sums over {keys.name} in sorted order, for {context.shown(conjunct)}"
    total.record(Rule.SCAN, text, most(batch) * max(keys.most, bounds.most))
    operands = operands_of(frame, total.without(conjunct), total.factors)
    if not operands:
        return total.finish(frame.let(f"{order}.count()", "count", [bounds]), [keys])
    context.spend([*batch, keys], STEP_WEIGHT)
    context.spend([*batch, bounds], STEP_WEIGHT)
    inner = [frame.aligned(each.value(total), (*batch, keys)) for each in operands if keys in each.axes]
    outer = [frame.aligned(each.value(total), (*batch, bounds)) for each in operands if keys not in each.axes]
    arguments = (f"{order}.over({len(inner)})", *inner, *outer)
    return total.finish(total.call("total_of_product", arguments, (*batch, bounds)), [keys])
