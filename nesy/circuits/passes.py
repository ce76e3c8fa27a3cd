"""Running a circuit on a batch. Leaves are logarithms, [leaf, instance]; half as many are logits of coins.

An upward pass gives each node its value, and each term its share of that. The downward pass sends flow
along those shares, and what reaches the leaves is the gradient.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nesy.circuits import coins
from nesy.circuits.circuit import Circuit, Layer
from nesy.circuits.sums import FIRST_LEAF, ONE, ZERO
from nesy.errors import NesyError
from nesy.kernels.basics import in_type, widest

# Products of chances need no exp or log, but they underflow. Each is tried before logarithms.
PLAIN_TYPES = (torch.float32, torch.float64)
MARGIN = 1e7  # of an output over all that underflow can have taken from it
CACHED_CELLS = 1 << 21

Fold = Callable[[Layer, Tensor, Tensor], Tensor | None]


class Shares(NamedTuple):
    """A term's share of its node is `terms / totals`."""

    outputs: Tensor
    terms: Tensor  # with room for a row per output
    totals: list[Tensor | None]  # per layer; None for 1
    values: Tensor  # of all nodes
    chances: Tensor | None  # of the leaves, if the pass used those


def _bags(rows: Tensor, members: Tensor, starts: Tensor) -> Tensor:
    """Per start, the sum of a run of `rows[members]`."""
    return torch.embedding_bag(rows, members, starts, False, 0, False, None, True)[0]


def upward(circuit: Circuit, leaves: Tensor, fold: Fold, dtype: torch.dtype) -> Shares:
    """`fold` sets a layer's nodes from its terms, and turns those into shares."""
    (_, *layers), outputs, _ = circuit.on(leaves.device)
    plain = fold is _sum
    values = leaves.new_empty((circuit.nodes, leaves.shape[1]), dtype=dtype)
    terms = leaves.new_empty((circuit.terms + circuit.outputs, leaves.shape[1]), dtype=dtype)
    first, *nodes = (values if plain else values.fill_(-math.inf)).split_with_sizes(circuit.node_counts)
    first[ZERO], first[ONE] = (0, 1) if plain else (-math.inf, 0)
    first = first[FIRST_LEAF:]
    if len(leaves) < circuit.leaves:
        (coins.write_chances if plain else coins.write_logs)(leaves, first[::2], first[1::2])
    elif plain:
        _exp(first.copy_(leaves))
    else:
        first.copy_(leaves)
    times = torch.mul if plain else torch.add
    totals = []
    for layer, own, products in zip(layers, nodes, _by_layer(circuit, terms), strict=False):
        times(values.index_select(0, layer.left), values.index_select(0, layer.right), out=products)
        totals.append(fold(layer, products, own))
    outputs = values.index_select(0, outputs)
    if plain:
        values[FIRST_LEAF + circuit.leaves :].clamp_(min=torch.finfo(values.dtype).tiny)
    return Shares(outputs, terms, totals, values, first if plain else None)


def _exp(logs: Tensor) -> Tensor:
    """In place. It is many times slower where it underflows, so the last few binades are given up."""
    least = torch.finfo(logs.dtype).tiny * 8
    return torch.threshold_(logs.clamp_(min=math.log(least)).exp_(), 2 * least, 0)


def _by_layer(circuit: Circuit, terms: Tensor) -> tuple[Tensor, ...]:
    return terms.split_with_sizes([*circuit.term_counts[1:], circuit.outputs])


def _downward(circuit: Circuit, shares: Shares, flow: Tensor) -> Tensor:
    """From the flow into each output, that into each leaf. It uses the shares up."""
    (first, *layers), *_ = circuit.on(flow.device)
    *by_layer, at_outputs = _by_layer(circuit, shares.terms)
    at_outputs.copy_(flow)
    for layer, terms, totals in zip(layers[::-1], by_layer[::-1], shares.totals[::-1], strict=True):
        flow = _bags(shares.terms, layer.uses, layer.use_starts)
        terms.mul_((flow if totals is None else flow.div_(totals)).index_select(0, layer.owners))
    return _bags(shares.terms, first.uses, first.use_starts)[FIRST_LEAF:]


def _sum(layer: Layer, terms: Tensor, nodes: Tensor) -> Tensor:
    if terms.is_cpu and terms.dtype is torch.float64:  # for which bags have no quick kernel
        return nodes.zero_().index_add_(0, layer.owners, terms)
    return nodes.copy_(_bags(terms, layer.terms, layer.term_starts))


def largest(owners: Tensor, terms: Tensor, nodes: Tensor) -> Tensor:
    """Raises each node to the largest of its terms."""
    return nodes.scatter_reduce_(0, owners.unsqueeze(1).expand_as(terms), terms, "amax")


def log_sum(layer: Layer, terms: Tensor, nodes: Tensor) -> Tensor | None:
    if len(terms) == len(nodes):
        nodes.copy_(terms)
        terms.fill_(1)
        return None
    peaks = largest(layer.owners, terms, nodes).clamp(min=torch.finfo(terms.dtype).min)
    _exp(terms.sub_(peaks.index_select(0, layer.owners)))
    totals = _sum(layer, terms, peaks).clamp_(min=1)  # only the impossible have less, and log is slow at 0
    nodes.add_(totals.log())
    return totals


def _summed(circuit: Circuit, leaves: Tensor) -> Shares:
    """The outputs are logarithms. No node exceeds 1, so underflow takes at most `tiny` for each term."""
    while leaves.is_cpu and circuit.precision < len(PLAIN_TYPES):
        dtype = torch.promote_types(PLAIN_TYPES[circuit.precision], leaves.dtype)
        shares = upward(circuit, leaves, _sum, dtype)
        if not shares.outputs.min().item() < _floor(circuit, dtype):
            shares.outputs.log_()
            return shares
        circuit.precision += 1
    shares = upward(circuit, leaves, log_sum, leaves.dtype if leaves.is_cpu else widest(leaves))
    if leaves.is_cpu and shares.outputs.min().item() > math.log(_floor(circuit, torch.float64)) / 2:
        circuit.precision = max(len(PLAIN_TYPES) - 1, 0)
    return shares


def _floor(circuit: Circuit, dtype: torch.dtype) -> float:
    return torch.finfo(dtype).tiny * MARGIN * (circuit.terms + 1)


def in_slices(circuit: Circuit, memory: int, run: Callable[..., list[Tensor]], *tensors: Tensor) -> Any:
    rows = 2 * circuit.nodes + 3 * circuit.terms
    step = max(memory // 8 // rows, 1)
    if tensors[0].is_cpu:
        step = min(step, max(CACHED_CELLS // rows, 64))
    if step >= tensors[0].shape[1]:
        return run(*tensors)
    parts = [run(*part) for part in zip(*(tensor.split(step, 1) for tensor in tensors), strict=True)]
    return [torch.cat(row, 1) for row in zip(*parts, strict=True)]


def gradient(circuit: Circuit, leaves: Tensor, shares: Shares, flow: Tensor | None = None) -> Tensor:
    """What is impossible has no gradient."""
    possible = shares.outputs > -math.inf
    if shares.chances is not None and shares.terms.dtype is not leaves.dtype:  # shares need no wide range
        terms, totals = (
            leaves.new_empty(shares.terms.shape),
            shares.values.index_select(0, circuit.on(leaves.device)[2]),
        )
        torch.div(shares.terms[: circuit.terms], totals, out=terms[: circuit.terms])
        shares = shares._replace(terms=terms, totals=[None] * circuit.depth, chances=None)
    flow = _downward(circuit, shares, possible if flow is None else flow.where(possible, 0))
    if len(leaves) == circuit.leaves:
        return flow
    known = shares.chances
    return coins.by_logits(
        flow[::2], flow[1::2], coins.chances_of(leaves) if known is None else (known[::2], known[1::2])
    )


class _LogProbabilities(torch.autograd.Function):
    """No term outlives its slice: one output's gradient is taken at once, and many run upward again."""

    @staticmethod
    def forward(ctx: Any, leaves: Tensor, circuit: Circuit, memory: int) -> Tensor:
        ctx.circuit, ctx.memory = circuit, memory
        at_once = circuit.outputs == 1 and ctx.needs_input_grad[0]

        def run(part: Tensor) -> list[Tensor]:
            shares = _summed(circuit, part)
            found = [shares.outputs, gradient(circuit, part, shares)] if at_once else [shares.outputs]
            return [in_type(tensor, part.dtype) for tensor in found]

        outputs, *gradients = in_slices(circuit, memory, run, leaves)
        ctx.save_for_backward(gradients[0] if at_once else leaves)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        if torch.is_grad_enabled():  # `once_differentiable` would take the second derivative for 0
            raise NesyError(
                "a circuit of the semantics `probability` has no second derivative. "
                "Leave out `create_graph=True`, or use the semantics `log`."
            )
        circuit, (saved,) = ctx.circuit, ctx.saved_tensors
        if circuit.outputs == 1:
            return saved * grad, None, None

        def run(part: Tensor, flow: Tensor) -> list[Tensor]:
            return [gradient(circuit, part, _summed(circuit, part), flow).to(part.dtype)]

        return in_slices(circuit, ctx.memory, run, saved, grad)[0], None, None


def log_probabilities(circuit: Circuit, leaves: Tensor, memory: int) -> Tensor:
    """[output, instance]"""
    return _LogProbabilities.apply(leaves, circuit, memory)
