"""Constraints of other shapes. Members are numbered at random, so no order of variables comes for free."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from random import Random
from typing import Any

import torch

import nesy
from experiments.benchmark.probability_tasks import BATCH, Task, grid_edges

COINS = "sort X  sort N  rel link(N, N)  pred on(X, N)"
DICE = "sort X  sort N  sort K  rel link(N, N)  pred on(X, N, K)"
EDGES = """
    sort X  sort N  sort E  func tail(E): N  func head(E): N  func start(X): N  func goal(X): N  pred on(X, E)
    def at(e: E, n: N) = head(e) == n or tail(e) == n
    def degree(x: X, n: N) = count(e in E where at(e, n): on(x, e))
"""
REACH = """
    def reach(x: X, n: N) = n == {} or exists e in E where at(e, n):
        on(x, e) and reach(x, head(e) + tail(e) - n)
"""
AUTOMATON = """
    sort X  sort T  sort R  func joined(R, R): R  func last(X): T  func label(X): R  pred on(X, T, R)
    def kin(x: X, t: T, r: R) = t == 0 and on(x, 0, r)
        or t > 0 and exists a, b in R where joined(a, b) == r: kin(x, t - 1, a) and on(x, t, b)
    axiom shape: forall x in X: kin(x, last(x), label(x))
"""
UP = "(forall c, d in N where link(c, d): on(x, c) -> on(x, d))"


def _shuffled(pairs: Iterable[tuple[int, int]], nodes: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    rows = torch.randperm(nodes, generator=generator)[torch.tensor(list(pairs))]
    return rows[torch.randperm(len(rows), generator=generator)]


def _task(name: str, start: str, body: str, shape: tuple[int, ...], links: Any = None) -> Task:
    data = {} if links is None else {"link": nesy.tuples(_shuffled(links, shape[0]))}
    wrapper = nesy.softmax if start is DICE else nesy.sigmoid
    return Task(name, f"{start}  axiom shape: forall x in X: {body}", shape, wrapper, data)


def _on_edges(name: str, defs: str, body: str, side: int) -> Task:
    tail, head = _shuffled(grid_edges(side), side * side).T.contiguous()
    ends = torch.rand(BATCH, side * side, generator=torch.Generator().manual_seed(0)).argsort()
    data = {"N": side * side, "tail": tail, "head": head, "start": ends[:, 0], "goal": ends[:, 1]}
    return Task(name, f"{EDGES} {defs}  axiom shape: forall x in X: {body}", (len(tail),), data=data)


def shapes() -> Iterator[Task]:
    random = Random(0)
    tree = [(child, random.randrange(child)) for child in range(1, 500)]
    extra = [(child, random.randrange(child)) for child in random.sample(range(1, 500), 40)]
    differ = "forall a, b in N, k in K where link(a, b): not (on(x, a, k) and on(x, b, k))"
    yield _task("3-colouring of a 6×6 grid", DICE, differ, (36, 3), grid_edges(6))
    yield _task("permutation of 10", DICE, "forall k in K: count(n in N: on(x, n, k)) == 1", (10, 10))
    queens = "forall a, b in N, i, j in K where a < b and (i == j or abs(i - j) == b - a):"
    yield _task("8 queens", DICE, f"{queens} not (on(x, a, i) and on(x, b, j))", (8, 8))
    rising = "forall a, b in N, i, j in K where link(a, b) and i > j: not (on(x, a, i) and on(x, b, j))"
    yield _task("50 digits in order", DICE, rising, (50, 10), [(n, n + 1) for n in range(49)])
    apart = "forall a, b in N where link(a, b): not (on(x, a) and on(x, b))"
    yield _task("independent set of a 10×10 grid", COINS, apart, (100,), grid_edges(10))
    yield _task("at most one of 100, by pairs", COINS, apart, (100,), combinations(range(100), 2))
    yield _task("500 labels with 40 second parents", COINS, UP, (500,), tree + extra)
    down = "forall d in N where (exists c in N: link(c, d)):"
    down += " on(x, d) -> count(c in N where link(c, d): on(x, c)) == 1"
    yield _task("one path down a tree of 500", COINS, f"{UP} and {down}", (500,), tree)
    yield _task("a tree of 500, at most 8 on", COINS, f"{UP} and count(c in N: on(x, c)) <= 8", (500,), tree)
    weeks = [(day, other) for day in range(84) for other in range(day, day + 7)]
    roster = "forall a in N: count(b in N where link(a, b): on(x, b)) <= 5"
    yield _task("at most 5 in any 7 of 90", COINS, roster, (90,), weeks)
    clauses = (
        " or ".join(f"{'not ' * random.randrange(2)}on(x, {n})" for n in random.sample(range(30), 3))
        for _ in range(60)
    )
    yield _task("60 random clauses over 30", COINS, " and ".join(f"({each})" for each in clauses), (30,))
    parity = "".join(f"(on(x, {n}) <-> " for n in random.sample(range(1, 64), 63)) + "on(x, 0)" + ")" * 63
    yield _task("parity of 64", COINS, parity, (64,))
    transitive = "forall a, b, c in N: on(x, a, b) and on(x, b, c) -> on(x, a, c)"
    yield _task("transitive relation on 5", "sort X  sort N  pred on(X, N, N)", transitive, (5, 5))
    yield _on_edges("perfect matching of a 8×8 grid", "", "forall n in N: degree(x, n) == 1", 8)
    yield _on_edges("5×5 grid, all connected", REACH.format(0), "forall n in N: reach(x, n)", 5)
    ends = "def end(x: X, n: N) = n == start(x) or n == goal(x)"
    route = "forall n in N: degree(x, n) == if(end(x, n), 1, 0) or degree(x, n) == if(end(x, n), 1, 2)"
    yield _on_edges("5×5 grid, degrees of each example's route", ends, route, 5)
    yield _on_edges("4×4 grid, each example's ends linked", REACH.format("start(x)"), "reach(x, goal(x))", 4)
    draw = partial(torch.randint, generator=torch.Generator().manual_seed(0))
    data = {"joined": draw(20, (20, 20)), "last": draw(1, 10, (BATCH,)), "label": draw(20, (BATCH,))}
    yield Task("up to 10 of 20 relations, composed", AUTOMATON, (10, 20), nesy.softmax, data)
