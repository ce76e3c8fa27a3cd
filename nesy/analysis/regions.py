"""For which tuples each part of a formula or a term is evaluated, and where it cannot matter."""

from typing import NamedTuple

from nesy.analysis.lifting import Lifter
from nesy.logic.tree import (
    TRUE,
    And,
    Formula,
    If,
    Implies,
    LearnedCount,
    Node,
    Not,
    Or,
    Quantifier,
    Total,
    Var,
)

Conjuncts = tuple[Formula, ...]


class Region(NamedTuple):
    """`parts` are evaluated for the tuples of `variables` that `guard` admits. They matter only where
    the crisp `shields` hold: elsewhere one of them decides the run that they are the operands of."""

    parts: tuple[Node, ...]
    variables: tuple[Var, ...] = ()
    guard: Conjuncts = ()
    shields: Conjuncts = ()


def conjuncts_of(formula: Formula) -> Conjuncts:
    """The distinct operands of its run of `and`, through `not` and `->`."""
    found, seen, pending = [], set(), [formula]
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        match node:
            case And(operands):
                pending += reversed(operands)
            case Not(Or(operands)):
                pending += map(Not, reversed(operands))
            case Not(Implies(premise, conclusion)):
                pending += Not(conclusion), premise
            case Not(Not(operand)):
                pending.append(operand)
            case _ if node is not TRUE:
                found.append(node)
    return tuple(found)


def regions(node: Node, lifter: Lifter) -> list[Region]:
    match node:
        case Quantifier(_, variables, guard, body) | Total(_, variables, guard, body):
            drawn = [Region((lifter.draws[v].request,)) for v in variables if v in lifter.draws]
            return [*drawn, Region((body,), variables, conjuncts_of(guard))]
        case LearnedCount(_, variables, guard, body, bound):
            return [Region((body,), variables, conjuncts_of(guard)), Region((bound,))]
        case If(condition, then, otherwise):
            taken = ((then, condition), (otherwise, Not(condition)))
            return [Region((branch,), (), conjuncts_of(guard)) for branch, guard in taken]
        case And() | Or() | Implies():
            operands = conjuncts_of(node if isinstance(node, And) else Not(node))
            return [Region(operands, shields=tuple(operand for operand in operands if operand.crisp))]
    return [Region(lifter.children(node))]
