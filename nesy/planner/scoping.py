"""Rewrites that move factors and quantifiers past each other. Each needs a quantifier that splits."""

from collections.abc import Callable
from functools import cache

from nesy.logic.printing import show
from nesy.logic.tree import And, Formula, Or, Var, fresh, substitute
from nesy.normal.nodes import Aggregate, Aggregation, Some, all_of, and_operands, any_of
from nesy.normal.normalizer import Normalizer
from nesy.normal.support import implied_guard
from nesy.planner.plan import Rule, Step
from nesy.semantics import Maximum


def _names(variables: tuple[Var, ...]) -> str:
    return ", ".join(variable.name for variable in variables)


def merge(node: Aggregate, most: int) -> Aggregate | None:
    """∃x. a ∧ ∃y. b  =  ∃x,y. a ∧ b, where the inner guard does not mention x.

    Worth it only if the inner table would be wider than any of its factors."""
    operands = and_operands(node.body)
    for at, inner in enumerate(operands):
        if (
            isinstance(inner, Aggregate)
            and inner.aggregation is node.aggregation
            and len(node.variables + inner.variables) <= most
            and all(conjunct.free.isdisjoint(node.variables) for conjunct in inner.conjuncts)
            and len(inner.free) > 2
            and not any(inner.free <= factor.free for factor in and_operands(inner.body))
        ):
            taken = {*node.free, *node.variables}
            renamed: dict[Var, Var] = {}
            for variable in inner.variables:
                renamed[variable] = fresh(variable, taken | set(renamed.values()))
            conjuncts, support, factors = (
                tuple(substitute(part, renamed) for part in parts)
                for parts in (inner.conjuncts, inner.support, and_operands(inner.body))
            )
            return Aggregate(
                node.aggregation,
                (*node.variables, *renamed.values()),
                node.conjuncts + conjuncts,
                node.support + support,
                all_of((*operands[:at], *factors, *operands[at + 1 :])),
            )
    return None


def hoist(node: Aggregate) -> And | None:
    """∃x. a ∧ b(x)  =  a ∧ ∃x. b(x)."""
    operands = and_operands(node.body)
    outside = tuple(operand for operand in operands if operand.free.isdisjoint(node.variables))
    inside = all_of(operand for operand in operands if operand not in outside)
    if not outside or inside.crisp:
        return None
    return And((*outside, Aggregate(node.aggregation, node.variables, node.conjuncts, node.support, inside)))


def nest(node: Aggregate, most: int, ties: bool) -> Aggregate | None:
    """∃x,y. a(x) ∧ b(x,y)  =  ∃x. a(x) ∧ ∃y. b(x,y), where no guard mentions y.

    A tensor has at most 64 dims, so one contraction cannot hold any number of variables.
    Where a factor of 0 `ties` with the value of no tuples, an empty sort must still exclude them all."""
    guarded = frozenset().union(*(conjunct.free for conjunct in node.conjuncts + node.support))
    variables, operands = list(node.variables), list(and_operands(node.body))
    partial = Aggregation(node.aggregation.kind, node.aggregation.p, node.aggregation.alpha, "partial mean")

    def neighbours(variable: Var) -> int:
        return len(frozenset().union(*(operand.free for operand in operands if variable in operand.free)))

    while len(variables) > most:
        loose = [variable for variable in variables if variable not in guarded and neighbours(variable)]
        if not loose:
            break
        variable = min(loose, key=neighbours)
        variables.remove(variable)
        inner = all_of(operand for operand in operands if variable in operand.free)
        operands = [operand for operand in operands if variable not in operand.free]
        operands.append(Aggregate(partial, (variable,), (), (), inner))
    if len(variables) == len(node.variables):
        return None
    inside = {variable.sort: variable for variable in node.variables if ties and variable not in variables}
    needed = node.support + tuple(Some((variable,), ()) for variable in inside.values())
    return Aggregate(node.aggregation, tuple(variables), node.conjuncts, needed, all_of(operands))


def support(node: Aggregate, normalizer: Normalizer) -> Aggregate | None:
    """Σ lift(r ∧ b)  =  Σ over r of lift(b), where lift(false) adds nothing; or dually with ∨ and true."""
    neutral = normalizer.aggregators[node.aggregation.kind].neutral
    body = node.body
    if body.crisp or neutral is None:
        return None
    operands = body.operands if isinstance(body, Or if neutral else And) else (body,)
    crisp = [operand for operand in operands if operand.crisp]
    fuzzy = (any_of if neutral else all_of)(operand for operand in operands if not operand.crisp)
    needed = normalizer.conjuncts_against(crisp) if neutral else (*crisp, *and_operands(implied_guard(fuzzy)))
    if not needed:
        return None
    return Aggregate(node.aggregation, node.variables, node.conjuncts, node.support + needed, fuzzy)


def rescoper(
    normalizer: Normalizer, most: int, record: Callable[[Step], None]
) -> Callable[[Formula], Formula]:
    """A function that applies these rules from the inside out."""

    @cache
    def visit(node: Formula) -> Formula:
        if node.crisp:
            return node
        node = node.map(visit)
        if isinstance(node, And) and normalizer.associative:
            return And(
                tuple(part for operand in node.operands for part in and_operands(operand) or (operand,))
            )
        if not isinstance(node, Aggregate):
            return node
        kind, over = node.aggregation.kind, _names(node.variables)
        if normalizer.crisp_selects and (supported := support(node, normalizer)):
            node = supported
            record(
                Step(Rule.SUPPORT, f"only tuples with {show(normalizer.readable(all_of(node.support)))} add")
            )
        if not normalizer.splits[kind] or normalizer.aggregators[kind].neutral:
            return node
        while merged := merge(node, most):
            record(Step(Rule.MERGE, f"one quantifier over {_names(merged.variables)}"))
            node = merged
        # Outside a maximum over no tuples, a factor of 0 would tie with it and take its gradient.
        ties = isinstance(normalizer.aggregators[kind], Maximum)
        if nested := nest(node, most, ties):
            record(Step(Rule.NEST, f"sum out {over} one by one"))
            node = nested
        if not ties and (hoisted := hoist(node)):
            record(Step(Rule.HOIST, f"factors without {over} leave their quantifier"))
            return hoisted
        return node

    return visit
