"""Applies a semantics' operators to a formula as it is written.

The planner cannot test a law, because it assumes the declared ones.
"""

import re
from collections.abc import Mapping
from functools import cache, reduce

import torch
from torch import Tensor

from nesy.knowledge import parse
from nesy.logic import tree
from nesy.logic.tree import And, Atom, Bool, Formula, Implies, Not, Or, Quantifier
from nesy.semantics import Probability, Semantics
from nesy.testing.statements import formula
from nesy.theory import Theory

DIMS = {"x": 1, "y": 2}

Truths = Mapping[str, Tensor]  # by pred: [sample, member], with one column for a proposition


def value_of(text: str, semantics: Semantics, truths: Truths) -> Tensor:
    """One value per sample, in the semantics' own space."""
    if not isinstance(semantics, Probability):
        return _by_operators(formula(text), semantics, truths)
    tables = {name: table if name in "pq" else table[:, 0] for name, table in truths.items()}
    return _theory(text)(**tables).query("value", value=True)


@cache
def _theory(text: str) -> Theory:
    """`probability` has no operators on numbers, so it gets the whole formula, for each sample n."""
    body = re.sub(r"\b[abc]\b", r"\g<0>(n)", text).replace("p(", "p(n, ").replace("q(", "q(n, ")
    preds = "pred a(N) pred b(N) pred c(N) pred p(N, S) pred q(N, S)"
    return parse(f"sort N sort S {preds} def value(n: N) = {body}").compile("probability")


def _by_operators(written: Formula, semantics: Semantics, truths: Truths) -> Tensor:
    samples = next(iter(truths.values()))

    def visit(node: Formula) -> Tensor:
        match node:
            case Bool(value):
                return samples.new_full((len(samples), 1, 1), semantics.true if value else semantics.false)
            case Atom(symbol, arguments):
                dim = DIMS[next(iter(node.free)).name] if arguments else 1
                return lifted(semantics, truths[symbol.name][..., None].movedim(1, dim))
            case Not(operand) if semantics.logarithmic:
                return (-visit(operand).expm1()).log()
            case Not(operand):
                return semantics.negation(visit(operand))
            case And(operands):
                return reduce(semantics.conjunction, map(visit, operands))
            case Or(operands) if semantics.logarithmic:
                return semantics.disjunction(*map(visit, operands))
            case Or(operands):
                return reduce(semantics.disjunction, map(visit, operands))
            case Implies(premise, conclusion):
                return semantics.implication(visit(premise), visit(conclusion))
        assert isinstance(node, Quantifier)
        p, alpha = (getattr(setting, "value", None) for setting in (node.p, node.alpha))
        aggregator, body = getattr(semantics, node.kind)(p, alpha), visit(node.body)
        dims = tuple(DIMS[variable.name] for variable in node.variables)
        total = aggregator.total(1 - body if aggregator.on_falsity else body, dims)
        mean = aggregator.mean(total, body[0].numel()).view(-1, 1, 1)
        return 1 - mean if aggregator.on_falsity else mean

    return visit(_pushed(written) if semantics.logarithmic else written).flatten()


def lifted(semantics: Semantics, truths: Tensor) -> Tensor:
    """Truths as values of the semantics."""
    return torch.log(truths) if semantics.logarithmic else truths


def _pushed(node: Formula, positive: bool = True) -> Formula:
    """What a logarithmic semantics evaluates: negation at the atoms, and each run of `or` whole."""
    match node:
        case Bool(value):
            return Bool(value == positive)
        case Not(operand):
            return _pushed(operand, not positive)
        case Implies(premise, conclusion):
            return _pushed(Or((Not(premise), conclusion)), positive)
        case Quantifier(kind, variables, guard, body, p, alpha):
            kind = "forall" if (kind == "forall") == positive else "exists"
            return Quantifier(kind, variables, guard, _pushed(body, positive), p, alpha)
        case And(operands) | Or(operands):
            parts = tuple(_pushed(operand, positive) for operand in operands)
            if isinstance(node, And) == positive:
                return And(parts)
            run = [item for part in parts for item in (part.operands if isinstance(part, Or) else (part,))]
            return (
                tree.TRUE if tree.TRUE in run else Or(tuple(item for item in run if item is not tree.FALSE))
            )
    return node if positive else Not(node)
