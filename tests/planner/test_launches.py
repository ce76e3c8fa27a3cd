"""What a step asks of a GPU, counted on a CPU."""

import pytest

from experiments.benchmark.case import contenders
from experiments.benchmark.launches import counted
from experiments.benchmark.measure import CASES


@pytest.mark.parametrize("name", ["FLPN's six axioms", "FLPN's six axioms, log", "two-digit addition"])
@pytest.mark.parametrize("validate", [False, True])
def test_validation_is_the_only_wait(name, validate):
    assert counted(contenders(CASES[name], 16, as_device=True, validate=validate)["nesy"]).waits == validate
