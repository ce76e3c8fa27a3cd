"""With default settings, each rule is chosen however the formula is ordered, bracketed or negated."""

import pytest
import torch

import nesy
from nesy.planner import Rule

DECLARATIONS = """
sort A  sort B  sort Digit = 0..9
func label(A): B  func key(A): Int  func total(A): Int  func at(A): Vector
rel s(A)  rel r(A, A)  rel edge(A, A)
pred e(A, A)  pred p(A)  pred q(A, B)  pred d(A, Digit)
"""
N = 1024
NO_EDGES = nesy.tuples(torch.zeros(0, 2, dtype=torch.int64))


def plan_of(formula, semantics="product"):
    theory = nesy.parse(f"{DECLARATIONS} axiom a: {formula}").compile(semantics)
    return theory.explain(A=N, B=N, edge=NO_EDGES).axioms["a"]


def rules(plan):
    return {step.rule for step in plan.section.steps}


@pytest.mark.parametrize(
    "formula",
    [
        "forall x, y, z in A: e(x, y) and e(y, z) -> e(x, z)",
        "forall z, x, y in A: e(x, y) -> (e(y, z) -> e(x, z))",
        "forall x, y, z in A: (e(x, z) or not e(y, z)) or not e(x, y)",
        "not exists y, z, x in A: not e(x, z) and not (e(x, y) -> not e(y, z))",
        "forall x, z in A: (exists y in A: e(x, y) and e(y, z)) -> e(x, z)",
        "forall x in A: forall y in A: e(x, y) -> forall z in A: e(y, z) -> e(x, z)",
        "forall x, y, z in A where r(x, y) and s(z) and y != z: e(x, z) -> e(y, z)",
        "forall x, y, z in A: r(x, y) and e(x, z) -> e(y, z)",
        "forall x, y, z in A where r(x, y) or r(y, z): e(x, y) -> e(x, z)",
        "forall x, y, z in A: forall w in A: e(x, w) and e(y, w) -> e(z, w)",
    ],
)
def test_a_clause_is_never_built_over_three_axes(formula):
    plan = plan_of(formula)
    assert Rule.CONTRACT in rules(plan)
    assert plan.planned <= N**2


@pytest.mark.parametrize("semantics", ["product", "log", "godel", "lukasiewicz"])
@pytest.mark.parametrize(
    ("rule", "formula"),
    [
        (Rule.SOLVE, "forall x in A, c in B where label(x) == c: q(x, c)"),
        (Rule.SOLVE, "forall c in B, x in A where not (c != label(x) or not s(x)): q(x, c)"),
        (Rule.SOLVE, "forall x, y in A where 1 == y - x: e(x, y)"),
        (Rule.SOLVE, "forall x in A, c in B: label(x) == c -> q(x, c)"),
        (Rule.GROUP, "forall c in B: exists x in A where c == label(x): q(x, c)"),
        (Rule.JOIN, "forall x, y, z in A where edge(y, z) and edge(x, y): p(x) <-> p(z)"),
        (Rule.JOIN, "forall x in A: exists y in A where edge(y, x) or edge(x, y): p(y)"),
        (Rule.JOIN, "forall x, y in A: edge(x, y) -> p(x) and p(y)"),
        (Rule.SCAN, "forall x in A: p(x) -> exists y in A where y >= x: p(y)"),
        (Rule.SCAN, "forall x in A: exists y in A: key(x) != key(y) and s(y) and p(y)"),
    ],
)
def test_a_guard_that_finds_its_tuples_leaves_no_square_table(semantics, rule, formula):
    plan = plan_of(formula, semantics)
    assert rule in rules(plan)
    assert rule is Rule.JOIN or plan.planned <= N
    assert not any(step.rule is Rule.DENSE and " x, y" in step.text for step in plan.section.steps)


@pytest.mark.parametrize("semantics", ["product", "log"])
@pytest.mark.parametrize(
    "guard",
    [
        "100 * a + 10 * b + c + f == total(x)",
        "total(x) - (f + c) == 10 * (b + a * 10)",
        "not (a + b + c + f > total(x))",
        "(a + 3 * b + c + 3 * f + key(x)) % 10 == 0",
        "total(x) % 7 == (a + b + c + f) % 7",
        "a + b + c + f >= total(x) - 1 and total(x) + 2 > f + c + b + a",
        "abs(a + b + c + f - total(x)) <= 1",
    ],
)
def test_a_linear_guard_is_a_chain(semantics, guard):
    body = "d(x, a) and not (d(x, b) -> not d(x, c)) and d(x, f)"
    plan = plan_of(f"forall x in A: exists a, b, c, f in Digit where {guard}: {body}", semantics)
    assert Rule.CHAIN in rules(plan) and plan.planned < plan.naive / 10


@pytest.mark.parametrize(
    ("rule", "formula"),
    [
        (Rule.WINDOW, "forall x in A: p(x) -> exists y in A where x <= y and y < x + 6: p(y)"),
        (Rule.SHRINK, "forall x, y in A where s(y): e(x, y) <-> p(x)"),
        (Rule.MATCH, "forall x, y in A where key(y) == key(x): p(x) <-> p(y)"),
        (Rule.GATHER, "forall x, y in A, c in B where r(x, y): q(x, c) <-> q(y, c)"),
        (Rule.SYMMETRY, "forall x, y in A, c in B where 1 > dist(at(y), at(x)): q(x, c) <-> q(y, c)"),
        (Rule.CHUNK, "forall x, y, z in A: e(x, y) and e(y, z) <-> e(x, z)"),
    ],
)
def test_a_body_that_does_not_split_still_has_a_rule(rule, formula):
    assert rule in rules(plan_of(formula))


def test_a_guard_that_is_not_symmetric_keeps_every_pair():
    assert Rule.SYMMETRY not in rules(plan_of("forall x, y in A, c in B where x < y: q(x, c) <-> q(y, c)"))


def test_overriding_a_connective_drops_the_split():
    class Changed(nesy.Product):
        def conjunction(self, a, b):
            return torch.minimum(a, b)

    assert Rule.CONTRACT not in rules(plan_of("exists x, y, z in A: e(x, y) and e(y, z)", Changed()))
