"""Rules for a product: sum each variable out of only the factors that mention it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import opt_einsum

from nesy.kernels.contraction import contraction
from nesy.planner.axes import Axis, Value, expected, most, named, ordered
from nesy.planner.costs import MATMUL_SPEEDUP, STEP_WEIGHT, Tensors, Work, calls
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import call
from nesy.planner.plan import Rule, Step
from nesy.planner.rules.operands import Operand, operands_of, work_with

FEW_OPERANDS = 3


@dataclass(frozen=True)
class Pairing:
    positions: tuple[int, int]
    left: tuple[Axis, ...]
    right: tuple[Axis, ...]
    result: tuple[Axis, ...]
    work: tuple[Axis, ...]  # after each side has summed out what only it has
    is_matmul: bool
    gradients: int  # how many of its sides need one

    @property
    def cost(self) -> float:
        return expected(self.work) * (1 / MATMUL_SPEEDUP if self.is_matmul else 2)

    @property
    def step(self) -> Step:
        text = f"[{named(self.left)}] × [{named(self.right)}] → [{named(self.result)}]"
        if self.is_matmul:
            return Step(Rule.CONTRACT, f"{text}, a matrix product", 0, most(self.result), most(self.work))
        return Step(Rule.CONTRACT, text, 0, most(self.work))


def _letters(axes: Sequence[Axis]) -> dict[Axis, str]:
    """The variables' own initials, as far as they differ."""
    letters: dict[Axis, str] = {}
    for axis in axes:
        initial = axis.name[:1] if axis.name[:1].isalpha() or axis.kind == "terms" else ""
        choices = itertools.chain(initial, map(opt_einsum.get_symbol, itertools.count()))
        letters[axis] = next(letter for letter in choices if letter not in letters.values())
    return letters


def _order(goal: Goal, operands: Sequence[Operand]) -> list[Pairing]:
    """A few operands are tried in every order, since einsum's own does not count backward."""
    if len(operands) <= FEW_OPERANDS:
        paths = itertools.product(*(itertools.combinations(range(n), 2) for n in range(len(operands), 1, -1)))
        return min((_pairings(goal, operands, path) for path in paths), key=_passes)
    letter = _letters(ordered(axis for operand in operands for axis in operand.axes))
    inputs = [frozenset(letter[axis] for axis in operand.axes) for operand in operands]
    output = frozenset(letter[axis] for axis in goal.remaining(goal.axes))
    sizes = {letter[axis]: max(2, round(axis.expected)) for axis in letter}
    return _pairings(goal, operands, opt_einsum.paths.auto(inputs, output, sizes))


def _passes(pairings: Sequence[Pairing]) -> float:
    """A matrix product is made again for each gradient. Other products read only what is in the cache."""
    return sum(each.cost * (1 + each.gradients if each.is_matmul else 0.75) for each in pairings)


def _pairings(goal: Goal, operands: Sequence[Operand], path: Iterable[Sequence[int]]) -> list[Pairing]:
    waiting = [(operand.axes, not operand.is_mask) for operand in operands]
    pairings = []
    for i, j in map(sorted, path):
        (right, right_learns), (left, left_learns) = waiting.pop(j), waiting.pop(i)
        later = {axis for axes, _ in waiting for axis in axes}
        result = ordered(axis for axis in (*left, *right) if axis in later or axis not in goal.summed)
        work = ordered({*result, *set(left).intersection(right)})
        is_matmul = (
            goal.has_matmul and work != result and not any(set(work) <= set(side) for side in (left, right))
        )
        pairings.append(Pairing((i, j), left, right, result, work, is_matmul, left_learns + right_learns))
        waiting.append((result, left_learns or right_learns))
    return pairings


def contract(goal: Goal) -> Iterator[Proposal]:
    """Σ over x, y of a(x)·b(x, y)·c(y)  =  Σ over x of a(x) · Σ over y of b(x, y)·c(y)."""
    if not goal.sums_products:
        return
    operands = operands_of(goal, goal.conjuncts)
    if len(operands) > 1 and all(len(operand.axes) < len(goal.axes) for operand in operands):
        yield contracted(goal, operands)


def contracted(goal: Goal, operands: Sequence[Operand], more: float = 0, text: str = "") -> Proposal:
    pairings = _order(goal, operands)
    products = sum(each.cost for each in pairings)
    results = (
        Tensors(each.result if each.is_matmul else each.work, STEP_WEIGHT, goal.pieces) for each in pairings
    )
    return Proposal(
        Rule.CONTRACT,
        f"{text}sum out {named(goal.summed.intersection(goal.axes))}, two factors at a time",
        work_with(goal, operands, more + products + calls(goal.context, 8 + 2 * len(pairings))),
        lambda: _contracted(goal, operands, pairings),
        builds=tuple(map(_sliceable, (*(operand.tensors(goal) for operand in operands), *results))),
        details=tuple(pairing.step for pairing in pairings),
    )


def _sliceable(built: Tensors) -> Tensors:
    """A chunk has all the terms of its tuples."""
    terms = [axis for axis in built.axes if axis.kind == "terms"]
    return Tensors(
        [axis for axis in built.axes if axis not in terms], built.weight * most(terms), built.nodes
    )


def _contracted(goal: Goal, operands: Sequence[Operand], pairings: Sequence[Pairing]) -> Value:
    context, values = goal.context, [operand.value(goal) for operand in operands]
    present = ordered(axis for value in values for axis in value.axes)
    outer, letter = goal.remaining(present), _letters(ordered((*goal.axes, *present)))
    *inputs, output = ("".join(map(letter.__getitem__, axes)) for axes in (*(v.axes for v in values), outer))
    order = call(contraction, f"{','.join(inputs)}->{output}", tuple(each.positions for each in pairings))
    for pairing in pairings:
        limit = context.most_work * (MATMUL_SPEEDUP**2 if pairing.is_matmul else 1)
        order = context.limited(order.named("order", True), goal.frame, pairing.work, limit)
    return goal.finish(goal.total("total_of_product", outer, order, *(v.op for v in values)), present)


def split(goal: Goal) -> Iterator[Proposal]:
    """The count where a(x) ∧ b(y) is the count where a(x) times the count where b(y)."""
    if goal.factors or goal.lists or goal.remaining(goal.axes):
        return
    spans = [goal.frame.axes(conjunct) for conjunct in goal.conjuncts]
    axes = set(spans[0] if spans else ())
    while more := [span for span in spans if not axes.isdisjoint(span) and not axes.issuperset(span)]:
        axes.update(*more)
    if axes and len(axes) < len(goal.axes):
        first = goal.over(list(axes))
        yield Proposal(
            Rule.SPLIT,
            f"count the {named(axes)} apart from the rest",
            Work(0),
            lambda *counts: goal.total("repeat", (), *(count.op for count in counts)),
            (
                replace(goal, summed=frozenset(axes), conjuncts=first),
                replace(goal, summed=goal.summed - axes, conjuncts=goal.without(*first)),
            ),
        )
