"""A group's bodies as the analyses must see them: a use of the group is a pred, and so no shield."""

from collections.abc import Collection
from functools import cache
from typing import Any

from nesy.fixpoints.clauses import junction
from nesy.logic.symbols import Symbol
from nesy.logic.tree import And, Atom, Formula, Not, Or


def opaque(body: Formula, group: Collection[Symbol], false_shields: bool = False) -> Formula:
    """A use that holds may do so only thanks to the operand beside it. One that is false in the fixed point
    is false whatever that operand is, so with `false_shields` it also stays, as an operand of its `and`."""
    unknown = {symbol: Symbol("pred", symbol.name, symbol.arguments) for symbol in group}

    @cache
    def visit(node: Any, sign: bool, in_and: bool) -> Any:
        is_or, operands = junction(node, sign)
        signs = dict(operands)
        if not node.children and not isinstance(node, Atom):
            return node
        if isinstance(node, Not):
            return Not(visit(node.operand, not sign, in_and))
        if isinstance(node, Atom):
            hidden = Atom(unknown.get(node.symbol, node.symbol), node.arguments)
        else:
            hidden = node.map(lambda child: visit(child, signs.get(child, sign), is_or is False))
        if hidden is node or not (false_shields and in_and) or is_or is False:
            return hidden
        return (And if sign else Or)((node, hidden))

    return visit(body, True, False)
