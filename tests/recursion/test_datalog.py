"""Crisp recursive defs: their tuples, and when they are derived anew."""

import networkx as nx
import pytest
import torch

import nesy
from nesy.planner import Costs
from tests.recursion.graphs import CLOSURES, GRAPH, chain, closure, random_edges

GUARDED = "forall x, y in N where path(x, y): p(x) -> p(y)"


def reachable(edges, nodes, reflexive=False):
    graph = nx.DiGraph(edges.tolist())
    graph.add_nodes_from(range(nodes))
    return set(nx.transitive_closure(graph, reflexive).edges)


@pytest.mark.parametrize("shape", CLOSURES)
@pytest.mark.parametrize(("nodes", "degree"), [(300, 1), (60, 12)])
def test_closures_sparse_and_dense(shape, nodes, degree):
    edges, theory = random_edges(nodes, degree), closure(GUARDED, shape=shape).compile()
    theory.costs = Costs(dense_table=0 if degree == 1 else Costs.dense_table)
    result = theory(edge=nesy.tuples(edges), p=torch.rand(nodes))
    wanted = reachable(edges, nodes, shape.startswith("reflexive"))
    assert {*map(tuple, result.query("path").nonzero().tolist())} == wanted
    assert result.admitted["a"] == len(wanted)


def test_memory_and_work_follow_the_pairs_not_the_sort(searches):
    """Nor does `x != y`, which holds for 10^12 pairs, have to be listed."""
    kb = nesy.parse(
        f"""{GRAPH} def path(x: N, y: N) = edge(x, y) or exists z in N: path(x, z) and edge(z, y) and x != y
        axiom a: {GUARDED}"""
    )
    ring = torch.cat([chain(50), torch.tensor([[49, 0]])]) * 20_000
    assert kb.compile()(edge=nesy.tuples(ring), p=torch.rand(10**6)).admitted["a"] == 50 * 49
    assert searches[0].cells.count < 3 * 50 * 50


def test_a_long_chain_takes_linear_work(searches):
    theory = closure("forall y in N where path(0, y): p(y)", shape="right").compile()
    for nodes in (2500, 5000):
        assert theory(edge=nesy.tuples(chain(nodes)), p=torch.rand(nodes)).admitted["a"] == nodes - 1
    assert searches[1].work < 2.1 * searches[0].work


def test_two_defs_that_use_each_other_and_a_third_that_negates_them():
    kb = nesy.parse(
        f"""{GRAPH} def even(y: N) = start(y) or exists x in N: odd(x) and edge(x, y)
        def odd(y: N) = exists x in N: even(x) and edge(x, y)
        def lost(y: N) = not (even(y) or odd(y)) or exists x in N: lost(x) and edge(y, x)
        def odds = count(y in N: odd(y))"""
    )
    theory = kb.compile().bind(
        edge=nesy.tuples([[0, 1], [1, 2], [2, 3], [1, 5], [4, 5]]), start=torch.arange(6) == 2
    )
    assert theory.query("odd").tolist() == [0, 0, 0, 1, 0, 0]
    assert theory.query("lost").tolist() == [1, 1, 0, 0, 1, 1]
    assert theory.query("odds") == 1


@pytest.mark.parametrize("sparse", [True, False])
def test_it_is_derived_again_only_when_what_it_reads_has_changed(sparse, searches):
    kb = nesy.parse(
        f"""{GRAPH} param most = 9  param other = 1
        def path(x: N, y: N) = edge(x, y) or exists z in N: path(x, z) and edge(z, y) and y <= most
        axiom a [weight = other]: {GUARDED}"""
    )
    theory, edges = kb.compile(), chain(5) if sparse else torch.eye(5, dtype=torch.bool).roll(1, 1).triu()

    def pairs(**params):
        result = theory(edge=nesy.tuples(edges) if sparse else edges, p=torch.rand(5), **params)
        return result.admitted["a"], len(searches)

    with torch.inference_mode():
        assert pairs() == (10, 1)
    assert pairs() == pairs(other=2) == (10, 1)
    theory(edge=nesy.tuples(edges) if sparse else edges, p=torch.rand(5, requires_grad=True)).loss.backward()
    assert pairs(most=2) == (5, 2)
    edges[0] = 0
    assert pairs(most=2) == (3 + sparse, 3)


def test_it_decides_the_rows_of_a_callable_and_may_read_one():
    seen = []

    def opens(x, y):
        seen.extend(zip(x.tolist(), y.tolist(), strict=True))
        return torch.full(x.shape, 0.5)

    theory = closure("forall x, y in N where path(x, y): open(x, y)").compile()
    theory(N=6, edge=lambda x, y: y == x + 2, open=opens)
    assert sorted(seen) == [(0, 2), (0, 4), (1, 3), (1, 5), (2, 4), (3, 5)]


def test_a_def_that_was_solved_for_some_members_is_completed_for_a_query(searches):
    theory = closure("forall x, y in N where start(x) and path(x, y): p(y)").compile()
    theory.costs = Costs(dense_table=0)
    result = theory(edge=nesy.tuples(chain(9)), start=torch.arange(9) == 6, p=torch.rand(9))
    assert result.admitted["a"] == 2 and searches[0].cells.count < 20
    assert result.query("path").sum() == 36
    assert result.report().axioms["a"].admitted == 2 and len(searches) == 2


@pytest.mark.parametrize(("share", "runs"), [(1 / 8, 2), (1e-6, 6)])
def test_members_that_change_with_each_call_have_it_solved_whole_if_that_is_quick(
    share, runs, searches, monkeypatch
):
    monkeypatch.setattr("nesy.runtime.deriving.TENTATIVE_SHARE", share)
    theory = closure("forall x, y in N where start(x) and path(x, y): p(y)").compile()
    theory.costs = Costs(dense_table=0)
    for first in range(5):
        result = theory(edge=nesy.tuples(chain(9)), start=torch.arange(9) == first, p=torch.rand(9))
        assert result.admitted["a"] == 8 - first
    assert len(searches) == runs


def test_a_guard_at_fault_does_not_narrow_what_is_asked():
    theory = nesy.parse(
        f"""{GRAPH} func weight(N): Real  def path(x: N, y: N) = {CLOSURES["left"].format("edge")}
        axiom a: forall x, y in N where weight(x) > 0 and path(x, y): p(y)"""
    ).compile()
    theory.costs = Costs(dense_table=0)
    with pytest.raises(nesy.GroundingError, match="NaN"):
        theory(edge=nesy.tuples(chain(3)), weight=[torch.nan, 1, 1], p=torch.rand(3))


def test_a_relation_that_is_followed_both_ways():
    kb = nesy.parse(
        GRAPH + "def near(x: N) = start(x) or exists z in N: near(z) and edge(z, x) or near(z) and edge(x, z)"
    )
    near = kb.compile().query(
        "near", edge=torch.eye(3, dtype=torch.bool).roll(1, 1).triu(), start=torch.arange(3) == 1
    )
    assert near.tolist() == [1, 1, 1]


@pytest.mark.parametrize("guard", ["path(0, x)", "path(0, x) and start(x)"])
def test_it_decides_what_is_drawn_and_is_then_asked_about_the_drawn_members(guard):
    theory = closure(
        f"forall[sample = 4] x in N where {guard}: exists y in N where path(x, y): p(y)"
    ).compile()
    theory.costs = Costs(dense_table=0)
    ring = torch.cat([chain(12), torch.tensor([[11, 0]])])
    result = theory(edge=nesy.tuples(ring), start=lambda x: x > 2, p=torch.ones(12))
    assert result.examples("a").truth.tolist() == pytest.approx([1] * 4)


def test_a_use_of_the_group_shields_where_it_is_false_but_cannot_vouch_for_a_fault():
    text = """func weight(N): Real
        def lit(y: N) = start(y) or exists x in N where edge(x, y): lit(x) {} weight(x) >= 0"""
    given = {"start": torch.arange(3) == 0, "weight": [1, 1, torch.nan]}
    both, either = (nesy.parse(GRAPH + text.format(word)).compile().bind(**given) for word in ("and", "or"))
    apart = nesy.tuples([[0, 1], [2, 2]])
    assert both.query("lit", edge=apart).tolist() == [1, 1, 0]
    assert both(edge=apart).why("lit", 1).truth == 1
    with pytest.raises(nesy.GroundingError, match="NaN"):
        both(edge=nesy.tuples([[0, 2], [2, 1]])).why("lit", 1)
    with pytest.raises(nesy.GroundingError, match="NaN"):
        either.query("lit", edge=apart)
