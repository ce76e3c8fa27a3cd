"""Rules that list the admitted tuples from the rows of sparse relations, or from equal keys."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from nesy.kernels.chunks import concatenated
from nesy.kernels.joins import Matches
from nesy.logic.printing import show
from nesy.logic.symbols import Numeric
from nesy.logic.tree import (
    Apply,
    Atom,
    Compare,
    Constant,
    Formula,
    Not,
    Or,
    Param,
    Term,
    Truth,
    Var,
    by_name,
    fresh,
    type_of,
)
from nesy.normal.equations import between_integers
from nesy.normal.nodes import and_operands
from nesy.planner import lookups
from nesy.planner.axes import Axis, Value, expected, most, named
from nesy.planner.context import Context
from nesy.planner.costs import BYTES_PER_CELL, GATHERED, ROWS_PER_MEMBER, SEARCHED, Work, calls, tensors
from nesy.planner.frames import Columns, Frame
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import Op, build, call
from nesy.planner.plan import Rule
from nesy.planner.rules.chunking import from_slices, in_slices
from nesy.planner.rules.gathering import branch, one_of
from nesy.planner.rules.scanning import comparisons
from nesy.planner.situation import BYTES_PER_ROW

COLUMN_BYTES = 40  # for the positions of one pair
SMALL_SLICES = 8  # in the memory budget
MOST_CASES = 16
MATCH_CALLS = 160
MATCH_SHARE = 16  # a listed pair costs about this many cells of a mask
SLICED_ROWS = 8  # a join that comes in slices may be this many times the longest list


def _unbound(atom: Atom, frame: Frame) -> dict[Var, int]:
    places = reversed(list(enumerate(atom.arguments)))
    return {term: at for at, term in places if isinstance(term, Var) and frame.axis[term].kind == "sort"}


def joinable(goal: Goal) -> Atom | None:
    """A sparse relation with a variable to bind; one that touches earlier rows, if there is one."""
    frame = goal.frame
    found = [
        c for c in goal.conjuncts if isinstance(c, Atom) and goal.context.is_sparse(c) and _unbound(c, frame)
    ]
    return min(found, key=lambda atom: len(_unbound(atom, frame)) - len(atom.arguments), default=None)


def _disentangled(goal: Goal, atom: Atom) -> Goal | None:
    """r(x, f(x)) is r(x, v) and v == f(x), for a new variable v."""
    unbound = _unbound(atom, goal.frame)
    arguments: list[Term] = list(atom.arguments)
    new: dict[Var, Term] = {}
    for at, (term, sort) in enumerate(zip(atom.arguments, atom.symbol.sorts, strict=True)):
        if at not in unbound.values() and not term.free.isdisjoint(unbound):
            arguments[at] = variable = fresh(Var("v", sort), {*goal.frame.axis, *new})
            new[variable] = term
    conjuncts = Atom(atom.symbol, tuple(arguments)), *(Compare("==", v, t) for v, t in new.items())
    return goal.binding(tuple(new), conjuncts + goal.without(atom)) if new else None


def _folded_last(goal: Goal, atom: Atom) -> Goal | None:
    """If several joins bind outer variables, they bind copies, which are grouped after the last join.
    Otherwise each row of one join would get a cell for all the members that the next can bind."""

    def outer(conjunct: Formula) -> set[Var]:
        axes = {variable: goal.frame.axis[variable] for variable in conjunct.free}
        return {
            v for v, axis in axes.items() if axis.kind == "sort" and axis.most and axis not in goal.summed
        }

    own = outer(atom)
    later = any(outer(other) - own for other in goal.conjuncts if goal.context.is_sparse(other))
    return goal.over_copies(by_name(own)) if own and (later or goal.ties) else None


def _over_pairs(
    goal: Goal,
    done: Formula,
    axes: Sequence[Axis],
    rows: float,
    matches: Callable[[], Op],
    columns: Callable[[Op], Columns],
) -> tuple[Goal, Callable[[Value], Value]]:
    """The goal over the pairs of some `Matches`. A hub can make them many more than the rows that they
    come from, so unless they are sure to fit they are listed a slice at a time."""
    context, rest = goal.context, goal.without(done)
    truths = tensors(context, goal.frame, goal.factors).weight * BYTES_PER_CELL
    roomy = max(1, context.situation.memory // max(BYTES_PER_ROW, COLUMN_BYTES + truths))
    if not (rest or goal.factors or goal.lists or goal.remaining(axes)):
        summed = goal.summed.difference(axes) | {
            Axis("pairs", lambda: matches().count, most(axes), rows, "join")
        }
        return replace(goal, summed=summed, conjuncts=()), lambda value: value

    def few() -> Op:
        return matches().within(context.most_rows * SLICED_ROWS, context.label).named("matches", True)

    pairs = Axis("pairs", lambda: few().count, most(axes), rows)
    part = in_slices(goal, {pairs: roomy}) if pairs.most > roomy else goal

    def find() -> Columns:
        if part is goal:
            return columns(few().pairs().named("pairs"))
        some = part.frame.pull(Value(call(range, pairs.size).named("pairs"), (pairs,)))
        return columns(few().pairs(some.op).named("pairs"))

    child = part.frame.regrouped(
        done, axes, find, rows, at_most=min(most(axes), context.most_rows), joined=True
    )
    inner, fold = part.over_rows(child, rest)
    if part is goal:
        return inner, fold
    # Small slices are quicker, but each leaves a total for every outer tuple.
    sliced = roomy if goal.remaining(goal.axes) else roomy // SMALL_SLICES
    return inner, lambda value: from_slices(goal, part, {pairs: few().step(roomy, sliced)}, fold(value))


def join(goal: Goal) -> Iterator[Proposal]:
    """Σ over the tuples where r holds is a sum over the rows of r."""
    context, atom = goal.context, joinable(goal)
    assert atom
    if plain := _disentangled(goal, atom) or _folded_last(goal, atom):
        yield from join(plain)
        return
    frame, unbound = goal.frame, _unbound(atom, goal.frame)
    on = tuple(at for at in range(len(atom.arguments)) if at not in unbound.values())
    known = frame.axes(*(atom.arguments[at] for at in on))
    axes = (*known, *(frame.axis[variable] for variable in unbound))
    rows = ROWS_PER_MEMBER * max(axis.expected for axis in axes)

    def matches() -> Op:
        places = lookups.positions(context, atom, frame)
        keys = [places[at].expanded(known) if known else places[at].tensor.op[None] for at in on]
        return context.table(atom.symbol).join(on, *keys).named("matches", True)

    def columns(pairs: Op | None = None) -> Columns:
        own = [context.table(atom.symbol).columns[at] for at in unbound.values()]
        own = [*[pairs[0]] * len(known), *(c.index_select(0, pairs[1]) for c in own)] if pairs else own
        return [column.named(axis.name, True) for column, axis in zip(own, axes, strict=True)]

    text = f"list {named(axes)} from the tuples of {show(atom)}"
    if len(known) > 1:
        text, rows = f"list every {named(known)}, to join them with {show(atom)}", expected(known)
        part, inner_fold = goal.over_rows(frame.flattened(known), goal.conjuncts)

        def fold(value: Value) -> Value:
            total = inner_fold(value)
            return replace(total, op=context.limited(total.op, frame, known, context.most_rows))
    elif on:
        part, fold = _over_pairs(goal, atom, axes, rows, matches, columns)  # type: ignore[assignment]
    else:
        child = frame.regrouped(
            atom, axes, columns, rows, at_most=min(most(axes), context.most_rows), joined=True
        )
        part, fold = goal.over_rows(child, goal.without(atom))  # type: ignore[assignment]
    yield Proposal(Rule.JOIN, text, Work(GATHERED * rows + calls(context, 8 if on else 1)), fold, (part,))


def match(goal: Goal) -> Iterator[Proposal]:
    """Σ over x, y where f(x) = g(y) is a join on that key, if few pairs match."""
    situation = goal.context.situation
    if goal.may_match and not goal.small and (situation.waiting.may_wait or goal.lists):
        for conjunct, turned, *axes in comparisons(goal):
            many_pairs = most(axes) > goal.context.costs.small  # or their mask is quicker than a sort
            if many_pairs and turned.operator == "==" and between_integers(turned, situation.fractional):
                yield _matched(goal, conjunct, turned, axes)
                return


def _matched(goal: Goal, conjunct: Formula, turned: Compare, axes: Sequence[Axis]) -> Proposal:
    context, few = goal.context, max(most(axes) // MATCH_SHARE, 4)

    def matches() -> Op:
        keys = (context.value(side, goal.frame).op for side in (turned.left, turned.right))
        return call(Matches, *keys).named("matches", True)

    def columns(pairs: Op) -> Columns:
        return [pairs[at].named(axis.name, True) for at, axis in enumerate(axes)]

    few = min(few, context.most_rows * SLICED_ROWS)
    keys = sum(axis.expected for axis in axes)
    rows = min(few, expected(axes) / keys**0.5)  # a guess: as many values as keys with each
    joined, fold = _over_pairs(branch(goal, axes), conjunct, axes, rows, matches, columns)
    return Proposal(
        Rule.MATCH,
        f"sort on {context.shown(conjunct)}; the first if at most {few:,} of the {named(axes)} match, "
        "otherwise the second",
        Work(calls(context, MATCH_CALLS) + keys * (SEARCHED + math.log2(keys))),
        lambda few_pairs, many: one_of(goal, build("<=", matches().count, few), fold(few_pairs), many),
        (joined, replace(branch(goal, axes), may_match=False)),
        shares=(1, min(0.5, keys**-0.5)),
    )


def cases(goal: Goal) -> Iterator[Proposal]:
    """Σ where a ∨ b  =  Σ where a  +  Σ where ¬a ∧ b."""
    context, frame = goal.context, goal.frame
    for conjunct in () if goal.small else goal.conjuncts:
        if not isinstance(conjunct, Or) or goal.cases * len(conjunct.operands) > MOST_CASES:
            continue
        if len(axes := frame.axes(conjunct)) > 1 and not goal.summed.isdisjoint(axes):
            parts, earlier, split = [], goal.without(conjunct), goal.cases * len(conjunct.operands)
            for operand in conjunct.operands:
                parts.append(replace(goal, conjuncts=and_operands(operand) + earlier, cases=split))
                exact = _may_meet_nan(context, operand)
                earlier += (Not(operand),) if exact else context.normalizer.conjuncts_against([operand])
            text = f"one case for each operand of {context.shown(conjunct)}"
            work = Work(calls(context, 4 * len(parts)))
            yield Proposal(Rule.CASES, text, work, lambda *values: _together(goal, values), tuple(parts))
            return


def _may_meet_nan(context: Context, formula: Formula) -> bool:
    """Then a comparison and its opposite may both fail, in a tuple that a later operand decides."""
    reals = [n for n in context.inside(formula) if isinstance(n, Term) and type_of(n) is Numeric.REAL]
    checked = (
        Apply | Truth | Constant | Param if context.situation.waiting.may_wait else Truth | Constant | Param
    )
    return not all(isinstance(real, checked) for real in reals)


def _together(goal: Goal, values: Sequence[Value]) -> Value:
    outer = goal.remaining(goal.axes)
    parts = tuple(goal.spread(value, outer) for value in values)
    return (
        Value(call(concatenated, parts))
        if goal.lists
        else goal.total("fold", outer, call(torch.stack, parts), (0,))
    )
