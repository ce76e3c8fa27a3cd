"""Reference values and gradients. Both nesy and its twin by enumeration must give them."""

from math import inf, log
from pathlib import Path

import pytest

from tests import reference
from tests.oracle import Posterior, Probabilistic
from tests.worked_cases import ALL, FAULTY, FUZZY, WORKED

RECORDED = reference.read_cases(Path(__file__).with_name("conformance.jsonl"))
pytestmark = pytest.mark.filterwarnings("ignore::nesy.NoGradientWarning")


def is_fuzzy(case):
    return any(run["semantics"]["name"] in FUZZY for run in case["runs"])


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


@each(RECORDED)
def test_nesy_in_float32(case):
    for run in case["runs"]:
        reference.check_nesy(case, run)


@each([case for case in WORKED if is_fuzzy(case)])
def test_worked_cases_in_the_fuzzy_semantics(case):
    for run in case["runs"]:
        if run["semantics"]["name"] in FUZZY:
            reference.check_nesy(case, run)


@each([case for case in RECORDED + WORKED if case["runs"]])
def test_the_oracle(case):
    for run in case["runs"]:
        reference.check_oracle(case, run)


@each([case for case in WORKED if "posterior" in case])
@pytest.mark.parametrize("check", [reference.check_posterior_of_oracle])
def test_posteriors(check, case):
    check(case)


@each(FAULTY)
@pytest.mark.parametrize("check", [reference.check_fault_of_oracle])
def test_faults(check, case):
    for semantics in ALL:
        check(case, semantics)


@each(FAULTY)
def test_faults_in_the_fuzzy_semantics(case):
    for semantics in FUZZY:
        reference.check_fault_of_nesy(case, semantics)


def test_the_oracle_weighs_whole_worlds():
    (case,) = (case for case in WORKED if case["name"] == "exactly one")
    posterior = Posterior(reference.oracle_of(case, Probabilistic()))
    worlds = [{"p": [True, False, False]}, {"p": [False, False, True]}, {"p": [True, False, True]}]
    assert [float(posterior.chance_of(world)) for world in worlds] == pytest.approx([1 / 41, 36 / 41, 0])
    assert [float(posterior.regret_of(world)) for world in worlds] == pytest.approx([log(36), 0, inf])
