"""Checks a case of reference values against nesy, or against its twin by enumeration.

A case has a `kb`, its `data`, and `runs`. A run has `semantics`, each axiom's `value` and the `loss`, and may
have the loss's `grad` by some tables and a `query` of some truths. A case may also have a `posterior`, with
`log_evidence`, `query` and `regret`; it is null if the axioms contradict each other.
"""

import json

import numpy as np
import pytest
import torch

import nesy
from nesy.logic.symbols import FLOATS
from nesy.semantics import NAMED
from tests.oracle import Contradiction, Fault, Oracle, Posterior, Probabilistic, meaning_of

FLOAT32, EXACT = 1e-4, 1e-7


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def assert_close(found, wanted, tolerance, what):
    assert np.shape(found) == np.shape(wanted), f"{what} has the shape {np.shape(found)}"
    flat, close = np.ravel(found), pytest.approx(np.ravel(wanted), rel=tolerance, abs=tolerance)
    assert flat == close, f"{what} is {np.asarray(found).tolist()}, not {wanted}"


def assert_run(run, values, loss, gradient, query, tolerance):
    assert values.keys() == run["value"].keys()
    for name, wanted in run["value"].items():
        assert_close(values[name], wanted, tolerance, f"the value of {name}")
    assert_close(loss, run["loss"], tolerance, "the loss")
    for name, wanted in run.get("query", {}).items():
        assert_close(query(name), wanted, tolerance, f"the query of {name}")
    for name, wanted in run.get("grad", {}).items():
        found, allowed = np.asarray(gradient(name)), 10 * tolerance * np.abs(wanted).max() + tolerance**2
        close = np.abs(found - wanted) <= allowed
        assert close.all(), f"the gradient by {name} is {found.tolist()}, not {wanted}"


def assert_posterior(posterior, log_evidence, query, regret, tolerance):
    assert_close(log_evidence, posterior["log_evidence"], tolerance, "log_evidence")
    for name, wanted in posterior["query"].items():
        assert_close(query(name), wanted, tolerance, f"the posterior of {name}")
    assert_close(regret, posterior["regret"], tolerance, "the regret of best")


def groundings_of(kb, data):
    """In float32, with the tensors that take gradients."""
    groundings, leaves = {}, {}
    for name, given in data.items():
        ((form, table),) = given.items() if isinstance(given, dict) else [(None, given)]
        symbol = kb.symbols.get(name)
        if symbol and (symbol.kind == "pred" or symbol.result in FLOATS):
            table = leaves[name] = torch.tensor(table, dtype=torch.float32, requires_grad=True)
        elif isinstance(table, list):
            table = torch.tensor(table)
        groundings[name] = getattr(nesy, form)(table) if form else table
    return groundings, leaves


def oracle_of(case, meaning):
    return Oracle(nesy.parse(case["kb"]).declarations, case["data"], meaning)


def table_of(oracle, name, numbers):
    return np.reshape([float(number) for number in numbers], oracle.cells(name)[0])


def check_nesy(case, run):
    kb, settings = nesy.parse(case["kb"]), dict(run["semantics"])
    groundings, leaves = groundings_of(kb, case["data"])
    result = kb.compile(semantics=NAMED[settings.pop("name")](**settings))(**groundings)
    assert result.loss.dtype == torch.float32
    if result.loss.requires_grad:
        result.loss.backward(retain_graph=True)
    gradients = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in leaves.items()}
    assert all(gradient.isfinite().all() for gradient in gradients.values()), "a gradient is not finite"
    values = {name: value.item() for name, value in result.value.items()}

    def query(name):
        return result.query(name).detach().double().numpy()

    assert_run(run, values, result.loss.item(), gradients.get, query, FLOAT32)


def check_oracle(case, run):
    oracle = oracle_of(case, meaning_of(**run["semantics"]))
    values, loss = oracle.axioms()
    assert_run(
        run,
        {name: float(value) for name, value in values.items()},
        float(loss),
        lambda name: oracle.world.gradient(loss, name),
        lambda name: table_of(oracle, name, oracle.query(name)),
        EXACT,
    )


def check_posterior_of_nesy(case):
    kb = nesy.parse(case["kb"])
    theory, (groundings, _) = kb.compile(), groundings_of(kb, case["data"])
    if case["posterior"] is None:
        for part in ("log_evidence", "best"):
            with pytest.raises(nesy.ContradictionError):
                getattr(theory.condition(**groundings), part)
        return
    posterior = theory.condition(**groundings)
    best = {name: table.numpy() for name, table in posterior.best.items()}
    assert_posterior(
        case["posterior"],
        posterior.log_evidence.item(),
        lambda name: posterior.query(name).detach().double().numpy(),
        float(Posterior(oracle_of(case, Probabilistic())).regret_of(best)),
        FLOAT32,
    )


def check_posterior_of_oracle(case):
    oracle = oracle_of(case, Probabilistic())
    if case["posterior"] is None:
        with pytest.raises(Contradiction):
            Posterior(oracle)
        return
    posterior = Posterior(oracle)
    assert_posterior(
        case["posterior"],
        float(posterior.log_evidence),
        lambda name: table_of(oracle, name, posterior.query(name)),
        float(posterior.regret),
        EXACT,
    )


def check_fault_of_nesy(case, semantics):
    kb = nesy.parse(case["kb"])
    theory, (groundings, _) = kb.compile(semantics), groundings_of(kb, case["data"])
    with pytest.raises(nesy.GroundingError):
        theory(**groundings)


def check_fault_of_oracle(case, semantics):
    with pytest.raises(Fault):
        oracle_of(case, meaning_of(semantics)).axioms()
