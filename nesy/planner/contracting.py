"""Rules for a body that splits: sum each variable out of only the factors that mention it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import opt_einsum

from nesy.kernels.chain import links
from nesy.logic.tree import Formula, Var
from nesy.planner import lookups
from nesy.planner.chunking import chunked
from nesy.planner.code import listed
from nesy.planner.connectives import truth_of
from nesy.planner.context import MATMUL_SPEEDUP
from nesy.planner.equations import Linear, congruence, linear
from nesy.planner.frames import Axis, Frame, Value, expected, most, named, ordered
from nesy.planner.gathering import within
from nesy.planner.nodes import all_of
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

STEP_WEIGHT = 6  # tensors per intermediate result, some of them float64
MOST_TUPLES = 1e300  # float64 must hold a chain's count


@dataclass(frozen=True)
class Operand:
    formula: Formula
    axes: tuple[Axis, ...]
    is_mask: bool


def _operands(frame: Frame, conjuncts: Sequence[Formula], factors: Sequence[Formula]) -> list[Operand]:
    """Pieces over the same axes are joined cell by cell."""
    groups: dict[tuple[tuple[Axis, ...], bool], list[Formula]] = {}
    for is_mask, pieces in ((False, factors), (True, conjuncts)):
        for piece in pieces:
            groups.setdefault((frame.axes(piece), is_mask), []).append(piece)
    return [Operand(all_of(pieces), *key) for key, pieces in groups.items()]


def _evaluated(total: Total, operand: Operand) -> Value:
    context, frame = total.context, total.frame
    context.spend(operand.axes, context.weight([operand.formula], frame))
    return (
        context.value(operand.formula, frame)
        if operand.is_mask
        else truth_of(context, operand.formula, frame)
    )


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
    for step in path:
        if len(step) == 2:  # a step on one operand is a sum that its pairing does anyway
            i, j = sorted(step)
            right, left = waiting.pop(j), waiting.pop(i)
            later = {axis for axes in waiting for axis in axes}
            result = ordered(axis for axis in (*left, *right) if axis in later or axis not in total.summed)
            work = ordered({*result, *set(left).intersection(right)})
            sides = not set(work) <= set(left) and not set(work) <= set(right)
            pairings.append(
                Pairing((i, j), left, right, result, work, total.has_matmul and sides and work != result)
            )
            waiting.append(result)
        else:
            raise AssertionError(f"opt_einsum gave the step {step}")
    return pairings


def contract(total: Total) -> Value | None:
    """Σ over x, y of a(x)·b(x, y)·c(y)  =  Σ over x of a(x) · Σ over y of b(x, y)·c(y)."""
    context, frame, axes = total.context, total.frame, total.axes
    operands = _operands(frame, total.conjuncts, total.factors)
    if total.small or len(operands) < 2 or any(len(operand.axes) == len(axes) for operand in operands):
        return None
    pieces = total.pieces
    if (
        total.factors
        and not context.situation.may_wait
        and context.fits(axes, context.weight(pieces, frame), pieces)
    ):
        return None  # the check for underflow would wait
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
        if not context.fits(built, STEP_WEIGHT, pieces):
            return chunked(total, built, STEP_WEIGHT)
    values = [_evaluated(total, operand) for operand in operands]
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
    network = context.root.block.let(f'contraction("{",".join(inputs)}->{output}", {path})', "order")
    return total.finish(
        total.call("total_of_product", (network, *(value.code for value in values)), outer), present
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
    first = tuple(within(total.frame, total.conjuncts, list(axes)))
    counts = (
        total.then(summed=frozenset(axes), conjuncts=first),
        total.then(summed=total.summed - axes, conjuncts=total.without(*first)),
    )
    return total.call("repeat", (count.code for count in counts), ())


def chain(total: Total) -> Value | None:
    """Σ where Σ cᵢ·vᵢ = t of Π fᵢ(vᵢ) is a convolution, taken one variable at a time."""
    context = total.context
    for conjunct in () if total.small else total.conjuncts:
        given = conjunct, total.unknowns, context.situation.fractional
        equation = linear(*given) or congruence(*given)
        if equation is None or len(equation.coefficients) < 3 - equation.at_most:
            continue
        variables = list(equation.coefficients)
        if all(context.situation.sizes[v.sort] for v in variables) and all(
            len(piece.free.intersection(variables)) < 2
            for piece in (*total.without(conjunct), *total.factors)
        ):
            sizes = tuple(context.bound(variable.sort) for variable in variables)
            steps = [
                link.width * link.size
                for link in links(
                    tuple(equation.coefficients.values()), sizes, equation.at_most, equation.modulus
                )
            ]
            if sum(steps) * context.costs.gain <= context.tuples(variables) < MOST_TUPLES:
                return _chained(total, conjunct, equation, steps)
    return None


def _chained(total: Total, conjunct: Formula, equation: Linear, steps: list[int]) -> Value:
    context, frame = total.context, total.frame
    variables: list[Var] = list(equation.coefficients)
    own = [frame.axis[variable] for variable in variables]
    batch = [axis for axis in total.axes if axis not in own]
    weight = sum(steps) * STEP_WEIGHT
    sums = Axis("partial sums", str(sum(steps)), sum(steps), sum(steps))
    context.refuse_above(frame, [sums], context.most_rows)
    context.refuse_above(frame, [*batch, sums])
    if most(batch) > 1 and not context.fits(batch, weight, ()):
        return chunked(total, batch, weight)
    operands = _operands(frame, total.without(conjunct), total.factors)
    owners = [next((at for at, axis in enumerate(own) if axis in operand.axes), 0) for operand in operands]
    factors = [
        frame.aligned(_evaluated(total, operand), (*batch, own[owner]))
        for operand, owner in zip(operands, owners, strict=True)
    ]
    target = lookups.as_tensor(context.value(equation.target, frame), frame)
    if offset := sum(scale * variable.sort.low for variable, scale in equation.coefficients.items()):
        target = frame.pointwise(f"{{}} - {offset}", "target", target)
    shape = [
        listed(equation.coefficients.values()),
        listed(axis.size for axis in own),
        frame.expanded(target, batch),
    ]
    shape += ["at_most=True"] * equation.at_most + [f"modulus={equation.modulus}"] * bool(equation.modulus)
    partial_sums = frame.block.let(f"Chain({', '.join(shape)})", "chain", gradient=False)
    context.largest = max(context.largest, most(batch) * max(steps))
    total.record(
        Rule.CHAIN, f"partial sums over {named(own)} for {context.shown(conjunct)}", most(batch) * sum(steps)
    )
    if not factors:
        return total.finish(frame.let(f"{partial_sums}.count()", "count", batch), own)
    network = f"{partial_sums}.over({listed(owners)})"
    return total.finish(total.call("total_of_product", (network, *factors), batch), own)
