"""Literals: atoms over variables and constants, with or without a sign or a threshold."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from nesy.logic.tree import Atom, Cast, Compare, Constant, Node, Not, Truth, Var
from nesy.normal.nodes import Operator


class Literal(NamedTuple):
    node: Any
    atom: Atom
    free: tuple[Var, ...]
    members: tuple[int, ...]  # its constants
    pattern: Hashable  # all else but its symbol

    def about(self, atom: Atom) -> Any:
        """The same of another atom."""

        def visit(node: Node) -> Node:
            return atom if node is self.atom else node.map(visit)

        return visit(self.node)


def as_literal(node: Node) -> Literal | None:
    sign: Hashable
    match node:
        case (Atom() as atom) | Not(Atom() as atom) | Operator("negation", (Atom() as atom,)):
            sign = type(node)
        # Tables of two float types are compared as one, so the threshold must be the same in both.
        case Compare(operator, Truth(atom), Constant(value)) if (
            abs(value) < 2 and float(np.float32(value)) == value
        ):
            sign = operator, value
        case _:
            return None
    places: dict[Var, int] = {}
    members: list[int] = []
    pattern: list[Hashable] = [sign]
    for term in atom.arguments:
        match term:
            case Var():
                pattern.append(places.setdefault(term, len(places)))
            case Constant(member) | Cast(Constant(member)):
                members.append(int(member))
                pattern.append(type(term))
            case _:
                return None
    return Literal(node, atom, tuple(places), tuple(members), tuple(pattern))
