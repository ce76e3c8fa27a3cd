"""Terms and comparisons. They are total: faults are looked for apart, by `nesy.analysis.faults`."""

from functools import partial, reduce

import torch

from nesy.kernels.numbers import all_distances, all_dots, distance, dot, int64, nonzero, real, unit
from nesy.kernels.soft import finite_apart, product, quotient
from nesy.logic.symbols import FLOATS, Numeric, Sort, Type
from nesy.logic.tree import (
    Apply,
    Arithmetic,
    Builtin,
    Cast,
    Compare,
    Constant,
    If,
    Param,
    Size,
    Term,
    Truth,
    Twin,
    Var,
    type_of,
)
from nesy.normal.nodes import all_of
from nesy.normal.tables import Column
from nesy.planner import lookups
from nesy.planner.axes import Value, ordered, pointwise
from nesy.planner.context import Context
from nesy.planner.frames import Frame
from nesy.planner.ops import Op, build, call

INT, REAL, VECTOR = Numeric.INT, Numeric.REAL, Numeric.VECTOR
GRADED = {"*": product, "/": quotient}  # a plain number as a factor or a divisor needs no such care
Typed = tuple[Value, Type]


def term(context: Context, node: Term, frame: Frame) -> Value:
    match node:
        case Constant(value):
            return Value(value, number=True)
        case Param(name, type):
            param = Value(context.param(name), number=True)
            # Beside a Python float, PyTorch would round integers to float32.
            return param.tensor if type is INT and name in context.situation.fractional else param
        case Size(sort):
            return Value(context.size(sort), number=True)
        case Var(_, sort):
            return lookups.shifted(lookups.position(context, node, sort, frame), sort.low, "member")
        case Twin(inner, sort):
            own = type_of(inner)
            assert isinstance(own, Sort)
            return lookups.shifted(lookups.position(context, inner, own, frame), sort.low, "member")
        case Cast(inner, sort):
            return _clamped(context, context.value(inner, frame), sort)
        case Apply():
            return lookups.function(context, node, frame)
        case Truth(atom):
            return lookups.literal(context, atom, frame, negated=False, logarithm=False, as_term=True)
        case If():
            return _chosen(context, node, frame)
        case Arithmetic(operators, (first, *rest)):
            result = context.value(first, frame), type_of(first)
            listed = _is_listed(first, result[0])
            for operator, operand in zip(operators, rest, strict=True):
                right = _operand(context, operator, operand, frame), type_of(operand)
                flags = listed, _is_listed(operand, right[0])
                result, listed = _binary(context, operator, result, right, flags), all(flags)
            return result[0]
        case Builtin("cos" | "dist" as name, (a, b)):
            between = _between_any_vectors if context.has_soft else _between_vectors
            return between(name, context.value(a, frame), context.value(b, frame))
        case Builtin("neg" | "abs" as name, (operand,)):
            x = context.value(operand, frame).tensor
            return Value((-x.op if name == "neg" else x.op.abs()).named(name), x.axes)
        case Builtin(name, operands, type):
            values = [context.value(operand, frame) for operand in operands]
            if type is INT and all(value.number for value in values):
                return Value(
                    call(min if name == "min" else max, *(v.op for v in values)).named(name), number=True
                )
            extreme = partial(call, torch.minimum if name == "min" else torch.maximum)
            tensors = (_as(type, v.tensor, type_of(o)) for v, o in zip(values, operands, strict=True))
            return reduce(partial(pointwise, extreme, name), tensors)
    raise TypeError(f"cannot plan a {node.__class__.__name__}")


def as_real(context: Context, node: Term, frame: Frame) -> Value:
    return _as(REAL, context.value(node, frame).tensor, type_of(node))


def _chosen(context: Context, node: If, frame: Frame) -> Value:
    condition, vector = context.value(all_of(context.conjuncts(node.condition)), frame), node.type is VECTOR
    a, b = (_as(node.type, context.value(t, frame).tensor, type_of(t)) for t in (node.then, node.otherwise))
    axes = ordered((*condition.axes, *a.axes, *b.axes))
    mask = condition.broadcast(axes)[..., None] if vector else condition.broadcast(axes)
    return Value(
        call(torch.where, mask, a.broadcast(axes, vector), b.broadcast(axes, vector)).named("chosen"), axes
    )


def compared(context: Context, node: Compare, frame: Frame) -> tuple[Value, Value]:
    """Its two sides, as numbers of one kind."""
    common = REAL if REAL in (type_of(node.left), type_of(node.right)) else INT
    left, right = ((context.value(term, frame), type_of(term)) for term in (node.left, node.right))
    return _alike(common, left, right, (_is_listed(node.left, left[0]), _is_listed(node.right, right[0])))


def _is_listed(term: Term, value: Value) -> bool:
    """Whether it is a plain number, or a column that stands for one in each of many formulas."""
    return value.number or (isinstance(term, Apply) and isinstance(term.symbol, Column))


def _alike(wanted: Type, left: Typed, right: Typed, listed: tuple[bool, bool]) -> tuple[Value, Value]:
    """A column takes the float type of the other side, as each of its constants would."""
    sides = [_as(wanted, value, type) for value, type in (left, right)]
    for at, (own, other) in enumerate((sides, sides[::-1])):
        if wanted is REAL and listed[at] and not (listed[1 - at] or own.number):
            sides[at] = Value(own.op.to(other.op.dtype).named(own.op.hint), own.axes)
    return sides[0], sides[1]


def comparison(context: Context, node: Compare, frame: Frame) -> Value:
    left, right = compared(context, node, frame)
    holds = pointwise(partial(build, node.operator), "holds", left, right)
    return Value(holds.op, holds.axes, left.number and right.number).tensor


def _clamped(context: Context, member: Value, sort: Sort) -> Value:
    size = context.sizes[sort]
    last = context.size(sort) - 1 if sort.members is None and size else sort.low + max(size - 1, 0)
    if member.number:
        return Value(call(max, sort.low, call(min, member.op, last)), number=True)
    return Value(member.op.clamp(sort.low, last).named(sort.name.lower()), member.axes)


def _as(wanted: Type, value: Value, given: Type) -> Value:
    if wanted is REAL and given not in FLOATS and not value.number:
        return Value(call(real, value.op).named("real"), value.axes)
    return value


def _operand(context: Context, operator: str, node: Term, frame: Frame) -> Value:
    value = context.value(node, frame)
    if operator in ("/", "//", "%") and not (isinstance(node, Constant) and node.value):
        return Value(call(nonzero, value.tensor.op).named("divisor"), value.axes)
    return value


def _binary(context: Context, operator: str, left: Typed, right: Typed, listed: tuple[bool, bool]) -> Typed:
    types, operation = (left[1], right[1]), partial(build, operator)
    graded = context.term_gradients and operator in GRADED and any(type in FLOATS for type in types)
    if graded and not right[0].number and (operator == "/" or not left[0].number):
        operation = partial(call, GRADED[operator])
    if VECTOR in types:
        axes = ordered((*left[0].axes, *right[0].axes))
        vector = (left if left[1] is VECTOR else right)[0].op

        def side(value: Value, type: Type) -> Op:
            if type is VECTOR or value.number:
                return value.broadcast(axes, vector=True)
            return value.broadcast(axes)[..., None].to(vector.dtype)

        return Value(operation(side(*left), side(*right)).named("vector"), axes), VECTOR
    result = REAL if REAL in types or operator == "/" else INT
    a, b = _alike(result, left, right, listed)
    value, numbers = pointwise(operation, "number", a, b), a.number and b.number
    return Value(
        call(int64, value.op) if numbers and result is INT else value.op, value.axes, numbers
    ), result


def _between_any_vectors(name: str, a: Value, b: Value) -> Value:
    """A vector that is not finite stays out of the other vectors' gradients."""
    parts = [(call(finite_apart, v.op, name == "cos").named("parts"), v) for v in (a, b)]
    finite = _between_vectors(name, *(Value(op[0].named(v.op.hint), v.axes) for op, v in parts))
    return reduce(
        partial(pointwise, partial(build, "+"), name), (Value(op[1], v.axes) for op, v in parts), finite
    )


def _between_vectors(name: str, a: Value, b: Value) -> Value:
    if name == "cos":
        a, b = (Value(call(unit, v.op).named(f"unit_{v.op.hint}", True), v.axes) for v in (a, b))
    only_a, only_b = (ordered(set(v.axes) - set(other.axes)) for v, other in ((a, b), (b, a)))
    if not only_a or not only_b:
        axes = ordered((*a.axes, *b.axes))
        operands = [v.broadcast(axes, vector=True) for v in (a, b)]
        return Value(call(dot if name == "cos" else distance, *operands).named(name), axes)
    # One axis of each is the side of a matrix; any others are a batch.
    sides = only_a[-1], only_b[-1]
    batch = ordered({*a.axes, *b.axes} - set(sides))
    operands = [v.aligned((*batch, side), vector=True) for v, side in zip((a, b), sides, strict=True)]
    return Value(call(all_dots if name == "cos" else all_distances, *operands).named(name), (*batch, *sides))
