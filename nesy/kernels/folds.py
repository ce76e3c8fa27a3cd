"""Sums, norms, maxima and soft maxima that stay right, gradients too, at 0, at −∞ and at large p.

A p or an α that is a tensor may be learned, so it takes a path of plain operations.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function

from nesy.kernels.basics import Dims, Number, in_type, widest
from nesy.kernels.functions import Function
from nesy.kernels.hoping import holds
from nesy.kernels.waiting import cheap_to_read, traced

NATIVE_CELLS = 1 << 16  # up to here `vector_norm` is precise, and its one call beats several faster ones
GPU_NATIVE_CELLS = 1 << 22
FEW_CELLS = 1 << 12  # up to here a CPU takes a norm in float64 as fast as it checks one in float32
PLAIN_NORM = 1e-9  # above this, no square that matters has underflowed
ZERO = torch.zeros((), dtype=torch.float32, device="cpu")
SAFE_P = 7  # up to here, whatever float64 loses has a p-th root below float32's smallest number


def least(x: Tensor) -> float:
    return x.detach().min().item() if x.numel() > 1 else x.item() if x.numel() else math.inf


def largest(x: Tensor, dims: Dims, keepdim: bool = False, empty: float = -1.0) -> Tensor:
    if not dims:
        return x
    if any(isinstance(x.shape[dim], torch.SymInt) for dim in dims):  # it may turn out to be 0
        padding = [
            n for dim in reversed(range(x.ndim)) for n in (0, int(dim in dims or dim - x.ndim in dims))
        ]
        return torch.nn.functional.pad(x, padding, value=-math.inf if empty == 0 else empty).amax(
            dims, keepdim
        )
    return (
        x.amax(dims, keepdim)
        if isinstance(x.numel(), torch.SymInt) or x.numel()
        else x.sum(dims, keepdim) + empty
    )


def finite_peak(x: Tensor, dims: Dims) -> Tensor:
    """The detached maximum, to shift logarithms by; 0 for a row of −∞."""
    return largest(x.detach(), dims, True, empty=0.0).nan_to_num(neginf=0.0)


def scaled(logs: Tensor, factor: Number) -> Tensor:
    """`logs * factor`, where −∞ adds nothing to the gradient of the factor."""
    if not isinstance(factor, Tensor):
        return logs * factor
    never = logs == -math.inf
    return (logs.masked_fill(never, 0) * factor.to(logs.dtype)).masked_fill(never, -math.inf)


def _root(sums: Tensor, p: Tensor) -> Tensor:
    zero = sums == 0
    return (sums.masked_fill(zero, 1) ** (1 / p.to(sums.dtype))).masked_fill(zero, 0)


def plain_norm(x: Tensor, dims: Dims | None = None) -> Tensor:
    if (dims is None or len(dims) == x.ndim) and x.numel() <= NATIVE_CELLS:
        return torch.linalg.vector_norm(x)
    if dims == (x.ndim - 1,) and x.shape[-1] <= NATIVE_CELLS:
        return torch.linalg.vector_norm(x, 2, dims)
    return (x * x).sum(dims).sqrt_()


def _is_safe_in_float64(x: Tensor, p: float) -> bool:
    return p <= (SAFE_P if x.dtype == torch.float32 else 2) and widest(x) is torch.float64


def _sure_norm(x: Tensor, dims: Dims, p: float) -> Tensor:
    one_call = traced() or x.numel() <= (FEW_CELLS if cheap_to_read(x) else GPU_NATIVE_CELLS)
    if one_call and _is_safe_in_float64(x, p):
        return in_type(torch.linalg.vector_norm(x, p, dims, dtype=torch.float64), x.dtype)
    scale = largest(x, dims, True).clamp(min=torch.finfo(x.dtype).tiny)
    return (x / scale).pow_(p).sum(dims).pow_(1 / p).mul_(scale.squeeze(dims))


class _Norm(Function):
    """Of x / n^(1/p), so that a whole power mean is one node. Rounding does not take a mean above 1."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: Dims, p: float, n: float | None) -> Tensor:
        tries = cheap_to_read(x) and p == 2 and (len(dims) == x.ndim or x.numel() > FEW_CELLS)
        plain = tries and least(norms := plain_norm(x, dims)) > PLAIN_NORM
        norms = norms if plain else _sure_norm(x, dims, p)
        if n:
            norms = (norms * n ** (-1 / p)).clamp_max_(1)
        ctx.how = dims, p, plain, n or 1
        ctx.save_for_backward(x, norms)
        return norms

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        (x, norms), (dims, p, plain, n) = ctx.saved_tensors, ctx.how
        kept = [1 if dim in dims else size for dim, size in enumerate(x.shape)] if norms.ndim else None
        if plain:
            slopes = grad / norms if n == 1 else torch.addcdiv(ZERO, grad, norms, value=1 / n)
            return x * (slopes.reshape(kept) if kept else slopes), None, None, None
        grad, norms = (grad.reshape(kept), norms.reshape(kept)) if kept else (grad, norms)
        shares = x / norms.clamp(min=torch.finfo(x.dtype).tiny)
        return (shares if p == 2 else shares.pow(p - 1)) * (grad if n == 1 else grad / n), None, None, None


def norm(x: Tensor, dims: Dims, p: Number) -> Tensor:
    """(Σ x^p)^(1/p) for x ≥ 0."""
    if not dims:
        return x
    if isinstance(p, Tensor):
        scale = largest(x.detach(), dims, True).clamp(min=torch.finfo(x.dtype).tiny)
        return _root(((x / scale) ** p.to(x.dtype)).sum(dims), p) * scale.squeeze(dims)
    return x.sum(dims) if p == 1 else _Norm.apply(x, dims, p, None)


def power_mean(x: Tensor, dims: Dims, p: float, count: float) -> Tensor:
    """(Σ x^p / count)^(1/p) for x in [0, 1] and p > 1."""
    return _Norm.apply(x, dims, p, max(count, 1))


def _or_one(sums: Tensor) -> Tensor:
    """Sums of shifted weights are 0 or at least 1. A clamp would lose the second derivative at 1."""
    return sums + (sums == 0) if torch.is_grad_enabled() else sums.clamp(min=1)


def _shifted_weights(x: Tensor, shift: Tensor, alpha: float) -> Tensor:
    return (x - shift if alpha == 1 else (x - shift).mul_(alpha)).exp_()


class _LogSumExp(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: Dims, alpha: float) -> Tensor:
        peak = finite_peak(x, dims)
        logs = _shifted_weights(x, peak, alpha).sum(dims).log_()
        ctx.kept, ctx.alpha, ctx.dims = peak.shape, alpha, dims
        ctx.save_for_backward(x, peak)
        return torch.add(peak.squeeze(dims), logs, alpha=1 / alpha)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        x, peak = ctx.saved_tensors
        weights = _shifted_weights(x, peak, ctx.alpha)
        scale = grad.reshape(ctx.kept) / _or_one(weights.sum(ctx.dims, keepdim=True))
        return weights * scale, None, None


def log_sum_exp(x: Tensor, dims: Dims, alpha: Number = 1) -> Tensor:
    """(1/α) log Σ exp(α x). Unlike `torch.logsumexp`, a row of −∞ has gradient 0."""
    if dims and isinstance(alpha, Tensor):
        peak = finite_peak(x, dims)
        return scaled(log_sum_exp(scaled(x - peak, alpha), dims), 1 / alpha) + peak.squeeze(dims)
    return _LogSumExp.apply(x, dims, alpha) if dims else x


def times_sigmoid(factor: Tensor, x: Tensor, slope: float) -> Tensor:
    """factor · σ(slope · x), in one pass."""
    return torch.ops.aten.softplus_backward.default(factor, x, slope, 40)


class _LogMeanOfTwo(Function):
    """PyTorch's gradient of `logaddexp` is NaN where both are −∞."""

    @staticmethod
    def forward(ctx: Any, alpha: float, a: Tensor, b: Tensor) -> Tensor:
        ctx.alpha = alpha
        ctx.save_for_backward(a, b)
        return torch.rsub(torch.logaddexp(a * alpha, b * alpha), -math.log(2) / alpha, alpha=-1 / alpha)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        lead = (a - b).nan_to_num_()
        by_a, by_b = (times_sigmoid(grad, lead, slope) for slope in (ctx.alpha, -ctx.alpha))
        return None, by_a.sum_to_size(a.shape), by_b.sum_to_size(b.shape)


@wrap_torch_function(lambda alpha, *operands: operands)
def log_mean_exp(alpha: Number, *operands: Tensor) -> Tensor:
    """(1/α) log mean exp(α lᵢ) across tensors that broadcast."""
    if isinstance(alpha, Tensor):
        alpha = alpha.reshape(())
        return scaled(log_mean_exp(1, *(scaled(x, alpha) for x in operands)), 1 / alpha)
    if len(operands) > 2:
        stacked = torch.stack(torch.broadcast_tensors(*operands))
        return log_sum_exp(stacked, (0,), alpha) - math.log(len(operands)) / alpha
    return _LogMeanOfTwo.apply(alpha, *operands) if len(operands) > 1 else operands[0]


def powers(logs: Tensor, alpha: Number) -> Tensor:
    """exp(α l): the truths to the power α."""
    return scaled(logs, alpha).exp_()


def none_underflowed(sums: Tensor) -> bool:
    """Whether sums of `powers` are far above all that underflow can have taken from them."""
    floor = torch.finfo(sums.dtype).tiny ** 0.6
    return holds((floor - sums.detach()).relu().sum(-1).sum() == 0) if traced() else least(sums) >= floor


class _LogOfRoot(Function):
    @staticmethod
    def forward(ctx: Any, sums: Tensor, alpha: float, n: int) -> Tensor:
        ctx.alpha = alpha
        ctx.save_for_backward(sums)
        logs = sums.log()
        return torch.add(logs.new_full((), -math.log(n) / alpha), logs, alpha=1 / alpha, out=logs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return torch.addcdiv(grad.new_zeros(()), grad, *ctx.saved_tensors, value=1 / ctx.alpha), None, None


def log_of_root(sums: Tensor, alpha: Number, n: int) -> Tensor:
    """`log_mean_exp`, from the sums of its n operands' `powers`."""
    return (
        scaled((sums / n).log(), 1 / alpha) if isinstance(alpha, Tensor) else _LogOfRoot.apply(sums, alpha, n)
    )


def sum_groups(x: Tensor, groups: Tensor, size: int) -> Tensor:
    # `index_add` adds one by one, which in float32 loses digits in a large group.
    wide = in_type(x, widest(x))
    return in_type(wide.new_zeros((size, *x.shape[1:])).index_add(0, groups, wide), x.dtype)


def largest_groups(x: Tensor, groups: Tensor, size: int, empty: float = -1.0) -> Tensor:
    index = groups.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
    return x.new_full((size, *x.shape[1:]), empty).scatter_reduce(0, index, x, "amax")


def norm_groups(x: Tensor, groups: Tensor, size: int, p: Number) -> Tensor:
    if isinstance(p, Tensor):
        scale = largest_groups(x.detach(), groups, size, torch.finfo(x.dtype).tiny)
        return (
            _root(sum_groups((x / scale.index_select(0, groups)) ** p.to(x.dtype), groups, size), p) * scale
        )
    if p == 1:
        return sum_groups(x, groups, size)
    return _NormGroups.apply(x, groups, size, p)


class _NormGroups(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: Tensor, size: int, p: float) -> Tensor:
        if _is_safe_in_float64(x, p):
            norms = in_type(sum_groups(x.double().pow(p), groups, size).pow_(1 / p), x.dtype)
        else:
            scale = largest_groups(x, groups, size, torch.finfo(x.dtype).tiny)
            norms = sum_groups((x / scale.index_select(0, groups)).pow_(p), groups, size).pow_(1 / p) * scale
        ctx.p = p
        ctx.save_for_backward(x, groups, norms)
        return norms

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        x, groups, norms = ctx.saved_tensors
        shares = x / norms.index_select(0, groups).clamp(min=torch.finfo(x.dtype).tiny)
        return (
            (shares if ctx.p == 2 else shares.pow(ctx.p - 1)) * grad.index_select(0, groups),
            None,
            None,
            None,
        )


def log_sum_exp_groups(x: Tensor, groups: Tensor, size: int, alpha: Number = 1) -> Tensor:
    peak = largest_groups(x.detach(), groups, size, -math.inf)
    shifted = x - peak.nan_to_num(neginf=0.0).index_select(0, groups)
    # A group that is not all −∞ sums to at least 1, so the clamp only keeps log(0) out of the gradient.
    return sum_groups(scaled(shifted, alpha).exp(), groups, size).clamp(min=0.5).log() / alpha + peak


class _ProbabilisticSum(Function):
    """One pass each way for each operand. The backward of `lerp` takes five."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return torch.lerp(a, a.new_ones(()), b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.addcmul(grad, grad, other, value=-1) for other in reversed(ctx.saved_tensors))


@wrap_torch_function(lambda a, b: (a, b))
def probabilistic_sum(a: Tensor, b: Tensor) -> Tensor:
    """a + b − ab. Not as 1 − (1 − a)(1 − b), which rounds small truths to 0."""
    if not traced() and a.shape == b.shape and a.dtype is b.dtype:
        return _ProbabilisticSum.apply(a, b)  # it would be slow if it had to broadcast
    return a + (1 - a) * b
