"""The benchmark compares like with like: at a small size its contenders agree."""

import pytest

from experiments.benchmark.case import contenders
from experiments.benchmark.measure import CASES


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.by_hand])
def test_the_baselines_compute_the_same_loss(name):
    losses = [step().item() for step in contenders(CASES[name], 16).values()]
    assert len(losses) > 1 and losses == pytest.approx([losses[0]] * len(losses), rel=1e-4, abs=1e-5)
