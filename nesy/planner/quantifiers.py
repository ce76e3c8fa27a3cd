"""Each kind of quantifier as a goal for the search, and what is made of its total."""

import math
from typing import Any

from nesy.kernels.counting import Counting, counts
from nesy.kernels.summing import Summing
from nesy.kernels.tally import Tally
from nesy.logic.tree import And, Constant, Formula, Node, Param, Total, Var
from nesy.normal.nodes import Aggregate, Aggregation, Count, Rows, Some, Tallied, all_of
from nesy.normal.support import summands
from nesy.planner.axes import Value, ordered, pointwise
from nesy.planner.context import Context
from nesy.planner.frames import Frame
from nesy.planner.goals import Goal
from nesy.planner.means import with_mean
from nesy.planner.ops import DEVICE, SEMANTICS, Op, build, call
from nesy.planner.search import Choice, reach
from nesy.semantics import Maximum

USUAL_TALLY = 10  # a guess at a bound that is no constant


def _goal(context: Context, frame: Frame, variables: tuple[Var, ...], *fields: Any, **more: Any) -> Goal:
    inner = context.bind(frame, variables)
    return Goal(context, inner, frozenset(inner.axis[variable] for variable in variables), *fields, **more)


def rows(context: Context, node: Rows) -> tuple[Value, Choice]:
    return reach(_goal(context, context.root, node.variables, None, node.conjuncts, terms=node.terms))


def count(context: Context, node: Count, frame: Frame, shown: bool = True) -> Value:
    """Without axes it may be a Python number."""
    if node not in frame.values:
        goal = _goal(context, frame, node.variables, call(Counting).named("counting"), node.conjuncts)
        frame.values[node], _ = reach(goal, shown)
    return frame.values[node]


def _count_as_tensor(
    context: Context, variables: tuple[Var, ...], conjuncts: tuple[Formula, ...], frame: Frame
) -> Value:
    found = count(context, Count(variables, conjuncts), frame)
    return found if found.axes else Value(call(counts, found.op, DEVICE))


def quantifier(context: Context, node: Node, frame: Frame) -> Value:
    match node:
        case Aggregate():
            value = _aggregate(context, node, frame)
        case Some(variables, conjuncts):
            found = _count_as_tensor(context, variables, conjuncts, frame)
            value = Value(build(">", found.op, 0).named("some"), found.axes)
        case Total("count", variables, guard, Formula() as body):
            found = _count_as_tensor(context, variables, context.conjuncts(guard, body), frame)
            value = Value(found.op.long().named("count"), found.axes)
        case Total():
            value = _sum(context, node, frame)
        case Tallied():
            value = _tally(context, node, frame)
    # Solving an equality may drop a free variable, but a node's value has the axes of them all.
    axes = frame.axes(node)
    return value if len(value.axes) == len(axes) else Value(value.expanded(axes), axes)


def _aggregate(context: Context, node: Aggregate, frame: Frame) -> Value:
    kind, body, normalizer = node.aggregation.kind, node.body, context.normalizer
    example, aggregator = normalizer.aggregators[kind], _aggregator(context, node.aggregation)
    factors = body.operands if normalizer.splits[kind] and isinstance(body, And) else (body,)
    pieces, has_matmul = (node.conjuncts + node.support, factors), not isinstance(example, Maximum)
    how = node.aggregation if normalizer.nests_totals[kind] else None
    goal = _goal(context, frame, node.variables, aggregator, *pieces, has_matmul=has_matmul, aggregation=how)
    (total, _), gives = reach(goal), node.aggregation.gives
    if gives == "total":
        return total
    tuples = Value(1, number=True)
    if example.needs_count:
        tuples = count(context, Count(node.variables, node.conjuncts), frame, shown=False)
    if gives == "mean" and not tuples.axes:
        mean = with_mean(aggregator, total, tuples.op, example.is_power_mean)
        return Value(mean.named(f"{kind}_value"), total.axes)
    last = aggregator.mean if gives == "mean" else aggregator.partial_mean
    return pointwise(last, f"{kind}_value", total, tuples)


def _aggregator(context: Context, how: Aggregation) -> Op:
    if how.kind == "worst":
        return call(Maximum, *[] if context.normalizer.logarithmic else [SEMANTICS.conjunction]).named(
            "worst"
        )
    given = (("p", how.p), ("alpha", how.alpha))
    options = {k: context.param(s.name) if isinstance(s, Param) else s.value for k, s in given if s}
    return getattr(SEMANTICS, how.kind)(**options).named(how.kind, True)


def _sum(context: Context, node: Total, frame: Frame) -> Value:
    (guards, body), summing = summands(node), call(Summing).named("summing")
    conjuncts = context.conjuncts(all_of(guards))
    has_matmul = node.type.value == "Real"
    total, _ = reach(
        _goal(context, frame, node.variables, summing, conjuncts, (body,), has_matmul=has_matmul)
    )
    if node.kind == "sum":
        return total
    admitted = Count(node.variables, context.conjuncts(node.guard))
    return pointwise(summing.mean, "mean", total, count(context, admitted, frame, False))


def _tally(context: Context, node: Tallied, frame: Frame) -> Value:
    bound, tuples = context.value(node.bound, frame), math.prod(context.size(v.sort) for v in node.variables)
    known = bound.number or context.situation.waiting.may_wait
    tally = call(Tally, bound.op if known else tuples, tuples, context.normalizer.logarithmic).named("tally")
    counts_kept = node.bound.value if isinstance(node.bound, Constant) else USUAL_TALLY
    trailing = int(max(0, min(counts_kept, context.tuples(node.variables)))) + 2
    total, _ = reach(
        _goal(context, frame, node.variables, tally, node.conjuncts, (node.body,), trailing=trailing)
    )
    axes = ordered((*total.axes, *bound.axes))
    chance = tally.chance(total.broadcast(axes, vector=True), node.operator, bound.broadcast(axes))
    return Value(chance.named("chance"), axes)
