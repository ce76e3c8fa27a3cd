"""Which way the loss moves each part of a formula."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nesy.logic.symbols import Recursion, Symbol
from nesy.logic.tree import (
    And,
    Atom,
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


class Occurrence(NamedTuple):
    formula: Formula
    raised: bool  # or else the loss lowers its truth
    given: tuple[Formula, ...] = ()  # the guards and premises around it
    universal: frozenset[Var] = frozenset()  # the variables around for whose every value it is moved


def occurrences(axioms: Iterable[Formula]) -> Iterator[Occurrence]:
    """The fuzzy subformulas, in recursive defs too. A shared one is entered once for each direction."""
    pending = [Occurrence(formula, raised=True) for formula in axioms]
    entered: set[tuple[Formula, bool]] = set()
    while pending:
        occurrence = pending.pop()
        formula, raised = occurrence.formula, occurrence.raised
        if formula.crisp:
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
            return [Occurrence(atom, way, given) for atom in _trained(formula) for way in (True, False)]
        case Atom(Symbol(recursion=Recursion(bodies)) as symbol, arguments):
            parameters, body = bodies[symbol]
            passed = zip(parameters, arguments, strict=True)
            moved = frozenset(parameter for parameter, term in passed if term.free and term.free <= universal)
            return [Occurrence(body, raised, (), moved)]
    return []


def _trained(soft: Soft) -> list[Atom]:
    """The pred atoms in its terms, outside their guards and conditions. Data decides which way they move."""
    terms: list[Node] = [soft]
    seen = set(terms)
    for term in terms:
        new = [child for child in term.children if isinstance(child, Term) and child not in seen]
        seen.update(new)
        terms += new
    return [term.atom for term in terms if isinstance(term, Truth)]


def only_raised(found: Iterable[Occurrence]) -> set[Symbol]:
    """The preds that the loss raises and never lowers."""
    moves = {(each.formula.symbol, each.raised) for each in found if isinstance(each.formula, Atom)}
    return {pred for pred, _ in moves if (pred, False) not in moves and not pred.recursion}
