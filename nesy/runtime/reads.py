"""Where a formula reads a table or computes a number, and for which tuples."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nesy.logic.tree import (
    TRUE,
    And,
    Apply,
    Arithmetic,
    Atom,
    Builtin,
    Cast,
    Formula,
    Implies,
    Node,
    Not,
    Or,
    Quantifier,
    Var,
)
from nesy.runtime.lifting import Lifter


@dataclass(frozen=True, eq=False)
class Scope:
    variables: tuple[Var, ...]
    earlier: tuple[Formula, ...] = ()  # the conjuncts of enclosing guards that stand before this place
    later: tuple[Formula, ...] = ()  # and those after it, within a guard
    seen: set[Node] = field(default_factory=set)

    @property
    def guards(self) -> tuple[Formula, ...]:
        return self.earlier + self.later


@dataclass(frozen=True)
class Read:
    node: Atom | Apply | Cast | Arithmetic | Builtin
    scope: Scope


def conjuncts_of(guard: Formula) -> tuple[Formula, ...]:
    match guard:
        case And(operands):
            return tuple(part for operand in operands for part in conjuncts_of(operand))
        case Not(Or(operands)):
            return conjuncts_of(And(tuple(map(Not, operands))))
        case Not(Implies(premise, conclusion)):
            return conjuncts_of(And((premise, Not(conclusion))))
        case Not(Not(operand)):
            return conjuncts_of(operand)
    return () if guard is TRUE else (guard,)


def reads(node: Node, scope: Scope, lifter: Lifter) -> Iterator[Read]:
    """Each read comes after those that it depends on."""
    if node in scope.seen:
        return
    scope.seen.add(node)
    if isinstance(node, Quantifier):
        variables, conjuncts = scope.variables + node.variables, conjuncts_of(node.guard)
        for at, part in enumerate((*conjuncts, node.body)):
            inner = Scope(variables, scope.earlier + conjuncts[:at], scope.later + conjuncts[at + 1 :])
            yield from reads(part, inner, lifter)
        return
    for child in lifter.children(node):
        yield from reads(child, scope, lifter)
    if isinstance(node, Atom | Apply | Cast | Arithmetic | Builtin):
        yield Read(node, scope)
