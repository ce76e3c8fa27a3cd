"""Where a formula reads a table or could fail, and for which tuples.

Both questions become crisp formulas, which the planner then evaluates like any other.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from nesy.logic.symbols import Symbol
from nesy.logic.tree import (
    TRUE,
    And,
    Apply,
    Arithmetic,
    Atom,
    Cast,
    Compare,
    Constant,
    Formula,
    Implies,
    Node,
    Not,
    Or,
    Quantifier,
    Var,
)
from nesy.planner.equations import integer, within
from nesy.planner.nodes import all_of, any_of
from nesy.runtime.lifting import Lifter


@dataclass(frozen=True, eq=False)
class Scope:
    variables: tuple[Var, ...]
    earlier: tuple[Formula, ...] = ()  # the conjuncts of enclosing guards that stand before this place
    later: tuple[Formula, ...] = ()  # and those after it, within a guard
    seen: set[Node] = field(default_factory=set)


@dataclass(frozen=True)
class Read:
    node: Atom | Apply | Cast | Arithmetic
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


def divisors(node: Node) -> list[Node]:
    """Those that may be zero."""
    if not isinstance(node, Arithmetic):
        return []
    pairs = zip(node.operators, node.operands[1:], strict=True)
    return [
        t
        for operator, t in pairs
        if operator in ("/", "//", "%") and not (isinstance(t, Constant) and t.value)
    ]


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
    if isinstance(node, Atom | Apply | Cast) or (isinstance(node, Arithmetic) and divisors(node)):
        yield Read(node, scope)


class Faults:
    """Formulas that hold where something is wrong, given a relation per table that marks its wrong cells."""

    def __init__(self, marks: Mapping[Symbol, Symbol], lifter: Lifter) -> None:
        self.marks, self.lifter = marks, lifter
        self.anywhere = cache(self._anywhere)

    def own(self, node: Node) -> list[Formula]:
        match node:
            case Atom(symbol, arguments) | Apply(symbol, arguments) if symbol in self.marks:
                return [Atom(self.marks[symbol], arguments)]
            case Cast(term, sort):
                return [Not(And(within(term, sort)))]
        return [Compare("==", divisor, integer(0)) for divisor in divisors(node)]  # type: ignore[arg-type]

    def _anywhere(self, node: Node) -> Formula | None:
        children = (
            (*conjuncts_of(node.guard), node.body)
            if isinstance(node, Quantifier)
            else self.lifter.children(node)
        )
        found = [*filter(None, map(self.anywhere, children)), *self.own(node)]
        if found and isinstance(node, Quantifier):
            guard = all_of(self.relaxed(conjuncts_of(node.guard)))
            found = [
                Quantifier("exists", node.variables, guard, fault, None, None)
                for fault in dict.fromkeys(found)
            ]
        return any_of(dict.fromkeys(found)) if found else None

    def relaxed(self, conjuncts: Collection[Formula]) -> tuple[Formula, ...]:
        """A conjunct that is itself at fault excludes nothing."""
        return tuple(Or((c, fault)) if (fault := self.anywhere(c)) else c for c in conjuncts)
