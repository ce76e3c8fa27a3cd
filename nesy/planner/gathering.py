"""Rules that compute a guard's mask, and then evaluate the rest only where it holds."""

from collections.abc import Sequence

from nesy.logic.tree import Formula, Node
from nesy.planner.context import Context
from nesy.planner.frames import (
    Axis,
    Frame,
    Regrouped,
    Value,
    expected,
    most,
    named,
    regrouped,
    rows_axis,
)
from nesy.planner.nodes import Aggregate, Some, all_of
from nesy.planner.rules import Rule
from nesy.planner.symmetry import symmetric
from nesy.planner.totals import Total

MASK_WEIGHT = 3  # a mask and its int64 positions, in tensors
# The densities below which gathering wins: when each admitted tuple is one cell, when it is many,
# and when gathering gives up a matrix product inside.
CELL_DENSITY, ROW_DENSITY, MATMUL_DENSITY = 0.1, 0.6, 0.02
ROW_CELLS = 8
SYMMETRY_CALLS = 512  # weighing the pairs takes a dozen calls, which only this much work repays


def admitted_rows(frame: Frame, mask: Value) -> Regrouped:
    axes = mask.axes
    hints = [f"{axis.name}_kept" for axis in axes]
    if len(axes) == 1:
        columns: Sequence[str] = [frame.block.let(f"{mask.code}.nonzero()[:, 0]", hints[0], named=True)]
    else:
        columns = frame.block.unpack(f"{mask.code}.nonzero().unbind(1)", hints)
    size = frame.block.let(f"len({columns[0]})", "n_rows")
    share = expected(axes) / (2 if len(axes) == 1 else 4)  # a guess
    rows = rows_axis(axes, size, most(axes), share, joined=len(axes) == 1 and axes[0].kind == "join")
    return regrouped(frame, rows, dict(zip(axes, columns, strict=True)), ascending=len(axes) == 1)


def conjuncts_over(frame: Frame, conjuncts: Sequence[Formula], axes: Sequence[Axis]) -> list[Formula]:
    """Those that need no other axis."""
    return [conjunct for conjunct in conjuncts if set(frame.axes(conjunct)) <= set(axes)]


def _quantifiers(context: Context, pieces: Sequence[Node]) -> list[Aggregate | Some]:
    return [part for piece in pieces for part in context.inside(piece) if isinstance(part, Aggregate | Some)]


def shrink(total: Total) -> Value | None:
    """Σ over x where s(x) is a sum over a shorter axis."""
    context, frame = total.context, total.frame
    if not context.situation.may_wait:
        return None
    for conjunct in total.conjuncts:
        axes = frame.axes(conjunct)
        if len(axes) != 1 or axes[0] not in total.summed:
            continue
        own = conjuncts_over(frame, total.conjuncts, axes)
        users = [piece for piece in total.pieces if piece not in own and axes[0] in frame.axes(piece)]
        wide = any(len(frame.axes(piece)) > 1 for piece in users)
        if users and _work(total, users) > context.costs.small and (wide or _quantifiers(context, users)):
            child = admitted_rows(frame, context.value(all_of(own), frame))
            total.record(Rule.SHRINK, f"keep the {named(axes)} with {context.shown(*own)}", most(axes))
            return total.over_rows(child, total.without(*own))
    return None


def _work(total: Total, pieces: Sequence[Formula]) -> float:
    """Cells, counting those of the largest quantifier inside unless it finds its tuples directly."""
    context = total.context
    inner = (
        context.tuples(q.variables) for q in _quantifiers(context, pieces) if not context.joins_outward(q)
    )
    return most(total.frame.axes(*pieces)) * max(inner, default=1)


def gatherable(total: Total) -> tuple[Axis, ...] | None:
    """The axes of the smallest mask that could spare work."""
    context, frame = total.context, total.frame
    if (
        not total.may_gather
        or not context.situation.may_wait
        or _work(total, total.pieces) <= context.costs.small
    ):
        return None
    masks = [
        axes
        for axes in map(frame.axes, total.conjuncts)
        if len(axes) > 1 and not total.summed.isdisjoint(axes)
    ]
    if not total.factors:
        masks = [axes for axes in masks if len(axes) < len(total.axes)]
    return min(masks, key=most, default=None)


def gather(total: Total) -> Value | None:
    """Σ where g is a sum over the rows that g admits; other axes stay dense."""
    context, frame = total.context, total.frame
    axes = gatherable(total)
    if axes is None:
        return None
    own = conjuncts_over(frame, total.conjuncts, axes)
    if not context.fits(axes, MASK_WEIGHT + context.weight(own, frame), own):
        return None
    mask = context.value(all_of(own), frame)
    rest = total.without(*own)
    per_row = _work(total, total.pieces) / most(axes)
    shown = f"{named(axes)} with {context.shown(*own)}"
    work = per_row * most(axes) * context.weight(total.factors, frame)
    halves = per_row >= context.costs.gain * ROW_CELLS / 2 and work > SYMMETRY_CALLS * context.costs.small
    inner = _quantifiers(context, total.factors)
    contracts = any(map(context.contracts, inner))
    if halves and not contracts and _is_symmetric(total, axes):
        child = admitted_rows(frame, frame.let(f"{mask.code}.triu()", "pairs", mask.axes))
        total.record(Rule.SYMMETRY, f"list the {shown}, each unordered pair once", most(axes))
        first, second = child.positions.values()
        return total.over_rows(child, rest, frame.block.let(f"({first} != {second}).to(dtype) + 1", "times"))

    def gathered(total: Total) -> Value:
        total.record(Rule.GATHER, f"list the {shown}", most(axes))
        return total.over_rows(admitted_rows(total.frame, mask), rest)

    if inner and not contracts:
        return gathered(total)
    if any(_quantifiers(context, part.children) for part in inner):
        return None  # two arms at each level would grow exponentially
    threshold = MATMUL_DENSITY if inner else ROW_DENSITY if per_row >= ROW_CELLS else CELL_DENSITY
    if _work(total, total.pieces) * threshold < context.costs.small:
        return None
    text = f"under {threshold:.0%} of the {named(axes)} are admitted"
    condition = f"density({mask.code}) < {threshold}"
    return total.branch(axes, condition, text, gathered, lambda total: total.then(may_gather=False))


def _is_symmetric(total: Total, axes: Sequence[Axis]) -> bool:
    frame, context = total.frame, total.context
    variables = [
        v for v in frozenset().union(*(piece.free for piece in total.pieces)) if frame.axis[v] in axes
    ]
    if len(axes) != 2 or len(variables) != 2 or not total.summed.issuperset(axes):
        return False
    x, y = variables
    same_members = x.sort is y.sort and context.value(x, frame).code == context.value(y, frame).code
    commutative = context.normalizer.commutative
    return same_members and all(
        symmetric(parts, x, y, commutative) for parts in (total.conjuncts, total.factors)
    )
