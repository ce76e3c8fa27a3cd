"""Random formulas against the oracle, which enumerates worlds, with each tier forced in turn."""

import os
from contextlib import suppress
from random import Random

import pytest
import torch

from nesy.testing.generators.forms import FORMS
from tests.oracle import Probabilistic, Unstable
from tests.probability.tiers import TIERS, forced
from tests.properties.conditioning import assert_conditions, assert_samples, small_case
from tests.properties.differential import assert_agrees, oracle_of, spoil_one_read_cell, spoil_unread_cells

THEORIES = int(os.environ.get("NESY_THEORIES", 50))
pytestmark = pytest.mark.filterwarnings("ignore::nesy.NoGradientWarning")


def check(seed):
    """Says whether the oracle could judge it."""
    random, tier = Random(seed), TIERS[seed % len(TIERS)]
    forms = {form for form in sorted(set(FORMS) - {"sample"}) if random.randrange(2)}
    case = small_case(random, forms, axioms=random.choice((1, 1, 2)))
    dtype = random.choice((torch.float32, torch.float64))
    with suppress(Unstable), forced(tier, case.kb) as theory:
        assert_agrees(theory, case, Probabilistic(), dtype)
        if (both := assert_conditions(theory, case, dtype)) and seed % 41 == 0:
            assert_samples(*both, draws=100)
        if random.randrange(4) == 0:
            spoil_unread_cells(case, oracle_of(case, Probabilistic()))
            if random.randrange(2):
                spoil_one_read_cell(case, oracle_of(case, Probabilistic()), random)
            assert_agrees(theory, case, Probabilistic(), dtype)
        return True
    return False


@pytest.mark.parametrize("tier", range(len(TIERS)), ids=TIERS)
def test_random_theories(tier):
    judged = []
    for seed in range(tier, THEORIES, len(TIERS)):
        try:
            judged.append(check(seed))
        except BaseException as error:
            error.add_note(f"Run it again as check({seed}).")
            raise
    assert sum(judged) > 0.8 * len(judged)
