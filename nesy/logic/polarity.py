"""Which way the loss moves each part of a formula."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from nesy.logic.symbols import Recursion, Symbol
from nesy.logic.tree import (
    TRUE,
    And,
    Apply,
    Atom,
    Bool,
    Formula,
    Iff,
    Implies,
    LearnedCount,
    Node,
    Not,
    Or,
    Quantifier,
    Soft,
    Term,
    Truth,
    Var,
)
from nesy.recursion import deep_recursion

Known = Callable[[Formula], bool | None]  # a formula's truth, or None where data may decide


class Occurrence(NamedTuple):
    formula: Formula
    raised: bool  # or else the loss lowers its truth
    given: tuple[Formula, ...] = ()  # the guards and premises around it
    universal: frozenset[Var] = frozenset()  # the variables around for whose every value it is moved


def occurrences(axioms: Iterable[Formula], known: Known = lambda _: None) -> Iterator[Occurrence]:
    """The fuzzy subformulas, in recursive defs too. A shared one is entered once for each direction.

    One that is known to be where the loss wants it moves nothing, and is left out.
    """
    pending = [Occurrence(formula, raised=True) for formula in axioms]
    entered: set[tuple[Formula, bool]] = set()
    while pending:
        occurrence = pending.pop()
        formula, raised = occurrence.formula, occurrence.raised
        if formula.crisp or known(formula) is raised:
            continue
        yield occurrence
        if (formula, raised) not in entered:
            entered.add((formula, raised))
            pending += _parts(occurrence)


def _parts(whole: Occurrence) -> list[Occurrence]:
    formula, raised, given, universal = whole
    match formula:
        case Not(operand):
            return [Occurrence(operand, not raised, given, universal)]
        case And(operands) | Or(operands):
            return [Occurrence(operand, raised, given, universal) for operand in operands]
        case Implies(premise, conclusion):
            return [
                Occurrence(premise, not raised, given, universal),
                Occurrence(conclusion, raised, (*given, premise), universal),
            ]
        case Iff(left, right):
            return [
                Occurrence(side, way, given, universal) for side in (left, right) for way in (True, False)
            ]
        case Quantifier(kind, variables, guard, body):
            moves_all = (kind == "forall") == raised
            universal = universal.union(variables) if moves_all else universal.difference(variables)
            return [Occurrence(body, raised, (*given, guard), universal)]
        case LearnedCount(operator, variables, guard, body):
            ways = {"<": [not raised], ">": [raised]}.get(operator[0], [True, False])
            return [Occurrence(body, way, (*given, guard), universal.difference(variables)) for way in ways]
        case Soft():
            atoms = (read for read in graded(formula) if isinstance(read, Atom))
            return [Occurrence(atom, way, given) for atom in atoms for way in (True, False)]
        case Atom(Symbol(recursion=Recursion(bodies)) as symbol, arguments):
            parameters, body = bodies[symbol]
            passed = zip(parameters, arguments, strict=True)
            moved = frozenset(parameter for parameter, term in passed if term.free and term.free <= universal)
            return [Occurrence(body, raised, (), moved)]
    return []


def graded(soft: Soft) -> list[Atom | Apply]:
    """What its terms read outside their guards and conditions. Data decides which way that moves."""
    terms: list[Node] = [soft]
    seen = set(terms)
    for term in terms:
        new = [child for child in term.children if isinstance(child, Term) and child not in seen]
        seen.update(new)
        terms += new
    return [
        term.atom if isinstance(term, Truth) else term for term in terms if isinstance(term, Truth | Apply)
    ]


def moved(found: Iterable[Occurrence], *, raised: bool) -> set[Symbol]:
    """The preds that the loss raises somewhere, or else those that it lowers."""
    atoms = (each.formula for each in found if each.raised is raised and isinstance(each.formula, Atom))
    return {atom.symbol for atom in atoms if not atom.symbol.recursion}


@deep_recursion()
def unopposed(axioms: Collection[Formula], free: Collection[Symbol]) -> set[Symbol]:
    """The preds that the loss raises, and that nothing lowers once they are true everywhere.

    The `free` ones may help each other to that, as p and q do in `p(x) <-> q(x)`.
    """
    true = set(free)
    while not true.isdisjoint(lowered := moved(occurrences(axioms, _supposing(true)), raised=False)):
        true -= lowered
    return moved(occurrences(axioms), raised=True) - lowered


def _supposing(true: Collection[Symbol]) -> Known:
    @cache
    def known(formula: Formula) -> bool | None:
        match formula:
            case Bool(value):
                return value
            case Atom(symbol) if symbol in true:
                return True
            case Not(operand):
                return None if (inner := known(operand)) is None else not inner
            case And(operands) | Or(operands):
                decisive, truths = isinstance(formula, Or), set(map(known, operands))
                return decisive if decisive in truths else None if None in truths else not decisive
            case Implies(premise, conclusion):
                return known(Or((Not(premise), conclusion)))
            case Iff(left, right):
                return known(And((Implies(left, right), Implies(right, left))))
            case Quantifier(kind, _, guard, body) if guard is TRUE or known(body) is (kind == "forall"):
                return known(body)  # otherwise a guard that admits nothing would decide
        return None

    return known
