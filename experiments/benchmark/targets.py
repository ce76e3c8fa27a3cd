"""The work that the planner's rules were designed for."""

import math
from typing import Any

import ltn
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

import nesy
from experiments.benchmark import operators as op
from experiments.benchmark.case import Case, logits

BATCH = 32


def _transitive_ltn(d: Any) -> Tensor:
    x, y, z = op.variables("x y z", len(d.e))
    e = op.predicate(d.e)
    return op.ltn_loss(op.Forall([x, y, z], op.Implies(op.And(e(x, y), e(y, z)), e(x, z))))


def _labelled_ltn(d: Any) -> Tensor:
    (x,), (label,) = op.variables("x", len(d.label)), op.variables("label", d.label)
    return op.ltn_loss(op.Forall(ltn.diag(x, label), op.predicate(d.kind)(x, label)))


def _unsplit_ltn(d: Any) -> Tensor:
    x, y, z = op.variables("x y z", len(d.e))
    e = op.predicate(d.e)
    return op.ltn_loss(op.Forall([x, y, z], op.Iff(op.And(e(x, y), e(y, z)), e(x, z))))


def _unsplit_under_log(d: Any) -> Tensor:
    yes, no = logsigmoid(d.e), logsigmoid(-d.e)
    follows = (
        torch.logaddexp(torch.logaddexp(2 * no[:, :, None], 2 * no), 2 * yes[:, None]) - math.log(3)
    ) / 2
    return -(follows + op.log_or(no[:, None], yes[:, :, None] + yes)).mean()


def _cellwise_ltn(d: Any) -> Tensor:
    x, y = op.variables("x y", len(d.a))
    a, b = op.predicate(d.a), op.predicate(d.b)
    return op.ltn_loss(op.Forall([x, y], op.Iff(a(x, y), b(x, y))))


def _digits(places: list[int]) -> str:
    names = [f"d{at}" for at in range(len(places))]
    total = " + ".join(f"{place} * {name}" for place, name in zip(places, names, strict=True))
    shown = " and ".join(f"shows(e, {at}, {name})" for at, name in enumerate(names))
    return f"""
        sort Sum  sort Slot = 0..{len(places) - 1}  sort Digit = 0..9
        func total(Sum): Int
        pred shows(Sum, Slot, Digit)
        axiom adds: forall e in Sum: exists {", ".join(names)} in Digit where {total} == total(e): {shown}"""


def _digit_data(places: list[int], batch: int) -> dict[str, Any]:
    total = (torch.randint(10, (batch, len(places))) * torch.tensor(places)).sum(1)
    return {"total": total, "shows": logits(batch, len(places), 10, wrap=nesy.softmax)}


def _two_digits_by_hand(d: Any) -> Tensor:
    a, b, c, e = (d.shows[:, at].view(-1, *[10 if at == dim else 1 for dim in range(4)]) for at in range(4))
    numbers = torch.arange(100)
    sums = (numbers[:, None] + numbers).view(10, 10, 10, 10)
    return op.loss(op.forall(op.exists(a * b * c * e, sums == d.total.view(-1, 1, 1, 1, 1), (1, 2, 3, 4))))


def _two_digits_ltn(d: Any) -> Tensor:
    (e,), digits = op.variables("e", len(d.total)), op.variables("a b c d", 10)
    a, b, c, f = (op.predicate(d.shows[:, at])(e, digit) for at, digit in enumerate(digits))
    adds = op.Exists(
        digits,
        op.And(op.And(a, b), op.And(c, f)),
        cond_vars=[*digits, e],
        cond_fn=lambda a, b, c, f, e: 10 * a.value + b.value + 10 * c.value + f.value == d.total[e.value],
    )
    return op.ltn_loss(op.Forall(e, adds))


def _edges(edges: int) -> dict[str, Any]:
    """A quarter as many nodes as edges, so the join has four times as many tuples as either relation."""
    nodes = edges // 4
    keys = {name: torch.randint(nodes**2, (edges,)).unique() for name in ("r", "s")}
    relations = {name: nesy.tuples(torch.stack([key // nodes, key % nodes], 1)) for name, key in keys.items()}
    return {"p": logits(nodes), "q": logits(nodes), **relations}


def _join_by_hand(d: Any) -> Tensor:
    """It may rely on the edges being sorted and distinct."""
    degree = torch.bincount(d.s[:, 0], minlength=len(d.p))
    counts, first = degree[d.r[:, 1]], (degree.cumsum(0) - degree)[d.r[:, 1]]
    left = torch.repeat_interleave(counts)
    right = torch.arange(len(left)) + (first - counts.cumsum(0) + counts)[left]
    return op.loss(op.forall(op.implies(d.p[d.r[left, 0]], d.q[d.s[right, 1]])))


TWO_DIGITS, THIRTY_DIGITS = [10, 1, 10, 1], [1] * 30
ONE_RELATION = "sort A  pred e(A, A)  axiom a: forall x, y, z in A: "

CASES = [
    Case(
        "transitivity",
        ONE_RELATION + "e(x, y) and e(y, z) -> e(x, z)",
        lambda n: {"e": logits(n, n)},
        (20, 100, 250, 2000),
        lambda n: n**3,
        lambda d: op.loss(op.forall(op.implies(d.e[:, :, None] * d.e, d.e[:, None]))),
        _transitive_ltn,
        gpu_sizes=(250, 800, 2000),
    ),
    Case(
        "three variables, no split",
        ONE_RELATION + "e(x, y) and e(y, z) <-> e(x, z)",
        lambda n: {"e": logits(n, n)},
        (20, 100, 250, 1000),
        lambda n: n**3,
        lambda d: op.loss(op.forall(op.iff(d.e[:, :, None] * d.e, d.e[:, None]))),
        _unsplit_ltn,
        gpu_sizes=(250, 800, 2000),
    ),
    Case(
        "three variables, no split, log",
        ONE_RELATION + "e(x, y) and e(y, z) <-> e(x, z)",
        lambda n: {"e": logits(n, n)},
        (100, 250),
        lambda n: n**3,
        _unsplit_under_log,
        semantics="log",
    ),
    Case(
        "two tables, cell by cell",
        "sort A  pred a(A, A)  pred b(A, A)  axiom a: forall x, y in A: a(x, y) <-> b(x, y)",
        lambda n: {"a": logits(n, n), "b": logits(n, n)},
        (300, 1000, 3000),
        lambda n: n**2,
        lambda d: op.loss(op.forall(op.iff(d.a, d.b))),
        _cellwise_ltn,
        gpu_sizes=(10_000,),
    ),
    Case(
        "two-digit addition",
        _digits(TWO_DIGITS),
        lambda batch: _digit_data(TWO_DIGITS, batch),
        (BATCH, 512),
        lambda batch: batch * 10**4,
        _two_digits_by_hand,
        _two_digits_ltn,
        gpu_sizes=(BATCH, 8192),
    ),
    Case(
        "sum of 30 digits, log",
        _digits(THIRTY_DIGITS),
        lambda batch: _digit_data(THIRTY_DIGITS, batch),
        (BATCH,),
        lambda batch: batch * 1e30,
        semantics="log",
    ),
    Case(
        "two joined relations",
        """sort N  rel r(N, N)  rel s(N, N)  pred p(N)  pred q(N)
           axiom a: forall x, y, z in N where r(x, y) and s(y, z): p(x) -> q(z)""",
        _edges,
        (10**4, 10**5, 10**6, 4 * 10**6),
        lambda edges: 4 * edges,
        _join_by_hand,
        gpu_sizes=(10**6, 10**7),
    ),
    Case(
        "one labelled axiom",
        "sort X  sort C  func label(X): C  pred kind(X, C)  axiom a: forall x in X: kind(x, label(x))",
        lambda n: {"label": torch.randint(3, (n,)), "kind": logits(n, 3, wrap=nesy.softmax)},
        (64,),
        lambda n: n,
        lambda d: op.loss(op.forall(d.kind[torch.arange(len(d.label)), d.label])),
        _labelled_ltn,
    ),
]
