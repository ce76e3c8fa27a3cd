"""Learned counts, and guards whose pairs are never listed whole."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

import nesy
from experiments.benchmark import operators as op
from experiments.benchmark.case import Case, logits

BATCH, MOST = 64, 10


def _rare_atoms(atoms: int) -> dict[str, Any]:
    """About ten of them hold, so that the chance is one that `product` can train."""
    return {"on": nesy.sigmoid((torch.randn(BATCH, atoms) + torch.tensor(6 / atoms).log()).requires_grad_())}


def _count_by_hand(d: Any) -> Tensor:
    chances = pad(torch.ones(BATCH, 1), (0, MOST))
    for truth in d.on.T[..., None]:
        chances = torch.lerp(chances, pad(chances[:, :-1], (1, 0)), truth)
    return op.loss(op.forall(chances.sum(1)))


def _count_by_hand_log(d: Any) -> Tensor:
    never = -1e30  # with −∞, `logaddexp` has a NaN gradient
    chances = pad(torch.zeros(BATCH, 1), (0, MOST), value=never)
    for yes, no in zip(logsigmoid(d.on).T[..., None], logsigmoid(-d.on).T[..., None], strict=True):
        chances = torch.logaddexp(chances + no, pad(chances[:, :-1], (1, 0), value=never) + yes)
    return -chances.logsumexp(1).mean()


def _hub(edges: int) -> dict[str, Any]:
    out = pad(torch.arange(1, edges // 2 + 1)[:, None], (1, 0))
    return {"r": nesy.tuples(torch.cat([out, out.flip(1)])), "p": logits(edges // 2 + 1)}


_COUNT = Case(
    "at most 10 atoms",
    f"sort X  sort T  pred on(X, T)  axiom a: forall x in X: count(t in T: on(x, t)) <= {MOST}",
    _rare_atoms,
    (1000, 10_000),
    lambda atoms: BATCH * atoms * MOST,
    _count_by_hand,
)
CASES = [
    _COUNT,
    replace(
        _COUNT,
        name=f"{_COUNT.name}, log",
        data=lambda atoms: {"on": logits(BATCH, atoms)},
        by_hand=_count_by_hand_log,
        semantics="log",
    ),
    Case(
        "window of a param's width",
        "sort T  param w = 5  pred p(T)  axiom a: forall t, u in T where t <= u and u <= t + w: p(t) -> p(u)",
        lambda n: {"p": logits(n)},
        (10**5, 10**6),
        lambda n: n**2,
    ),
    Case(
        "join through a hub",
        "sort A rel r(A, A) pred p(A) axiom a: forall x, y, z in A where r(x, y) and r(y, z): p(x) -> p(z)",
        _hub,
        (22_000,),
        lambda edges: edges**2 / 4,
    ),
    Case(
        "join through a hub, no split",
        "sort A rel r(A, A) pred p(A) axiom a: forall x, y, z in A where r(x, y) and r(y, z): p(x) <-> p(z)",
        _hub,
        (22_000,),
        lambda edges: edges**2 / 4,
    ),
]
