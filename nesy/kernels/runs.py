"""A whole run of `and` or `or`, whose operands lie along one dim."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.basics import Number
from nesy.kernels.folds import log_sum_exp, probabilistic_sum
from nesy.kernels.functions import Function
from nesy.kernels.waiting import cheap_to_read, transforming

Connective = Callable[[Tensor, Tensor], Tensor]
ONE = torch.ones((), dtype=torch.float32, device="cpu")
FEW_OPERANDS = 4
FEW_CELLS = 1 << 11  # an operand's; from here the extra passes in the backward of `prod` outweigh calls


def in_turn(connective: Connective, truths: Tensor, dim: int) -> Tensor:
    return reduce(connective, truths.unbind(dim))


def in_pairs(connective: Connective, truths: Tensor, dim: int) -> Tensor:
    """For an associative connective. Neighbours are joined, so the order is kept."""
    odd: list[Tensor] = []
    while (length := truths.shape[dim]) > FEW_OPERANDS:
        if length % 2:
            truths, last = truths.split([length - 1, 1], dim)
            odd.insert(0, last.squeeze(dim))
        truths = connective(*truths.unflatten(dim, (length // 2, 2)).unbind(dim + 1))
    return reduce(connective, [*truths.unbind(dim), *odd])


def _by_prod(truths: Tensor, dim: int) -> bool:
    """Its backward looks for zeros, which would wait for a device."""
    length = truths.shape[dim]
    return cheap_to_read(truths) and length > FEW_OPERANDS and truths.numel() <= 8 * FEW_CELLS * length


def product_of(truths: Tensor, dim: int) -> Tensor:
    return truths.prod(dim) if _by_prod(truths, dim) else in_pairs(torch.mul, truths, dim)


class _ProbabilisticSum(Function):
    """Of float32 truths below 1. It lies in [s − s²/2, s] for their sum s, so a tiny one keeps its digits."""

    @staticmethod
    def forward(ctx: Any, truths: Tensor, dim: int) -> Tensor:
        wide, ctx.dim = truths.double(), dim
        sums = wide.sum(dim)
        rest = torch.sub(ONE, wide, out=wide).prod(dim)
        ctx.save_for_backward(truths, rest.float())
        return (ONE - rest).clamp_(sums.addcmul(sums, sums, value=-0.5), sums).float()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        truths, rest = ctx.saved_tensors
        falsities = ONE - truths
        if torch.is_grad_enabled():  # for a second derivative
            rest = falsities.prod(ctx.dim)
        return (grad * rest).unsqueeze(ctx.dim) / falsities, None


def probabilistic_sum_of(truths: Tensor, dim: int) -> Tensor:
    at_once = _by_prod(truths, dim) and truths.dtype is torch.float32 and not transforming()
    if at_once and truths.numel() and truths.detach().max().item() < 1:
        return _ProbabilisticSum.apply(truths, dim)
    return in_pairs(probabilistic_sum, truths, dim)


def bounded_difference_of(truths: Tensor, dim: int) -> Tensor:
    return torch.relu(1 - (1 - truths).sum(dim))


def bounded_sum_of(truths: Tensor, dim: int) -> Tensor:
    return truths.sum(dim).clamp(max=1)


def log_mean_exp_of(logs: Tensor, dim: int, alpha: float, lengths: Number) -> Tensor:
    """Past its length, a run holds −∞."""
    log = lengths.to(logs.dtype).log() if isinstance(lengths, Tensor) else math.log(lengths)
    return log_sum_exp(logs, (dim,), alpha) - log / alpha


def end_to_end(scalars: Sequence[Tensor], vectors: Sequence[Tensor]) -> Tensor:
    parts = [torch.stack(list(scalars)), *vectors] if scalars else list(vectors)
    return torch.cat(parts) if len(parts) > 1 else parts[0]
