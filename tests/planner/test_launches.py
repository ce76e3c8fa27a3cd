"""What a step asks of a GPU, counted on a CPU."""

import pytest

from experiments.benchmark.case import contenders
from experiments.benchmark.launches import counted
from experiments.benchmark.measure import CASES


@pytest.mark.parametrize("name", ["FLPN's six axioms", "FLPN's six axioms, log", "two-digit addition"])
@pytest.mark.parametrize("validate", [False, True])
def test_validation_is_the_only_wait(name, validate):
    assert counted(contenders(CASES[name], 16, as_device=True, validate=validate)["nesy"]).waits == validate


def test_a_clause_is_a_matrix_product_without_validation_too():
    steps = contenders(CASES["transitivity"], 250, as_device=True, validate=False)
    own, by_hand = counted(steps["nesy"]), counted(steps["by hand"])
    assert own.waits == 0 and own.cells < by_hand.cells / 4
