"""Crisp formulas that hold where something is wrong. The planner evaluates them like any other."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache

from nesy.analysis.lifting import Lifter
from nesy.analysis.reads import conjuncts_of, while_undecided
from nesy.logic.symbols import FLOATS, Numeric, Symbol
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
from nesy.normal.equations import inside_sort, integer
from nesy.normal.nodes import all_of, any_of

INT, REAL = Numeric.INT, Numeric.REAL

Suspects = frozenset[Node]  # arithmetic on numbers so large that it may overflow, or give NaN
NO_SUSPECTS: Suspects = frozenset()


class Fault(Enum):
    CELL = "reads a wrong cell"
    MISSING = "reads a number that is NaN"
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
                if operator == "/" or type_of(left) in FLOATS or type_of(right) in FLOATS:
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
        self._within = cache(self._search)

    def own(self, node: Node) -> dict[Formula, Fault]:
        """Where the node itself fails, and how."""
        match node:
            case Atom(symbol, arguments) | Apply(symbol, arguments) if symbol in self.marks:
                numbers = symbol.result in FLOATS and symbol.table is None
                return {Atom(self.marks[symbol], arguments): Fault.MISSING if numbers else Fault.CELL}
            case Cast(term, sort):
                return {Not(And(inside_sort(term, sort))): Fault.MEMBER}
        found: dict[Formula, Fault] = {Compare("==", d, integer(0)): Fault.ZERO for d in divisors(node)}
        if isinstance(node, Term) and node in self.suspects:
            found |= {_wraps(*step): Fault.OVERFLOW for step in _integer_steps(node)}
            if type_of(node) is not Numeric.VECTOR:  # an `Int` too, by a param that is given infinity
                found[Compare("!=", node, node)] = Fault.NAN
        return found

    def anywhere(self, node: Node) -> Formula | None:
        """Where the node or a part of it fails; None if it cannot."""
        found = [fault for missing in (False, True) if (fault := self._within(node, missing))]
        return any_of(found) if found else None

    def _search(self, node: Node, missing: bool) -> Formula | None:
        """Either the missing numbers, which do no harm where another crisp operand decides, or the rest."""
        if isinstance(node, Quantifier):
            conjuncts = conjuncts_of(node.guard)
            if found := self._among((*conjuncts, node.body), missing):
                guard = all_of(self.relaxed(conjuncts))
                found = [Quantifier("exists", node.variables, guard, fault, None, None) for fault in found]
        elif missing and node.crisp and (undecided := while_undecided(node)):
            found = self._among(undecided, missing)
            return all_of((any_of(found), *self.relaxed(undecided))) if found else None
        else:
            found = self._among(self.lifter.children(node), missing)
            found += [fault for fault, kind in self.own(node).items() if (kind is Fault.MISSING) == missing]
        return any_of(dict.fromkeys(found)) if found else None

    def _among(self, nodes: Iterable[Node], missing: bool) -> list[Formula]:
        return list(dict.fromkeys(fault for node in nodes if (fault := self._within(node, missing))))

    def relaxed(self, conjuncts: Collection[Formula]) -> tuple[Formula, ...]:
        """A conjunct that is itself at fault excludes nothing. The fault stands first, as a plan may
        take operands in turn, and negates a comparison as if no NaN were in it."""
        return tuple(Or((fault, c)) if (fault := self.anywhere(c)) else c for c in conjuncts)
