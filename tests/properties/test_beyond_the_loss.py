"""Reports, queries, exported code and what callables see, on random knowledge bases."""

import itertools
from contextlib import suppress
from random import Random

import pytest

import nesy
from nesy.logic.groups import groups, walk_with_bodies
from nesy.logic.tree import Apply, Atom, Formula, Quantifier
from nesy.testing.generators.groundings import random_groundings
from tests.oracle import Fault, Unstable
from tests.properties.differential import (
    assert_agrees,
    assert_examples,
    assert_table,
    masks_of,
    oracle_of,
    reads_of,
)
from tests.properties.trials import FORMULAS, SEMANTICS, checked

TRIALS = FORMULAS // 20
WORST = 3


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
                oracle.truth(body, env)
            )
            for env in tuples
            if env and kind == "forall"
        }
        listed = {tuple(each.members.values()): each.truth for each in finding.worst}
        assert listed == pytest.approx({members: truths[members] for members in listed}, abs=1e-4)
        least = [*sorted(truths.values()), *[1] * WORST][:WORST]
        assert [*listed.values(), *[1] * WORST][:WORST] == pytest.approx(least, abs=1e-4)


def queried(declarations):
    """The names of the tables of truths."""
    yield from (name for name, each in declarations.definitions.items() if isinstance(each.body, Formula))
    yield from (n for n, s in declarations.symbols.items() if s.kind == "pred" and s.sorts == s.arguments)


def check_queries(trial, result, _):
    for name in itertools.islice(queried(trial.case.kb.declarations), 3):
        oracle = oracle_of(trial.case, trial.meaning)
        try:
            shape, formula, _ = oracle.cells(name)
            truths = oracle.query(name)
        except Fault:
            if trial.validate:
                with pytest.raises(nesy.GroundingError):
                    result.query(name)
            continue
        if oracle.may_raise(formula):
            continue
        table = result.query(name)
        assert table.shape == shape
        assert_table(table, truths, trial.case, oracle, trial.dtype, name)
    for name, rows in trial.case.rows.items():
        assert len(rows) == len(set(rows)), f"a query made {name} compute a tuple again"


def check_export(trial, _, __):
    module = {}
    exec(trial.theory().to_python(**trial.case.sizes), module)
    assert_agrees(module["theory"], trial.case, trial.meaning, trial.dtype)


def check_callables(trial, _, oracle):
    """It sees just the tuples that it must, unless it is in a guard or a classifier, or a sort is empty."""
    parts = walk_with_bodies(*(axiom.formula for axiom in oracle.declarations.axioms.values()))
    guards = walk_with_bodies(*(part.guard for part in parts if hasattr(part, "guard")))
    in_guards = {part.symbol.name for part in guards if isinstance(part, Atom | Apply)}
    reads = reads_of(trial.case, oracle)
    bounds = masks_of(trial.case, reads.at_least), masks_of(trial.case, reads.at_most)
    for name in trial.case.rows.keys() - in_guards:
        given = reads.callables[name]
        least, most = ({tuple(at[:given]) for at in masks[name].nonzero().tolist()} for masks in bounds)
        seen = set(trial.case.rows[name])
        exact = all(trial.case.sizes.values()) and trial.case.tables[name].behind == "callable"
        assert seen >= least, f"too few tuples for {name}"
        assert seen <= most or not exact, f"too many tuples for {name}"


def check_later_calls(trial, _, __):
    """A theory keeps its plans, and must not use one for a call that it does not fit."""
    theory, random = trial.theory(), Random(trial.case.kb.text)
    recurs = groups(*(axiom.formula for axiom in trial.case.kb.declarations.axioms.values()))
    other = random.choice([pair for pair in SEMANTICS if pair[1].t_norm or not recurs])
    for semantics, meaning in ((trial.semantics, trial.meaning), other):
        theory(**trial.case.arguments(trial.dtype))
        theory.semantics = semantics
        assert_agrees(theory, random_groundings(trial.case.kb, random, extreme=True), meaning)


def check_examples(trial, result, oracle):
    assert_examples(result, trial.case, oracle, trial.dtype)


CHECKS = (check_examples, check_callables, check_report, check_queries, check_export, check_later_calls)


def test_on_random_knowledge_bases():
    done = 0
    for trial, outcome in checked(range(10**6, 10**6 + TRIALS)):
        for check in CHECKS if outcome else ():
            with suppress(Unstable), trial.shown_on_failure():
                check(trial, *outcome)
                done += 1
    assert done > TRIALS * len(CHECKS) / 2
