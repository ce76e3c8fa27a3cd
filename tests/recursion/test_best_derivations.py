"""Values and gradients of fuzzy recursive defs, at sizes that the oracle cannot enumerate."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import nesy
from nesy.fixpoints.joining import Join
from nesy.planner import Costs
from tests.recursion.graphs import CLOSURES, GRAPH, chain, closure, random_edges

NODES = 5000  # all pairs would be past the limit


@pytest.mark.parametrize("shape", CLOSURES)
@pytest.mark.parametrize("towards", [False, True])
def test_paths_of_one_node_are_dijkstras_whichever_way_they_are_written(shape, towards, searches):
    edges = torch.cat([random_edges(NODES, 3), chain(NODES), chain(NODES).flip(1)]).unique(dim=0)
    lengths = torch.rand(len(edges), dtype=torch.float64).requires_grad_()
    keys = edges[:, 0] * NODES + edges[:, 1]
    opens = nesy.log_truth(lambda x, y: -lengths[torch.searchsorted(keys, x * NODES + y)])
    asked = "path(y, 0)" if towards else "path(0, y)"
    theory = closure(f"forall y in N where y > 0: {asked}", "road", shape).compile("log")
    loss = theory(N=NODES, edge=nesy.tuples(edges), open=opens, p=torch.rand(NODES).double()).loss
    loss.backward()

    graph = csr_array((lengths.detach(), tuple((edges.T.flip(0) if towards else edges.T).numpy())))
    distances = dijkstra(graph, indices=0)
    assert loss.item() == pytest.approx(distances[1:].mean(), rel=1e-9)
    # One edge leads to each node, and the loss is linear in their lengths.
    assert lengths.grad.count_nonzero() == NODES - 1
    assert (lengths.grad @ lengths).item() == pytest.approx(loss.item(), rel=1e-9)
    assert searches[0].cells.count < 3 * len(edges)


def by_rounds(conjunction, links):
    path = links
    for _ in range(links.shape[-1]):
        longer = conjunction(path[..., None], links[..., None, :, :]).amax(-2)
        path = torch.where(longer > path, longer, path)
    return path


@pytest.mark.parametrize("semantics", [nesy.Product(), nesy.Lukasiewicz(), nesy.Godel()], ids=repr)
@pytest.mark.parametrize("chunk", [50, Costs.cpu_chunk])
def test_dense_batches_are_matrix_products_with_the_same_gradients(semantics, chunk, monkeypatch):
    products, product = [], Join._product
    monkeypatch.setattr(Join, "_product", lambda *given: products.append(1) or product(*given))
    kb = nesy.parse(
        """sort G  sort N  pred e(G, N, N)
        def path(g: G, x: N, y: N) = e(g, x, y) or exists z in N: path(g, x, z) and e(g, z, y)"""
    )
    theory, links = kb.compile(semantics), (torch.rand(3, 16, 16, dtype=torch.float64) ** 2).requires_grad_()
    theory.costs = Costs(cpu_chunk=chunk)
    weights, found, wanted = (
        torch.rand_like(links),
        theory.query("path", e=links),
        by_rounds(semantics.conjunction, links),
    )
    assert products
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(x, links, weights)[0] for x in (found, wanted)))


@pytest.mark.parametrize("semantics", ["product", "log", "lukasiewicz", "godel"])
def test_a_cycle_of_truth_one_leaves_the_gradient_to_its_entrance(semantics):
    kb = nesy.parse(GRAPH + "def lit(y: N) = p(y) or exists z in N: lit(z) and open(z, y)")
    ring = torch.eye(6).roll(1, 1)
    entrance = torch.tensor([0, 0, 0.3, 0, 0, 0], requires_grad=True)
    lit = kb.compile(semantics).query("lit", p=entrance, open=ring)
    assert lit.tolist() == pytest.approx([0.3] * 6)
    assert torch.autograd.grad(lit.sum(), entrance)[0].tolist() == pytest.approx([0, 0, 6, 0, 0, 0])


def test_a_minimum_that_passes_to_another_tuple_takes_its_gradient_along():
    """Task 0 is at first as ready as task 1, which then improves."""
    kb = nesy.parse(
        GRAPH
        + """def ready(t: N) = p(t) or (start(t) and forall u in N where edge(t, u): ready(u))
            or exists u in N: open(t, u) and ready(u)"""
    )
    p, opens = torch.tensor([0, 0.4, 0.4, 0, 0, 0.9], requires_grad=True), torch.zeros(6, 6)
    opens[1, 3] = opens[3, 4] = opens[4, 5] = 1
    given = {"edge": nesy.tuples([[0, 1], [0, 2]]), "start": torch.arange(6) == 0, "open": opens}
    ready = kb.compile().query("ready", p=p, **given)
    assert torch.autograd.grad(ready[0], p)[0].tolist() == [0, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("shape", ["left", "doubling"])
def test_second_derivatives(shape):
    theory = closure("forall x, y in N: path(x, y)", "open", shape).compile()
    logits = torch.randn(4, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: theory.query("path", open=nesy.sigmoid(x)), logits)


def test_the_weights_of_a_semantics_get_their_gradient():
    class Hamacher(nesy.Semantics):
        laws = nesy.T_NORM_LAWS

        def __init__(self, gamma):
            self.gamma = gamma

        def conjunction(self, a, b):
            return a * b / (self.gamma + (1 - self.gamma) * (a + b - a * b))

    kb, links = closure("true", "open"), torch.rand(5, 5, dtype=torch.float64)
    gamma = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: kb.compile(Hamacher(x)).query("path", open=links), gamma)


def test_backward_keeps_no_more_for_more_rounds():
    def saved(links):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            closure("true", "open").compile().query("path", open=links.requires_grad_())
        return sum(sizes)

    one_round, ring = torch.full((40, 40), 0.5), torch.eye(40).roll(1, 1) * 0.98 + 0.01
    assert saved(ring) == saved(one_round) > 0


def test_a_chain_that_improves_everywhere_each_round_takes_linear_work(searches, monkeypatch):
    """Every node is a worse start than the one before it: all at once, each would improve n / 2 times."""
    monkeypatch.setattr("nesy.fixpoints.agenda.FEW", 4)
    kb = nesy.parse(GRAPH + "def lit(y: N) = p(y) or exists z in N where edge(z, y): lit(z)")
    for nodes in (500, 2000):
        lit = kb.compile().query("lit", p=torch.linspace(0.9, 0.1, nodes), edge=nesy.tuples(chain(nodes)))
        assert np.allclose(lit, 0.9)
    assert searches[1].work < 5 * searches[0].work


@pytest.mark.parametrize(
    "step", ["(road(z, y) or road(y, z))", "(exists k in K: edge(z, y) and open(z, y) or road(y, z))"]
)
def test_a_sparse_relation_guards_a_step_from_inside_an_or(step):
    kb = nesy.parse(f"""{GRAPH} sort K = 0..0  def road(x: N, y: N) = edge(x, y) and open(x, y)
        def reached(y: N) = y == 50 or exists z in N: reached(z) and {step}""")
    halves = {"edge": nesy.tuples(chain(100)), "open": lambda x, y: torch.full(x.shape, 0.5)}
    found = kb.compile().query("reached", N=100_000, **halves)
    torch.testing.assert_close(found[:100], 0.5 ** (torch.arange(100) - 50).abs(), atol=0, rtol=1e-5)
    assert not found[100:].any()


@pytest.mark.parametrize("near", ["abs(i - k) + abs(j - l) == 1", "abs(i - k) <= 1 and abs(j - l) <= 1"])
def test_a_path_through_a_grid_visits_only_neighbours(near, searches):
    kb = nesy.parse(f"""sort B  sort S  pred free(B, S, S)
        def path(b: B, i: S, j: S) =
            free(b, i, j) and (i + j == 0 or exists k, l in S where {near}: path(b, k, l))""")
    found = kb.compile().query("path", free=torch.full((4, 16, 16), 0.9))
    i, j = torch.arange(16)[:, None], torch.arange(16)
    steps = i + j if "+" in near else i.maximum(j)
    torch.testing.assert_close(found, (0.9 ** (steps + 1)).expand(4, 16, 16))
    assert searches[0].cells.count < 8 * found.numel()


@pytest.mark.parametrize("link", ["road", "edge"])
def test_a_premise_limits_the_members_asked_in_a_call_and_in_its_report(link, searches):
    theory = closure("forall x, y in N: start(x) -> path(x, y)", link).compile()
    result = theory(
        start=torch.arange(NODES) == NODES - 50,
        edge=nesy.tuples(chain(NODES)),
        open=lambda x, y: torch.full(x.shape, 0.9),
    )
    assert result.report(worst=0).axioms["a"].classically_true == pytest.approx(
        1 - (NODES - 49) / NODES**2, abs=1e-12
    )
    assert max(search.cells.count for search in searches) < 3 * NODES
