"""Reference values and gradients. Both nesy and its twin by enumeration must give them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import nesy
from nesy.logic.symbols import Numeric
from nesy.semantics import SEMANTICS
from tests.oracle import Oracle, meaning_of

LINES = Path(__file__).with_name("conformance.jsonl").read_text(encoding="utf-8").splitlines()
each_case = pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["name"])


def assert_run(run, values, loss, gradient, tolerance):
    assert values == pytest.approx(run["value"], rel=tolerance, abs=tolerance), run["semantics"]
    assert loss == pytest.approx(run["loss"], rel=tolerance, abs=tolerance), run["semantics"]
    for name, wanted in run.get("grad", {}).items():
        allowed = 10 * tolerance * np.abs(wanted).max() + tolerance**2
        np.testing.assert_allclose(gradient(name), wanted, 0, allowed, err_msg=f"{name} {run['semantics']}")


def run_nesy(kb, data, run):
    groundings, leaves = {}, {}
    for name, given in data.items():
        ((form, table),) = given.items() if isinstance(given, dict) else [(None, given)]
        if isinstance(table, list):
            floats = kb.symbols[name].kind == "pred" or kb.symbols[name].result in (
                Numeric.REAL,
                Numeric.VECTOR,
            )
            table = leaves[name] = torch.tensor(
                table, dtype=torch.float32 if floats else None, requires_grad=floats
            )
        groundings[name] = getattr(nesy, form)(table) if form else table
    settings = dict(run["semantics"])
    result = kb.compile(semantics=SEMANTICS[settings.pop("name")](**settings))(**groundings)
    assert result.loss.dtype == torch.float32
    if result.loss.requires_grad:
        result.loss.backward()
    gradients = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in leaves.items()}
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    values = {name: value.item() for name, value in result.value.items()}
    return values, result.loss.item(), gradients.get


def run_oracle(kb, data, run):
    oracle = Oracle(kb.declarations, data, meaning_of(**run["semantics"]))
    values, loss = oracle.axioms()
    values = {name: float(value) for name, value in values.items()}
    return values, float(loss), lambda name: oracle.world.gradient(loss, name)


@each_case
@pytest.mark.filterwarnings("ignore::nesy.NoGradientWarning")
def test_nesy_in_float32(case):
    kb = nesy.parse(case["kb"])
    for run in case["runs"]:
        assert_run(run, *run_nesy(kb, case["data"], run), tolerance=1e-4)


@each_case
def test_the_oracle(case):
    kb = nesy.parse(case["kb"])
    for run in case["runs"]:
        assert_run(run, *run_oracle(kb, case["data"], run), tolerance=1e-7)
