"""A whole run of `and` or `or`, whose operands lie along one dim."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor

from nesy.kernels.basics import Number
from nesy.kernels.folds import log_sum_exp, probabilistic_sum
from nesy.kernels.waiting import cheap_to_read

Connective = Callable[[Tensor, Tensor], Tensor]
ONE = torch.ones((), device="cpu")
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


def probabilistic_sum_of(truths: Tensor, dim: int) -> Tensor:
    if not _by_prod(truths, dim):
        return in_pairs(probabilistic_sum, truths, dim)
    # The product has the right gradient, even at 1. The pairs keep the digits of small truths.
    rest = (1 - truths).prod(dim)
    return rest.detach() - rest + in_pairs(lambda a, b: a.lerp(ONE.to(a), b), truths.detach(), dim)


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
