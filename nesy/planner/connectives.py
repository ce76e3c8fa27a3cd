"""Formulas without their quantifiers: masks where they are crisp, truths where they are not."""

from collections.abc import Sequence
from functools import partial, reduce

import torch

from nesy.kernels.folds import log_of_root, none_underflowed, powers
from nesy.kernels.literals import complement_of_logs, log_complement
from nesy.kernels.soft import in_widths
from nesy.kernels.tally import chances
from nesy.kernels.waiting import Waiting
from nesy.logic.tree import And, Atom, Bool, Compare, Formula, Not, Or, Soft, Term
from nesy.normal.nodes import Chances, Decided, Operator, all_of, any_of
from nesy.planner import lookups, terms
from nesy.planner.axes import Value, most, pointwise
from nesy.planner.context import Context
from nesy.planner.frames import Frame
from nesy.planner.lookups import LITERALS
from nesy.planner.ops import DTYPE, SEMANTICS, Op, build, call, either
from nesy.semantics import Log


def _applied(context: Context, name: str, *operands: Value) -> Value:
    method = getattr(type(context.normalizer.semantics), name)
    inlined = getattr(method, "inlined", False)
    return pointwise(partial(method, SEMANTICS) if inlined else getattr(SEMANTICS, name), name, *operands)


def _narrow_first(operands: Sequence[Formula], frame: Frame) -> list[Formula]:
    return sorted(operands, key=lambda operand: most(frame.axes(operand)))


def mask(context: Context, node: Formula, frame: Frame) -> Value:
    match node:
        case Bool(value):
            return Value(value, number=True).tensor
        case Atom():
            return lookups.relation(context, node, frame)
        case Compare():
            return terms.comparison(context, node, frame)
        case Not(operand):
            return pointwise(lambda holds: ~holds, "fails", context.value(operand, frame))
        case And(operands) | Or(operands):
            both = partial(pointwise, partial(build, "&" if isinstance(node, And) else "|"), "mask")
            return reduce(both, (context.value(operand, frame) for operand in _narrow_first(operands, frame)))
    raise TypeError(f"cannot plan a {type(node).__name__}")


def truth_of(context: Context, node: Formula | Term, frame: Frame) -> Value:
    """The value of any formula in the semantics' own space. A term keeps its own."""
    value = context.value(node, frame)
    if isinstance(node, Term) or not node.crisp:
        return value.tensor
    truth = value.op.to(DTYPE)
    return Value((truth.log() if context.normalizer.logarithmic else truth).named("truth"), value.axes)


def _selected(context: Context, node: And | Or, frame: Frame) -> Value:
    """Its crisp operands either decide it, or leave it to the others."""
    semantics, join = context.normalizer.semantics, all_of if isinstance(node, And) else any_of
    crisp = context.value(join(operand for operand in node.operands if operand.crisp), frame)
    fuzzy = context.value(join(operand for operand in node.operands if not operand.crisp), frame)
    if isinstance(node, And):
        return pointwise(
            partial(call, torch.where), "truth", crisp, fuzzy, Value(semantics.false, number=True)
        )
    return pointwise(partial(call, torch.where), "truth", crisp, Value(semantics.true, number=True), fuzzy)


def _soft(context: Context, node: Soft, frame: Frame) -> Value:
    """The gap in widths is a logit, and minus its square the logarithm of being equal."""
    sides = (node.right, node.left) if node.operator[0] == "<" else (node.left, node.right)
    values = (terms.as_real(context, term, frame) for term in (*sides, node.width))
    gap = pointwise(lambda *operands: call(in_widths, *operands, DTYPE), "gap", *values)
    logarithmic = context.normalizer.logarithmic
    if node.operator == "!=":
        truth = call(log_complement if logarithmic else complement_of_logs, -gap.op.square())
    elif node.operator == "==":
        truth = -gap.op.square() if logarithmic else (-gap.op.square()).exp()
    else:
        truth = LITERALS["sigmoid"][2 * logarithmic](gap.op, gap.op)
    return Value(truth.named("soft"), gap.axes)


def _power(logs: Op) -> Op:
    return call(powers, logs, SEMANTICS.alpha.named("alpha")).named("power")


def _in_powers(context: Context, node: Or, frame: Frame) -> bool:
    situation, method = context.situation, type(context.normalizer.semantics).disjunction
    checks = situation.on_cpu and situation.waiting is not Waiting.MAPPED
    return method is Log.disjunction and checks and most(frame.axes(node)) > context.costs.small


def _log_disjunction(context: Context, operands: Sequence[Formula], frame: Frame) -> Value:
    """The operands have fewer cells, so they take the exponentials. That leaves one logarithm a cell."""
    lifted = (context.value(Operator("power", (operand,)), frame) for operand in operands)
    sums = reduce(partial(pointwise, partial(build, "+"), "sums"), lifted)
    exact = _applied(context, "disjunction", *(truth_of(context, operand, frame) for operand in operands))
    quick = call(log_of_root, sums.op, SEMANTICS.alpha, len(operands))
    return Value(
        either(call(none_underflowed, sums.op), quick, exact.aligned(sums.axes)).named("disjunction"),
        sums.axes,
    )


def connective(context: Context, node: Formula, frame: Frame) -> Value:
    normalizer = context.normalizer
    match node:
        case Atom():
            return lookups.literal(context, node, frame, negated=False, logarithm=normalizer.logarithmic)
        case Not(Atom() as atom):
            return lookups.literal(context, atom, frame, negated=True, logarithm=normalizer.logarithmic)
        case Not(operand):
            return pointwise(lambda truth: 1 - truth, "complement", context.value(operand, frame))
        case Soft():
            return _soft(context, node, frame)
        case Decided(condition, value, operand):
            decided = Value(normalizer.semantics.true if value else normalizer.semantics.false, number=True)
            hidden, usual = context.value(condition, frame), context.value(operand, frame)
            return pointwise(partial(call, torch.where), "truth", hidden, decided, usual)
        case Chances(falsity, truth):
            return pointwise(
                partial(call, chances), "chances", *(truth_of(context, f, frame) for f in (falsity, truth))
            )
        case Operator("log_complement", (operand,)):
            return pointwise(partial(call, log_complement), "complement", context.value(operand, frame))
        case Operator("power", (Atom() as atom,) | (Not(Atom() as atom),)) if not atom.crisp:
            negated = node.operands[0] is not atom
            return lookups.literal(context, atom, frame, negated=negated, logarithm=True, then=_power)
        case Operator("power", (operand,)):
            return pointwise(_power, "power", truth_of(context, operand, frame))
        case Operator(name, operands):
            return _applied(context, name, *(truth_of(context, operand, frame) for operand in operands))
        case And(operands) | Or(operands) if normalizer.crisp_selects and any(o.crisp for o in operands):
            return _selected(context, node, frame)
        case Or(operands) if _in_powers(context, node, frame):
            return _log_disjunction(context, _narrow_first(operands, frame), frame)
        case And(operands) | Or(operands):
            method = "conjunction" if isinstance(node, And) else "disjunction"
            in_order = _narrow_first(operands, frame) if normalizer.commutative else operands
            truths = [truth_of(context, operand, frame) for operand in in_order]
            if normalizer.logarithmic and isinstance(node, Or):
                return _applied(context, method, *truths)
            return reduce(partial(_applied, context, method), truths)
    raise TypeError(f"cannot plan a {type(node).__name__}")
