"""A rule over three variables of a large sort, on a draw of its tuples."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from experiments.benchmark import operators as op
from experiments.benchmark.case import EMBEDDING, HIDDEN, Case

SAMPLE = 4096
ENTITIES = 14_541  # of FB15k-237


class Link(nn.Module):
    """Its embeddings have sparse gradients, so that a step does not touch every entity."""

    def __init__(self, entities: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(entities, EMBEDDING, sparse=True)
        self.layers = nn.Sequential(nn.Linear(2 * EMBEDDING, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.layers(torch.cat([self.embed(x), self.embed(y)], 1))[:, 0].sigmoid()


def _by_hand(d: Any) -> Tensor:
    if d.Entity**3 <= SAMPLE:
        x, y, z = torch.cartesian_prod(*[torch.arange(d.Entity)] * 3).T
    else:
        x, y, z = (torch.randint(1 << 62, (SAMPLE,)) % d.Entity for _ in range(3))
    return op.loss(op.forall(op.implies(d.born(x, y) * d.within(y, z), d.citizen(x, z))))


def _rule(guard: str) -> str:
    return f"""
    sort Entity  pred born(Entity, Entity)  pred within(Entity, Entity)  pred citizen(Entity, Entity)
    axiom a: forall[sample = {SAMPLE}] x, y, z in Entity {guard}:
        born(x, y) and within(y, z) -> citizen(x, z)"""


PLAIN = Case(
    "sampled rule, networks",
    _rule(""),
    lambda n: {"Entity": n} | {name: Link(n) for name in ("born", "within", "citizen")},
    (ENTITIES, 10 * ENTITIES),
    lambda _: SAMPLE,
    _by_hand,
    draws=True,
)
CASES = [
    PLAIN,
    replace(PLAIN, name="sampled rule, guarded", kb=_rule("where x != y and y != z"), by_hand=None),
]
