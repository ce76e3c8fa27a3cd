"""Axioms that differ only in the members that their atoms name, as one question with a variable more."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import TRUE, Apply, Atom, Cast, Constant, Formula, Quantifier, Term, Var, substitute
from nesy.probability.forms import Forms

FEWEST = 8  # axioms that repay it


class Family(NamedTuple):
    """The axioms' examples are those of `variables`. If it has `members`, its first variable is the axiom."""

    axioms: list[int]
    variables: tuple[Var, ...]
    guard: Formula
    body: Formula
    members: dict[Symbol, list[int]]  # funcs of the axiom


def with_examples(axiom: Formula) -> tuple[tuple[Var, ...], Formula, Formula]:
    """An axiom's first `forall` lists its examples. Any other axiom has one."""
    if isinstance(axiom, Quantifier) and axiom.kind == "forall" and not axiom.crisp:
        return axiom.variables, axiom.guard, axiom.body
    return (), TRUE, axiom


def _with_holes(forms: Forms, body: Formula) -> tuple[Formula, dict[Var, int]]:
    holes: dict[tuple[int, Sort], Var] = {}

    def hole(term: Term, sort: Sort) -> Term:
        member = term.term if isinstance(term, Cast) else term
        if not isinstance(member, Constant):
            return term
        variable = holes.setdefault((int(member.value), sort), Var(f"member {len(holes)}", sort))
        return variable if member is term else Cast(variable, sort)

    @cache
    def visit(node: Any) -> Any:
        if not isinstance(node, Atom):
            return node if node.crisp else node.map(visit)
        if node.crisp or node.symbol.recursion or forms.coin(node) is not node:
            return node
        return Atom(node.symbol, tuple(map(hole, node.arguments, node.symbol.sorts)))

    return visit(body), {variable: member for (member, _), variable in holes.items()}


def families_of(forms: Forms, axioms: Sequence[Formula]) -> list[Family]:
    alike = defaultdict(list)
    for at, axiom in enumerate(axioms):
        variables, guard, body = with_examples(axiom)
        shape, members = _with_holes(forms, body) if len(axioms) >= FEWEST else (body, {})
        alike[variables, guard, shape].append((at, members))
    families = []
    for (variables, guard, shape), found in alike.items():
        if len(found) < FEWEST or not found[0][1]:
            families += [Family([at], *with_examples(axioms[at]), {}) for at, _ in found]
            continue
        which = Var("the axiom", Sort(f"axioms like number {found[0][0]}", range(len(found))))
        funcs = {
            v: Symbol("func", f"{v.name} of {which.sort.name}", (which.sort,), v.sort) for v in found[0][1]
        }
        body = substitute(shape, {variable: Apply(func, (which,)) for variable, func in funcs.items()})
        tables = {func: [members[variable] for _, members in found] for variable, func in funcs.items()}
        families.append(Family([at for at, _ in found], (which, *variables), guard, body, tables))
    return families
