"""Which arithmetic could overflow or give NaN in a call, going by the largest number in each input.

Almost always none can, and then no tuple has to be looked at.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from nesy.analysis.faults import Suspects
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol
from nesy.logic.tree import (
    Apply,
    Arithmetic,
    Builtin,
    Cast,
    Constant,
    If,
    Node,
    Param,
    Size,
    Soft,
    Term,
    Total,
    Twin,
    Var,
    type_of,
)
from nesy.recursion import deep_recursion

INT_LIMIT = 1 << 63

Computed = Arithmetic | Builtin | If | Soft | Total
Source = Symbol | Sort | Param  # of numbers that only a call knows


def _source(term: Node) -> Source | None:
    match term:
        case Apply(symbol):
            return symbol
        case Param():
            return term
        case Var(_, sort) | Cast(_, sort) | Twin(_, sort) | Size(sort) if sort.members is None:
            return sort
    return None


class Magnitudes:
    def __init__(self, nodes: Iterable[Node]) -> None:
        """`nodes` hold every computed term, those inside others too."""
        self.terms = {node for node in nodes if isinstance(node, Computed)}
        operands = (operand for term in self.terms for operand in term.children)
        self.sources = tuple(dict.fromkeys(filter(None, map(_source, operands))))
        self.suspects = lru_cache(maxsize=256)(self._find)  # given a magnitude for each source

    @deep_recursion()
    def _find(self, *magnitudes: float) -> Suspects:
        given = dict(zip(self.sources, magnitudes, strict=True))
        found: set[Node] = set()

        def members(variable: Var) -> float:
            return given[variable.sort] if variable.sort.members is None else len(variable.sort.members)

        @cache
        def bound(term: Any) -> float:
            """An integer that the term's magnitude cannot pass, or infinity if it may be infinite."""
            if source := _source(term):
                return given[source]
            if not isinstance(term, Computed):
                return _fixed_bound(term)
            if isinstance(term, If):
                return max(bound(term.then), bound(term.otherwise))
            if isinstance(term, Total):
                each = 1 if term.kind == "count" else bound(term.body)
                bounds = [each, *map(members, term.variables)]
            else:
                bounds = [bound(operand) for operand in term.children]
            if math.inf in bounds:
                found.add(term)
                return math.inf
            steps = _steps(term, bounds)
            if max(steps) >= INT_LIMIT:
                found.add(term)
            return 0 if isinstance(term, Soft) or term.type in FLOATS else steps[-1]

        for term in self.terms:
            bound(term)
        return frozenset(found)


def _fixed_bound(term: Term) -> int:
    sort = term.sort if isinstance(term, Size) else type_of(term)
    if isinstance(term, Constant) and sort not in FLOATS:
        return abs(int(term.value))
    if not isinstance(sort, Sort):
        return 0
    size = len(sort.members or ())
    return size if isinstance(term, Size) else max(abs(sort.low), abs(sort.low + size - 1))


def _steps(term: Computed, operands: list[float]) -> list[float]:
    """A bound on the result of each of its operations on integers."""
    match term:
        case Builtin():
            return [max(operands)]
        case Total(type=Numeric.INT):
            return [min(math.prod(operands), INT_LIMIT)]
        case Arithmetic(operators):
            steps = operands[:1]
            for operator, operand in zip(operators, operands[1:], strict=True):
                last = steps[-1]
                bound = {"+": last + operand, "-": last + operand, "*": last * operand, "%": operand, "/": 0}
                steps.append(min(bound.get(operator, last), INT_LIMIT))
            return steps[1:]
    return [0]
