"""Backward against finite differences, in float64."""

from random import Random

import pytest
import torch

import nesy
from tests.properties.test_extremes import DECLARATIONS, FORMULAS
from tests.properties.trials import COSTS

SEMANTICS = [nesy.Product(p_forall=3, p_exists=9), nesy.Log(alpha=3), nesy.Lukasiewicz(), nesy.Godel()]
WRAPPERS = (nesy.sigmoid, nesy.softmax, lambda x: nesy.log_truth(-x.exp()), torch.sigmoid)


@pytest.mark.parametrize("costs", ["usual", "eager", "gathers", "chunks"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_gradcheck(formula, costs):
    kb = nesy.parse(f"{DECLARATIONS} axiom a: {FORMULAS[formula]}")
    random, generator = Random(formula + costs), torch.Generator().manual_seed(0)
    logits = [torch.randn(3, n, generator=generator).double().requires_grad_() for n in (3, 3, 5)]
    relation = torch.rand(3, 3, generator=generator) < 0.5
    for semantics in SEMANTICS:
        theory = kb.compile(semantics).bind(r=random.choice((relation, nesy.tuples(relation.nonzero()))))
        theory.costs = COSTS[costs]
        wrappers = dict(zip("ehd", random.sample(WRAPPERS, 3), strict=True))

        def loss(*logits, theory=theory, wrappers=wrappers):
            return theory(
                **{name: wrap(x) for (name, wrap), x in zip(wrappers.items(), logits, strict=True)}
            ).loss

        assert torch.autograd.gradcheck(loss, logits, fast_mode=True)
