"""Where a formula reads a table or computes a number, and for which tuples."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nesy.analysis.lifting import Lifter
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

Conjuncts = tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Scope:
    whole: Node  # the conjunct or body that is read
    variables: tuple[Var, ...] = ()
    earlier: Conjuncts = ()  # the conjuncts of enclosing guards that stand before this place
    later: Conjuncts = ()  # and those after it, within a guard
    seen: set[tuple[Node, Conjuncts]] = field(default_factory=set)

    @property
    def guards(self) -> Conjuncts:
        return self.earlier + self.later


@dataclass(frozen=True)
class Read:
    node: Atom | Apply | Cast | Arithmetic | Builtin
    scope: Scope
    undecided: Conjuncts  # elsewhere a crisp operand decides, and the node's truth does not matter


def conjuncts_of(guard: Formula) -> Conjuncts:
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


def while_undecided(node: Node) -> Conjuncts:
    """What holds as long as no operand of a connective decides it: a and not b, for `a -> b`."""
    if not isinstance(node, And | Or | Implies):
        return ()
    return conjuncts_of(node if isinstance(node, And) else Not(node))


def reads(node: Node, scope: Scope, lifter: Lifter, undecided: Conjuncts = ()) -> Iterator[Read]:
    """Each read comes after those that it depends on."""
    if node.crisp:  # it may feed a guard or a divisor, so it is needed wherever it is read
        undecided = ()
    else:
        crisp = (part for part in while_undecided(node) if part.crisp)
        undecided = tuple(dict.fromkeys((*undecided, *crisp)))
    if (node, undecided) in scope.seen:
        return
    scope.seen.add((node, undecided))
    if isinstance(node, Quantifier):
        variables, conjuncts = scope.variables + node.variables, conjuncts_of(node.guard)
        for at, part in enumerate((*conjuncts, node.body)):
            inner = Scope(part, variables, scope.earlier + conjuncts[:at], scope.later + conjuncts[at + 1 :])
            yield from reads(part, inner, lifter, undecided)
        return
    for child in lifter.children(node):
        yield from reads(child, scope, lifter, undecided)
    if isinstance(node, Atom | Apply | Cast | Arithmetic | Builtin):
        yield Read(node, scope, undecided)
