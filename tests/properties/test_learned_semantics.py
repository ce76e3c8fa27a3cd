"""A tensor inside a semantics or an aggregator gets its gradient under every rule."""

import copy
from collections import Counter
from random import Random

import pytest
import torch
from torch import nn

import nesy
from nesy.planner import Costs, Rule
from nesy.semantics import Aggregator
from tests.oracle import Unstable
from tests.properties.trials import Trial

STEP = 1e-6
TRIALS = 30


class Sharpened(Aggregator):
    """It turns `and` into a product, as a power mean does, so the rules for products apply."""

    def __init__(self, power):
        self.power = power

    def lift(self, truths):
        return truths**self.power

    def lower(self, means):
        return (means + 0.01) ** (1 / self.power)


class SharpenedError(Sharpened):
    on_falsity = True


class OwnMeans(nesy.Product):
    laws = nesy.Product.laws

    def __init__(self, power):
        self.power = power

    def forall(self, p=None, alpha=None):
        return SharpenedError(self.power)

    def exists(self, p=None, alpha=None):
        return Sharpened(self.power + 1)


class Hamacher(nesy.Semantics, nn.Module):
    laws = nesy.T_NORM_LAWS

    def __init__(self, gamma):
        super().__init__()
        self.gamma = gamma

    def conjunction(self, a, b):
        return a * b / (self.gamma + (1 - self.gamma) * (a + b - a * b))


LEARNED = {
    "p": lambda x: nesy.Product(p_forall=x, p_exists=x + 1, p_sat=x - 0.5),
    "alpha": lambda x: nesy.Log(alpha=x),
    "aggregator": OwnMeans,
    "module": Hamacher,
}


def result_of(trial, theory, semantics):
    theory.semantics = semantics
    return theory(**trial.case.arguments(torch.float64))


@pytest.mark.parametrize("name", LEARNED)
def test_the_gradient_is_the_slope_of_the_loss_at_plain_numbers(name):
    fired, first = Counter(), 1000 * [*LEARNED].index(name)
    for seed in range(first, first + TRIALS):
        setting = torch.tensor(2.5, dtype=torch.float64, requires_grad=True)
        try:
            trial = Trial.draw(Random(seed))
            trial.validate = True
            theory = trial.theory()
            result = result_of(trial, theory, LEARNED[name](setting))
        except (nesy.GroundingError, Unstable):
            continue
        if result.loss.dtype is not torch.float64:
            continue
        above, below = (
            result_of(trial, theory, LEARNED[name](2.5 + step)).loss.item() for step in (STEP, -STEP)
        )
        (result.loss + 0 * setting).backward()
        with trial.shown_on_failure():
            assert result.loss.item() == pytest.approx((above + below) / 2, rel=1e-7, abs=1e-9)
            assert setting.grad.item() == pytest.approx((above - below) / (2 * STEP), rel=1e-4, abs=1e-7)
        fired.update(result.rules if abs(setting.grad) > 1e-4 else ())
    assert {Rule.DENSE, Rule.JOIN, Rule.GATHER, Rule.CHUNK} <= set(fired)


SHAPES = {
    Rule.CONTRACT: "forall x, z in A: exists y in A where r(x, y): e(x, y) and e(y, z)",
    Rule.CHAIN: "forall x in A: exists a, b, c in A where a + b + c == x: e(x, a) and e(0, b) and e(1, c)",
    Rule.SCAN: "forall x in A: exists y in A where y > x: e(0, y) and e(1, x)",
    Rule.GROUP: "forall x in A: exists y in A where f(y) == x: e(y, x) and e(x, y)",
    Rule.SYMMETRY: "exists x, y in A where x != y: e(0, x) and e(0, y)",
    Rule.MATCH: "exists x, y in A where f(x) == f(y): e(x, y) and e(y, x)",
}


@pytest.mark.parametrize("rule", SHAPES)
@pytest.mark.parametrize("name", ["p", "alpha", "aggregator"])
def test_under_each_rule(name, rule):
    kb = nesy.parse(f"sort A = 0..4 func f(A): A rel r(A, A) pred e(A, A) axiom a: {SHAPES[rule]}")
    truths = torch.rand(5, 5, dtype=torch.float64).fill_diagonal_(0)
    given = {"f": torch.tensor([0, 0, 3, 3, 1]), "r": torch.rand(5, 5) < 0.6, "e": truths}

    def loss(setting):
        theory = kb.compile(LEARNED[name](setting))
        theory.costs = Costs(small=0, prefer=(rule,))
        result = theory(**given)
        assert rule in result.rules
        return result.loss

    setting = torch.tensor(2.5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.grad(loss(setting), setting)[0].abs() > 1e-5
    torch.autograd.gradcheck(loss, setting)


class Means(nn.Module, Sharpened):
    def __init__(self):
        super().__init__()
        self.power = nn.Parameter(torch.tensor(3.0))


@pytest.mark.parametrize("bases", [(nesy.Product, nn.Module), (nn.Module, nesy.Product)])
def test_a_semantics_that_is_a_module_belongs_to_the_theory(bases):
    class Learned(*bases):
        def __init__(self):
            nesy.Product.__init__(self, p_forall=nn.Parameter(torch.tensor([3.0])), exists=Means())

    theory = nesy.parse("sort A pred e(A, A) axiom a: forall x in A: exists y in A: e(x, y)").compile(
        Learned()
    )
    truths = torch.rand(4, 4)
    theory(e=truths).loss.backward()
    assert [bool(weight.grad.abs() > 0) for weight in theory.parameters()] == [True, True]
    assert copy.deepcopy(theory)(e=truths).loss == theory(e=truths).loss
    theory.semantics = "log"
    assert not list(theory.parameters())


def test_a_learned_p_that_leaves_its_range_is_refused():
    p = torch.tensor(2.0, requires_grad=True)
    theory = nesy.parse("sort A pred q(A) axiom a: forall x in A: q(x)").compile(nesy.Product(p_forall=p))
    p.detach().fill_(0)
    with pytest.raises(ValueError, match="at least 1, but is 0"):
        theory(q=torch.rand(3))
