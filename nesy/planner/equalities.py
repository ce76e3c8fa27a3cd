"""Rules that take the admitted tuples from an equality."""

from itertools import combinations, permutations

from nesy.logic.printing import show
from nesy.logic.symbols import Sort
from nesy.logic.tree import Compare, Var, fresh, substitute, type_of
from nesy.planner import lookups
from nesy.planner.context import BYTES_PER_ROW
from nesy.planner.equations import between_integers, constant_sum, integer, linear, slacks, solution
from nesy.planner.frames import Axis, Value, most, named, regrouped, rows_axis
from nesy.planner.joining import ROWS_PER_MEMBER
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

GROUP_CALLS, MATCH_CALLS = 2, 32  # each takes many calls, which only so many times a small mask repays
MOST_OFFSETS = 1 << 16
MATCH_SHARE = 16  # a listed pair costs about this many cells of a mask


def window(total: Total) -> Value | None:
    """Σ where 0 ≤ s ≤ w  =  Σ over k in 0..w, where k = s. That equality can be solved, or chained."""
    context, fractional = total.context, total.context.situation.fractional
    if total.small or not total.may_window:
        return None
    bounds = [(conjunct, slack) for conjunct in total.conjuncts for slack in slacks(conjunct, fractional)]
    for (first, slack), (second, other) in combinations(bounds, 2):
        width = constant_sum(slack, other)
        whole = sum(conjunct in (first, second) for conjunct, _ in bounds) == 2
        equation = linear(Compare("==", slack, integer(0)), total.unknowns, fractional)
        if width is None or not 0 <= width < MOST_OFFSETS or not whole or equation is None:
            continue
        solvable = (context.bound(v.sort) for v, scale in equation.coefficients.items() if abs(scale) == 1)
        if len(equation.coefficients) > 2 or max(solvable, default=0) > context.costs.gain * width:
            offset = fresh(Var("offset", Sort("Offset", range(width + 1))), set(total.frame.axis))
            context.sizes[offset.sort] = width + 1
            frame, equality = context.bind(total.frame, (offset,)), Compare("==", offset, slack)
            total.record(Rule.WINDOW, f"{offset.name} runs from 0 to {width}, where {show(equality)}")
            conjuncts = (equality, *total.without(first, second))
            return total.then(frame=frame, summed=total.summed | {frame.axis[offset]}, conjuncts=conjuncts)
    return None


def solve(total: Total) -> Value | None:
    """Σ over v, where v = t, of f(v)  =  f(t), if t is in the sort of v."""
    for conjunct in total.conjuncts:
        if found := solution(conjunct, total.unknowns, total.context.situation.fractional):
            variable, value, in_sort = found
            total.record(Rule.SOLVE, f"{variable.name} is {show(value)}, so it needs no axis")
            conjuncts, factors = (
                tuple(substitute(part, {variable: value}) for part in parts)
                for parts in (total.without(conjunct), total.factors)
            )
            summed = total.summed - {total.frame.axis[variable]}
            return total.then(summed=summed, conjuncts=conjuncts + in_sort, factors=factors, may_window=False)
    return None


def group(total: Total) -> Value | None:
    """Σ over x, where g(x) = c, of f(x, c) is f(x, g(x)), grouped by g(x)."""
    context, frame = total.context, total.frame
    if most(total.axes) <= GROUP_CALLS * context.costs.small:
        return None
    equalities = (c for c in total.conjuncts if isinstance(c, Compare) and c.operator == "==")
    readings = ((c, a, b) for c in equalities for a, b in permutations((c.left, c.right), 2))
    for conjunct, outer, key in readings:
        if not isinstance(outer, Var) or type_of(key) is not outer.sort or outer in key.free:
            continue
        axes = frame.axes(key)
        whole = frame.axis[outer].kind == "sort" and context.sizes[outer.sort]
        if whole and len(axes) == 1 and axes[0] in total.summed:
            source, groups = axes[0], frame.expanded(lookups.position(context, key, outer.sort, frame), axes)
            rows = rows_axis(axes, source.size, source.most, source.expected, joined=source.kind == "join")
            child = regrouped(frame, rows, {source: None, frame.axis[outer]: groups})
            total.record(
                Rule.GROUP, f"group {source.name} by {show(key)}, which is {outer.name}", source.most
            )
            return total.over_rows(child, total.without(conjunct))
    return None


def match(total: Total) -> Value | None:
    """Σ over x, y where f(x) = g(y) is a join on that key, if few pairs match."""
    context, frame = total.context, total.frame
    if not total.may_match or not context.situation.may_wait:
        return None
    for conjunct in total.conjuncts:
        if not between_integers(conjunct, context.situation.fractional):
            continue
        sides, axes = (conjunct.left, conjunct.right), frame.axes(conjunct)
        if (
            conjunct.operator == "=="
            and len(axes) == 2
            and all(len(frame.axes(side)) == 1 for side in sides)
            and not total.summed.isdisjoint(axes)
            and most(axes) > MATCH_CALLS * context.costs.small
        ):
            return _matched(total, conjunct, [frame.axes(side)[0] for side in sides])
    return None


def _matched(total: Total, conjunct: Compare, axes: list[Axis]) -> Value:
    context, frame = total.context, total.frame
    sides = zip((conjunct.left, conjunct.right), axes, strict=True)
    keys = (
        frame.expanded(lookups.as_tensor(context.value(side, frame), frame), [axis]) for side, axis in sides
    )
    matches = frame.block.let(f"Matches({', '.join(keys)})", "matches", named=True, gradient=False)
    few = min(max(most(axes) // MATCH_SHARE, 4), context.situation.memory // (4 * BYTES_PER_ROW))

    def joined(total: Total) -> Value:
        columns = total.frame.block.unpack(f"{matches}.pairs()", [axis.name for axis in axes])
        rows = rows_axis(
            axes,
            f"{matches}.count",
            max(few, 1),
            ROWS_PER_MEMBER * max(a.expected for a in axes),
            joined=True,
        )
        total.record(Rule.MATCH, f"list {rows.name} by sorting on {show(conjunct)}", few)
        child = regrouped(total.frame, rows, dict(zip(axes, columns, strict=True)))
        return total.over_rows(child, total.without(conjunct))

    text = f"at most {few:,} of the {named(axes)} have {show(conjunct)}"
    return total.branch(
        axes, f"{matches}.count <= {few}", text, joined, lambda total: total.then(may_match=False)
    )
