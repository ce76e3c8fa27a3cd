"""The rules of comparisons, totals, `soft` and `if`, whose parts are already checked."""

from collections.abc import Mapping
from typing import TypeGuard

from nesy.language import syntax, types
from nesy.language.scope import Scope
from nesy.language.signature import a_type
from nesy.language.source import Fault, Span
from nesy.language.tokens import Token
from nesy.language.types import INT, REAL, VECTOR, Operand
from nesy.logic import tree
from nesy.logic.tree import Formula, Node, Term, Total, Var, type_of
from nesy.wording import counted

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
ARGUMENTS = {"if": ("condition", "a", "b"), "soft": ("a <= b", "width")}
CHOICE = "To choose between formulas, write `(condition -> a) and (not condition -> b)`."
SUM_OF_TRUTHS = "`soft(sum(x in Sort: p(x)) <= k, width)`"


def arguments(name: Token, written: list[syntax.Expression]) -> list[syntax.Expression]:
    form = ARGUMENTS[name.value]
    if len(written) != len(form):
        message = f"{name.cited} takes {counted(len(form), 'argument')}, but is given {len(written)}"
        raise name.fault(message, f"Write `{name.value}({', '.join(form)})`.")
    return written


def no_binders(name: Token) -> Fault:
    body = "formula" if name.value == "count" else "term"
    return name.fault(f"{name.cited} takes binders", f"Write `{name.value}(x in Sort where guard: {body})`.")


def no_formula(written: Span, term: Term) -> Fault:
    remedy = "Compare it with something, or pass it to a pred or a rel."
    if is_learned_count(term):
        remedy = "Compare it, as in `count(...) <= k`."
    elif isinstance(term, tree.If):
        remedy += f" {CHOICE}"
    return written.fault(
        f"a formula is expected here, but {written.cited} is {a_type(type_of(term))}", remedy
    )


def no_term(written: Span, formula: Node, is_branch: bool) -> Fault:
    message = f"a term is expected here, but {written.cited} is a formula"
    if formula.crisp:
        remedy = "Combine formulas with `not`, `and`, `or` and `->`. For a number, write `if(formula, 1, 0)`."
    elif isinstance(formula, tree.Atom):
        message = f"a term is expected here, but `{formula.symbol.name}` is a recursive def, and no number"
        remedy = "Use it as a formula, or count it: `count(x in Sort: formula) <= k`."
    else:
        remedy = (
            "Of fuzzy formulas, only a pred atom is a number. Count others: `count(x in Sort: formula) <= k`."
        )
    return written.fault(message, CHOICE if is_branch else remedy)


def total(written: syntax.Total, variables: tuple[Var, ...], guard: Formula, body: Node) -> Total:
    """A learned count is a `Total` too, until `comparison` takes it."""
    assert isinstance(body, Formula | Term)
    name = written.keyword
    type = types.numeric((written.body, body), name) if isinstance(body, Term) else INT
    return Total(name.value, variables, guard, body, REAL if name.value == "mean" else type)


def is_learned_count(node: Node) -> TypeGuard[Total]:
    return isinstance(node, Total) and not node.body.crisp


def misplaced_count(written: Span) -> Fault:
    return written.fault(
        f"{written.cited} is a learned count, so it must stand alone on one side of a plain comparison",
        f"Write `count(...) <= k`, with the rest in `k`. For a number, add up the truths: {SUM_OF_TRUTHS}.",
    )


def comparison(operator: Token, left: Operand, right: Operand, scope: Scope) -> Formula:
    if not scope.expanding:
        types.check_comparison(operator, left, right)
    for count, (place, bound), kind in (
        (left[1], right, operator.kind),
        (right[1], left, MIRRORED[operator.kind]),
    ):
        if is_learned_count(count):
            if is_learned_count(bound):
                message = "two learned counts cannot be compared"
                raise place.fault(message, "Add up the truths of both: `soft(sum(...) <= sum(...), width)`.")
            assert isinstance(count.body, Formula)
            return tree.LearnedCount(kind, count.variables, count.guard, count.body, bound)
    return tree.Compare(operator.kind, left[1], right[1])


def conditional(name: Token, condition: Formula, then: Operand, otherwise: Operand, scope: Scope) -> Term:
    first, second = type_of(then[1]), type_of(otherwise[1])
    one_vector = (first is VECTOR) != (second is VECTOR)
    if not scope.expanding and (one_vector or types.mismatched(first, second)):
        branches = f"{then[0].cited} is {a_type(first)}, and {otherwise[0].cited} is {a_type(second)}"
        raise name.fault(f"the branches differ: {branches}", "Give both one type, or make both numbers.")
    type = first if first is second else REAL if REAL in (first, second) else INT
    return tree.If(condition, then[1], otherwise[1], type)


def soft(name: Token, written: Span, compared: Node, width: Operand) -> Formula:
    if isinstance(compared, tree.LearnedCount):
        raise written.fault(
            "`soft` cannot take a learned count",
            f"Leave `soft` out: the comparison trains as it is. Or add up the truths: {SUM_OF_TRUTHS}.",
        )
    if not isinstance(compared, tree.Compare):
        message = f"`soft` takes one comparison, but {written.cited} is none"
        raise written.fault(message, "Write `soft(a <= b, width)`, and join several with `and` or `or`.")
    if types.is_named(sort := type_of(compared.left)):
        message = f"`soft` compares numbers, but each side of {written.cited} is {a_type(sort)}"
        raise written.fault(message, "Leave `soft` out, or compare a func to numbers.")
    types.numeric(width, name)
    return tree.Soft(compared.operator, compared.left, compared.right, width[1])


def check_width(width: Operand, params: Mapping[str, float]) -> None:
    """Any other term is checked when the theory runs."""
    written, term = width
    if isinstance(term, tree.Constant | tree.Param):
        value = term.value if isinstance(term, tree.Constant) else params[term.name]
        if value <= 0:
            raise written.fault(f"the width of `soft` cannot be {value}", "It must be above 0.")
