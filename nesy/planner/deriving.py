"""Crisp formulas that are sparse relations themselves, and so can be joined in turn."""

from collections.abc import Callable
from functools import cache
from typing import Any

from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom, Formula, Node, Or, Term, Var
from nesy.normal.nodes import Count, Rows, Some, and_operands
from nesy.planner.context import Context
from nesy.planner.plan import Rule, Step
from nesy.planner.situation import Form


def _listed(context: Context, formula: Formula, variables: tuple[Var, ...]) -> Rows | None:
    """Its tuples, if sparse relations bind every variable."""
    inner, conjuncts = (
        (formula.variables, formula.conjuncts) if isinstance(formula, Some) else ((), and_operands(formula))
    )
    bound = {term for conjunct in conjuncts if context.is_sparse(conjunct) for term in conjunct.children}
    return Rows(variables + inner, conjuncts, variables) if bound.issuperset(variables) else None


def deriver(context: Context) -> Callable[[Any], Any]:
    """A function that makes ∃y. r(x, y) ∧ s(y, z) a projection, and r(x, y) ∨ s(x, y) a union."""

    @cache
    def visit(node: Node) -> Node:
        if isinstance(node, Term) and not isinstance(node, Count):  # its formulas are not yet in normal form
            return node
        node = node.map(visit) if node.children else node
        if not isinstance(node, Some | Or) or not node.crisp or len(node.free) < 2:
            return node
        variables = tuple(sorted(node.free, key=lambda variable: variable.name))
        cases = node.operands if isinstance(node, Or) else (node,)
        parts = [rows for case in cases if (rows := _listed(context, case, variables))]
        if len(parts) < len(cases):
            return node
        symbol = Symbol("rel", f"derived{len(context.derived) + 1}", tuple(v.sort for v in variables))
        context.derived[symbol], context.forms[symbol] = parts, Form("tuples")
        atom = Atom(symbol, variables)
        text = f"{context.shown(atom)} lists the tuples with {context.shown(node)}"
        context.steps.append(Step(Rule.DERIVE, text))
        return atom

    sparse = any(form.encoding == "tuples" for form in context.forms.values())
    return visit if sparse else lambda node: node
