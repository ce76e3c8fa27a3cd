"""Which arithmetic could overflow or give NaN in a call, going by the largest number in each input.

Almost always none can, and then no tuple has to be looked at.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from nesy.analysis.faults import Suspects
from nesy.logic.symbols import FLOATS, Sort, Symbol
from nesy.logic.tree import (
    Apply,
    Arithmetic,
    Builtin,
    Cast,
    Constant,
    Node,
    Param,
    Size,
    Term,
    Twin,
    Var,
    type_of,
)
from nesy.recursion import deep_recursion

INT_LIMIT = 1 << 63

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
        self.terms = {node for node in nodes if isinstance(node, Arithmetic | Builtin)}
        operands = (operand for term in self.terms for operand in term.children)
        self.sources = tuple(dict.fromkeys(filter(None, map(_source, operands))))
        self.suspects = lru_cache(maxsize=256)(self._find)  # given a magnitude for each source

    @deep_recursion()
    def _find(self, *magnitudes: float) -> Suspects:
        given = dict(zip(self.sources, magnitudes, strict=True))
        found: set[Node] = set()

        @cache
        def bound(term: Term) -> float:
            """An integer that the term's magnitude cannot pass, or infinity if it may be infinite."""
            if source := _source(term):
                return given[source]
            if not isinstance(term, Arithmetic | Builtin):
                return _fixed_bound(term)
            first, *rest = bounds = [bound(operand) for operand in term.children]
            if math.inf in bounds:
                found.add(term)
                return math.inf
            steps = [max(bounds)] if isinstance(term, Builtin) else _steps(term.operators, first, rest)
            if max(steps) >= INT_LIMIT:
                found.add(term)
            return 0 if term.type in FLOATS else steps[-1]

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


def _steps(operators: Iterable[str], first: float, rest: Iterable[float]) -> list[float]:
    """A bound on the result of each operator in a run."""
    steps = [first]
    for operator, operand in zip(operators, rest, strict=True):
        last = steps[-1]
        bound = {"+": last + operand, "-": last + operand, "*": last * operand, "%": operand, "/": 0}
        steps.append(min(bound.get(operator, last), INT_LIMIT))
    return steps[1:]
