"""Formulas of other shapes, of about a million tuples each, with tensors and with networks as groundings."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

import nesy
from experiments.benchmark import operators as op
from experiments.benchmark.case import Baseline, Case, logits
from experiments.benchmark.operators import And, Exists, Forall, Iff, Implies, Not, Or

N = 100
DECLARATIONS = """
    sort A
    pred a(A, A)  pred b(A, A)  pred c(A, A)  pred p(A)
    rel r(A, A)  rel few(A, A)  rel s(A)
    func at(A): Vector  func f(A): A
"""


def _data(n: int) -> dict[str, Any]:
    crisp = {"r": torch.rand(n, n) < 0.5, "few": torch.rand(n, n) < 0.05, "s": torch.rand(n) < 0.3}
    terms = {"at": torch.rand(n, 3), "f": torch.randint(n, (n,))}
    return {name: logits(n, n) for name in "abc"} | {"p": logits(n)} | crisp | terms


def _shape(name: str, formula: str, by_hand: Baseline, ltn: Any, size: int = N, power: int = 3) -> Case:
    kb = f"{DECLARATIONS} axiom shape: {formula}"
    used = nesy.parse(kb).compile().needs

    def with_ltn(d: Any) -> Tensor:
        predicates = {
            name.upper(): op.predicate(getattr(d, name)) for name in used if name in ("a", "b", "c", "p")
        }
        members = len(getattr(d, used[0]))
        return op.ltn_loss(ltn(SimpleNamespace(**vars(d) | predicates), *op.variables("x y z w", members)))

    def data(n: int) -> dict[str, Any]:
        return {name: given for name, given in _data(n).items() if name in used}

    if ltn is None:
        return Case(name, kb, data, (size,), lambda n: n**power, lambda d: -by_hand(d), None, "log")
    return Case(name, kb, data, (size,), lambda n: n**power, lambda d: op.loss(by_hand(d)), with_ltn)


def xy(table: Tensor) -> Tensor:
    return table[:, :, None]


def xz(table: Tensor) -> Tensor:
    return table[:, None]


def _near(d: Any) -> Tensor:
    return torch.cdist(d.at, d.at, compute_mode="donot_use_mm_for_euclid_dist") < 0.4


def _apart(d: Any) -> Tensor:
    return ~torch.eye(len(d.a), dtype=torch.bool)


TENSOR_CASES = [
    _shape(
        "hierarchy",
        "forall x, y, z in A where few(y, z): a(x, y) -> a(x, z)",
        lambda d: op.forall(op.implies(xy(d.a), xz(d.a)), d.few),
        lambda d, x, y, z, w: Forall([x, y, z], Implies(d.A(x, y), d.A(x, z)), **op.where(d.few, y, z)),
    ),
    _shape(
        "mutual exclusion",
        "forall x, y, z in A where y != z: not (a(x, y) and a(x, z))",
        lambda d: op.forall(1 - xy(d.a) * xz(d.a), _apart(d)),
        lambda d, x, y, z, w: Forall([x, y, z], Not(And(d.A(x, y), d.A(x, z))), **op.where(_apart(d), y, z)),
    ),
    _shape(
        "composed relation",
        "forall x, z in A: c(x, z) <-> exists y in A: a(x, y) and b(y, z)",
        lambda d: op.forall(op.iff(d.c, op.exists(xy(d.a) * d.b, dim=1))),
        lambda d, x, y, z, w: Forall([x, z], Iff(d.C(x, z), Exists(y, And(d.A(x, y), d.B(y, z))))),
    ),
    _shape(
        "guarded witness",
        "forall x, z in A where r(x, z): exists y in A where s(y): a(x, y) and not b(y, z)",
        lambda d: op.forall(op.exists(xy(d.a) * (1 - d.b), d.s[:, None], 1), d.r),
        lambda d, x, y, z, w: Forall(
            [x, z], Exists(y, And(d.A(x, y), Not(d.B(y, z))), **op.where(d.s, y)), **op.where(d.r, x, z)
        ),
    ),
    _shape(
        "three nested quantifiers",
        "forall x in A: p(x) -> exists y in A: a(x, y) and forall z in A: b(y, z) -> c(x, z)",
        lambda d: op.forall(
            op.implies(d.p, op.exists(d.a * op.forall(op.implies(d.b, xz(d.c)), dim=2), dim=1))
        ),
        lambda d, x, y, z, w: Forall(
            x, Implies(d.P(x), Exists(y, And(d.A(x, y), Forall(z, Implies(d.B(y, z), d.C(x, z))))))
        ),
    ),
    _shape(
        "cycle of four",
        "not exists x, y, z, w in A: a(x, y) and b(y, z) and c(z, w) and a(w, x)",
        lambda d: 1 - op.exists((xy(d.a) * d.b)[..., None] * d.c * d.a.T[:, None, None]),
        lambda d, x, y, z, w: Not(
            Exists([x, y, z, w], And(And(d.A(x, y), d.B(y, z)), And(d.C(z, w), d.A(w, x))))
        ),
        size=32,
        power=4,
    ),
    _shape(
        "`or` in the guard",
        "forall x, y, z in A where few(x, y) or r(y, z): a(x, y) and b(y, z) -> p(z)",
        lambda d: op.forall(op.implies(xy(d.a) * d.b, d.p), xy(d.few) | d.r),
        lambda d, x, y, z, w: Forall(
            [x, y, z], Implies(And(d.A(x, y), d.B(y, z)), d.P(z)), **op.where(xy(d.few) | d.r, x, y, z)
        ),
    ),
    _shape(
        "ordered triples",
        "forall x, y, z in A where x < y and y < z: a(x, y) and a(y, z) -> a(x, z) or p(y)",
        lambda d: op.forall(
            op.implies(xy(d.a) * d.a, op.either(xz(d.a), d.p[:, None])),
            xy(_apart(d).triu()) & _apart(d).triu(),
        ),
        lambda d, x, y, z, w: Forall(
            [x, y, z],
            Implies(And(d.A(x, y), d.A(y, z)), Or(d.A(x, z), d.P(y))),
            cond_vars=[x, y, z],
            cond_fn=lambda x, y, z: (x.value < y.value) & (y.value < z.value),
        ),
    ),
    _shape(
        "neighbours agree",
        "forall x, y, z in A where dist(at(x), at(y)) < 0.4: a(x, z) <-> a(y, z)",
        lambda d: op.forall(op.iff(xz(d.a), d.a), xy(_near(d))),
        lambda d, x, y, z, w: Forall([x, y, z], Iff(d.A(x, z), d.A(y, z)), **op.where(_near(d), x, y)),
    ),
    _shape(
        "dense guard, no split",
        "forall x, y, z in A where x != y: a(x, y) -> b(x, z) and c(y, z)",
        lambda d: op.forall(op.implies(xy(d.a), xz(d.b) * d.c), xy(_apart(d))),
        lambda d, x, y, z, w: Forall(
            [x, y, z], Implies(d.A(x, y), And(d.B(x, z), d.C(y, z))), **op.where(_apart(d), x, y)
        ),
    ),
    _shape(
        "few labelled pairs",
        "forall x, y in A where few(x, y): a(x, y) and not b(y, x)",
        lambda d: op.forall(d.a * (1 - d.b.T), d.few),
        lambda d, x, y, z, w: Forall([x, y], And(d.A(x, y), Not(d.B(y, x))), **op.where(d.few, x, y)),
        size=1000,
        power=2,
    ),
    _shape(
        "equal keys",
        "forall x, y, z in A where f(x) == f(y): exists w in A: a(x, w) and b(y, w) or c(z, w)",
        lambda d: op.forall(
            op.exists(op.either((xz(d.a) * d.b)[:, :, None], d.c), dim=3), xy(d.f[:, None] == d.f)
        ),
        lambda d, x, y, z, w: Forall(
            [x, y, z],
            Exists(w, Or(And(d.A(x, w), d.B(y, w)), d.C(z, w))),
            **op.where(d.f[:, None] == d.f, x, y),
        ),
        size=32,
        power=4,
    ),
    _shape(
        "composed relation, log",
        "forall x, z in A: exists y in A: a(x, y) and b(y, z)",
        lambda d: op.log_exists(xy(logsigmoid(d.a)) + logsigmoid(d.b), None, 1).mean(),
        None,
    ),
    _shape(
        "two-literal clause, log",
        "forall x, y, z in A: a(x, y) -> b(y, z)",
        lambda d: op.log_or(xy(logsigmoid(-d.a)), logsigmoid(d.b)).mean(),
        None,
    ),
]
CASES = TENSOR_CASES + [replace(case, name=f"{case.name}, networks", networks=True) for case in TENSOR_CASES]
