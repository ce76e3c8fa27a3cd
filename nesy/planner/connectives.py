"""Formulas without their quantifiers: masks where they are crisp, truths where they are not."""

from collections.abc import Sequence
from functools import reduce

from nesy.logic.tree import And, Atom, Bool, Compare, Formula, Not, Or
from nesy.planner import lookups, terms
from nesy.planner.context import Context
from nesy.planner.frames import Frame, Value, most
from nesy.planner.nodes import Operator, all_of, any_of
from nesy.planner.tracing import template


def _number(value: float) -> str:
    return repr(value).replace("inf", "torch.inf")


def _call(context: Context, frame: Frame, method: str, *operands: Value) -> Value:
    function = getattr(type(context.normalizer.semantics), method)
    return frame.pointwise(template(function, method, len(operands)), method, *operands)


def _narrow_first(operands: Sequence[Formula], frame: Frame) -> list[Formula]:
    return sorted(operands, key=lambda operand: most(frame.axes(operand)))


def mask(context: Context, node: Formula, frame: Frame) -> Value:
    match node:
        case Bool(value):
            return frame.let(f"scalar({value}, device)", "holds")
        case Atom():
            return lookups.relation(context, node, frame)
        case Compare():
            return terms.comparison(context, node, frame)
        case Not(operand):
            return frame.pointwise("~{}", "fails", context.value(operand, frame))
        case And(operands) | Or(operands):
            text = "{} & {}" if isinstance(node, And) else "{} | {}"
            masks = [context.value(operand, frame) for operand in _narrow_first(operands, frame)]
            return reduce(lambda a, b: frame.pointwise(text, "mask", a, b), masks)
    raise TypeError(f"cannot plan a {type(node).__name__}")


def truth_of(context: Context, node: Formula, frame: Frame) -> Value:
    """The value of any formula in the semantics' own space."""
    value = context.value(node, frame)
    if not node.crisp:
        return value
    text = "{}.to(dtype).log()" if context.normalizer.logarithmic else "{}.to(dtype)"
    return frame.pointwise(text, "truth", value)


def _selected(context: Context, node: And | Or, frame: Frame) -> Value:
    """Its crisp operands either decide it, or leave it to the others."""
    semantics, join = context.normalizer.semantics, all_of if isinstance(node, And) else any_of
    crisp = context.value(join(operand for operand in node.operands if operand.crisp), frame)
    fuzzy = context.value(join(operand for operand in node.operands if not operand.crisp), frame)
    if isinstance(node, And):
        return frame.pointwise(f"torch.where({{}}, {{}}, {_number(semantics.false)})", "truth", crisp, fuzzy)
    return frame.pointwise(f"torch.where({{}}, {_number(semantics.true)}, {{}})", "truth", crisp, fuzzy)


def connective(context: Context, node: Formula, frame: Frame) -> Value:
    normalizer = context.normalizer
    match node:
        case Atom():
            return lookups.literal(context, node, frame, negated=False, logarithm=normalizer.logarithmic)
        case Not(Atom() as atom):
            return lookups.literal(context, atom, frame, negated=True, logarithm=normalizer.logarithmic)
        case Not(operand):
            return frame.pointwise("1 - {}", "complement", context.value(operand, frame))
        case Operator(name, operands):
            return _call(context, frame, name, *(truth_of(context, operand, frame) for operand in operands))
        case And(operands) | Or(operands) if normalizer.crisp_selects and any(o.crisp for o in operands):
            return _selected(context, node, frame)
        case And(operands) | Or(operands):
            method = "conjunction" if isinstance(node, And) else "disjunction"
            in_order = _narrow_first(operands, frame) if normalizer.commutative else operands
            truths = [truth_of(context, operand, frame) for operand in in_order]
            if normalizer.logarithmic and isinstance(node, Or):
                return _call(context, frame, method, *truths)
            return reduce(lambda a, b: _call(context, frame, method, a, b), truths)
    raise TypeError(f"cannot plan a {type(node).__name__}")
