"""Rules that take the admitted tuples from the rows of sparse relations."""

from collections.abc import Sequence

from nesy.logic.printing import show
from nesy.logic.tree import Atom, Compare, Formula, Or, Term, Var, fresh
from nesy.planner import lookups
from nesy.planner.code import listed, quoted
from nesy.planner.context import Context
from nesy.planner.frames import Axis, Frame, Regrouped, Value, expected, most, regrouped, rows_axis
from nesy.planner.nodes import and_operands
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

MOST_CASES = 16
ROWS_PER_MEMBER = 4  # a guess at a sparse relation's size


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
    for at, (term, sort) in enumerate(zip(atom.arguments, atom.symbol.sorts, strict=True)):
        if at not in unbound.values() and not term.free.isdisjoint(unbound):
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
        keys = [frame.expanded(lookups.as_tensor(places[at], frame), known) for at in on]
        if not known:  # constants make one row
            keys = [f"{key}[None]" for key in keys]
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
    rows = rows_axis(positions, size, min(most(positions), context.most_rows), share, joined=True)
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
    if total.small:
        return None
    for conjunct in total.conjuncts:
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
            earlier += context.normalizer.conjuncts_against([operand])
        outer = total.remaining(total.axes)
        stack = f"torch.stack({listed(total.spread(value, frame, outer) for value in values)})"
        return total.call("fold", (stack, "(0,)"), outer)
    return None
