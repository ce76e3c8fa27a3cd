"""Reports, queries, exported code and what callables see, on random knowledge bases."""

import itertools
from contextlib import suppress
from random import Random

import pytest
import torch

import nesy
from nesy.logic.tree import Apply, Atom, Quantifier, Var, walk
from nesy.testing.generators.groundings import random_groundings
from tests.oracle import Fault, Logarithmic, Unstable
from tests.oracle.numbers import Dual, dual, exp
from tests.properties.differential import (
    assert_agrees,
    assert_gradients,
    cells_read,
    may_skip_cells,
    oracle_of,
)
from tests.properties.trials import FORMULAS, SEMANTICS, checked

TRIALS = FORMULAS // 20
WORST = 3


def truth_of(oracle, formula, env):
    value = oracle.value(formula, env)
    return exp(value) if isinstance(oracle.meaning, Logarithmic) else value


def outermost(oracle, formula):
    """The kind of the leading quantifiers, the tuples that they admit, and what follows them."""
    kind, tuples = getattr(formula, "kind", "forall"), [{}]
    while isinstance(formula, Quantifier) and formula.kind == kind:
        tuples = [inner for env in tuples for inner in oracle.admitted(formula, env)]
        formula = formula.body
    return kind, tuples, formula


def check_report(trial, result, oracle):
    report = result.report(worst=WORST)
    on_the_fence = any(
        abs(float(x) - 0.5) < 1e-5 for (s, _), x in oracle.world.known.items() if s.kind == "pred"
    )
    for name, axiom in oracle.declarations.axioms.items():
        finding = report.axioms[name]
        kind, tuples, body = outermost(oracle, axiom.formula)
        assert finding.admitted == len(tuples)
        if tuples and not on_the_fence:
            share = sum(oracle.holds(body, env) for env in tuples) / len(tuples)
            assert finding.classically_true == pytest.approx(share)
        truths = {
            tuple(v.sort.member(member - v.sort.low) for v, member in env.items()): float(
                truth_of(oracle, body, env)
            )
            for env in tuples
            if env and kind == "forall"
        }
        listed = {tuple(each.members.values()): each.truth for each in finding.worst}
        assert listed == pytest.approx({members: truths[members] for members in listed}, abs=1e-4)
        least = [*sorted(truths.values()), *[1] * WORST][:WORST]
        assert [*listed.values(), *[1] * WORST][:WORST] == pytest.approx(least, abs=1e-4)


def queried(declarations):
    """Each name that is a table of numbers, with its variables and what to evaluate."""
    for name, definition in declarations.definitions.items():
        yield name, definition.parameters, definition.body
    for name, symbol in declarations.symbols.items():
        if symbol.kind == "pred" and symbol.sorts == symbol.arguments:
            variables = tuple(Var(f"v{at}", sort) for at, sort in enumerate(symbol.arguments))
            yield name, variables, Atom(symbol, variables)


def check_queries(trial, result, _):
    for name, variables, formula in itertools.islice(queried(trial.case.kb.declarations), 3):
        oracle = oracle_of(trial.case, trial.meaning)
        members = [oracle.world.members(variable.sort) for variable in variables]
        try:
            envs = (dict(zip(variables, each, strict=True)) for each in itertools.product(*members))
            truths = [truth_of(oracle, formula, env) for env in envs]
        except Fault:
            if trial.validate:
                with pytest.raises(nesy.GroundingError):
                    result.query(name)
            continue
        table = result.query(name)
        assert table.shape == tuple(map(len, members))
        assert table.flatten().tolist() == pytest.approx([*map(float, truths)], abs=1e-4), name
        weights = torch.linspace(1, 2, len(truths))
        weighted = sum(
            (truth * weight for truth, weight in zip(truths, weights.tolist(), strict=True)), Dual(0)
        )
        assert_gradients(
            table.flatten() @ weights.to(table), trial.case.leaves, dual(weighted), oracle, trial.dtype
        )
    for name, rows in trial.case.rows.items():
        assert len(rows) == len(set(rows)), f"a query made {name} compute a tuple again"


def check_export(trial, _, __):
    module = {}
    exec(trial.theory().to_python(**trial.case.sizes), module)
    assert_agrees(module["theory"], trial.case, trial.meaning, trial.dtype)


def check_callables(trial, _, oracle):
    """It sees just the admitted tuples, unless it is in a guard or a classifier, or a sort is empty."""
    parts = list(walk(*(axiom.formula for axiom in oracle.declarations.axioms.values())))
    guards = walk(*(part.guard for part in parts if isinstance(part, Quantifier)))
    in_guards = {part.symbol.name for part in guards if isinstance(part, Atom | Apply)}
    read = cells_read(trial.case, oracle)
    for name in trial.case.rows.keys() - in_guards:
        given = len(trial.case.kb.symbols[name].arguments) - (trial.case.tables[name].behind == "classifier")
        needed = {tuple(at[:given]) for at in read[name].nonzero().tolist()}
        seen = set(trial.case.rows[name])
        exact = all(trial.case.sizes.values()) and trial.case.tables[name].behind == "callable"
        assert seen >= needed or may_skip_cells(trial.case, name), f"too few tuples for {name}"
        assert seen <= needed or not exact, f"too many tuples for {name}"


def check_later_calls(trial, _, __):
    """A theory keeps its plans, and must not use one for a call that it does not fit."""
    theory, random = trial.theory(), Random(trial.case.kb.text)
    for semantics, meaning in ((trial.semantics, trial.meaning), random.choice(SEMANTICS)):
        theory(**trial.case.arguments(trial.dtype))
        theory.semantics = semantics
        assert_agrees(theory, random_groundings(trial.case.kb, random, extreme=True), meaning)


CHECKS = (check_callables, check_report, check_queries, check_export, check_later_calls)


def test_on_random_knowledge_bases():
    done = 0
    for trial, outcome in checked(range(10**6, 10**6 + TRIALS)):
        for check in CHECKS if outcome else ():
            with suppress(Unstable), trial.shown_on_failure():
                check(trial, *outcome)
                done += 1
    assert done > TRIALS * len(CHECKS) / 2
