"""The precision that the manual promises, in float32, on tables large enough to underflow."""

import math

import pytest
import torch

import nesy
from nesy.testing.generators.groundings import Groundings, Table
from tests.properties import semantics_zoo as zoo
from tests.properties.differential import assert_agrees, assert_gradients, gradients, oracle_of
from tests.properties.trials import COSTS

SIZE = 5
DECLARATIONS = "sort A sort D = 0..4 rel r(A, A) pred e(A, A) pred h(A, A) pred d(A, D)"
FORMULAS = {
    "atom": "forall x, y in A: e(x, y)",
    "negated atom": "exists x, y in A: not e(x, y)",
    "composition": "forall x, z in A: exists y in A: e(x, y) and h(y, z)",
    "transitivity": "forall x, y, z in A: e(x, y) and h(y, z) -> e(x, z)",
    "guarded path": "exists x, y, z in A where r(x, z): e(x, y) and not h(y, z)",
    "equivalence": "forall x, y, z in A where r(x, y): e(x, z) <-> e(y, z)",
    "later": "forall x, z in A: exists y in A where y > x: e(y, z) and not h(x, z)",
    "alike": "forall x, z in A: exists y in A where y % 2 == x % 3: e(y, z) and not h(x, z)",
    "sum": "forall x in A: exists a, b, c in D where a + b + c == x + 4: d(x, a) and d(0, b) and d(1, c)",
}
SEMANTICS = [*zoo.BUILT_IN[:2], *zoo.SHARP, zoo.built_in("product", p_forall=20, p_exists=20)]


def noise(seed):
    return torch.rand(SIZE, SIZE, generator=torch.Generator().manual_seed(seed)).double()


def peaks(shift):
    """Shifted by one, the two sides of a matrix product are never large at the same index."""
    return torch.eye(SIZE).roll(shift, 1).double()


TABLES = {
    "0 and 1": lambda n: Table("plain", noise(n).round()),
    "0, 1 and between": lambda n: Table("plain", (noise(n) * 2 - 0.5).clamp(0, 1)),
    "nearly true": lambda n: Table("plain", (1 - noise(n) / 100).float().double()),
    "logits of 100": lambda n: Table("sigmoid", noise(n).round() * 200 - 100),
    "wide logits": lambda n: Table("sigmoid", (noise(n) * 200 - 100).round()),
    "softmax of 100": lambda n: Table("softmax", peaks(n) * 200 - 100),
    "masked softmax": lambda n: Table("softmax", (noise(n).round() + peaks(n)).log().round()),
    "peaks apart": lambda n: Table("sigmoid", (peaks(n) * 50 - 45 + noise(n)).float().double()),
    "peaks a little apart": lambda n: Table("plain", (peaks(n) * 0.6 + 0.1 + noise(n) / 5).float().double()),
    "logs of 0": lambda n: Table("log_truth", (noise(n) * 2 - 0.5).clamp(0, 1).float().log().double()),
}


def case_of(formula, tables):
    kb = nesy.parse(f"{DECLARATIONS} axiom a: {FORMULAS[formula]}")
    given = {name: TABLES[tables](n) for n, name in enumerate("ehd")} | {"r": Table("plain", noise(9) < 0.4)}
    return Groundings(kb, {"A": SIZE}, {}, given, set())


@pytest.mark.parametrize("tables", TABLES)
@pytest.mark.parametrize("formula", FORMULAS)
def test_values_and_gradients(formula, tables):
    case = case_of(formula, tables)
    for semantics, meaning in SEMANTICS:
        for costs in ("usual", "eager", *["device"] * ("apart" in tables or "100" in tables)):
            theory = case.kb.compile(semantics)
            theory.costs = COSTS[costs]
            try:
                assert_agrees(theory, case, meaning, torch.float32)
            except AssertionError as error:
                raise AssertionError(f"under {semantics!r}, with {costs} costs") from error


@pytest.mark.parametrize("sure_rows", [1, 300])
def test_a_large_table_keeps_the_gradient_of_sure_logits(sure_rows):
    logits = torch.randn(300, 200)
    logits[:sure_rows, 7] = torch.linspace(16, 40, sure_rows)
    theory = nesy.parse("sort A sort B pred e(A, B) axiom a: exists x in A, y in B: e(x, y)").compile()
    found = []
    for given in (logits.requires_grad_(), logits.double()):
        (first,) = torch.autograd.grad(theory(e=nesy.sigmoid(given)).loss, given, create_graph=True)
        found.append(
            [each[:sure_rows, 7].float() for each in (first, *torch.autograd.grad(first.sum(), given))]
        )
    torch.testing.assert_close(*found, rtol=1e-3, atol=0)


@pytest.mark.parametrize("costs", ["usual", "eager", "chunks"])
@pytest.mark.parametrize("formula", ["composition", "guarded path", "sum"])
def test_bfloat16_autocast_changes_nothing(formula, costs):
    case = case_of(formula, "peaks a little apart")
    for semantics, meaning in SEMANTICS[:4]:
        theory = case.kb.compile(semantics)
        theory.costs = COSTS[costs]
        assert_agrees(torch.autocast("cpu", torch.bfloat16)(theory), case, meaning, torch.float32)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_logits_are_computed_in_float32(dtype):
    case = case_of("transitivity", "wide logits")  # whole numbers, which both types hold
    for semantics, _ in SEMANTICS:
        theory = case.kb.compile(semantics)
        loss = theory(**case.arguments(dtype)).loss
        assert all(gradient.isfinite().all() for gradient in gradients(loss, case.leaves).values())
        torch.testing.assert_close(loss, theory(**case.arguments(torch.float32)).loss)


@pytest.mark.parametrize("p", [1, 2, 200])
@pytest.mark.parametrize(("formula", "truth"), [("forall x in A: p(x)", 1.0), ("exists x in A: p(x)", 0.0)])
def test_a_power_mean_of_zeros_has_gradient_zero(formula, truth, p):
    truths = torch.full((3,), truth, requires_grad=True)
    theory = nesy.parse(f"sort A pred p(A) axiom a: {formula}").compile(nesy.Product(p_forall=p, p_exists=p))
    value = theory(p=truths).value["a"]
    assert value.item() == truth
    assert gradients(value, {"p": truths})["p"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("semantics", ["product", "log", "lukasiewicz", "godel"])
@pytest.mark.parametrize("costs", COSTS)
def test_the_loss_stays_connected_when_a_guard_admits_nothing(semantics, costs):
    theory = case_of("guarded path", "0 and 1").kb.compile(semantics)
    theory.costs = COSTS[costs]
    e, h = (torch.full((SIZE, SIZE), math.nan, requires_grad=True) for _ in range(2))
    theory(e=e, h=nesy.sigmoid(h), r=torch.zeros(SIZE, SIZE, dtype=torch.bool)).loss.backward()
    assert not e.grad.any()
    assert not h.grad.any()


@pytest.mark.parametrize(("semantics", "meaning"), SEMANTICS, ids=[repr(each) for each, _ in SEMANTICS])
def test_a_long_sum_whose_likely_digits_miss_the_total(semantics, meaning):
    """Twelve digits are too many to enumerate, but sum to 1 in only twelve ways."""
    digits = [f"d{at}" for at in range(12)]
    atoms = " and ".join(f"shows({at}, {digit})" for at, digit in enumerate(digits))
    kb = nesy.parse(
        "sort Place sort Digit = 0..9 pred shows(Place, Digit)"
        f" axiom a: exists {', '.join(digits)} in Digit where {' + '.join(digits)} == 1: {atoms}"
    )
    logits = torch.randn(12, 10, generator=torch.Generator().manual_seed(0)) + 5 * torch.eye(10)[9]
    case = Groundings(kb, {}, {}, {"shows": Table("softmax", logits.double())}, set())
    oracle = oracle_of(case, meaning)
    axiom = kb.declarations.axioms["a"].formula
    ways = ({v: int(v is one) for v in axiom.variables} for one in axiom.variables)
    wanted = meaning.quantify("exists", [oracle.value(axiom.body, way) for way in ways], None, None)

    value = kb.compile(semantics)(**case.arguments(torch.float32)).value["a"]
    assert value.item() == pytest.approx(float(wanted), rel=1e-4, abs=0)
    assert_gradients(
        value / abs(float(wanted)), case.leaves, wanted / abs(float(wanted)), oracle, torch.float32
    )
