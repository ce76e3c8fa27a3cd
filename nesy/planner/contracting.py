"""Rules for a product: sum each variable out of only the factors that mention it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import opt_einsum

from nesy.planner.chunking import chunked
from nesy.planner.code import listed
from nesy.planner.context import MATMUL_SPEEDUP
from nesy.planner.frames import Axis, Value, expected, most, named, ordered
from nesy.planner.gathering import conjuncts_over
from nesy.planner.operands import STEP_WEIGHT, Operand, operands_of
from nesy.planner.rules import Rule
from nesy.planner.totals import Total


def _too_large(total: Total, operands: Sequence[Operand]) -> Value | None:
    for operand in operands:
        weight = total.context.weight([operand.formula], total.frame)
        if not total.context.fits(operand.axes, weight, [operand.formula]):
            return chunked(total, operand.axes, weight)
    return None


@dataclass(frozen=True)
class Pairing:
    positions: tuple[int, int]
    left: tuple[Axis, ...]
    right: tuple[Axis, ...]
    result: tuple[Axis, ...]
    work: tuple[Axis, ...]  # after each side has summed out what only it has
    is_matmul: bool


def _order(total: Total, operands: Sequence[Operand]) -> list[Pairing]:
    letter = _letters(total.axes)
    inputs = [frozenset(letter[axis] for axis in operand.axes) for operand in operands]
    output = frozenset(letter[axis] for axis in total.remaining(total.axes))
    sizes = {letter[axis]: max(2, round(axis.expected)) for axis in total.axes}
    path = opt_einsum.paths.auto(inputs, output, sizes)
    waiting = [operand.axes for operand in operands]
    pairings = []
    for i, j in map(sorted, path):
        right, left = waiting.pop(j), waiting.pop(i)
        later = {axis for axes in waiting for axis in axes}
        result = ordered(axis for axis in (*left, *right) if axis in later or axis not in total.summed)
        work = ordered({*result, *set(left).intersection(right)})
        is_matmul = (
            total.has_matmul and work != result and not any(set(work) <= set(side) for side in (left, right))
        )
        pairings.append(Pairing((i, j), left, right, result, work, is_matmul))
        waiting.append(result)
    return pairings


def contract(total: Total) -> Value | None:
    """Σ over x, y of a(x)·b(x, y)·c(y)  =  Σ over x of a(x) · Σ over y of b(x, y)·c(y)."""
    context, frame, axes = total.context, total.frame, total.axes
    operands = operands_of(frame, total.conjuncts, total.factors)
    if total.small or len(operands) < 2 or any(len(operand.axes) == len(axes) for operand in operands):
        return None
    if total.must_not_wait:
        return None
    pairings = _order(total, operands)
    cost = sum(expected(pairing.work) / (MATMUL_SPEEDUP if pairing.is_matmul else 1) for pairing in pairings)
    if cost * context.costs.gain > expected(axes) * (len(operands) - 1):
        return None
    for pairing in pairings:
        context.refuse_above(
            frame, pairing.work, context.most_work * (MATMUL_SPEEDUP**2 if pairing.is_matmul else 1)
        )
    if in_chunks := _too_large(total, operands):
        return in_chunks
    for pairing in pairings:
        built = pairing.result if pairing.is_matmul else pairing.work
        if not context.fits(built, STEP_WEIGHT, total.pieces):
            return chunked(total, built, STEP_WEIGHT)
    return _contracted(total, operands, pairings)


def _contracted(total: Total, operands: Sequence[Operand], pairings: Sequence[Pairing]) -> Value:
    context, axes = total.context, total.axes
    values = [operand.value(total) for operand in operands]
    for pairing in pairings:
        context.spend(pairing.result, STEP_WEIGHT)
        text = f"[{named(pairing.left)}] × [{named(pairing.right)}] → [{named(pairing.result)}]"
        if pairing.is_matmul:
            total.record(Rule.CONTRACT, f"{text}, a matrix product", most(pairing.result), most(pairing.work))
        else:
            total.record(Rule.CONTRACT, text, most(pairing.work))
    present = ordered(axis for value in values for axis in value.axes)
    outer, letter = total.remaining(present), _letters(axes)
    *inputs, output = (
        "".join(letter[axis] for axis in group) for group in (*(value.axes for value in values), outer)
    )
    path = listed(pairing.positions for pairing in pairings)
    summation = context.root.block.let(f'contraction("{",".join(inputs)}->{output}", {path})', "order")
    return total.finish(
        total.call("total_of_product", (summation, *(value.code for value in values)), outer), present
    )


def _letters(axes: Sequence[Axis]) -> dict[Axis, str]:
    """The variables' own initials, as far as they differ."""
    letters: dict[Axis, str] = {}
    for axis in axes:
        choices = itertools.chain(
            filter(str.isalpha, axis.name[:1]), map(opt_einsum.get_symbol, itertools.count())
        )
        letters[axis] = next(letter for letter in choices if letter not in letters.values())
    return letters


def independent(total: Total) -> Value | None:
    """The count where a(x) ∧ b(y) is the count where a(x) times the count where b(y)."""
    if total.factors or total.remaining(total.axes):
        return None
    axes = set(total.frame.axes(*total.conjuncts[:1]))
    for _ in total.conjuncts:
        axes.update(
            axis for own in map(total.frame.axes, total.conjuncts) if axes.intersection(own) for axis in own
        )
    if not axes or len(axes) == len(total.axes):
        return None
    first = tuple(conjuncts_over(total.frame, total.conjuncts, list(axes)))
    counts = (
        total.then(summed=frozenset(axes), conjuncts=first),
        total.then(summed=total.summed - axes, conjuncts=total.without(*first)),
    )
    return total.call("repeat", (count.code for count in counts), ())
