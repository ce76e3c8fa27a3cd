"""Terms and comparisons. They are total: faults are looked for apart, by `nesy.runtime.faults`."""

from functools import reduce

from nesy.logic.symbols import FLOATS, Numeric, Sort, Type
from nesy.logic.tree import (
    Apply,
    Arithmetic,
    Builtin,
    Cast,
    Compare,
    Constant,
    Param,
    Size,
    Term,
    Truth,
    Twin,
    Var,
    type_of,
)
from nesy.planner import lookups
from nesy.planner.context import Context
from nesy.planner.frames import Frame, Value, ordered
from nesy.planner.lookups import as_tensor

INT, REAL, VECTOR = Numeric.INT, Numeric.REAL, Numeric.VECTOR


def term(context: Context, node: Term, frame: Frame) -> Value:
    match node:
        case Constant(value):
            return Value(repr(value) if value >= 0 else f"({value!r})", number=True)
        case Param(name, type):
            param = Value(context.param(name), number=True)
            # Beside a Python float, PyTorch would round integers to float32.
            return as_tensor(param, frame) if type is INT and name in context.situation.fractional else param
        case Size(sort):
            return Value(context.size(sort), number=True)
        case Var(_, sort):
            return _shifted(lookups.position(context, node, sort, frame), sort.low, frame)
        case Twin(inner, sort):
            own = type_of(inner)
            assert isinstance(own, Sort)
            return _shifted(lookups.position(context, inner, own, frame), sort.low, frame)
        case Cast(inner, sort):
            return _clamped(context, context.value(inner, frame), sort, frame)
        case Apply():
            return lookups.function(context, node, frame)
        case Truth(atom):
            return lookups.literal(context, atom, frame, negated=False, logarithm=False, gradient=False)
        case Arithmetic(operators, (first, *rest)):
            result = context.value(first, frame), type_of(first)
            for operator, operand in zip(operators, rest, strict=True):
                result = _binary(
                    operator, result, (_operand(context, operator, operand, frame), type_of(operand)), frame
                )
            return result[0]
        case Builtin("cos" | "dist" as name, (a, b)):
            return _between_vectors(name, context.value(a, frame), context.value(b, frame), frame)
        case Builtin("neg" | "abs" as name, (operand,)):
            x = as_tensor(context.value(operand, frame), frame)
            return frame.let(f"-{x.code}" if name == "neg" else f"{x.code}.abs()", name, x.axes)
        case Builtin(name, operands, type):
            values = (
                _as(type, as_tensor(context.value(o, frame), frame), type_of(o), frame) for o in operands
            )
            return reduce(lambda a, b: frame.pointwise(f"torch.{name}imum({{}}, {{}})", name, a, b), values)
    raise TypeError(f"cannot plan a {node.__class__.__name__}")


def compared(context: Context, node: Compare, frame: Frame) -> tuple[Value, Value]:
    """Its two sides, as numbers of one kind."""
    types = type_of(node.left), type_of(node.right)
    common = REAL if REAL in types else INT
    left, right = (_as(common, context.value(t, frame), type_of(t), frame) for t in (node.left, node.right))
    return left, right


def comparison(context: Context, node: Compare, frame: Frame) -> Value:
    left, right = compared(context, node, frame)
    if left.number and right.number:
        return frame.let(f"scalar({left.code} {node.operator} {right.code}, device)", "holds")
    return frame.pointwise(f"{{}} {node.operator} {{}}", "holds", left, right)


def _shifted(position: Value, low: int, frame: Frame) -> Value:
    if position.number:
        return Value(f"({position.code} + {low})", number=True)
    return frame.pointwise(f"{{}} + {low}", "member", position) if low else position


def _clamped(context: Context, member: Value, sort: Sort, frame: Frame) -> Value:
    size = context.sizes[sort]
    last = f"{context.size(sort)} - 1" if sort.members is None and size else sort.low + max(size - 1, 0)
    if member.number:
        return Value(f"max({sort.low}, min({member.code}, {last}))", number=True)
    return frame.pointwise(f"{{}}.clamp({sort.low}, {last})", sort.name.lower(), member)


def _as(wanted: Type, value: Value, given: Type, frame: Frame) -> Value:
    if wanted is REAL and given not in FLOATS and not value.number:
        return frame.pointwise("real({})", value.code, value)
    return value


def _operand(context: Context, operator: str, node: Term, frame: Frame) -> Value:
    value = context.value(node, frame)
    if operator in ("/", "//", "%") and not (isinstance(node, Constant) and node.value):
        return frame.pointwise("nonzero({})", "divisor", as_tensor(value, frame))
    return value


def _binary(
    operator: str, left: tuple[Value, Type], right: tuple[Value, Type], frame: Frame
) -> tuple[Value, Type]:
    types = left[1], right[1]
    if VECTOR in types:
        axes = ordered((*left[0].axes, *right[0].axes))
        vector = (left if left[1] is VECTOR else right)[0].code

        def side(value: Value, type: Type) -> str:
            if type is VECTOR or value.number:
                return frame.broadcast(value, axes, vector=True)
            return f"{frame.broadcast(value, axes)}[..., None].to({vector}.dtype)"

        return frame.let(f"{side(*left)} {operator} {side(*right)}", "vector", axes), VECTOR
    result = REAL if REAL in types or operator == "/" else INT
    a_value, b_value = (_as(result, value, type, frame) for value, type in (left, right))
    text, numbers = f"{{}} {operator} {{}}", a_value.number and b_value.number
    value = frame.pointwise(
        f"int64({text})" if numbers and result is INT else text, "number", a_value, b_value
    )
    return Value(value.code, value.axes, numbers), result


def _between_vectors(name: str, a: Value, b: Value, frame: Frame) -> Value:
    if name == "cos":
        a, b = (
            frame.let(f"unit({v.code})", f"unit_{frame.block.code.stem(v.code)}", v.axes, named=True)
            for v in (a, b)
        )
    only_a, only_b = (ordered(set(v.axes) - set(other.axes)) for v, other in ((a, b), (b, a)))
    if not only_a or not only_b:
        axes = ordered((*a.axes, *b.axes))
        operands = ", ".join(frame.broadcast(v, axes, vector=True) for v in (a, b))
        return frame.let(f"{'dot' if name == 'cos' else 'distance'}({operands})", name, axes)
    # One axis of each is the side of a matrix; any others are a batch.
    sides = only_a[-1], only_b[-1]
    batch = ordered({*a.axes, *b.axes} - set(sides))
    operands = ", ".join(
        frame.aligned(v, (*batch, side), vector=True) for v, side in zip((a, b), sides, strict=True)
    )
    return frame.let(
        f"{'all_dots' if name == 'cos' else 'all_distances'}({operands})", name, (*batch, *sides)
    )
