"""Rules that find the admitted tuples without looking at the others."""

from collections.abc import Sequence

from nesy.logic.printing import show
from nesy.logic.symbols import Sort
from nesy.logic.tree import Atom, Compare, Formula, Or, Term, Var, fresh, substitute, type_of
from nesy.planner import lookups
from nesy.planner.code import listed, quoted
from nesy.planner.context import BYTES_PER_ROW, Context
from nesy.planner.equations import between_integers, solution
from nesy.planner.frames import Axis, Frame, Regrouped, Value, expected, most, named, regrouped, rows_axis
from nesy.planner.nodes import and_operands
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

MOST_CASES = 16
GROUP_CALLS, MATCH_CALLS = 2, 32  # each takes many calls, which only so many times a small mask repays
MATCH_SHARE = 16  # a listed pair costs about this many cells of a mask
ROWS_PER_MEMBER = 4  # a guess at a sparse relation's size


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
            return total.then(summed=summed, conjuncts=conjuncts + in_sort, factors=factors)
    return None


def group(total: Total) -> Value | None:
    """Σ over x, where g(x) = c, of f(x, c) is f(x, g(x)), grouped by g(x)."""
    frame = total.frame
    for conjunct in total.conjuncts if most(total.axes) > GROUP_CALLS * total.context.costs.small else ():
        if not isinstance(conjunct, Compare) or conjunct.operator != "==":
            continue
        for outer, key in ((conjunct.left, conjunct.right), (conjunct.right, conjunct.left)):
            if (
                not isinstance(outer, Var)
                or frame.axis[outer].kind != "sort"
                or type_of(key) is not outer.sort
            ):
                continue
            axes = frame.axes(key)
            if (
                len(axes) == 1
                and axes[0] in total.summed
                and outer not in key.free
                and total.context.situation.sizes[outer.sort]
            ):
                groups = lookups.position(total.context, key, outer.sort, frame)
                source = axes[0]
                rows = rows_axis(
                    axes,
                    source.size,
                    source.most,
                    source.expected,
                    "join" if source.kind == "join" else "rows",
                )
                child = regrouped(
                    frame, rows, {source: None, frame.axis[outer]: frame.expanded(groups, axes)}
                )
                total.record(
                    Rule.GROUP, f"group {named(axes)} by {show(key)}, which is {outer.name}", source.most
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
        assert isinstance(conjunct, Compare)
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
            axes, f"{matches}.count", max(few, 1), ROWS_PER_MEMBER * max(a.expected for a in axes), "join"
        )
        total.record(Rule.MATCH, f"list {rows.name} by sorting on {show(conjunct)}", few)
        child = regrouped(total.frame, rows, dict(zip(axes, columns, strict=True)))
        return total.over_rows(child, total.without(conjunct))

    text = f"at most {few:,} of the {named(axes)} have {show(conjunct)}"
    return total.branch(
        axes, f"{matches}.count <= {few}", text, joined, lambda total: total.then(may_match=False)
    )


def flattened(frame: Frame, axes: Sequence[Axis]) -> Regrouped:
    text = f"every_tuple({listed(axis.size for axis in axes)}, device)"
    columns = frame.block.unpack(text, [axis.name for axis in axes])
    rows = rows_axis(axes, frame.block.let(f"len({columns[0]})", "n_rows"), most(axes), expected(axes))
    return regrouped(frame, rows, dict(zip(axes, columns, strict=True)))


def joinable(context: Context, frame: Frame, conjuncts: Sequence[Formula]) -> Atom | None:
    """A sparse relation with a variable to bind; one that touches earlier rows, if there is one."""
    found = [
        conjunct
        for conjunct in conjuncts
        if isinstance(conjunct, Atom) and context.is_sparse(conjunct) and _unbound(conjunct, frame)
    ]
    return min(found, key=lambda atom: len(_unbound(atom, frame)) - len(atom.arguments), default=None)


def _unbound(atom: Atom, frame: Frame) -> dict[Var, int]:
    places = reversed(list(enumerate(atom.arguments)))
    return {term: at for at, term in places if isinstance(term, Var) and frame.axis[term].kind == "sort"}


def entangled(atom: Atom, frame: Frame) -> tuple[tuple[Var, ...], tuple[Formula, ...]] | None:
    """r(x, f(x)) is r(x, v) and v == f(x), for a new variable v."""
    unbound = _unbound(atom, frame)
    arguments: list[Term] = list(atom.arguments)
    new: dict[Var, Term] = {}
    for at, (term, sort) in enumerate(zip(atom.arguments, atom.symbol.arguments, strict=True)):
        if at not in unbound.values() and not term.free.isdisjoint(unbound) and isinstance(sort, Sort):
            arguments[at] = variable = fresh(Var("v", sort), {*frame.axis, *new})
            new[variable] = term
    if not new:
        return None
    return tuple(new), (Atom(atom.symbol, tuple(arguments)), *(Compare("==", v, t) for v, t in new.items()))


def joined(context: Context, frame: Frame, atom: Atom) -> tuple[Regrouped, bool]:
    """The frame of the relation's tuples and True; or a frame on the way to it, and False."""
    unbound = _unbound(atom, frame)
    on = [at for at in range(len(atom.arguments)) if at not in unbound.values()]
    known = frame.axes(*(atom.arguments[at] for at in on))
    if len(known) > 1:
        context.refuse_above(frame, known, context.most_rows)
        return flattened(frame, known), False
    block, table = frame.block, frame.block.let(context.table(atom.symbol), atom.symbol.name, named=True)
    positions: dict[Axis, str | None] = {}
    choice = ""
    if on:
        places = lookups.positions(context, atom, frame)
        keys = [
            frame.expanded(lookups.as_tensor(places[at], frame), known) + "[None]" * (not known) for at in on
        ]
        limit = f"limit={context.most_rows}, what={quoted(context.label)}"
        given, ours = block.unpack(
            f"{table}.join({listed(on)}, {', '.join(keys)}, {limit})", ["given", "found"]
        )
        positions = dict.fromkeys(known, given)
        choice = f".index_select(0, {ours})"
    for variable, at in unbound.items():
        column = positions[frame.axis[variable]] = block.let(
            f"{table}.columns[{at}]{choice}", variable.name, named=True
        )
    share = ROWS_PER_MEMBER * max(axis.expected for axis in positions)
    size = block.let(f"len({column})", "n_rows")
    rows = rows_axis(positions, size, min(most(positions), context.most_rows), share, "join")
    return regrouped(frame, rows, positions), True


def join(total: Total) -> Value | None:
    """Σ over the tuples where r holds is a sum over the rows of r."""
    context, frame = total.context, total.frame
    atom = joinable(context, frame, total.conjuncts)
    if atom is None:
        return None
    if rewritten := entangled(atom, frame):
        variables, conjuncts = rewritten
        frame = context.bind(frame, variables)
        summed = total.summed.union(frame.axis[variable] for variable in variables)
        return total.then(frame=frame, summed=summed, conjuncts=conjuncts + total.without(atom))
    child, complete = joined(context, frame, atom)
    if complete:
        total.record(Rule.JOIN, f"list {child.rows.name} from the tuples of {show(atom)}")
    return total.over_rows(child, total.without(atom) if complete else total.conjuncts)


def cases(total: Total) -> Value | None:
    """Σ where a ∨ b  =  Σ where a  +  Σ where ¬a ∧ b, if each case can be joined or contracted."""
    context, frame = total.context, total.frame
    for conjunct in () if total.small else total.conjuncts:
        if not isinstance(conjunct, Or) or total.cases * len(conjunct.operands) > MOST_CASES:
            continue
        axes = frame.axes(conjunct)
        parts = [part for operand in conjunct.operands for part in and_operands(operand)]
        others = (*parts, *total.without(conjunct), *total.factors)
        joins = all(any(map(context.is_sparse, and_operands(operand))) for operand in conjunct.operands)
        narrower = len(axes) > 2 and all(len(frame.axes(other)) < len(axes) for other in others)
        if total.summed.isdisjoint(axes) or not (narrower or (joins and all(a.kind == "sort" for a in axes))):
            continue
        total.record(Rule.CASES, f"one case for each operand of {context.shown(conjunct)}")
        values, earlier = [], total.without(conjunct)
        for operand in conjunct.operands:
            with context.nested():
                split = total.cases * len(conjunct.operands)
                values.append(total.then(conjuncts=and_operands(operand) + earlier, cases=split))
            earlier += and_operands(context.normalizer.complement(operand))
        outer = total.remaining(total.axes)
        stack = f"torch.stack({listed(total.spread(value, frame, outer) for value in values)})"
        return total.call("fold", (stack, "(0,)"), outer)
    return None
