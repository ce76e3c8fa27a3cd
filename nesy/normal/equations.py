"""Comparisons between integers, read as linear equations in some variables."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TypeGuard

from nesy.logic.symbols import Numeric, Sort
from nesy.logic.tree import (
    Arithmetic,
    Builtin,
    Cast,
    Compare,
    Constant,
    Formula,
    Param,
    Size,
    Term,
    Var,
    type_of,
    walk,
)

INT = Numeric.INT


def integer(value: int) -> Constant:
    return Constant(value, INT)


def _sum(parts: Iterable[tuple[int, Term]]) -> Term:
    signed = [
        (
            "+" if scale > 0 else "-",
            term if abs(scale) == 1 else Arithmetic(("*",), (integer(abs(scale)), term), INT),
        )
        for scale, term in parts
        if scale and term is not integer(0)
    ]
    signed.sort(key=lambda part: part[0])
    if not signed or signed[0][0] == "-":
        signed.insert(0, ("+", integer(0)))
    signs, terms = zip(*signed, strict=True)
    return Arithmetic(signs[1:], terms, INT) if len(terms) > 1 else terms[0]


@dataclass(frozen=True)
class Linear:
    """Σ coefficient·variable equals, or is at most, a target without those variables."""

    coefficients: dict[Var, int]
    target: Term
    at_most: bool
    modulus: int = 0  # if not 0, the two are equal only modulo this
    conditions: tuple[Formula, ...] = ()  # what else must hold, without those variables


def _expand(term: Term, scale: int, unknowns: Collection[Var]) -> list[tuple[int, Term]]:
    match term:
        case _ if term.free and term.free.isdisjoint(unknowns):
            pass
        case Builtin("neg", (operand,)):
            return _expand(operand, -scale, unknowns)
        case Arithmetic(operators, operands) if operators[0] in "+-":
            scales = (scale if sign == "+" else -scale for sign in ("+", *operators))
            return [part for s, t in zip(scales, operands, strict=True) for part in _expand(t, s, unknowns)]
        case Arithmetic(operators, operands) if set(operators) == {"*"}:
            others = [operand for operand in operands if not isinstance(operand, Constant)]
            if len(others) == 1:
                for operand in operands:
                    scale *= int(operand.value) if isinstance(operand, Constant) else 1
                return _expand(others[0], scale, unknowns)
    return [(scale, term)]


def between_integers(conjunct: Formula, fractional: Collection[str]) -> TypeGuard[Compare]:
    """Members count as integers: they are coded as such."""
    return (
        isinstance(conjunct, Compare)
        and Numeric.REAL not in (type_of(conjunct.left), type_of(conjunct.right))
        and not (fractional and any(isinstance(n, Param) and n.name in fractional for n in walk(conjunct)))
    )


def linear(conjunct: Formula, unknowns: Collection[Var], fractional: Collection[str]) -> Linear | None:
    """The conjunct as linear in those unknowns that it uses only linearly."""
    if not between_integers(conjunct, fractional) or conjunct.operator == "!=":
        return None
    sign = -1 if conjunct.operator[0] == ">" else 1
    parts = _expand(conjunct.left, sign, unknowns) + _expand(conjunct.right, -sign, unknowns)
    entangled = frozenset().union(*(term.free for _, term in parts if not isinstance(term, Var)))
    coefficients: dict[Var, int] = {}
    rest: list[tuple[int, Term]] = [(-1, integer(1))] if conjunct.operator in ("<", ">") else []
    for scale, term in parts:
        if isinstance(term, Var) and term in unknowns and term not in entangled:
            coefficients[term] = coefficients.get(term, 0) + scale
        else:
            rest.append((-scale, term))
    coefficients = {variable: scale for variable, scale in coefficients.items() if scale}
    return Linear(coefficients, _sum(rest), conjunct.operator != "==") if coefficients else None


def congruence(conjunct: Formula, unknowns: Collection[Var], fractional: Collection[str]) -> Linear | None:
    """A conjunct `sum % m == r` for a constant m, as in a checksum."""
    if not between_integers(conjunct, fractional) or conjunct.operator != "==":
        return None
    for side, rest in permutations((conjunct.left, conjunct.right), 2):
        match side:
            case Arithmetic(("%",), (total, Constant(m))) if m > 0 and rest.free.isdisjoint(unknowns):
                if equation := linear(Compare("==", total, rest), unknowns, fractional):
                    conditions = Compare(">=", rest, integer(0)), Compare("<", rest, integer(int(m)))
                    return replace(equation, modulus=int(m), conditions=conditions)
    return None


def slacks(conjunct: Formula, fractional: Collection[str]) -> list[Term]:
    """Integers that are all at least 0 exactly where the conjunct holds, if it is an inequality."""
    if not between_integers(conjunct, fractional) or conjunct.operator in ("==", "!="):
        return []
    sides = conjunct.left, conjunct.right
    lesser, greater = sides if conjunct.operator[0] == "<" else sides[::-1]
    room = [(1, greater), (-1, integer(1 if conjunct.operator in ("<", ">") else 0))]
    if isinstance(lesser, Builtin) and lesser.name == "abs":
        return [_sum([*room, (sign, lesser.arguments[0])]) for sign in (1, -1)]
    return [_sum([*room, (-1, lesser)])]


def fixed_sum(a: Term, b: Term, params: Mapping[str, int]) -> tuple[Term, int] | None:
    """a + b and the most that it can be, if all in it cancels but constants and params of bounded size."""
    scales: Counter[Term] = Counter()
    for scale, term in _expand(a, 1, a.free) + _expand(b, 1, b.free):
        scales[term] += scale
    constant = sum(scale * int(term.value) for term, scale in scales.items() if isinstance(term, Constant))
    parts = [(scale, term) for term, scale in scales.items() if scale and not isinstance(term, Constant)]
    bounds = [abs(scale) * params[t.name] for scale, t in parts if isinstance(t, Param) and t.name in params]
    return (
        (_sum([*parts, (1, integer(constant))]), constant + sum(bounds))
        if len(bounds) == len(parts)
        else None
    )


def separated(conjunct: Compare, left: frozenset[Var], fractional: Collection[str]) -> Compare | None:
    """u − t > 2 is u > t + 2: the summands that mention `left` stand on the left."""
    if not between_integers(conjunct, fractional):
        return None
    parts = _expand(conjunct.left, 1, conjunct.free) + _expand(conjunct.right, -1, conjunct.free)
    return Compare(
        conjunct.operator,
        _sum(part for part in parts if part[1].free & left),
        _sum((-scale, term) for scale, term in parts if not term.free & left),
    )


def inside_sort(term: Term, sort: Sort) -> tuple[Formula, Formula]:
    end = integer(sort.members.stop) if isinstance(sort.members, range) else Size(sort)
    return Compare(">=", term, integer(sort.low)), Compare("<", term, end)


def solution(
    conjunct: Formula, unknowns: Sequence[Var], fractional: Collection[str]
) -> tuple[Var, Term, tuple[Formula, ...]] | None:
    """The last unknown that the conjunct determines, its value, and when that value is in its sort."""
    equation = linear(conjunct, unknowns, fractional)
    if equation is None or equation.at_most:
        return None
    for variable in reversed(unknowns):
        if abs(scale := equation.coefficients.get(variable, 0)) == 1:
            others = [
                (-scale * c, other) for other, c in equation.coefficients.items() if other is not variable
            ]
            value = _sum([*_expand_all(equation.target, scale), *others])
            if type_of(value) is variable.sort:
                return variable, value, ()
            return variable, Cast(value, variable.sort), inside_sort(value, variable.sort)
    return None


def _expand_all(target: Term, scale: int) -> list[tuple[int, Term]]:
    """Undoes `_sum`, so that −(0 − t) is t again, with its sort."""
    if isinstance(target, Arithmetic) and target.operators[0] in "+-":
        signs = ("+", *target.operators)
        return [(scale if sign == "+" else -scale, t) for sign, t in zip(signs, target.operands, strict=True)]
    return [(scale, target)]
