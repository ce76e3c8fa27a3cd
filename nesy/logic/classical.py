"""Formulas read classically: a pred holds from 0.5, and a soft comparison is a plain one."""

from collections.abc import Callable
from functools import cache
from typing import Any

from nesy.logic.symbols import Numeric, Recursion, Symbol
from nesy.logic.tree import Atom, Compare, Constant, LearnedCount, Node, Soft, Total, Truth


def classical_reader(prepared: Callable[[Node], Node]) -> Callable[[Node], Any]:
    """A function that gives crisp formulas. A recursive def becomes a crisp one, from its `prepared` body."""
    twins: dict[Symbol, Symbol] = {}

    def twin(symbol: Symbol, group: Recursion) -> Symbol:
        if symbol not in twins:
            crisp = Recursion(diagonals=group.diagonals)
            for own in group.bodies:
                twins[own] = Symbol("rel", own.name, own.arguments, place=own.place, recursion=crisp)
            crisp.bodies = {
                twins[own]: (parameters, visit(prepared(body)))
                for own, (parameters, body) in group.bodies.items()
            }
        return twins[symbol]

    @cache
    def visit(node: Node) -> Any:
        match node:
            case _ if node.crisp:
                return node
            case Atom(symbol, arguments) if symbol.recursion:
                return Atom(twin(symbol, symbol.recursion), arguments)
            case Atom():
                return Compare(">=", Truth(node), Constant(0.5, Numeric.REAL))
            case Soft(operator, left, right):
                return Compare(operator, left, right)
            case LearnedCount(operator, variables, guard, body, bound):
                return Compare(operator, Total("count", variables, guard, visit(body), Numeric.INT), bound)
        return node.map(visit)

    return visit
