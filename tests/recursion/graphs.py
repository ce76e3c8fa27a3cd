"""Knowledge bases and graphs for the tests of fixed points."""

import torch

import nesy

GRAPH = "sort N  rel edge(N, N)  rel start(N)  pred open(N, N)  pred p(N)\n"
CLOSURES = {
    "left": "{0}(x, y) or exists z in N: path(x, z) and {0}(z, y)",
    "right": "{0}(x, y) or exists z in N: {0}(x, z) and path(z, y)",
    "doubling": "{0}(x, y) or exists z in N: path(x, z) and path(z, y)",
    "reflexive left": "x == y or exists z in N: path(x, z) and {0}(z, y)",
    "reflexive right": "x == y or exists z in N: {0}(x, z) and path(z, y)",
}


def closure(axiom, link="edge", shape="left"):
    return nesy.parse(
        f"""{GRAPH}def road(x: N, y: N) = edge(x, y) and open(x, y)
        def path(x: N, y: N) = {CLOSURES[shape].format(link)}
        axiom a: {axiom}"""
    )


def chain(nodes):
    return torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)], 1)


def random_edges(nodes, degree):
    return torch.randint(nodes, (degree * nodes, 2)).unique(dim=0)
