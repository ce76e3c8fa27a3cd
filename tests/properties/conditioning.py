"""Theories whose worlds can be enumerated, and `theory.condition` against the oracle."""

import math
from collections import Counter
from contextlib import suppress

import pytest
import torch

import nesy
from nesy.logic.groups import walk_with_bodies
from nesy.logic.tree import Atom, Formula
from nesy.testing.generators.formulas import random_knowledge
from nesy.testing.generators.groundings import random_groundings
from tests.oracle import Contradiction, Fault, Posterior, Probabilistic, TooManyWorlds
from tests.oracle.numbers import Dual
from tests.oracle.probability import every
from tests.properties.differential import TOLERANCES, assert_table, oracle_of

SMALL_SIZES = (1, 2, 2, 2, 3)
DEVIATIONS = 5


def small_case(random, forms=(), axioms=2):
    """Random groundings of a random knowledge base, whose axioms have at most 2²⁰ worlds together."""
    while True:
        kb = nesy.parse(random_knowledge(random, axioms, random.choice((1, 1, 2)), forms, few_atoms=True))
        case = random_groundings(kb, random, extreme=random.randrange(3) == 2, open_sizes=SMALL_SIZES)
        oracle = oracle_of(case, Probabilistic())
        with suppress(TooManyWorlds):
            every([oracle.event(axiom.formula, {}) for axiom in kb.declarations.axioms.values()])
            return case


def preds_read(kb):
    parts = walk_with_bodies(*(axiom.formula for axiom in kb.declarations.axioms.values()))
    symbols = {part.symbol for part in parts if isinstance(part, Atom) and not part.symbol.recursion}
    return {each.name for each in symbols if each.kind == "pred" and each.sorts == each.arguments}


def assert_conditions(theory, case, dtype=torch.float64):
    """Returns both posteriors, or None where asking must raise."""
    oracle = oracle_of(case, Probabilistic())
    try:
        exact = Posterior(oracle)
    except (Fault, Contradiction) as reason:
        errors = [nesy.ContradictionError] * isinstance(reason, Contradiction)
        errors += [nesy.GroundingError] * (isinstance(reason, Fault) or oracle.may_raise())
        for part in ("log_evidence", "best"):
            with pytest.raises(tuple(errors)):
                getattr(theory.condition(**case.arguments(dtype)), part)
        return None
    if oracle.may_raise():
        return None
    posterior = theory.condition(**case.arguments(dtype))
    assert_table(posterior.log_evidence, [exact.log_evidence], case, oracle, dtype, "log_evidence")
    assert posterior.best.keys() == preds_read(case.kb)
    tolerance = TOLERANCES[torch.float32].value
    regret = float(exact.regret_of({name: table.numpy() for name, table in posterior.best.items()}))
    assert regret == pytest.approx(float(exact.regret), tolerance, tolerance), "the regret of best"
    defs = [name for name, each in case.kb.declarations.definitions.items() if isinstance(each.body, Formula)]
    for name in [*sorted(posterior.best)[:2], *defs[:2]]:
        with suppress(Fault, TooManyWorlds):  # a query reads cells that the axioms do not
            for value in (False, True):
                # What is impossible has no gradient, as a probability or as its logarithm.
                numbers = [x if value or float(x) else Dual(0) for x in exact.query(name, value)]
                table = posterior.query(name, value=value)
                assert table.shape == oracle.cells(name)[0]
                assert_table(table, numbers, case, oracle, dtype, f"the posterior of {name}")
    return posterior, exact


def assert_samples(posterior, exact, draws=400):
    """Each world, and each atom, comes up about as often as it should."""
    generator = torch.Generator().manual_seed(0)
    samples = [posterior.sample(generator=generator) for _ in range(draws)]
    keys = [str({name: table.tolist() for name, table in sample.items()}) for sample in samples]
    worlds = dict(zip(keys, samples, strict=True))

    def assert_frequency(count, chance, what):
        spread = math.sqrt(max(draws * chance * (1 - chance), 0))
        assert abs(count - draws * chance) <= DEVIATIONS * (spread + 1), f"{what}: {count}, at {chance}"

    for key, count in Counter(keys).items():
        chance = exact.chance_of({name: table.numpy() for name, table in worlds[key].items()})
        assert chance > 0, f"{key} is impossible"
        assert_frequency(count, float(chance), key)
    for name in samples[0]:
        counts = sum(sample[name].long() for sample in samples).flatten().tolist()
        with suppress(Fault, TooManyWorlds):
            for count, chance in zip(counts, exact.query(name), strict=True):
                assert_frequency(count, float(chance), name)
