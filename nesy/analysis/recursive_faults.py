"""Faults in a crisp recursive def, where a use of its own group is the operand that decides.

Such a use is sound only if no fault could change it. So the group is solved twice more: with all that is at
fault counted for it, and against it.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from nesy.analysis.faults import Faults
from nesy.logic.symbols import Recursion, Symbol
from nesy.logic.tree import And, Atom, Formula, Implies, Node, Not, Or, Quantifier, Var


class RecursiveFaults(Faults):
    def __init__(self, bodies: Mapping[Symbol, tuple[tuple[Var, ...], Formula]], plain: Faults) -> None:
        super().__init__(plain.marks, plain.suspects, plain.lifter)
        self._plain, self._bodies = plain, bodies
        self._recurs, self._bound = cache(self._uses_group), cache(self._bounded)
        self._twins: dict[tuple[Symbol, bool], Symbol] = {}
        for hopeful in (True, False):
            group, suffix = Recursion(), " may hold" if hopeful else " must hold"
            for own in bodies:
                twin = Symbol("rel", own.name + suffix, own.arguments, place=own.place, recursion=group)
                self._twins[own, hopeful] = twin
            group.bodies = {
                self._twins[own, hopeful]: (parameters, self._bound(body, hopeful))
                for own, (parameters, body) in bodies.items()
            }

    def _uses_group(self, node: Node) -> bool:
        return (isinstance(node, Atom) and node.symbol in self._bodies) or any(
            map(self._recurs, node.children)
        )

    def _bounded(self, node: Formula, hopeful: bool) -> Any:
        """Where it may hold if `hopeful`, and otherwise where it must."""
        value = node
        match node:
            case _ if not self._recurs(node):
                pass
            case Atom(symbol, arguments):
                value = Atom(self._twins[symbol, hopeful], arguments)
            case Not(operand):
                return Not(self._bound(operand, not hopeful))
            case Implies(premise, conclusion):
                return self._bound(Or((Not(premise), conclusion)), hopeful)
            case Quantifier(kind, variables, guard, body):
                guard = self._bound(guard, hopeful == (kind == "exists"))
                return Quantifier(kind, variables, guard, self._bound(body, hopeful), None, None)
            case _:
                return node.map(lambda operand: self._bound(operand, hopeful))
        if fault := self._plain.anywhere(node):
            return Or((fault, value)) if hopeful else And((Not(fault), value))
        return value

    def relaxed(self, conjuncts: Collection[Formula]) -> tuple[Formula, ...]:
        hopes = ((self.anywhere(conjunct), self._bound(conjunct, True)) for conjunct in conjuncts)
        return tuple(Or((fault, hope)) if fault else hope for fault, hope in hopes)
