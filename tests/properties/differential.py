"""Runs one case through nesy and through the oracle, and compares all that both give."""

import math
from functools import partial

import numpy as np
import pytest
import torch

import nesy
from nesy.logic.symbols import Numeric, Sort
from nesy.logic.tree import And, Implies, Or, walk
from nesy.testing.generators.groundings import of_numbers
from tests.oracle import Fault, Oracle
from tests.oracle.numbers import dual

# (values, gradients relative to their largest, gradients absolute)
TOLERANCES = {torch.float64: (1e-7, 1e-6, 1e-9), torch.float32: (1e-4, 1e-3, 1e-6)}


def data_of(case):
    """`nesy.testing.Groundings` in the oracle's layout."""
    data = case.sizes | case.params
    for name, table in case.tables.items():
        symbol = case.kb.symbols[name]
        if table.form == "formula":
            data[name] = partial(_of_numbers, symbol)
        elif table.form == "tuples":
            rows = np.argwhere(table.values.numpy()) + np.array([sort.low for sort in symbol.arguments])
            data[name] = {"tuples": rows.tolist()}
        else:
            data[name] = {table.form: table.values.numpy()}
    return data


def _of_numbers(symbol, *numbers):
    if symbol.kind == "pred" or symbol.result is Numeric.REAL:
        return of_numbers(symbol, *map(dual, numbers))
    return int(of_numbers(symbol, *map(float, numbers)))


def oracle_of(case, meaning):
    return Oracle(case.kb.declarations, data_of(case), meaning)


def cells_read(case, oracle):
    """Per table, a mask of the cells that the oracle's answer rests on."""
    masks = {name: torch.zeros(table.values.shape, dtype=torch.bool) for name, table in case.tables.items()}
    for symbol, members in oracle.reads:
        table = case.tables.get(symbol.name)
        if table and table.form != "formula":
            at = tuple(member - sort.low for member, sort in zip(members, symbol.arguments, strict=True))
            masks[symbol.name][at[:-1] if table.form == "softmax" else at] = True
    return masks


def rubbish(symbol):
    """What a cell of `symbol` must not hold if it is read."""
    if isinstance(symbol.result, Sort) or symbol.result is Numeric.INT:
        return -100
    return None if symbol.kind == "rel" else math.nan


def spoil_unread_cells(case, oracle):
    for name, read in cells_read(case, oracle).items():
        if (bad := rubbish(case.kb.symbols[name])) is not None:
            case.tables[name].values[~read] = bad


def may_skip_cells(case, name):
    """A network over pairs is not run where a crisp operand decides, though the oracle reads it there."""
    symbol, parts = (
        case.kb.symbols[name],
        walk(*(axiom.formula for axiom in case.kb.declarations.axioms.values())),
    )
    if symbol.kind != "pred" or not case.tables[name].behind or len(symbol.arguments) < 2:
        return False
    connectives = (part for part in parts if isinstance(part, And | Or | Implies) and not part.crisp)
    return any(operand.crisp for connective in connectives for operand in connective.children)


def spoil_one_read_cell(case, oracle, random):
    cells = [
        (name, tuple(at))
        for name, read in cells_read(case, oracle).items()
        if case.kb.symbols[name].kind != "rel" and case.kb.symbols[name].result is not Numeric.INT
        if not may_skip_cells(case, name)
        for at in read.nonzero().tolist()
    ]
    if cells:
        name, at = random.choice(cells)
        case.tables[name].values[at] = rubbish(case.kb.symbols[name])


def gradients(value, leaves):
    if not value.requires_grad:
        return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
    found = torch.autograd.grad(value, [*leaves.values()], retain_graph=True, materialize_grads=True)
    return dict(zip(leaves, found, strict=True))


def assert_gradients(value, leaves, wanted, oracle, dtype):
    _, relative, absolute = TOLERANCES[dtype]
    exact = {name: oracle.world.gradient(wanted, name) for name in leaves}
    for name, found in gradients(value, leaves).items():
        assert found.isfinite().all(), f"the gradient by {name} is not finite: {found}"
        exists = ~np.isnan(exact[name])
        allowed = relative * np.abs(exact[name][exists]).max(initial=0) + absolute
        np.testing.assert_allclose(
            found.detach().numpy()[exists], exact[name][exists], 0, allowed, err_msg=f"gradient by {name}"
        )


def assert_agrees(theory, case, meaning, dtype=torch.float64):
    """Returns the result and the oracle, or None where the call must raise."""
    oracle = oracle_of(case, meaning)
    try:
        values, loss = oracle.axioms()
    except Fault as fault:
        with pytest.raises(nesy.GroundingError):
            theory(**case.arguments(dtype))
            pytest.fail(f"no error, though {fault}")
        return None
    result = theory(**case.arguments(dtype))
    tolerance = TOLERANCES[dtype if case.leaves else torch.float32][0]
    close = partial(pytest.approx, rel=tolerance, abs=tolerance)
    for name, value in values.items():
        assert result.value[name].item() == close(float(value)), f"value of {name}"
    assert result.loss.item() == close(float(loss)), "loss"
    assert_gradients(result.loss, case.leaves, loss, oracle, dtype)
    for name, rows in case.rows.items():
        assert len(rows) == len(set(rows)), f"{name} computed a tuple twice"
    return result, oracle
