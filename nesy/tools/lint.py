"""Warnings: text that is sound, and probably not what its author means."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from nesy.errors import Diagnostic
from nesy.language import syntax
from nesy.language.analysis import Analysis
from nesy.language.source import Span
from nesy.language.tokens import Token
from nesy.logic import tree
from nesy.logic.tree import TRUE, And, Atom, Formula, Iff, Implies, Not, Quantifier, substitute, type_of
from nesy.recursion import deep_recursion

SILENCER = re.compile(r"#\s*nesy:\s*ignore\b")
Finding = tuple[Span, str, str]  # place, message, remedy
# A subformula, whether the loss raises its truth (or else lowers it), and the conditions that hold there.
Occurrence = tuple[Formula, bool, tuple[Formula, ...]]


def diagnostics(analysis: Analysis) -> list[Diagnostic]:
    """The errors of a text or, if it has none, the warnings in the text itself."""
    if analysis.errors:
        return analysis.errors
    occurrences = list(_occurrences(analysis))
    with deep_recursion():
        findings = [
            *_unused(analysis),
            *_empty_exists(analysis, occurrences),
            *_unopposed(analysis, occurrences),
        ]
    shown = {
        span.diagnostic(message, remedy, "warning")
        for span, message, remedy in findings
        if span.source is analysis.source and not SILENCER.search(span.source.line(span.line))
    }
    return sorted(shown, key=lambda warning: (warning.line, warning.column))


def _unused(analysis: Analysis) -> Iterator[Finding]:
    used = set(analysis.signature.references.values())
    for kind, name in _names(analysis):
        if name not in used and not name.value.startswith("_"):
            yield name, f"the {kind} {name.cited} is never used", "Remove it, or start its name with `_`."


def _names(analysis: Analysis) -> Iterator[tuple[str, Token]]:
    for statement in analysis.signature.statements.values():
        yield statement.keyword, statement.name
        if isinstance(statement, syntax.DefStatement):
            yield from (("parameter", name) for name, _ in statement.parameters)
    yield from (("variable", name) for name in analysis.checker.quantifiers.binders)


def _occurrences(analysis: Analysis) -> Iterator[Occurrence]:
    """Each fuzzy subformula of the axioms, once for each direction in which the loss moves it."""
    pending: list[Occurrence] = [(axiom.formula, True, ()) for axiom in analysis.axioms.values()]
    seen = set()
    while pending:
        node, raised, given = occurrence = pending.pop()
        if node.crisp or (node, raised) in seen:
            continue
        seen.add((node, raised))
        yield occurrence
        match node:
            case Not(operand):
                pending.append((operand, not raised, given))
            case Implies(premise, conclusion):
                pending += [(premise, not raised, given), (conclusion, raised, (*given, premise))]
            case Iff(left, right):
                pending += [(side, way, given) for side in (left, right) for way in (True, False)]
            case Quantifier(guard=guard, body=body):
                pending.append((body, raised, (*given, guard)))
            case And(operands) | tree.Or(operands):
                pending += [(operand, raised, given) for operand in operands]


def _empty_exists(analysis: Analysis, occurrences: list[Occurrence]) -> Iterator[Finding]:
    for node, raised, given in occurrences:
        if not (raised and isinstance(node, Quantifier) and node.kind == "exists"):
            continue
        witnessed = any(_witnesses(each, node) for each in _conjuncts(*given))
        if not (node.guard is TRUE or witnessed or _solves_for_digits(node) or _facts_suffice(node)):
            yield (
                analysis.checker.quantifiers.written[node].keyword,
                "this `exists` is false, with no gradient, wherever its guard admits no tuple",
                "Skip those cases with an outer `where (exists ...: guard)`, or, if there are none, "
                "end the line with `# nesy: ignore`.",
            )


def _solves_for_digits(exists: Quantifier) -> bool:
    """`exists a, b in Digit where a + b == total(e)` is empty only for faulty data."""
    match exists.guard:
        case tree.Compare("==", tree.Arithmetic(), _) | tree.Compare("==", _, tree.Arithmetic()):
            return all(isinstance(variable.sort.members, range) for variable in exists.variables)
    return False


def _facts_suffice(exists: Quantifier) -> bool:
    """Whether the guard is a rel whose facts in the file give every outer tuple a partner."""
    guard = exists.guard
    if not isinstance(guard, Atom) or not guard.symbol.table:
        return False
    if Counter(guard.arguments) != Counter(guard.free):  # distinct variables, and nothing else
        return False
    outer = {
        index: type_of(term) for index, term in enumerate(guard.arguments) if term not in exists.variables
    }
    covered = {tuple(fact[index] for index in outer) for fact in guard.symbol.table}
    return len(covered) == math.prod(len(getattr(sort, "members", None) or ()) for sort in outer.values())


def _conjuncts(*formulas: Formula) -> set[Formula]:
    found, pending = set(formulas), list(formulas)
    while pending:
        if isinstance(formula := pending.pop(), And):
            pending += set(formula.operands) - found
            found.update(formula.operands)
    return {formula for formula in found if not isinstance(formula, And)}


def _witnesses(condition: Formula, exists: Formula) -> bool:
    """Whether the condition says that some tuple passes the guard of `exists`."""
    match condition, exists:
        case Quantifier("exists", theirs, guard, body), Quantifier(variables=ours, guard=wanted):
            if [variable.sort for variable in theirs] == [variable.sort for variable in ours]:
                renamed = substitute(And((guard, body)), dict(zip(theirs, ours, strict=True)))
                return _conjuncts(wanted) <= _conjuncts(renamed)
    return False


def _unopposed(analysis: Analysis, occurrences: list[Occurrence]) -> Iterator[Finding]:
    moves = {(node.symbol.name, raised) for node, raised, _ in occurrences if isinstance(node, Atom)}
    for name in analysis.signature.symbols:
        if (name, True) in moves and (name, False) not in moves:
            yield (
                analysis.signature.statements[name].name,
                f"nothing pushes `{name}` down, so making it true everywhere satisfies the axioms",
                "Say where it is false. If `nesy.softmax` grounds it, end the line with `# nesy: ignore`.",
            )
