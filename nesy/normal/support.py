"""Guards that a body implies, so that the tuples at which it is plainly false or 0 need no visit."""

from functools import cache

from nesy.logic.tree import (
    TRUE,
    And,
    Arithmetic,
    Constant,
    Formula,
    If,
    Node,
    Not,
    Or,
    Quantifier,
    Term,
    Total,
    type_of,
)
from nesy.normal.nodes import all_of, any_of


def implied_guard(formula: Formula) -> Formula:
    """A crisp formula outside which this one is false under a t-norm; `TRUE` if none is evident."""

    @cache
    def visit(node: Formula) -> Formula:
        match node:
            case _ if node.crisp:
                return node
            case And(operands):
                return all_of(part for part in dict.fromkeys(map(visit, operands)) if part is not TRUE)
            case Or(operands) if TRUE not in (parts := dict.fromkeys(map(visit, operands))):
                return any_of(parts)
            case Quantifier("exists", variables, guard, body) if not guard is visit(body) is TRUE:
                return Quantifier("exists", variables, guard, visit(body), None, None)
        return TRUE

    return visit(formula)


def summands(total: Total) -> tuple[tuple[Formula, ...], Formula | Term]:
    """Its guards and its body. Σ if(g, t, 0)  =  Σ t where g, also for a factor of a product."""
    guards, body = [total.guard], total.body
    while isinstance(body, If) and (found := _unless_zero(body)) and type_of(found[1]) is type_of(body):
        guards.append(found[0])
        body = found[1]
    if isinstance(body, Arithmetic) and set(body.operators) == {"*"}:
        guards += [found[0] for found in map(_unless_zero, body.operands) if found]
    return tuple(guards), body


def _unless_zero(node: Node) -> tuple[Formula, Term] | None:
    """Where an `if` takes the branch that is not 0, and that branch."""
    match node:
        case If(condition, term, Constant(0)):
            return condition, term
        case If(condition, Constant(0), term):
            return Not(condition), term
    return None
