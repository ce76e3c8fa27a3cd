"""A body that splits is summed along a chain of sparse relations, one row at a time."""

from dataclasses import replace
from random import Random

import pytest
import torch

import nesy
from nesy.planner import Costs, Rule
from nesy.testing.generators.groundings import Table, random_groundings
from tests.planner.test_large_work import LargestTensor, hub, logits
from tests.properties import semantics_zoo as zoo
from tests.properties.trials import COSTS, SEEDS, Trial


@pytest.mark.parametrize(
    ("formula", "semantics"),
    [
        ("forall x, y, z in A where r(x, y) and r(y, z): p(x) -> p(z)", "product"),
        ("forall x in A: exists y, z in A where r(x, y) and r(y, z): p(z) and not p(y)", "product"),
        ("exists x, y, z in A where r(z, y) and r(x, y): p(x) and not p(z)", "log"),
    ],
)
def test_a_body_that_splits_lists_no_path_through_a_hub(formula, semantics):
    kb, spokes = nesy.parse(f"sort A rel r(A, A) pred p(A) axiom a: {formula}"), 300
    table, found = logits(spokes + 1), []
    for costs in (Costs(), Costs(prefer=(Rule.JOIN,))):
        theory = kb.compile(semantics)
        theory.costs = costs
        with LargestTensor() as largest:
            loss = theory(r=hub(spokes), p=nesy.sigmoid(table)).loss
            found.append((loss, *torch.autograd.grad(loss, table), largest.cells))
    torch.testing.assert_close(found[0][:2], found[1][:2])
    assert found[0][2] < 10 * spokes and found[1][2] >= spokes**2


def test_paths_that_are_only_counted_have_no_limit():
    formula, spokes = "forall x, y, z in A where r(x, y) and r(y, z): p(x) -> p(z)", 50_000
    theory = nesy.parse(f"sort A rel r(A, A) pred p(A) axiom a: {formula}").compile()
    result = theory(r=hub(spokes), p=torch.full((spokes + 1,), 0.5))
    assert result.admitted["a"] == spokes**2 + spokes and result.loss.item() == pytest.approx(0.25)


def test_a_few_paths_in_a_huge_sort_need_no_table_of_its_members():
    formula = "forall x, y, z in A where r(x, y) and r(y, z): p(x) -> p(z)"
    theory = nesy.parse(f"sort A rel r(A, A) pred p(A) axiom a: {formula}").compile()
    with LargestTensor() as largest:
        theory(A=10**8, r=nesy.tuples([[0, 1], [1, 2]]), p=lambda x: x / 4)
    assert largest.cells < 100


def random_formula(random):
    """Over a tree of variables. The first may belong to an outer quantifier."""
    variables, kind = "xyzw"[: random.choice((3, 3, 4))], random.choice(("forall", "exists"))
    edges = [random.sample((v, random.choice(variables[:at])), 2) for at, v in enumerate(variables) if at]
    guard = [f"{random.choice('rs')}({x}, {y})" for x, y in edges]
    guard += random.sample([f"g({variables[-1]})", "x != y", "g(y)", "z == y", "x == z"], random.randrange(2))
    atoms = [*(f"p({v})" for v in variables), *(f"e({x}, {y})" for x, y in edges), "e(x, z)"]
    literals = (random.choice(("", "not ")) + atom for atom in random.sample(atoms, random.randint(1, 3)))
    body = (" or " if kind == "forall" else " and ").join(literals)
    outer = random.choice(("", "", "forall x in A: ", "exists x in A: p(x) and "))
    return f"{outer}{kind} {', '.join(variables[bool(outer) :])} in A where {' and '.join(guard)}: {body}"


def random_trial(random):
    declarations = "sort A  rel r(A, A)  rel s(A, A)  rel g(A)  pred p(A)  pred e(A, A)"
    kb = nesy.parse(f"{declarations} axiom a: {random_formula(random)}")
    case = random_groundings(kb, random, extreme=random.randrange(3) == 2)
    case.tables |= {name: Table("tuples", case.tables[name].values) for name in "rs"}
    semantics = random.choice([*zoo.BUILT_IN, *zoo.BUILT_IN[:2] * 2, *zoo.SETTINGS, *zoo.SHARP])
    costs = random.choice(list(COSTS.values()))
    costs = replace(costs, prefer=(Rule.ELIMINATE, *costs.prefer))
    return Trial(case, *semantics, costs, random.choice((torch.float32, torch.float64)), True)


def test_random_trees_against_the_oracle():
    seeds = SEEDS[: len(SEEDS) // 8]
    results = [random_trial(Random(seed)).check()[0] for seed in seeds]
    assert sum(Rule.ELIMINATE in result.rules for result in results) > len(seeds) / 2
