"""Reference values and gradients. Both nesy and its twin by enumeration must give them."""

from pathlib import Path

import pytest

from tests.reference import check_nesy, check_oracle, read_cases

CASES = read_cases(Path(__file__).with_name("conformance.jsonl"))
pytestmark = pytest.mark.filterwarnings("ignore::nesy.NoGradientWarning")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("check", [check_nesy, check_oracle], ids=["nesy in float32", "the oracle"])
def test_runs(check, case):
    for run in case["runs"]:
        check(case, run)
