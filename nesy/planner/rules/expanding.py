"""A body with `or` as a sum of products, whose square is one too. So `<->` becomes matrix products."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nesy.kernels.contraction import TERMS
from nesy.kernels.squares import stacked
from nesy.kernels.waiting import Waiting
from nesy.logic.tree import Formula, Or
from nesy.normal.nodes import all_of
from nesy.normal.polynomials import Polynomial
from nesy.planner.axes import Axis, Value, expected, named, sizes
from nesy.planner.connectives import truth_of
from nesy.planner.costs import Work, calls, tensors
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import DEVICE, build, call
from nesy.planner.plan import Rule
from nesy.planner.rules.contracting import contract, contracted
from nesy.planner.rules.gathering import MASK_WEIGHT, branch, is_denser, listable, nests_deeply, one_of
from nesy.planner.rules.operands import Operand, operands_of

PAIR_PASSES, PAIR_CALLS = 8, 24  # for a pair of terms in one group
PER_TUPLE = 10  # about what other plans cost
FEWEST_CALLS = 32  # with fewer tuples than these have cells, other plans are quicker
UNUSUAL_P = 0.01  # the share of calls with another p than 2


@dataclass(frozen=True)
class _Stacked(Operand):
    """What one group adds to each term. Its first axis is that of the pairs of terms."""

    terms: Sequence[Formula | None]

    def value(self, goal: Goal) -> Value:
        values = (term and truth_of(goal.context, term, goal.frame) for term in self.terms)
        parts = (value and value.broadcast(self.axes[1:]) for value in values)
        return Value(call(stacked, *parts).named("terms", True), self.axes)


def expand(goal: Goal) -> Iterator[Proposal]:
    """Only a call knows whether p is 2, and whether enough tuples are admitted to repay this."""
    context, aggregator, may_wait = goal.context, goal.aggregator, goal.context.situation.waiting.may_wait
    of_truths = goal.has_matmul and any(isinstance(factor, Formula) for factor in goal.factors)
    undecided = goal.squares is None and goal.density is None
    if not (aggregator and of_truths and undecided and context.normalizer.multiplies):
        return
    squared = replace(goal, squares=True)
    expanded = contract_terms(squared) or (not goal.sums_products and next(contract(squared), None))
    if not expanded or nests_deeply(goal):
        return
    axes, fewest = (listable(goal), int(calls(context, FEWEST_CALLS))) if may_wait else (None, 0)
    share = round(min(expanded.work.own / (PER_TUPLE * expected(goal.axes)), 0.9), 2)

    def combine(first: Value, second: Value) -> Value:
        repays = aggregator.takes_squares(DEVICE).named("repays")
        if fewest:
            repays &= build(">=", math.prod(sizes(goal.axes)), fewest)
        if axes:
            repays &= is_denser(goal, axes, share)
        return one_of(goal, repays.named("repays"), first, second)

    many = f", with at least {fewest:,} tuples" if fewest else ""
    dense = f" and {share:.0%} of the {named(axes)} admitted" if axes else ""
    yield Proposal(
        Rule.EXPAND,
        f"the first if p is 2{many}{dense}, otherwise the second",
        Work(calls(context, 4)),
        combine,
        tuple(replace(branch(goal, goal.axes), squares=squares) for squares in (True, False)),
        builds=(tensors(context, goal.frame, goal.over(axes), MASK_WEIGHT),) if axes else (),
        shares=(0.5, 0.5) if axes else (1, UNUSUAL_P),
    )


def contract_terms(goal: Goal) -> Proposal | None:
    """Σ (Σₖ aₖ(x)·bₖ(y))²  =  Σ over k and l of (Σ aₖ(x)·aₗ(x)) · (Σ bₖ(y)·bₗ(y))."""
    if not (goal.splits and any(isinstance(factor, Or) for factor in goal.factors)):
        return None
    polynomial = Polynomial(all_of(goal.factors), goal.frame.axes, goal.context.normalizer.complement)
    operands = [operand for operand in operands_of(goal, goal.conjuncts) if operand.is_mask]
    if goal.axes in (*polynomial.groups, *(mask.axes for mask in operands)):
        return None
    if not (terms := polynomial.by_group()):
        return None
    count = len(next(iter(terms.values())))
    pairs = count * (count + 1) // 2
    axis = Axis(TERMS, lambda: pairs, pairs, pairs, "terms", rank=(-(1 << 30),))
    operands += (
        _Stacked(all_of(filter(None, own)), (axis, *axes), False, own) for axes, own in terms.items()
    )
    more = pairs * PAIR_PASSES * sum(map(expected, terms))
    if goal.context.situation.waiting is not Waiting.TRACED:  # a compiled graph fuses them
        more += calls(goal.context, PAIR_CALLS * pairs * len(terms))
    return contracted(
        replace(goal, summed=goal.summed | {axis}),
        operands,
        more,
        f"{TERMS} has the {pairs} pairs of {count} terms; ",
    )
