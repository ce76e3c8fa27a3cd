"""Too large to enumerate: the usual plan in float32, against the plainest one in float64."""

from random import Random

import pytest
import torch

import nesy
from nesy.planner import Costs
from nesy.testing.generators.formulas import random_knowledge
from nesy.testing.generators.groundings import random_groundings
from tests.properties import semantics_zoo as zoo
from tests.properties.differential import gradients
from tests.properties.trials import FORMULAS

TRIALS = FORMULAS // 40
PLAIN = Costs(small=1 << 40, cpu_whole=1 << 40)
SMOOTH = [semantics for semantics, _ in (*zoo.BUILT_IN[:2], *zoo.SETTINGS[:4], *zoo.SHARP)]


def outcome(case, semantics, costs, dtype):
    theory = case.kb.compile(semantics)
    theory.costs = costs
    result = theory(**case.arguments(dtype))
    return result.value["a0"].item(), gradients(result.loss, case.leaves)


def check(seed):
    random = Random(seed)
    kb, semantics = nesy.parse(random_knowledge(random, depth=1)), random.choice(SMOOTH)
    case = random_groundings(kb, random, open_sizes=(11, 17, 23, 33))
    value, found = outcome(case, semantics, Costs(), torch.float32)
    exact_value, exact = outcome(case, semantics, PLAIN, torch.float64)
    context = f"seed {seed}, {semantics!r}, {case.sizes}\n{kb.text}"
    assert value == pytest.approx(exact_value, rel=1e-4, abs=1e-4), context
    for name, gradient in exact.items():
        assert (found[name] - gradient).abs().max() <= 1e-3 * gradient.abs().max() + 1e-7, (
            f"{name}, {context}"
        )


def test_values_and_gradients():
    for seed in range(TRIALS):
        check(seed)


def test_tuples_whose_positions_overflow_one_integer():
    """Spreading the members far apart changes nothing, though a sort of 2⁴⁰ has 2⁸⁰ pairs."""
    kb = nesy.parse(
        "sort A rel r(A, A) pred p(A, A)"
        " axiom a: forall x, y, z in A where r(x, y) and r(y, z) and not r(z, x): p(x, y) -> p(x, z)"
    )
    generator = torch.Generator().manual_seed(0)
    edges, truths = torch.randint(8, (20, 2), generator=generator), torch.rand(8, 8, generator=generator)

    def loss(gap):
        given = {"A": 8 * gap, "r": nesy.tuples(edges * gap), "p": lambda x, y: truths[x // gap, y // gap]}
        return kb.compile()(**given).loss.item()

    assert loss(1 << 37) == pytest.approx(loss(1))
    assert loss(1) > 0
