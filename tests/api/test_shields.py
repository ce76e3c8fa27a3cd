"""Faults that an operand or an `if` hides, and the messages for those in totals and soft comparisons."""

import math

import pytest
import torch
from torch import nn

import nesy

DECLARATIONS = """
sort A
param w = 0.5
func n(A): Int
func mass(A): Real
func scale: Real
rel known(A)
pred p(A)
pred link(A, A)
pred high(Real)
"""
KNOWN = torch.tensor([True, False, True])


def theory_of(text, semantics="product"):
    return nesy.parse(f"{DECLARATIONS} {text}").compile(semantics)


class Average(nesy.Semantics):
    """No operand decides it."""

    def conjunction(self, a, b):
        return (a + b) / 2


@pytest.mark.parametrize("exported", [False, True])
def test_a_run_is_simply_true_only_where_it_hides_a_fault(exported):
    theory = theory_of("axiom a: forall[p = 1] x in A: not known(x) or p(x)", Average())
    if exported:
        exec(theory.to_python(), module := {})
        theory = module["theory"]
    p = torch.tensor([0.2, math.nan, 0.6], requires_grad=True)
    result = theory(known=torch.tensor([True, False, False]), p=p)
    assert result.truth["a"].item() == pytest.approx((0.1 + 1 + 0.8) / 3)
    result.truth["a"].backward()
    assert p.grad.tolist() == pytest.approx([1 / 6, 0, 1 / 6])
    assert result.report().axioms["a"].worst[1].truth == pytest.approx(0.8)


@pytest.mark.parametrize("semantics", ["product", "log", "probability"])
@pytest.mark.parametrize("discarded", [math.nan, math.inf, 0, 1e-30])
@pytest.mark.parametrize(
    "formula",
    [
        "soft(if(known(x), scale / mass(x) + scale * mass(x), 0) < 1, 1)",
        "known(x) -> soft(scale * mass(x) - mass(x) == scale / mass(x), 1)",
        "known(x) -> soft(scale < 1, mass(x))",
        "soft(sum(y in A where known(y): scale * mass(y)) > 1, 1)",
    ],
)
def test_a_discarded_number_does_not_reach_the_gradients(formula, discarded, semantics):
    theory, found = theory_of(f"axiom a: forall x in A: {formula}", semantics), []
    for middle in (discarded, 1.0):
        leaves = {"mass": torch.tensor([0.5, middle, 2.0]), "scale": torch.tensor(0.7)}
        loss = theory(known=KNOWN, **{name: x.requires_grad_() for name, x in leaves.items()}).loss
        found.append(torch.cat([x.flatten() for x in torch.autograd.grad(loss, [*leaves.values()])]))
    assert found[1][-1] != 0
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("measure", ["cos", "dist"])
@pytest.mark.parametrize("discarded", [math.nan, math.inf])
def test_a_discarded_vector_does_not_reach_the_gradients(measure, discarded):
    compared = f"soft(if(known(x) and known(y) and x != y, {measure}(e(x), e(y)), 0) < 1, 1)"
    theory, found = theory_of(f"func e(A): Vector  axiom a: forall x, y in A: {compared}"), []
    for middle in (discarded, 1.0):
        e = torch.tensor([[1, 2], [middle, 1], [0, 1]], requires_grad=True)
        found += torch.autograd.grad(theory(known=KNOWN, e=e).loss, e)
    assert found[1].any()
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ("body", "sound"),
    [
        ("known(x) or (x > 0 and up(x - 1)) or 6 // n(x) > 1", [True, True, True]),
        ("(x == 1 and up(x) and 6 // n(x) > 1) or known(x)", [True, False, True]),
        ("up(x) or 6 // n(x) > 1", None),
        ("known(x) or (up(0) and 6 // n(x) > 1)", None),
    ],
)
def test_a_use_of_a_recursive_def_shields_in_its_own_body_if_no_fault_supports_it(body, sound):
    theory = theory_of(f"def up(x: A) = {body}").bind(known=KNOWN, n=[1, 0, 1])
    if sound:
        assert theory.query("up").tolist() == sound
    else:
        with pytest.raises(nesy.GroundingError, match="divides by zero in the def `up`"):
            theory.query("up")


def test_padding_behind_an_operand_does_not_reach_a_networks_gradients():
    network, features, found = nn.Linear(2, 1), torch.randn(3, 2), []
    theory = theory_of("axiom a: forall x in A: known(x) -> p(x)").bind(p=nesy.sigmoid(network))
    for padding in (math.nan, 0.0):
        loss = theory(A=features.masked_fill(~KNOWN[:, None], padding), known=KNOWN).loss
        found.append(torch.autograd.grad(loss, network.weight)[0])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("soft(if(known(x), link(x, x), 0) > 0.5, 1)", {(0, 0), (2, 2)}),
        ("forall y in A: x < y -> soft(link(x, y) > 0.5, 1)", {(0, 1), (0, 2), (1, 2)}),
        ("x == 0 or link(x - 1, x - 1)", {(0, 0), (1, 1)}),
        ("count(y in A where y > x + 1: link(x, y)) == 1", {(0, 2)}),
    ],
)
def test_a_callable_gets_only_the_rows_that_matter(formula, rows):
    seen = set()

    def link(x, y):
        seen.update(zip(x.tolist(), y.tolist(), strict=True))
        return torch.full(x.shape, 0.5)

    theory_of(f"axiom a: forall x in A: {formula}")(known=KNOWN, link=link)
    assert seen == rows


def test_nested_ifs_that_share_a_callable_are_not_taken_apart():
    steps = " ".join(f"def d{k + 1}(x: A) = if(x > {k}, d{k}(x), d{k}(x) + 1)" for k in range(18))
    theory = theory_of(f"def d0(x: A) = mass(x) {steps}")
    assert theory.query("d18", A=20, mass=lambda x: 2.0 * x).tolist() == [
        2 * x + max(18 - x, 0) for x in range(20)
    ]


def test_gradients_reach_the_preds_in_a_total_that_is_an_argument():
    link = torch.rand(3, 3, dtype=torch.float64, requires_grad=True)
    theory = theory_of("axiom a: forall x in A: high(mean(y in A where y != x: link(x, y)))", "log")
    loss = theory(link=link, high=torch.sigmoid).loss
    wanted = -((link.sum(1) - link.diagonal()) / 2).sigmoid().log().mean()
    torch.testing.assert_close(*((x, *torch.autograd.grad(x, link)) for x in (loss, wanted)))


MEAN = "mean(y in A where y < x: p(y)) > 0.1"


@pytest.mark.parametrize(
    ("formula", "given", "message"),
    [
        (MEAN, {}, r"no tuples, in axiom `a`, at x = 0\. .* `count\(y in A where y < x: true\) > 0 -> …`"),
        ("soft(p(x) < 1, n(x))", {"n": [1, -2, 1]}, r"width that is not above 0 .* x = 1: `n\(x\)` is -2"),
        ("soft(p(x) < 1, w)", {"w": 0}, "`w` is 0"),
        (
            "sum(y in A: n(y)) > x",
            {"n": [2**62] * 3},
            r"`sum\(y in A: n\(y\)\)` overflows .* colon with `1.0 \*`",
        ),
        ("sum(y in A: mass(y)) > x", {"mass": [math.inf, 0, -math.inf]}, "sum.* meets an infinity"),
        ("soft(mass(x) <= mass(1), 1)", {"mass": [0, math.inf, 0]}, "soft.* meets an infinity .* x = 1"),
        ("x == 0 or p(x - 2)", {}, "`x - 2` is -1 in axiom `a`, at x = 1,"),
        ("count(y in A: p(x + y)) < 2", {}, "`x \\+ y` is 3 in axiom `a`, at x = 1, y = 2,"),
        ("high(if(x > 0, 1 / n(x), 0))", {"n": [0, 1, 0], "high": torch.sigmoid}, "by zero .* x = 2"),
    ],
)
def test_a_fault_that_nothing_hides_is_named(formula, given, message):
    with pytest.raises(nesy.GroundingError, match=message):
        theory_of(f"axiom a: forall x in A: {formula}")(p=[0.5] * 3, **given)


@pytest.mark.parametrize(
    "formula", [f"count(y in A where y < x: true) > 0 -> {MEAN}", "sum(y in A: 1.0 * n(y)) > x"]
)
def test_the_remedies_work(formula):
    assert theory_of(f"axiom a: forall x in A: {formula}")(p=[0.5] * 3, n=[2**62] * 3).truth["a"] == 1


def test_a_learned_count_cannot_be_queried_but_its_sum_can():
    theory = theory_of("def many = count(x in A: p(x))  def expected = sum(x in A: p(x))")
    with pytest.raises(nesy.GroundingError, match=r"`many` is a learned count.*`sum` in place of `count`"):
        theory.query("many", p=[0.5, 0.25])
    assert theory.query("expected", p=[0.5, 0.25]) == 0.75


@pytest.mark.filterwarnings("error")
def test_a_comparison_that_trains_nothing_is_told_to_be_soft():
    mass = torch.tensor([0.5, 2.0], requires_grad=True)
    with pytest.warns(nesy.NoGradientWarning, match=r"`soft\(a <= b, 0.1\)`"):
        theory_of("axiom a: forall x in A: mass(x) <= 1")(mass=mass)
    theory_of("axiom a: forall x in A: soft(mass(x) <= 1, 0.1)")(mass=mass).loss.backward()
    assert mass.grad[1] > 0
    with pytest.warns(nesy.NoGradientWarning):
        theory_of("axiom a: forall x in A: soft(if(mass(x) > 1, 1, 0) <= 0, 1)")(mass=mass)
