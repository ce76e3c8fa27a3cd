"""Guards that a body implies, so that the tuples at which it is plainly false or 0 need no visit."""

from functools import cache

from nesy.logic.tree import TRUE, And, Constant, Formula, If, Not, Or, Quantifier, Term, Total, type_of
from nesy.normal.nodes import all_of, any_of


def support(formula: Formula) -> Formula:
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
    """Its guards and its body. Σ if(g, t, 0)  =  Σ t where g."""
    guards, body = [total.guard], total.body
    while isinstance(body, If):
        match body.then, body.otherwise:
            case (term, Constant(0)) if type_of(term) is body.type:
                guards.append(body.condition)
            case (Constant(0), term) if type_of(term) is body.type:
                guards.append(Not(body.condition))
            case _:
                break
        body = term
    return tuple(guards), body
