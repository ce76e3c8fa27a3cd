"""The performance page's table of guards, read off the plan's cost at two sizes."""

import pytest
import torch

import nesy
from tests.planner.test_large_work import LargestTensor, hub, logits

DECLARATIONS = "sort T  param w = 5  func score(T): Real  pred p(T)  pred q(T)  pred link(T, T)"
SEMANTICS = ["product", "log", "godel", "lukasiewicz"]
WINDOWS = [
    "t <= u and u <= t + 5",
    "t < u and u - t < w",
    "abs(t - u) <= w",
    "u >= t - w and t + 2 * w >= u",
]
COMPARISONS = ["t != u", "u >= t", "score(t) < score(u)", "u - t > 2", "t + w < u - 1"]
SPLIT = {
    "product": "forall t, u in T where {}: p(t) -> q(u)",
    "godel": "forall t, u in T where {}: p(t) -> q(u)",
    "log": "exists t, u in T where {}: p(t) and q(u)",
}
READS_ONE = [
    "forall t, u in T where {}: p(u) <-> q(u)",
    "forall t in T: p(t) -> exists u in T where {}: q(u)",
]


def network(*members):
    return (sum(members) % 7 - 3).sigmoid()


def growth(formula, semantics, callables):
    """Of the cost, for 16 times the members. It is 256 for pairs."""
    theory = nesy.parse(f"{DECLARATIONS} axiom a: {formula}").compile(semantics)
    given = dict.fromkeys(("p", "q", "link"), network) if callables else {}
    small, large = (theory.explain(T=size, **given).cost for size in (1 << 14, 1 << 18))
    return large / small


@pytest.mark.parametrize("callables", [False, True])
@pytest.mark.parametrize("semantics", SEMANTICS)
@pytest.mark.parametrize("guard", WINDOWS)
def test_a_window_is_linear_whatever_its_body(guard, semantics, callables):
    for formula in (
        "forall t, u in T where {}: p(t) -> q(u)",
        "exists t, u in T where {}: p(t) and q(u)",
        "forall t, u in T where {}: link(t, u) <-> p(t)",
        "forall u in T: exists t in T where {}: link(t, u) and p(t)",
    ):
        assert growth(formula.format(guard), semantics, callables) < 32, formula


@pytest.mark.parametrize("callables", [False, True])
@pytest.mark.parametrize("semantics", SEMANTICS)
@pytest.mark.parametrize("guard", COMPARISONS)
def test_one_comparison_takes_n_log_n(guard, semantics, callables):
    for formula in READS_ONE + ([SPLIT[semantics]] if semantics in SPLIT else []):
        assert growth(formula.format(guard), semantics, callables) < 32, formula


def test_the_cost_shows_pairs_where_a_guard_needs_them():
    assert growth("forall t, u in T where t * u > 5: p(t) -> q(u)", "product", False) > 200


@pytest.mark.parametrize("semantics", SEMANTICS)
def test_a_window_follows_its_param_from_call_to_call(semantics):
    kb = nesy.parse(f"{DECLARATIONS} axiom a: forall t, u in T where t <= u and u <= t + w: p(t) <-> p(u)")
    theory, plain, truths = kb.compile(semantics), kb.compile(semantics), torch.rand(300)
    plain.costs = nesy.planner.Costs(small=1 << 40)
    for width in (5, 7, 0, -3, 40, 1000, 2.5):
        found, wanted = theory(p=truths, w=width), plain(p=truths, w=width)
        assert found.admitted == wanted.admitted
        torch.testing.assert_close(found.loss, wanted.loss)


def test_a_long_window_and_equal_keys_build_no_pairs():
    kb = nesy.parse(f"""{DECLARATIONS}  func group(T): Int
        axiom near: forall t, u in T where t <= u and u <= t + 5: p(t) -> p(u)
        axiom alike: forall t, u in T where group(t) == group(u): link(t, u)""")
    size = 100_000
    with LargestTensor() as largest:
        result = kb.compile()(p=torch.rand(size), group=torch.arange(size) // 4, link=network)
    assert result.admitted == {"near": 6 * size - 15, "alike": 4 * size} and largest.cells < 10 * size


@pytest.mark.parametrize("semantics", SEMANTICS)
@pytest.mark.parametrize(
    "formula",
    [
        "forall x, y, z in A where r(x, y) and r(y, z): p(x) <-> p(z)",
        "forall x in A: exists y, z in A where r(x, y) and r(y, z) and x != z: p(z)",
        "forall x, y, z in A where r(x, y) and r(y, z): link(x % 5, z % 5)",
    ],
)
def test_a_join_through_a_hub_runs_in_slices(formula, semantics):
    kb, spokes = nesy.parse(f"sort A rel r(A, A) pred p(A) pred link(A, A) axiom a: {formula}"), 300
    table, found = logits(spokes + 1), []
    given = {"r": hub(spokes), "p": nesy.sigmoid(table)}
    for memory in (None, 1 << 20):
        theory = kb.compile(semantics, memory=memory)
        with LargestTensor() as largest:
            loss = theory(**given, link=lambda x, z: (table[x] - table[z]).sigmoid()).loss
            found.append((loss, *torch.autograd.grad(loss, table), largest.cells))
    torch.testing.assert_close(found[0][:2], found[1][:2])
    assert found[0][2] >= spokes**2 and ("link" in formula or found[1][2] < spokes**2 / 4)
