"""Counts, sums and soft comparisons, at sizes and in tails that enumeration cannot reach."""

import math

import mpmath
import pytest
import torch

import nesy
from nesy.kernels.tally import Tally
from tests.planner.test_large_work import LargestTensor, logits


def log_chance(count, chance, wanted):
    return float(
        mpmath.log(sum(mpmath.binomial(count, k) * chance**k * (1 - chance) ** (count - k) for k in wanted))
    )


@pytest.mark.parametrize(
    ("comparison", "logit", "wanted"),
    [
        ("<= 10", 5, range(11)),
        ("> 10", -100, range(11, 1001)),
        ("== 3", 30, [3]),
        ("!= 0", -60, range(1, 1001)),
        (">= 2.5", -9, range(3, 1001)),
    ],
)
def test_a_learned_count_is_exact_in_its_far_tails(comparison, logit, wanted):
    theory = nesy.parse(f"sort A pred p(A) axiom a: count(x in A: p(x)) {comparison}").compile("log")
    table = torch.full((1000,), float(logit), requires_grad=True)
    value = theory(p=nesy.sigmoid(table)).value["a"]
    with mpmath.workdps(60):
        exact, above, below = (log_chance(1000, mpmath.sigmoid(logit + h), wanted) for h in (0, 1e-4, -1e-4))
    assert value.item() == pytest.approx(exact, rel=1e-5)
    assert torch.autograd.grad(value, table)[0].sum().item() == pytest.approx(
        (above - below) / 2e-4, rel=1e-3
    )


def test_a_count_over_a_graph_takes_memory_in_proportion_to_its_edges():
    kb = nesy.parse("sort A rel r(A, A) pred p(A) def few(x: A) = count(y in A where r(x, y): p(y)) <= 1")
    size = 20_000
    members = torch.arange(size)
    edges = torch.cat([torch.stack([members, (members + step) % size], 1)[::step] for step in (1, 2, 3)])
    with LargestTensor() as largest:
        found = kb.compile().query("few", r=nesy.tuples(edges), p=torch.full((size,), 0.5))
    degrees = torch.bincount(edges[:, 0])
    torch.testing.assert_close(found, (1 + degrees) / 2.0**degrees)
    assert largest.cells < 20 * len(edges)


def test_a_running_sum_of_integers_is_exact_and_builds_no_pairs():
    kb = nesy.parse("sort T func gain(T): Int def so_far(t: T) = sum(u in T where u <= t: gain(u))")
    gains = torch.arange(5000) + (1 << 50)
    with LargestTensor() as largest:
        assert torch.equal(kb.compile().query("so_far", gain=gains), gains.cumsum(0))
    assert largest.cells < 4 * len(gains)


def test_an_infinity_stays_out_of_the_sums_that_exclude_it():
    kb = nesy.parse("sort T func gain(T): Real def later(t: T) = sum(u in T where u > t: gain(u))")
    gains = torch.ones(2000).index_fill(0, torch.tensor(3), math.inf)
    assert kb.compile().query("later", gain=gains)[:5].tolist() == [math.inf] * 3 + [1996, 1995]


def trained(theory, table, steps, **given):
    optimizer = torch.optim.Adam([table], 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        theory(p=nesy.sigmoid(table), **given).loss.backward()
        optimizer.step()
    return table.detach().sigmoid()


@pytest.mark.parametrize("semantics", ["product", "log", "godel", "lukasiewicz"])
def test_exactly_one_trains_to_one_true_atom_of_twenty(semantics):
    theory = nesy.parse("sort A pred p(A) axiom one: count(x in A: p(x)) == 1").compile(semantics)
    truths = trained(theory, logits(20), 1000).sort().values
    assert truths[-1] > 0.95 and truths[-2] < 0.05


def test_a_parity_axiom_equalises_the_rates_of_two_groups():
    theory = nesy.parse("""sort Person  sort Group = {a, b}  func group(Person): Group  pred p(Person)
        def rate(g: Group) = mean(x in Person where group(x) == g: p(x))
        axiom parity: forall g, h in Group: soft(rate(g) == rate(h), 0.05)""").compile("log")
    group = (torch.arange(200) < 60).long()
    table = (logits(200).detach() + 3 * group).requires_grad_()
    assert table.sigmoid()[:60].mean() - table.sigmoid()[60:].mean() > 0.3
    truths = trained(theory, table, 150, group=group)
    assert abs(truths[:60].mean() - truths[60:].mean()) < 0.01


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_a_count_with_a_large_bound_never_holds_all_pairs_of_counts(semantics):
    size = 5000
    theory = nesy.parse("sort A pred p(A) axiom a: count(x in A: p(x)) <= size(A) / 2").compile(semantics)
    table = torch.zeros(size, requires_grad=True)
    with LargestTensor() as largest:
        truth = theory(p=nesy.sigmoid(table)).truth["a"]
    middle = math.comb(size, size // 2) / 2**size
    assert truth.item() == pytest.approx((1 + middle) / 2, rel=1e-4)
    torch.testing.assert_close(
        torch.autograd.grad(truth, table)[0], torch.full((size,), -middle / 4), rtol=1e-3, atol=0
    )
    assert largest.cells < size**2 / 16


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("sum(y in A: if(r(x, y), p(y), 0))", 0.5),
        ("sum(y in A: if(not r(x, y), 0, p(y)))", 0.5),
        ("sum(y in A: if(r(x, y), 1, 0) * p(y))", 0.5),
        ("exists[p = 1] y in A: r(x, y) and p(y) or r(y, x) and p(y)", 1 / 4000),
        ("mean(y in A: if(r(x, y), 1, 0))", 1 / 4000),
        ("count(y in A: r(x, y) and p(y) or r(y, x) and p(y)) == 2", 0.25),
    ],
)
def test_a_relation_that_a_body_implies_is_joined(body, expected):
    kb, members = nesy.parse(f"sort A rel r(A, A) pred p(A) def near(x: A) = {body}"), torch.arange(4000)
    ring = nesy.tuples(torch.stack([members, members.roll(1)], 1))
    with LargestTensor() as largest:
        found = kb.compile().query("near", r=ring, p=torch.full(members.shape, 0.5))
    torch.testing.assert_close(found, torch.full(members.shape, expected))
    assert largest.cells < 20 * len(members)


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_a_quota_for_each_group_is_binomial_and_starts_from_narrow_counts(semantics, monkeypatch):
    kb = nesy.parse(
        "sort A sort G func g(A): G pred p(A) def few(c: G) = count(x in A where g(x) == c: p(x)) <= 99"
    )
    sizes, cells, convolved = torch.tensor([1, 0, *range(190, 210)]), [], Tally._convolved
    monkeypatch.setattr(
        Tally, "_convolved", lambda t, a, b: cells.append(len(a) * b.numel()) or convolved(t, a, b)
    )
    groups = torch.repeat_interleave(sizes)
    found = kb.compile(semantics).query("few", G=len(sizes), g=groups, p=torch.full(groups.shape, 0.5))
    expected = [sum(math.comb(n, k) for k in range(100)) / 2**n for n in sizes.tolist()]
    torch.testing.assert_close(found, torch.tensor(expected), rtol=1e-4, atol=0)
    assert sum(cells) < 1000 * len(groups)


def test_a_param_in_the_condition_that_chooses_a_member_may_be_a_fraction():
    kb = nesy.parse("sort A param k = 1 pred p(A) def q(x: A) = p(if(x > k, 0, 1)) def r(x: A) = p(x * k)")
    assert kb.compile().query("q", p=[0.25, 0.75], k=0.5).tolist() == [0.75, 0.25]
    with pytest.raises(nesy.GroundingError, match="must be whole"):
        kb.compile().query("r", p=[0.25, 0.75], k=0.5)
