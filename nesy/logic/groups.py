"""The groups of recursive defs that formulas rest on."""

from collections.abc import Iterator
from functools import cache
from graphlib import TopologicalSorter

from nesy.logic.symbols import Recursion, Symbol
from nesy.logic.tree import And, Atom, Node, Or, Quantifier, walk


def groups(*roots: Node) -> list[Recursion]:
    """Every group that `roots` use, directly or through other groups. Each comes after those that it uses."""
    uses: dict[Recursion, list[Recursion]] = {}
    pending = _used(*roots)
    while pending:
        group = pending.pop()
        if group not in uses:
            uses[group] = [other for other in _used(*_bodies(group)) if other is not group]
            pending += uses[group]
    return list(TopologicalSorter(uses).static_order())


def walk_with_bodies(*roots: Node) -> Iterator[Node]:
    """As `walk`, but it goes on into the bodies of the recursive defs."""
    return walk(*roots, *(body for group in groups(*roots) for body in _bodies(group)))


def _bodies(group: Recursion) -> list[Node]:
    return [body for _, body in group.bodies.values()]


def _used(*roots: Node) -> list[Recursion]:
    atoms = (node for node in walk(*roots) if isinstance(node, Atom))
    return list(dict.fromkeys(atom.symbol.recursion for atom in atoms if atom.symbol.recursion))


def underivable(group: Recursion) -> list[Symbol]:
    """Those of its defs that are false whatever the data, for want of a case to start from."""
    unproven = list(group.bodies)

    @cache
    def may_hold(node: Node) -> bool:
        match node:
            case Atom(symbol):
                return symbol not in unproven
            case And() | Quantifier("exists"):
                return all(map(may_hold, node.children))
            case Or(operands):
                return any(map(may_hold, operands))
        return True

    while proven := {symbol for symbol in unproven if may_hold(group.bodies[symbol][1])}:
        unproven = [symbol for symbol in unproven if symbol not in proven]
        may_hold.cache_clear()
    return unproven
