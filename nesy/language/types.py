"""The typing rules of terms: what may stand for what, and what operators give."""

from collections.abc import Sequence
from typing import TypeGuard

from nesy.language.signature import a_type, contains
from nesy.language.source import Span
from nesy.language.tokens import Token
from nesy.logic.symbols import Numeric, Sort, Type
from nesy.logic.tree import Arithmetic, Atom, Builtin, Cast, Constant, Node, Param, Term, type_of
from nesy.wording import counted

INT, REAL, VECTOR = Numeric.INT, Numeric.REAL, Numeric.VECTOR
Operand = tuple[Span, Term]  # a term, and where it was written
# By whether the left and the right operand are vectors.
VECTOR_OPERATORS = {(True, True): ("+", "-"), (True, False): ("*", "/"), (False, True): ("*",)}


def number(value: float) -> Constant:
    return Constant(value, REAL if isinstance(value, float) else INT)


def param(name: str, value: float) -> Param:
    return Param(name, REAL if isinstance(value, float) else INT)


def is_range(type: Type) -> bool:
    return isinstance(type, Sort) and isinstance(type.members, range)


def is_named(type: Type) -> bool:
    return isinstance(type, Sort) and type.named


def has_truth(node: Node) -> TypeGuard[Atom]:
    """Whether it is a pred atom, which may stand for a number."""
    return isinstance(node, Atom) and node.symbol.kind == "pred" and not node.symbol.recursion


def convert(term: Term, expected: Type) -> Term | None:
    """`term` where the `expected` type is declared, or None if it cannot stand there."""
    actual = type_of(term)
    if actual is expected:
        return term
    if (actual is not INT and not is_range(actual)) or expected is VECTOR or is_named(expected):
        return None
    if not isinstance(expected, Sort):
        return term
    if isinstance(term, Constant) and is_range(expected) and contains(expected, term.value):
        return Constant(term.value, expected)
    return Cast(term, expected)


def numeric(operand: Operand, user: Token, vectors: bool = False) -> Numeric:
    span, type = operand[0], type_of(operand[1])
    if is_named(type):
        message = f"{user.cited} takes numbers, but {span.cited} is {a_type(type)}"
        raise span.fault(message, "Named members have only `==` and `!=`. Use a range, or a func to numbers.")
    if type is VECTOR and not vectors:
        message = f"{user.cited} takes numbers, but {span.cited} is a Vector"
        raise span.fault(message, "`cos` and `dist` turn two vectors into a number.")
    return INT if isinstance(type, Sort) else type


def negate(operator: Token, operand: Operand) -> Term:
    type, term = numeric(operand, operator, vectors=True), operand[1]
    return number(-term.value) if isinstance(term, Constant) else Builtin("neg", (term,), type)


def arithmetic(operators: Sequence[Token], operands: Sequence[Operand]) -> Term:
    left = numeric(operands[0], operators[0], vectors=True)
    for operator, operand in zip(operators, operands[1:], strict=True):
        right = numeric(operand, operator, vectors=True)
        if VECTOR not in (left, right):
            left = REAL if operator.kind == "/" or REAL in (left, right) else INT
        elif operator.kind in VECTOR_OPERATORS[left is VECTOR, right is VECTOR]:
            left = VECTOR
        else:
            raise operator.fault(
                f"{operator.cited} does not take {a_type(left)} and {a_type(right)}",
                "Vectors add, subtract, and scale by a number. Compare them with `cos` or `dist`.",
            )
    return Arithmetic(tuple(each.kind for each in operators), tuple(term for _, term in operands), left)


def builtin(name: Token, operands: Sequence[Operand]) -> Term:
    """`abs`, `min`, `max`, `cos` or `dist`."""
    count, open_ended = (1 if name.value == "abs" else 2), name.value in ("min", "max")
    if len(operands) < count or (len(operands) > count and not open_ended):
        takes = f"{'at least ' * open_ended}{counted(count, 'argument')}"
        raise name.fault(
            f"{name.cited} takes {takes}, but is given {len(operands)}",
            f"Write `{name.value}({', '.join('ab'[:count])})`.",
        )
    terms = tuple(term for _, term in operands)
    if name.value not in ("cos", "dist"):
        types = {numeric(operand, name) for operand in operands}
        return Builtin(name.value, terms, REAL if REAL in types else INT)
    for span, term in operands:
        if type_of(term) is not VECTOR:
            message = f"{name.cited} takes two Vectors, but {span.cited} is {a_type(type_of(term))}"
            raise span.fault(message, "Declare a func to vectors, as in `func embed(Image): Vector`.")
    return Builtin(name.value, terms, REAL)


def mismatched(first: Type, second: Type) -> bool:
    """Whether one is a member that has nothing to do with the other."""
    two_sorts = isinstance(first, Sort) and isinstance(second, Sort)
    members = two_sorts or is_named(first) or is_named(second)
    return first is not second and members and not (is_range(first) and is_range(second))


def check_comparison(operator: Token, left: Operand, right: Operand) -> None:
    first, second = type_of(left[1]), type_of(right[1])
    if first is second and is_named(first) and operator.kind in ("==", "!="):
        return
    if mismatched(first, second):
        raise operator.fault(
            f"cannot compare {left[0].cited}, {a_type(first)}, with {right[0].cited}, {a_type(second)}",
            "A member compares with members of its own sort. A func can map one sort to another.",
        )
    numeric(left, operator)
    numeric(right, operator)
