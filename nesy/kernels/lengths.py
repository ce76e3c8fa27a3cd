"""Lengths of vectors and of their differences. Where one is 0, its derivatives of every order are 0."""

from typing import Any

import torch
from torch import Tensor

from nesy.kernels.functions import Function


def _by_vectors(grad: Tensor, vectors: Tensor, lengths: Tensor) -> Tensor:
    """The gradient of lengths. PyTorch's own divides by 0 first, which makes the next derivative NaN."""
    zero = lengths == 0
    return vectors / lengths.masked_fill(zero, 1)[..., None] * grad.masked_fill(zero, 0)[..., None]


class _Length(Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(vectors, dim=-1)
        ctx.save_for_backward(vectors, lengths)
        return lengths

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _by_vectors(grad, *ctx.saved_tensors)


class _Distances(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        distances = torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist")
        ctx.save_for_backward(a, b, distances)
        return distances

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b, distances), (by_a, by_b) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _by_rows(grad, a, b, distances) if by_a else None,
            _by_rows(grad.mT, b, a, distances.mT) if by_b else None,
        )


def _by_rows(grad: Tensor, rows: Tensor, columns: Tensor, distances: Tensor) -> Tensor:
    if torch.is_grad_enabled():  # a second derivative needs every difference
        return _by_vectors(grad, rows.unsqueeze(-2) - columns.unsqueeze(-3), distances).sum(-2)
    return torch.ops.aten._cdist_backward(grad.contiguous(), rows, columns, 2.0, distances.contiguous())


def length(vectors: Tensor) -> Tensor:
    return _Length.apply(vectors) if vectors.requires_grad else torch.linalg.vector_norm(vectors, dim=-1)


def lengths_between(a: Tensor, b: Tensor) -> Tensor:
    """[..., m, d] and [..., n, d] give [..., m, n]."""
    return _Distances.apply(a, b)
