"""Crisp formulas that hold where something is wrong. The planner evaluates them like any other."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from functools import cache

from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import (
    And,
    Apply,
    Arithmetic,
    Atom,
    Builtin,
    Cast,
    Compare,
    Constant,
    Formula,
    Node,
    Not,
    Or,
    Quantifier,
    Term,
    type_of,
)
from nesy.planner.equations import inside_sort, integer
from nesy.planner.nodes import all_of, any_of
from nesy.runtime.lifting import Lifter
from nesy.runtime.reads import conjuncts_of

INT, REAL = Numeric.INT, Numeric.REAL

Suspects = frozenset[Node]  # arithmetic on numbers so large that it may overflow, or give NaN
NO_SUSPECTS: Suspects = frozenset()


class Fault(Enum):
    CELL = "reads a wrong cell"
    MEMBER = "is outside its sort"
    ZERO = "divides by zero"
    OVERFLOW = "overflows the 64 bits of an `Int`"
    NAN = "meets an infinity that makes it NaN"


def divisors(node: Node) -> list[Term]:
    """Those that may be zero."""
    if not isinstance(node, Arithmetic):
        return []
    return [
        operand
        for operator, operand in zip(node.operators, node.operands[1:], strict=True)
        if operator in ("/", "//", "%") and not (isinstance(operand, Constant) and operand.value)
    ]


def _as_real(term: Term) -> Term:
    return Arithmetic(("*",), (Constant(1.0, REAL), term), REAL)


def _integer_steps(node: Node) -> Iterator[tuple[Term, Term]]:
    """Each operation on integers that can overflow, and the same operation on reals."""
    match node:
        case Builtin("neg" | "abs" as name, (operand,), Numeric.INT):
            yield node, Builtin(name, (_as_real(operand),), REAL)
        case Arithmetic(operators, (left, *rest)):
            for operator, right in zip(operators, rest, strict=True):
                if operator == "/" or not {REAL, Numeric.VECTOR}.isdisjoint(map(type_of, (left, right))):
                    return
                rough = Arithmetic((operator,), (_as_real(left), right), REAL)
                left = Arithmetic((operator,), (left, right), INT)
                if operator != "%":
                    yield left, rough


def _wraps(exact: Term, rough: Term) -> Formula:
    """Rounding sets the two a few thousand apart, and wrapping about 2⁶⁴ or more."""
    gap = Builtin("abs", (Arithmetic(("-",), (rough, exact), REAL),), REAL)
    return Compare(">", gap, Constant(2.0**62, REAL))


class Faults:
    def __init__(self, marks: Mapping[Symbol, Symbol], suspects: Suspects, lifter: Lifter) -> None:
        """`marks` has, for each table with wrong cells, the relation that marks them."""
        self.marks, self.suspects, self.lifter = marks, suspects, lifter
        self.anywhere = cache(self._anywhere)

    def own(self, node: Node) -> dict[Formula, Fault]:
        """Where the node itself fails, and how."""
        match node:
            case Atom(symbol, arguments) | Apply(symbol, arguments) if symbol in self.marks:
                return {Atom(self.marks[symbol], arguments): Fault.CELL}
            case Cast(term, sort):
                return {Not(And(inside_sort(term, sort))): Fault.MEMBER}
        found: dict[Formula, Fault] = {Compare("==", d, integer(0)): Fault.ZERO for d in divisors(node)}
        if isinstance(node, Term) and node in self.suspects:
            found |= {_wraps(*step): Fault.OVERFLOW for step in _integer_steps(node)}
            if type_of(node) is not Numeric.VECTOR:  # an `Int` too, by a param that is given infinity
                found[Compare("!=", node, node)] = Fault.NAN
        return found

    def _anywhere(self, node: Node) -> Formula | None:
        """Where the node or a part of it fails; None if it cannot."""
        if not isinstance(node, Quantifier):
            found = [*filter(None, map(self.anywhere, self.lifter.children(node))), *self.own(node)]
        elif found := [*filter(None, map(self.anywhere, (*conjuncts_of(node.guard), node.body)))]:
            guard = all_of(self.relaxed(conjuncts_of(node.guard)))
            found = [Quantifier("exists", node.variables, guard, fault, None, None) for fault in found]
        return any_of(dict.fromkeys(found)) if found else None

    def relaxed(self, conjuncts: Collection[Formula]) -> tuple[Formula, ...]:
        """A conjunct that is itself at fault excludes nothing. The fault stands first, as a plan may
        take operands in turn, and negates a comparison as if no NaN were in it."""
        return tuple(Or((fault, c)) if (fault := self.anywhere(c)) else c for c in conjuncts)
