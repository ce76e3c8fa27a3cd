"""A run that hides a fault is simply true or false.

That needs no help where a semantics' laws let a crisp operand decide. In any other, the operands at fault
would still count, with whatever harmless values a plan gives them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from nesy.analysis.faults import Faults
from nesy.analysis.regions import regions
from nesy.logic.tree import And, Formula, Implies, Node, Not, Or, Term
from nesy.normal.nodes import Decided, all_of, any_of


def hider(faults: Faults) -> Callable[[Node], Any]:
    """A function that says in each run where it hides one of these faults."""

    @cache
    def visit(node: Node) -> Any:
        if isinstance(node, Term | Formula) and node.crisp:
            return node
        if not isinstance(node, And | Or | Implies):
            return node.map(visit)
        (run,) = regions(node, faults.lifter)
        if not (run.shields and (found := faults.among(run.parts))):
            return node.map(visit)
        hidden = And((any_of(found), Not(all_of(faults.exposed(run)))))
        return Decided(hidden, not isinstance(node, And), node.map(visit))

    return visit
