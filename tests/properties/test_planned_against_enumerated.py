"""Random knowledge bases, through the planner and through the oracle.

For a long run, set NESY_FORMULAS=20000. One trial runs as `Trial.draw(Random(seed)).check()`.
"""

import os
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

import nesy
from nesy.planner import Rule
from tests.oracle import Unstable
from tests.properties.trials import AXIOMS, Trial, checked

SEEDS = range(int(os.environ.get("NESY_FORMULAS", 2400)) // AXIOMS)
BLOCK = 100
OFTEN = 3


@pytest.mark.parametrize("first", SEEDS[::BLOCK])
def test_values_gradients_and_errors(first):
    seeds = SEEDS[first : first + BLOCK]
    assert sum(outcome is not None for _, outcome in checked(seeds)) > len(seeds) / 2


def test_those_trials_reach_every_rule():
    fired = Counter()
    for seed in SEEDS:
        with suppress(Unstable, nesy.GroundingError):
            trial = Trial.draw(Random(seed))
            fired.update(trial.theory()(**trial.case.arguments()).rules)
        if all(fired[rule] >= OFTEN for rule in Rule):
            return
    pytest.fail(f"too seldom reached: {[rule for rule in Rule if fired[rule] < OFTEN]}")
