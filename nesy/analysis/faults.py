"""Crisp formulas that hold where something is wrong. The planner evaluates them like any other."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from functools import cache

from nesy.analysis.lifting import Lifter
from nesy.analysis.regions import Region, regions
from nesy.logic.symbols import FLOATS, Numeric, Symbol
from nesy.logic.tree import (
    TRUE,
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
    Soft,
    Term,
    Total,
    Var,
    type_of,
    walk,
)
from nesy.normal.equations import inside_sort, integer
from nesy.normal.nodes import all_of, any_of

INT, REAL = Numeric.INT, Numeric.REAL

Suspects = frozenset[Node]  # arithmetic on numbers so large that it may overflow, or give NaN
NO_SUSPECTS: Suspects = frozenset()


class Fault(Enum):
    CELL = "reads a wrong cell"
    MEMBER = "is outside its sort"
    ZERO = "divides by zero"
    EMPTY = "divides by zero, as it is a mean of no tuples,"
    WIDTH = "has a width that is not above 0"
    OVERFLOW = "overflows the 64 bits of an `Int`"
    NAN = "meets an infinity that makes it NaN"


def _divisors(node: Node) -> list[Term]:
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
        case Total("sum", variables, guard, Term() as body, Numeric.INT):
            yield node, Total("sum", variables, guard, _as_real(body), REAL)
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


def _some(variables: tuple[Var, ...], guard: Formula, body: Formula) -> Formula:
    return Quantifier("exists", variables, guard, body, None, None)


def evident_faults(node: Node) -> dict[Formula, Fault]:
    """Those of the node itself that need neither a wrong cell nor a huge number."""
    match node:
        case Cast(term, sort):
            return {Not(And(inside_sort(term, sort))): Fault.MEMBER}
        case Total("mean", variables, guard):
            return {Not(_some(variables, guard, TRUE)): Fault.EMPTY}
        case Soft(width=width) if not isinstance(width, Constant):
            return {Compare("<=", width, integer(0)): Fault.WIDTH}
    return {Compare("==", divisor, integer(0)): Fault.ZERO for divisor in _divisors(node)}


def _number(node: Node) -> Term | None:
    """What is NaN if the node's own arithmetic is. An `Int` may be, by a param that is given infinity."""
    if isinstance(node, Soft):
        return Arithmetic(("/",), (Arithmetic(("-",), (node.left, node.right), REAL), node.width), REAL)
    return node if isinstance(node, Term) and type_of(node) is not Numeric.VECTOR else None


class Faults:
    def __init__(
        self, marks: Mapping[Symbol, Symbol], suspects: Suspects, lifter: Lifter, tables_shield: bool = True
    ) -> None:
        """`marks` has, for each table with wrong cells, the relation that marks them. Without
        `tables_shield`, an operand that reads a table hides nothing, so too much may be found."""
        self.marks, self.suspects, self.lifter, self.tables_shield = marks, suspects, lifter, tables_shield
        self.anywhere = cache(self._anywhere)

    def own(self, node: Node) -> dict[Formula, Fault]:
        """Where the node itself fails, and how."""
        if isinstance(node, Atom | Apply) and node.symbol in self.marks:
            return {Atom(self.marks[node.symbol], node.arguments): Fault.CELL}
        found = evident_faults(node)
        if node in self.suspects:
            found |= {_wraps(*step): Fault.OVERFLOW for step in _integer_steps(node)}
            if number := _number(node):
                found[Compare("!=", number, number)] = Fault.NAN
        return found

    def _anywhere(self, node: Node) -> Formula | None:
        """Where the node or a part of it fails, and nothing shields that; None if it cannot."""
        found = [fault for region in regions(node, self.lifter) for fault in self._within(region)]
        found += self.own(node)
        return any_of(dict.fromkeys(found)) if found else None

    def among(self, nodes: Collection[Node]) -> list[Formula]:
        return list(dict.fromkeys(filter(None, map(self.anywhere, nodes))))

    def _within(self, region: Region) -> list[Formula]:
        found = self.among((*region.guard, *region.parts))
        if not found or not (region.variables or region.guard or region.shields):
            return found
        if region.variables:
            return [_some(region.variables, all_of(self.exposed(region)), fault) for fault in found]
        return [all_of((any_of(found), *self.exposed(region)))]

    def exposed(self, region: Region) -> tuple[Formula, ...]:
        """What holds where a fault in the region counts."""
        shields = (s for s in region.shields if self.tables_shield or not _reads_a_table(s))
        return self.relaxed((*region.guard, *shields))

    def relaxed(self, conjuncts: Collection[Formula]) -> tuple[Formula, ...]:
        """A conjunct that is itself at fault excludes nothing. The fault stands first, as a plan may
        take operands in turn, and negates a comparison as if no NaN were in it."""
        return tuple(Or((fault, c)) if (fault := self.anywhere(c)) else c for c in conjuncts)


def _reads_a_table(node: Node) -> bool:
    return any(isinstance(part, Atom | Apply) for part in walk(node))
