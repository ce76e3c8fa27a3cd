"""Both faces of coins from their logits, for little more than the cost of one."""

from typing import Any

import torch
from torch import Tensor

SOFTEST = 40  # exp is slow where it underflows, and beyond this it changes no sum with 1


def write_logs(logits: Tensor, false: Tensor, true: Tensor) -> None:
    softening = logits.abs().clamp_(max=SOFTEST).neg_().exp_().add_(1).log_()
    torch.sub(logits.clamp(max=0), softening, out=true)
    torch.sub(softening.neg_(), logits.clamp(min=0), out=false)


def write_chances(logits: Tensor, false: Tensor, true: Tensor) -> None:
    logits = logits.to(true.dtype)
    torch.sigmoid(logits, out=true)
    torch.sigmoid(logits.neg(), out=false)


def by_logits(false: Tensor, true: Tensor, chances: tuple[Tensor, Tensor]) -> Tensor:
    """The gradient by the logits, from those by the faces' logarithms, and the faces' chances."""
    return (true * chances[0]).addcmul_(false, chances[1], value=-1)


def chances_of(logits: Tensor) -> tuple[Tensor, Tensor]:
    return logits.neg().sigmoid(), logits.sigmoid()


class _LogSides(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, dim: int) -> Tensor:
        sides = logits.new_empty((*logits.shape[:dim], 2, *logits.shape[dim:]))
        write_logs(logits, *sides.unbind(dim))
        ctx.dim = dim
        ctx.save_for_backward(logits)
        return sides

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        false, true = grad.unbind(ctx.dim)
        return by_logits(false, true, chances_of(*ctx.saved_tensors)), None


def log_sides(logits: Tensor, dim: int) -> Tensor:
    """The logarithms of the false face and the true one, along a new dim."""
    return _LogSides.apply(logits, dim)
