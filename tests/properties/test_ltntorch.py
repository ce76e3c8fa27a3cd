"""`product` equals LTNtorch with `stable=False`, on random formulas that LTNtorch can express."""

from functools import reduce
from random import Random

import ltn
import pytest
import torch
from ltn import fuzzy_ops

import nesy
from nesy.logic import tree
from tests.properties.differential import gradients

SIZES = {"A": 3, "B": 4}
PREDS = {"p": "A", "q": "B", "e": "AA", "h": "AB", "k": "BB"}
DECLARATIONS = "sort A sort B rel r(A) rel s(B) func f(A): B\n" + "".join(
    f"pred {name}({', '.join(sorts)})\n" for name, sorts in PREDS.items()
)
NOT = ltn.Connective(fuzzy_ops.NotStandard())
AND = ltn.Connective(fuzzy_ops.AndProd(stable=False))
OR = ltn.Connective(fuzzy_ops.OrProbSum(stable=False))
FORALL = ltn.Quantifier(fuzzy_ops.AggregPMeanError(stable=False), "f")
EXISTS = ltn.Quantifier(fuzzy_ops.AggregPMean(stable=False), "e")
IMPLICATIONS = {
    None: fuzzy_ops.ImpliesReichenbach(stable=False),
    "kleene_dienes": fuzzy_ops.ImpliesKleeneDienes(),
}


def random_formula(random, scope, depth):
    """LTNtorch needs each quantified variable to occur, and loses the gradient of an empty guard."""

    def atom(variable):
        name = random.choice([name for name, sorts in PREDS.items() if sorts[0] == variable[0]])
        sorts = PREDS[name]
        others = [v for v in scope if v[0] == sorts[-1]] + [
            f"f({v})" for v in scope if v[0] + sorts[-1] == "AB"
        ]
        return f"{name}({variable}, {random.choice(others)})" if len(sorts) == 2 else f"{name}({variable})"

    connective = random.choice(("and", "or", "->", "<->"))
    if scope and (depth <= 0 or random.random() < 0.2):
        return random.choice(("", "not ")) + atom(random.choice(scope))
    if scope and (len(scope) > 3 or random.random() < 0.6):
        left, right = (random_formula(random, scope, depth - 1) for _ in range(2))
        return f"{random.choice(('', 'not '))}({left} {connective} {right})"
    new = [f"{random.choice('AB')}{len(scope) + at}" for at in range(random.choice((1, 2)))]
    scope = [*scope, *new]
    head = random.choice(("forall", "exists")) + random.choice(("", "", "[p = 1]", "[p = 5]"))
    guard = random.choice(("", f" where {'r' if new[0][0] == 'A' else 's'}({new[0]})"))
    anchor = f" {random.choice(('and', 'or'))} ".join(map(atom, new))
    binders = ", ".join(f"{variable} in {variable[0]}" for variable in new)
    return f"({head} {binders}{guard}: ({anchor}) {connective} {random_formula(random, scope, depth - 1)})"


def in_ltntorch(node, tables, semantics, implies):
    def look_up(name):
        return lambda *members: tables[name][tuple(member[:, 0].long() for member in members)]

    def visit(node):
        match node:
            case tree.Var(name, sort):
                return ltn.Variable(name, torch.arange(SIZES[sort.name]))
            case tree.Apply(symbol, arguments):
                return ltn.Function(func=lambda x: look_up(symbol.name)(x)[:, None])(*map(visit, arguments))
            case tree.Atom(symbol, arguments):
                return ltn.Predicate(func=look_up(symbol.name))(*map(visit, arguments))
            case tree.Not(operand):
                return NOT(visit(operand))
            case tree.And(operands) | tree.Or(operands):
                return reduce(AND if isinstance(node, tree.And) else OR, map(visit, operands))
            case tree.Implies(a, b):
                return implies(visit(a), visit(b))
            case tree.Iff(a, b):
                return AND(implies(visit(a), visit(b)), implies(visit(b), visit(a)))
        quantifier, p = (
            (FORALL, semantics.p_forall) if node.kind == "forall" else (EXISTS, semantics.p_exists)
        )
        options = {"p": node.p.value if node.p else p}
        if node.guard is not tree.TRUE:
            holds = look_up(node.guard.symbol.name)
            options |= {"cond_vars": [visit(node.guard.arguments[0])], "cond_fn": lambda x: holds(x.value)}
        return quantifier([*map(visit, node.variables)], visit(node.body), **options)

    return visit(node)


@pytest.mark.parametrize("seed", range(60))
def test_values_and_gradients(seed):
    random, generator = Random(seed), torch.Generator().manual_seed(seed)
    kb = nesy.parse(
        DECLARATIONS + "".join(f"axiom a{i}: {random_formula(random, [], 3)}\n" for i in range(2))
    )
    leaves = {
        name: (torch.rand([SIZES[s] for s in sorts], generator=generator) * 0.8 + 0.1).requires_grad_()
        for name, sorts in PREDS.items()
    }
    crisp = {"r": torch.tensor([1, 0, 1]).bool(), "s": torch.tensor([0, 1, 1, 1]).bool()}
    tables = leaves | crisp | {"f": torch.tensor([3, 0, 3])}
    implication = random.choice((None, None, None, "kleene_dienes"))
    semantics = nesy.Product(
        p_forall=random.choice((2, 4)), p_exists=random.choice((2, 3)), implication=implication
    )
    implies = ltn.Connective(IMPLICATIONS[implication])

    result = kb.compile(semantics)(**tables)
    theirs = {
        name: in_ltntorch(a.formula, tables, semantics, implies) for name, a in kb.declarations.axioms.items()
    }
    loss = 1 - fuzzy_ops.SatAgg(fuzzy_ops.AggregPMeanError(stable=False))(*theirs.values())
    for name, formula in theirs.items():
        assert result.truth[name].item() == pytest.approx(formula.value.item(), abs=1e-5), kb.text
    torch.testing.assert_close(gradients(result.loss, leaves), gradients(loss, leaves), rtol=1e-3, atol=1e-5)
