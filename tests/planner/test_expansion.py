"""Under `product` with p = 2, a body with `or` becomes matrix products too."""

from dataclasses import replace
from random import Random

import pytest
import torch
from torch.testing import assert_close

import nesy
from nesy.kernels import squares
from nesy.planner import Costs, Rule
from nesy.testing.generators.groundings import random_groundings
from tests.properties.semantics_zoo import built_in
from tests.properties.trials import COSTS, SEEDS, Trial

DECLARATIONS = "sort A  pred a(A, A)  pred b(A, A)  pred p(A)  rel r(A, A)"
FORMULAS = [
    "forall x, y, z in A: a(x, y) and b(y, z) <-> a(x, z)",
    "forall x, y, z in A where x != y: a(x, y) -> b(x, z) and a(y, z)",
    "forall x, y, z in A where r(x, y): a(x, z) <-> b(y, z)",
    "forall x, z in A: p(x) -> exists y in A: a(x, y) or b(y, z) or p(y)",
    "exists x, y, z in A: a(x, y) and (r(y, z) or not b(x, z))",
]
EXPANDED = Costs(small=0, precise=0, prefer=(Rule.EXPAND,))
PLAIN = Costs(prefer=(Rule.DENSE,))


@pytest.fixture
def expansions(monkeypatch):
    """One entry for each stack of terms that is multiplied out."""
    seen, in_pairs = [], squares._in_pairs
    monkeypatch.setattr(squares, "_in_pairs", lambda *given: seen.append(1) or in_pairs(*given))
    return seen


def logits_of(size, dtype=torch.float32, shift=0):
    torch.manual_seed(size)
    shapes = (size, size), (size, size), (size,)
    return [(2 * torch.randn(shape, dtype=dtype) + shift).requires_grad_() for shape in shapes]


def loss_of(theory, a, b, p):
    relation = torch.arange(a.numel()).view(a.shape) % 23 > 0
    return theory(a=nesy.sigmoid(a), b=nesy.sigmoid(b), p=nesy.sigmoid(p), r=relation).loss


def theory_of(formula, costs):
    theory = nesy.parse(f"{DECLARATIONS} axiom rule: {formula}").compile()
    theory.costs = costs
    return theory


def assert_same(theory, plain, logits):
    found, wanted = (
        (loss, *torch.autograd.grad(loss, logits, materialize_grads=True))
        for loss in (loss_of(theory, *logits), loss_of(plain, *logits))
    )
    for x, y in zip(found, wanted, strict=True):
        assert_close(x, y, rtol=1e-4, atol=1e-4 * y.abs().max().item())


@pytest.mark.parametrize("formula", FORMULAS)
def test_default_costs_expand_large_work(formula, expansions):
    assert_same(theory_of(formula, Costs()), theory_of(formula, PLAIN), logits_of(128))
    assert expansions


def test_one_plan_serves_every_p(expansions):
    theory, plain = theory_of(FORMULAS[0], Costs()), theory_of(FORMULAS[0], PLAIN)
    for p in (2, 3, 1, torch.tensor(2.0), 2.0):
        expansions.clear()
        theory.semantics = plain.semantics = nesy.Product(p_forall=p)
        assert_same(theory, plain, logits_of(100))
        assert bool(expansions) == (not torch.is_tensor(p) and p == 2)


def test_a_sparse_guard_is_listed_instead(expansions):
    theory, (a, b, _) = theory_of(FORMULAS[2], Costs()), logits_of(128)
    theory(a=nesy.sigmoid(a), b=nesy.sigmoid(b), r=torch.eye(128, dtype=torch.bool))
    assert not expansions


@pytest.mark.parametrize("shift", [-30, -60])
def test_falsities_whose_squares_underflow(shift, expansions):
    logits = logits_of(6, shift=shift)
    assert_same(theory_of(FORMULAS[2], EXPANDED), theory_of(FORMULAS[2], PLAIN), logits)
    assert expansions


@pytest.mark.parametrize("formula", FORMULAS)
def test_second_derivatives(formula, expansions):
    theory = theory_of(formula, EXPANDED)
    assert torch.autograd.gradgradcheck(
        lambda *logits: loss_of(theory, *logits), logits_of(12, torch.float64), fast_mode=True
    )
    assert expansions


def test_gradients_in_a_batch(expansions):
    theory, (a, b, p) = theory_of(FORMULAS[0], EXPANDED), logits_of(5)
    found = torch.autograd.functional.jacobian(lambda a: loss_of(theory, a, b, p), a, vectorize=True)
    assert_close(found, *torch.autograd.grad(loss_of(theory, a, b, p), a))
    assert expansions


def test_a_body_of_very_many_terms_is_left_as_it_is():
    body = " <-> (".join(["a(x, y)", "b(y, z)", "a(x, z)"] * 8) + ")" * 23
    plan = theory_of(f"forall x, y, z in A: {body}", Costs()).explain(A=128).axioms["rule"]
    assert Rule.EXPAND not in plan.section.rules


def random_body(random, variables, depth):
    if not depth:
        x, y = random.sample(variables, 2)
        fuzzy = [f"a({x}, {y})", f"b({x}, {y})", f"p({x})", f"(exists v in A: a({x}, v) and b(v, {y}))"]
        return random.choice(("", "not ")) + random.choice([*fuzzy * 3, *fuzzy[:2] * 4, f"r({x}, {y})"])
    left, right = (random_body(random, variables, each) for each in (depth - 1, random.randrange(depth)))
    return f"({left} {random.choice(('and', 'or', '->', '<->'))} {right})"


def random_trial(random):
    variables = "xyzw"[: random.choice((3, 3, 4))]
    formula, left = random_body(random, variables, random.choice((1, 2, 2))), [*variables]
    while left:
        bound, guard = [left.pop() for _ in range(random.randint(1, len(left)))], ""
        if random.randrange(3) == 0:
            x, y = random.sample([*left, *bound], 2) if len(left + bound) > 1 else bound * 2
            guard = " where " + random.choice((f"r({x}, {y})", f"{x} != {y}", f"r({x}, {x})"))
        formula = f"{random.choice(('forall', 'exists'))} {', '.join(bound)} in A{guard}: {formula}"
    kb = nesy.parse(f"{DECLARATIONS} axiom rule: {formula}")
    costs = random.choice([COSTS[name] for name in ("eager", "eager", "chunks", "device")])
    costs = replace(costs, prefer=(Rule.EXPAND, *costs.prefer))
    case = random_groundings(kb, random, extreme=random.randrange(2) == 1)
    dtype, validate = random.choice((torch.float32, torch.float64)), random.randrange(3) > 0
    return Trial(case, *built_in("product"), costs, dtype, validate)


def test_random_bodies_against_the_oracle(expansions):
    seeds, expanded = SEEDS[: len(SEEDS) // 8], 0
    for seed in seeds:
        expansions.clear()
        random_trial(Random(seed)).check()
        expanded += bool(expansions)
    assert expanded > len(seeds) / 8
