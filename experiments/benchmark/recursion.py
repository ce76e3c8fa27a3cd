"""Recursive defs: a closure as a guard, and best paths."""

import math
from dataclasses import replace
from typing import Any

import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

import nesy
from experiments.benchmark import operators as op
from experiments.benchmark.case import Case, logits

DEGREE = 4


def _tree(nodes: int) -> dict[str, Any]:
    """Each node is under an earlier one, and has about log(nodes) above it."""
    children = torch.arange(1, nodes)
    parents = (torch.rand(nodes - 1, dtype=torch.float64) * children).long()
    return {"under": nesy.tuples(torch.stack([children, parents], 1)), "p": logits(nodes)}


def _closure_by_hand(d: Any) -> Tensor:
    """It may rely on the relation being a tree whose root is 0, in which no pair is found twice."""
    levels = [d.under]
    while len(last := levels[-1][levels[-1][:, 1] > 0]):
        levels.append(torch.stack([last[:, 0], d.under[last[:, 1] - 1, 1]], 1))
    low, high = torch.cat(levels).T
    return op.loss(op.forall(op.implies(d.p[low], d.p[high])))


def _graph(nodes: int, tail: Tensor, head: Tensor, mean: float) -> dict[str, Any]:
    keys = (tail * nodes + head).unique()
    opens = nesy.sigmoid((torch.randn(len(keys)) + mean).requires_grad_())
    return {"Node": nodes, "tail": keys // nodes, "head": keys % nodes, "open": opens}


def _random_graph(edges: int) -> dict[str, Any]:
    nodes = edges // DEGREE
    return _graph(nodes, torch.arange(edges) % nodes, torch.randint(nodes, (edges,)), 2)


def _grid(edges: int) -> dict[str, Any]:
    """Its best paths have hundreds of steps."""
    side = math.isqrt(edges // DEGREE) + 1
    at = torch.arange(side**2).view(side, side)
    a, b = (torch.cat([x.flatten(), y.flatten()]) for x, y in ((at[1:], at[:, 1:]), (at[:-1], at[:, :-1])))
    return _graph(side**2, torch.cat([a, b]), torch.cat([b, a]), 6)


def _dijkstra_by_hand(d: Any) -> Tensor:
    """SciPy finds the tree of best paths, and products along it double in length."""
    lengths = csr_array((-d.open.detach().double().log(), (d.tail, d.head)), shape=(d.Node, d.Node))
    before = torch.from_numpy(dijkstra(lengths, indices=0, return_predecessors=True)[1]).long()
    (last,) = (before[d.head] == d.tail).nonzero(as_tuple=True)
    truths = (torch.arange(d.Node) == 0).float().index_copy(0, d.head[last], d.open[last])
    before = before.clamp(min=0)
    while before.any():
        truths, before = truths * truths[before], before[before]
    return op.loss(op.forall(truths))


def _all_pairs_by_hand(d: Any) -> Tensor:
    """Paths double in length each round, which takes the fewest rounds."""
    path = d.e
    while ((longer := (path[:, :, None] * path).amax(1)) > path * (1 + 1e-6)).any():
        path = torch.maximum(path, longer)
    return op.loss(op.forall(path))


_CLOSURE = Case(
    "closure as a guard, kept",
    """sort Node  rel under(Node, Node)  pred p(Node)
       def below(x: Node, y: Node) = under(x, y) or exists z in Node: below(x, z) and under(z, y)
       axiom a: forall x, y in Node where below(x, y): p(x) -> p(y)""",
    _tree,
    (10**5, 10**6),
    lambda nodes: nodes * math.log(nodes),
    _closure_by_hand,
)
_ONE_SOURCE = Case(
    "best paths from one node",
    """sort Node  sort Edge  func tail(Edge): Node  func head(Edge): Node  pred open(Edge)
       def path(x: Node, y: Node) =
           x == y or exists e in Edge where head(e) == y: path(x, tail(e)) and open(e)
       axiom a: forall y in Node: path(0, y)""",
    _random_graph,
    (10**5, 10**6),
    lambda edges: edges,
    _dijkstra_by_hand,
)
CASES = [
    replace(_CLOSURE, name="closure as a guard, first call", first_call=True),
    _CLOSURE,
    _ONE_SOURCE,
    replace(_ONE_SOURCE, name=f"{_ONE_SOURCE.name}, grid", data=_grid),
    Case(
        "best paths, all pairs",
        """sort Node  pred e(Node, Node)
           def path(x: Node, y: Node) = e(x, y) or exists z in Node: path(x, z) and e(z, y)
           axiom a: forall x, y in Node: path(x, y)""",
        lambda nodes: {"e": nesy.sigmoid((2 * torch.randn(nodes, nodes) - 3).requires_grad_())},
        (300, 650),  # ten times the triples
        lambda nodes: nodes**3,
        _all_pairs_by_hand,
    ),
]
