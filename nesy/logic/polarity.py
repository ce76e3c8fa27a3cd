"""Which way the loss moves each part of a formula."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nesy.logic.symbols import Symbol
from nesy.logic.tree import And, Atom, Formula, Iff, Implies, Not, Or, Quantifier, Var


class Occurrence(NamedTuple):
    formula: Formula
    raised: bool  # or else the loss lowers its truth
    given: tuple[Formula, ...] = ()  # the guards and premises around it
    universal: frozenset[Var] = frozenset()  # the variables around for whose every value it is moved


def occurrences(axioms: Iterable[Formula]) -> Iterator[Occurrence]:
    """The fuzzy subformulas. A shared one is entered only once for each direction."""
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
    return []


def only_raised(found: Iterable[Occurrence]) -> set[Symbol]:
    """The preds that the loss raises and never lowers."""
    moves = {(each.formula.symbol, each.raised) for each in found if isinstance(each.formula, Atom)}
    return {pred for pred, _ in moves if (pred, False) not in moves}
