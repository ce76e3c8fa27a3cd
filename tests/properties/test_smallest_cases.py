"""The smallest case of each fault that the random tests have found."""

import math
from dataclasses import replace

import pytest
import torch

import nesy
from nesy.planner import Costs
from nesy.testing.generators.groundings import Groundings, Table
from tests.properties.differential import assert_agrees
from tests.properties.semantics_zoo import built_in
from tests.properties.trials import EAGER

NAN = math.nan
DECLARATIONS = """
    sort A sort B sort D = 0..2
    func f(A): B  func n: Int  func v(A): Vector  func x(A): Real
    rel r(A)  rel s(B)  rel t(A, B)
    pred p(A)  pred q(A, B)  pred d(D)  pred near(Real)
"""


def check(formula, semantics="product", costs=EAGER, validate=True, dtype=torch.float64, **given):
    """A dict is a table in another form than plain; an integer for a sort is its size."""
    kb = nesy.parse(f"{DECLARATIONS} axiom a: {formula}")
    semantics, meaning = built_in(semantics) if isinstance(semantics, str) else semantics
    sizes = {name: given.pop(name) for name in "AB" if name in given}
    tables = {"near": Table("formula", torch.empty(0))}
    for name, table in given.items():
        ((form, values),) = table.items() if isinstance(table, dict) else [("plain", table)]
        values = torch.tensor(values)
        tables[name] = Table(form, values.double() if values.is_floating_point() else values)
    theory = kb.compile(semantics, validate=validate)
    theory.costs = costs
    assert assert_agrees(theory, Groundings(kb, sizes, {}, tables, set()), meaning, dtype)


@pytest.mark.parametrize("validate", [True, False])
def test_a_truth_of_0_keeps_its_gradient_beside_a_nan(validate):
    check("forall i in A where r(i): p(i)", validate=validate, p=[0.0, 0.5, NAN], r=[True, True, False])


def test_an_unread_nan_in_a_term_stays_out_of_the_gradient():
    check("forall i, j in A where r(i) and r(j): near(x(i) * x(j))", x=[0.5, NAN], r=[True, False])
    check("forall i in A where r(i): near(cos(v(i), v(0)))", v=[[1.0, 2], [NAN, NAN]], r=[True, False])


def test_a_case_whose_count_is_one_number_joins_the_others():
    formula = "forall i in A, j in B where (exists k in D: k == 0 or t(i, j) or r(i) and k > n): p(i)"
    check(formula, p=[0.2, 0.7], t=[[True], [False]], r=[True, False], n=1)
    formula, costs = (
        "forall i in A, j in B: forall k in D: d(k) or q(i, j) or p(i)",
        replace(EAGER, as_device=True),
    )
    check(formula, costs=costs, validate=False, d=[0.1, 0.2, 0.3], q=[[0.5], [0.6]], p=[0.1, 0.3])


def test_a_crisp_axiom_is_a_logarithm_without_validation_too():
    check("6 // n > 2", "log", validate=False, n=2)


def test_a_tuple_outside_a_chain_takes_no_gradient_from_a_maximum_of_0():
    check("exists a, b, c in D where 4 * a + 4 * b + 4 * c < 1: d(a)", "godel", d=[0.0, 0.0, 0.0])


def test_a_row_of_zeros_keeps_its_gradient_when_variables_are_summed_one_by_one():
    semantics = built_in("product", p_exists=1)
    check(
        "exists i in A, j in B where r(i): q(i, j)",
        semantics,
        Costs(many_variables=1),
        q=[[0.0], [1.0]],
        r=[True] * 2,
    )


def test_a_mask_takes_no_gradient_from_a_truth_of_1():
    formula = "forall i in A, j in B, k in A where t(i, j): q(k, j)"
    check(formula, "godel", q=[[0.0], [0.5]], t=[[True], [True]])


def test_a_factor_beside_an_empty_maximum_takes_no_gradient():
    formula = "exists i in A: exists j in B where s(j): p(i) and q(i, j)"
    check(formula, "godel", Costs(), p=[0.0], q=[[0.5]], s=[False])


@pytest.mark.parametrize("formula", ["exists {}: p(i) and q(i, j)", "forall {}: p(i) -> q(i, j)"])
def test_an_empty_sort_leaves_no_gradient_when_maxima_are_taken_one_by_one(formula):
    check(
        formula.format("i in A, j in B where r(i)"),
        "godel",
        Costs(many_variables=1),
        p=[0.0],
        q=[[]],
        r=[True],
    )


def test_a_join_on_a_member_of_an_empty_sort():
    kb = nesy.parse(f"{DECLARATIONS} axiom a: exists i in A, j in B where t(i, j) and i == n: q(i, j)")
    nothing = nesy.tuples(torch.zeros(0, 2, dtype=torch.int64))
    assert kb.compile()(t=nothing, n=0, q=lambda i, j: torch.rand(len(i)), A=0, B=2).sat == 0


def test_a_guard_that_is_solved_away_still_has_its_axis():
    check("forall i in A, j in B where (exists k in B: f(i) == k): q(i, j)", f=[0, 0], q=[[0.2], [0.4]])


def test_exported_code_takes_a_fraction_for_a_whole_param():
    kb, module = nesy.parse("sort A param k = 1 pred p(A) axiom a: exists i in A where i == k: p(i)"), {}
    exec(kb.compile().to_python(), module)
    assert [module["theory"](p=torch.ones(2), k=k).sat for k in (1, 0.5)] == [1, 0]


def test_an_empty_relation_on_another_variable_spares_a_callable_every_tuple():
    def q(i, j):
        assert not len(i)
        return torch.zeros(0)

    kb = nesy.parse(f"{DECLARATIONS} axiom a: forall k, i in A, j in B where r(k): q(i, j)")
    assert kb.compile()(r=nesy.tuples(torch.zeros(0, 1, dtype=torch.int64)), q=q, A=2, B=2).sat == 1
