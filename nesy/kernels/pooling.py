"""A mean of means as one node of autograd. On a CPU, each small node takes longer than its arithmetic.

An inner mean is only a Python number, with a way to its gradient, until something pools it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nesy.kernels.basics import CPU, in_type
from nesy.kernels.folds import PLAIN_NORM, ZERO, plain_norm
from nesy.kernels.functions import Function
from nesy.kernels.waiting import cheap_to_read, transforming

HELD_CELLS = 1 << 18  # in a larger tensor, which only backward should hold
LEAST_TOTALS = {1: -math.inf, 2: PLAIN_NORM**2}
MOST_TUPLES = 1e18  # their share of a gradient is a float32


class Pending(NamedTuple):
    """The power mean over so many `tuples`, whose p-th powers add up to `total`. p is 1 or 2."""

    p: int
    total: float
    tuples: float
    slopes: Callable[..., Sequence[Tensor | None]]  # from k and the tensors, to k / p times total's gradients
    tensors: Sequence[Any]  # first those that have gradients


Mean = Tensor | Pending


def can_pool(x: Tensor, count: Any) -> bool:
    return type(count) in (int, float) and 0 < count < MOST_TUPLES and cheap_to_read(x) and not transforming()


def _of_sum(shape: torch.Size, k: Tensor, _: Tensor, weights: Tensor | None = None) -> Sequence[Tensor]:
    return ((k if weights is None else k * weights).expand(shape),)


def _of_squares(k: Tensor, x: Tensor, weights: Any = None, masked: Tensor | None = None) -> Sequence[Tensor]:
    if masked is not None and not torch.is_grad_enabled():  # a second derivative needs a graph
        return (masked * k,)
    return (x * (k if weights is None else k * weights),)


def of_scalar(p: int, x: Tensor) -> Pending:
    return Pending(p, x.item() ** p, 1, partial(_of_sum, x.shape) if p == 1 else _of_squares, (x,))


def of_cells(p: int, x: Tensor, count: float, weights: Tensor | None = None) -> Mean | None:
    """`weights` are a mask, or say how often each row counts."""
    cells, tensors = x.detach(), [x]
    if weights is not None and weights.dtype is not torch.bool:
        rest = tuple(range(1, x.ndim))
        rows = cells if not rest else cells.sum(rest) if p == 1 else plain_norm(cells, rest)
        total = (rows if p == 1 else rows * rows).dot(in_type(weights.flatten(), x.dtype)).item()
        tensors.append(weights)
    else:
        if weights is not None:
            cells = cells * (weights := weights.view(torch.uint8))
            tensors += [weights, cells][:p]
        total = cells.sum().item() if p == 1 else plain_norm(cells).item() ** 2
    slopes = partial(_of_sum, cells.shape) if p == 1 else _of_squares
    return if_sound(Pending(p, total, count, slopes, tensors), cells.numel())


def is_sound(p: int, total: float) -> bool:
    """Whether a sum of p-th powers is finite, and cannot have underflowed."""
    return LEAST_TOTALS[p] < total < math.inf


def if_sound(mean: Pending, cells: int) -> Mean | None:
    """It stays pending if it holds few `cells`."""
    if not is_sound(mean.p, mean.total):
        return None
    return mean if cells <= HELD_CELLS else taken(mean)


class _Pooled(Function):
    @staticmethod
    def forward(ctx: Any, how: tuple[Any, ...], *tensors: Tensor) -> Tensor:
        ctx.how = how
        ctx.save_for_backward(*tensors)
        return torch.scalar_tensor(how[0], dtype=how[1], device=CPU)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (mean, _, p, parts), tensors = ctx.how, ctx.saved_tensors
        if p == 2 and torch.is_grad_enabled():
            grad = grad * mean / _Pooled.apply(ctx.how, *tensors)
        grads: list[Tensor | None] = [None] * len(tensors)
        for factor, slopes, start, end in parts:
            found = slopes(torch.add(ZERO, grad, alpha=factor / mean ** (p - 1)), *tensors[start:end])
            grads[start : start + len(found)] = found
        return None, *grads


def pooled(means: Sequence[Pending], shares: Sequence[float], dtype: torch.dtype) -> Tensor:
    """The power mean of these, which have one p. Rounding does not take it above 1."""
    tensors: list[Tensor] = []
    parts, total, p = [], 0.0, means[0].p
    for mean, share in zip(means, shares, strict=True):
        total += share * mean.total / mean.tuples
        parts.append((share / mean.tuples, mean.slopes, len(tensors), len(tensors) + len(mean.tensors)))
        tensors += mean.tensors
    return _Pooled.apply((min(total**0.5, 1) if p == 2 else total, dtype, p, parts), *tensors)


def taken(mean: Mean) -> Tensor:
    return pooled([mean], [1], mean.tensors[0].dtype) if isinstance(mean, Pending) else mean
