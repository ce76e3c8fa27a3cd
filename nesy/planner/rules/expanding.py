"""A body with `or` as a sum of products, whose square is one too. So `<->` becomes matrix products."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nesy.kernels.contraction import TERMS
from nesy.kernels.squares import stacked
from nesy.kernels.waiting import Waiting
from nesy.logic.tree import And, Formula, Or
from nesy.normal.nodes import all_of, any_of
from nesy.planner.axes import Axis, Value, expected, named, sizes
from nesy.planner.costs import Work, calls, tensors
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import DEVICE, build, call
from nesy.planner.plan import Rule
from nesy.planner.rules.contracting import contract, contracted
from nesy.planner.rules.gathering import MASK_WEIGHT, branch, is_denser, listable, nests_deeply, one_of
from nesy.planner.rules.operands import Operand, operands_of

MOST_TERMS = 6
PAIR_PASSES, PAIR_CALLS = 8, 24  # for a pair of terms in one group
FUSED = 0.1  # what is left of those in a compiled graph
PER_TUPLE = 10  # about what other plans cost
FEWEST_CALLS = 32  # with fewer tuples than these have cells, other plans are quicker
UNUSUAL_P = 0.01  # the share of calls with another p than 2

Axes = tuple[Axis, ...]
Product = tuple[Formula, ...]


class _Expansion:
    """a or b = a + (not a)·b. No term is negative, so none cancels."""

    def __init__(self, goal: Goal) -> None:
        self._axes, self._complement = goal.frame.axes, goal.context.normalizer.complement
        parts = list(goal.factors)
        for part in parts:
            parts += part.operands if isinstance(part, And | Or) and not part.crisp else ()
        spans = dict.fromkeys(self._axes(p) for p in parts if p.crisp or not isinstance(p, And | Or))
        self.groups = [axes for axes in spans if not any(set(axes) < set(other) for other in spans)]
        self._known: dict[Formula, list[Product]] = {}

    def group(self, formula: Formula) -> Axes | None:
        return next((axes for axes in self.groups if set(self._axes(formula)) <= set(axes)), None)

    def terms(self, formula: Formula) -> list[Product]:
        """Each factor lies within one group. Past the limit, only some of the terms."""
        if formula not in self._known:
            self._known[formula] = [(formula,)] if self.group(formula) is not None else self._of_run(formula)
        return self._known[formula]

    def _of_run(self, run: Formula) -> list[Product]:
        assert isinstance(run, And | Or)
        alike: dict[object, list[Formula]] = {}
        for at, operand in enumerate(run.operands):
            alike.setdefault(self.group(operand) or at, []).append(operand)
        parts = [*map(all_of if isinstance(run, And) else any_of, alike.values())]
        if isinstance(run, Or):  # the last needs no complement
            parts.sort(key=lambda part: -len(self.terms(self._complement(part))))
        found = self.terms(parts[0])
        for part in parts[1:]:
            own = self.terms(part) if isinstance(run, Or) else []
            others = self.terms(self._complement(part) if own else part)
            found = [*own, *(a + b for a, b in itertools.product(others, found))][: MOST_TERMS + 1]
        return found


@dataclass(frozen=True)
class _Stacked(Operand):
    """What one group adds to each term. Its first axis is that of the pairs of terms."""

    terms: Sequence[Formula | None] = ()

    def value(self, goal: Goal) -> Value:
        parts = (
            term and Operand(term, (), False).value(goal).broadcast(self.axes[1:]) for term in self.terms
        )
        return Value(call(stacked, *parts).named("terms", True), self.axes)


def expand(goal: Goal) -> Iterator[Proposal]:
    """Only a call knows whether p is 2, and whether enough tuples are admitted to repay this."""
    context, waiting = goal.context, goal.context.situation.waiting
    of_truths = goal.has_matmul and any(isinstance(factor, Formula) for factor in goal.factors)
    if not (of_truths and context.normalizer.multiplies and goal.squares is None and goal.density is None):
        return
    squared = replace(goal, squares=True)
    expanded = contract_terms(squared) or (not goal.sums_products and next(contract(squared), None))
    if not expanded or nests_deeply(goal):
        return
    axes = listable(goal) if waiting.may_wait else None
    share = round(min(expanded.work.own / (PER_TUPLE * expected(goal.axes)), 0.9), 2)
    fewest = int(calls(context, FEWEST_CALLS)) if waiting.may_wait else 0

    def combine(first: Value, second: Value) -> Value:
        repays = goal.total("takes_squares", (), DEVICE).op.named("squares")
        if fewest:
            repays &= build(">=", math.prod(sizes(goal.axes)), fewest)
        if axes:
            repays &= is_denser(goal, axes, share)
        return one_of(goal, repays, first, second)

    enough = f"at least {share:.0%} of the {named(axes)} are admitted" if axes else "the tuples are many"
    yield Proposal(
        Rule.EXPAND,
        f"the first if p is 2 and {enough}, otherwise the second",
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
    expansion, operands = (
        _Expansion(goal),
        [each for each in operands_of(goal, goal.conjuncts) if each.is_mask],
    )
    if goal.axes in (*expansion.groups, *(mask.axes for mask in operands)):
        return None
    terms = expansion.terms(all_of(goal.factors))
    if not 1 < len(terms) <= MOST_TERMS:
        return None
    pairs, more = len(terms) * (len(terms) + 1) // 2, 0.0
    axis = Axis(TERMS, lambda: pairs, pairs, pairs, "terms", rank=(-(1 << 30),))
    for group in expansion.groups:
        own = [[factor for factor in term if expansion.group(factor) == group] for term in terms]
        whole = all_of(factor for factors in own for factor in factors)
        operands.append(_Stacked(whole, (axis, *group), False, [all_of(f) if f else None for f in own]))
        more += pairs * PAIR_PASSES * expected(group) + calls(goal.context, PAIR_CALLS * pairs)
    more *= FUSED if goal.context.situation.waiting is Waiting.TRACED else 1
    return contracted(replace(goal, summed=goal.summed | {axis}), operands, more, f"{len(terms)} terms: ")
