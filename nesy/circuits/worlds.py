"""Worlds from a circuit. If each node gives one term its whole share, the flow marks the leaves of one."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from nesy.circuits.circuit import Circuit, Layer
from nesy.circuits.passes import Shares, gradient, in_slices, largest, log_sum, upward

World = tuple[Tensor, Tensor]  # per instance whether it has one; [leaf, instance], which leaves hold in it
Waits = Callable[
    [Tensor], Tensor
]  # exponential draws in a tensor's shape: the largest chance / wait is a draw


def _marked(circuit: Circuit, leaves: Tensor, shares: Shares, scores: Tensor, peaks: Tensor) -> list[Tensor]:
    """`scores` are the terms, and `peaks` each node's largest. The last term that has it wins."""
    owners = circuit.on(leaves.device)[2]
    places = torch.arange(1, circuit.terms + 1, dtype=scores.dtype, device=scores.device)
    scores.eq_(peaks.index_select(0, owners)).mul_(places.unsqueeze(1))
    scores.eq_(largest(owners, scores, peaks.zero_()).index_select(0, owners))
    chosen = shares._replace(totals=[None] * circuit.depth)
    return [shares.outputs > -math.inf, gradient(circuit, leaves, chosen) > 0]


def _most(layer: Layer, terms: Tensor, nodes: Tensor) -> None:
    largest(layer.owners, terms, nodes)


def best_world(circuit: Circuit, leaves: Tensor, memory: int) -> World:
    """Each variable's largest leaf must be 0. One with no leaf marked is free to show that face."""

    def run(part: Tensor) -> list[Tensor]:
        shares = upward(circuit, part, _most, part.dtype)
        return _marked(circuit, part, shares, shares.terms[: circuit.terms], shares.values)

    possible, marked = in_slices(circuit, memory, run, leaves.detach())
    return possible[0], marked


def drawn_world(circuit: Circuit, leaves: Tensor, memory: int, waits: Waits) -> World:
    """A variable with no leaf marked is free to be drawn by its own chances."""

    def run(part: Tensor) -> list[Tensor]:
        shares = upward(circuit, part, log_sum, part.dtype)
        scores = shares.terms[: circuit.terms]
        peaks = largest(circuit.on(part.device)[2], scores.div_(waits(scores)), shares.values.zero_())
        return _marked(circuit, part, shares, scores, peaks)

    possible, marked = in_slices(circuit, memory, run, leaves.detach())
    return possible[0], marked
