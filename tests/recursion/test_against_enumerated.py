"""Random recursive defs against the oracle, with thresholds that let tiny cases take every path."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest
import torch

import nesy
from nesy.fixpoints.joining import Join
from nesy.logic.symbols import Sort
from nesy.testing.generators.formulas import random_knowledge
from nesy.testing.generators.groundings import random_groundings
from tests.oracle import Fault, Unstable
from tests.properties.differential import assert_table, oracle_of
from tests.properties.trials import EAGER, FORMULAS, SEMANTICS

TRIALS = FORMULAS // 40
T_NORMS = [(semantics, meaning) for semantics, meaning in SEMANTICS if meaning.t_norm]
THRESHOLDS = {
    "keys.SHORT_RUN": (0,),
    "keys.MERGED": (1,),
    "keys.PAIRS_AT_ONCE": (2, 100),
    "agenda.FEW": (0,),
    "agenda.PATIENCE": (0, 8),
}


def is_well_founded(step, above=()):
    """No step rests on itself, or is truer than a premise."""
    return step not in above and all(
        premise.truth >= step.truth and is_well_founded(premise, (*above, step)) for premise in step.premises
    )


def check(random):
    """Says how many defs it has checked."""
    kb, (semantics, meaning) = (
        nesy.parse(random_knowledge(random, 3, 1, {"recursion"})),
        random.choice(T_NORMS),
    )
    case, theory = random_groundings(kb, random), kb.compile(semantics, only=[])
    theory.costs = replace(EAGER, prefer=(), cpu_chunk=7, dense_table=random.choice((0, 1000)))
    result, oracle = theory(**case.arguments(torch.float64)), oracle_of(case, meaning)
    names = [name for name in kb.declarations.definitions if name.startswith("rec")]
    for name in names:
        truths, sorts = oracle.query(name), [v.sort for v in kb.declarations.definitions[name].parameters]
        if oracle.may_raise(oracle.cells(name)[1]):
            return 0
        assert_table(table := result.query(name), truths, case, oracle, torch.float64, name)
        cells = zip(itertools.product(*map(range, table.shape)), truths, strict=True)
        for positions, truth in itertools.islice(cells, 1, None, 5):
            found = result.why(name, *map(Sort.member, sorts, positions))
            assert found.truth == pytest.approx(float(truth), abs=1e-6)
            assert is_well_founded(found)
    return len(names)


def test_queries_and_derivations(monkeypatch):
    checked = 0
    for seed in range(TRIALS):
        random = Random(seed)
        for name, values in THRESHOLDS.items():
            monkeypatch.setattr(f"nesy.fixpoints.{name}", random.choice(values))
        monkeypatch.setattr(Join, "_product_cost", random.choice((lambda *_: 0, lambda *_: math.inf)))
        with suppress(Fault, Unstable):
            try:
                checked += check(random)
            except AssertionError as error:
                error.add_note(f"seed {seed}")
                raise
    assert checked > TRIALS / 3
