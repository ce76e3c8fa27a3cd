"""What `nesy.testing` offers to users' test files."""

import pytest
import torch
from hypothesis import find, given, settings

import nesy
from nesy.testing import check_equivalent, formulas, groundings, truth_tensors, truths

QUICK = settings(max_examples=25, derandomize=True, database=None, deadline=None)
DECLARATIONS = "sort A pred p(A) pred q(A) rel r(A) axiom left: true"


@QUICK
@given(truths(), truth_tensors(), truth_tensors([2, 3], torch.float32))
def test_truths_are_in_range_and_in_shape(truth, any_shape, shaped):
    assert 0 <= truth <= 1
    assert ((any_shape >= 0) & (any_shape <= 1)).all()
    assert (shaped.shape, shaped.dtype) == ((2, 3), torch.float32)


@QUICK
@given(groundings(extreme=True))
def test_random_groundings_fit_their_knowledge_base(case):
    assert 0 <= case.kb.compile()(**case.arguments()).sat <= 1


def test_a_formula_shrinks():
    kb = find(formulas(depth=0), lambda kb: "exists" in kb.text, settings=QUICK)
    assert len(kb.declarations.axioms["a0"].text) < 30


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_equivalent_formulas_pass(semantics):
    left, right = "forall x in A: p(x) -> q(x)", "not exists x in A: p(x) and not q(x)"
    check_equivalent(DECLARATIONS, left, right, semantics, examples=15)


def test_a_difference_in_value_is_shown_on_small_groundings():
    with pytest.raises(
        AssertionError, match=r"differ under Product.* in value: .*\n  A = 1\n  p = plain \[0"
    ):
        check_equivalent("sort A pred p(A)", "forall x in A: p(x)", "forall x in A: p(x) and p(x)")


def test_a_difference_in_gradient_alone_is_found():
    class Forgetful(nesy.Semantics):
        def conjunction(self, a, b):
            return a * b.detach()

    with pytest.raises(AssertionError, match="in gradient by `a`"):
        check_equivalent("pred a pred b", "a and b", "b and a", Forgetful())


def test_groundings_that_both_formulas_refuse_are_passed_over():
    declarations = "sort D = 0..3 func n: Int pred p(D)"
    check_equivalent(declarations, "p(n)", "not not p(n)", examples=15)
    with pytest.raises(AssertionError, match="in an error"):
        check_equivalent(declarations, "p(n)", "exists d in D where d == n: p(d)")


def test_symbols_over_numbers_get_callables():
    declarations = "sort A func f(Real): Vector func g(Vector): A rel big(Int) pred near(Vector, A) pred p(A)"
    formula = "forall x in A where big(x + 1): near(f(x / 2), x) {} p(g(f(0.5)))"
    check_equivalent(declarations, formula.format("or"), formula.format("or false or"), examples=10)
