"""The root of a contraction of squares, as one node of autograd. That is a power mean with the usual p."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement, permutations
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.contraction import Contraction
from nesy.kernels.functions import Function
from nesy.kernels.pooling import Mean, Pending, if_sound
from nesy.kernels.rings import SUMS


def once_each(change: Callable[[int, Tensor], Tensor], factors: Sequence[Tensor]) -> list[Tensor]:
    """Each factor, changed. A tensor that stands twice is changed once."""
    found: dict[int, Tensor] = {}
    for at, factor in enumerate(factors):
        if id(factor) not in found:
            found[id(factor)] = change(at, factor)
    return [found[id(factor)] for factor in factors]


def stacked(*terms: Tensor | None) -> Tensor:
    """One factor of each term of a sum. None is 1."""
    given = torch.broadcast_tensors(*(term for term in terms if term is not None))
    rest = iter(given)
    return torch.stack([torch.ones_like(given[0]) if term is None else next(rest) for term in terms])


def _doubling(order: Contraction) -> float:
    """A product of two different terms stands twice in the square. Each stack has a share of that 2."""
    return 2 ** (1 / len(order.stacks))


def _in_pairs(stack: Tensor, doubling: float) -> Tensor:
    terms, doubled = stack.unbind(), (stack * doubling).unbind()
    pairs = combinations_with_replacement(range(len(terms)), 2)
    return torch.stack([terms[i] * (terms if i == j else doubled)[j] for i, j in pairs])


def _from_pairs(stack: Tensor, by_pairs: Tensor, doubling: float) -> Tensor:
    """Half the gradient of the stack, from that of its pairs."""
    terms, pairs = stack.unbind(), [*combinations_with_replacement(range(len(stack)), 2)]
    by_pair = dict(zip(pairs, by_pairs.expand(len(pairs), *stack.shape[1:]).unbind(), strict=True))
    grads = [by_pair[i, i] * term for i, term in enumerate(terms)]
    for i, j in permutations(range(len(terms)), 2):
        grads[i] = grads[i].addcmul(by_pair[min(i, j), max(i, j)], terms[j], value=doubling / 2)
    return torch.stack(grads)


def _parts(order: Contraction, masks: Sequence[bool], factors: Sequence[Tensor]) -> list[Tensor]:
    def square(at: int, f: Tensor) -> Tensor:
        return f if masks[at] else _in_pairs(f, _doubling(order)) if at in order.stacks else f * f

    return order.parts(SUMS, once_each(square, factors))


def _slopes(
    order: Contraction, masks: Sequence[bool], needed: Sequence[bool], k: Tensor, *saved: Tensor
) -> list[Tensor | None]:
    """k / 2 times the gradients of the sums. `saved` are the factors, and then their parts."""
    factors, parts = saved[: len(masks)], saved[len(masks) :]
    if torch.is_grad_enabled():  # for a second derivative
        parts = tuple(_parts(order, masks, factors))
    grads = order.gradients(SUMS, parts, k, needed)
    return [
        x if x is None else _from_pairs(f, x, _doubling(order)) if at in order.stacks else f * x
        for at, (f, x) in enumerate(zip(factors, grads, strict=True))
    ]


class _Root(Function):
    @staticmethod
    def forward(ctx: Any, order: Contraction, masks: Sequence[bool], n: float, *factors: Tensor) -> Tensor:
        *parts, sums = _parts(order, masks, factors)
        roots = order.finish(sums) if n == 1 else order.finish(sums).div_(n).clamp_max_(1)
        roots = roots.sqrt()
        ctx.how = order, masks, n
        ctx.save_for_backward(roots, *factors, *parts)
        return roots

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (roots, *saved), (order, masks, n) = ctx.saved_tensors, ctx.how
        divisors = torch.threshold(roots, torch.finfo(roots.dtype).tiny ** 0.5, torch.inf)
        k = grad / (divisors if n == 1 else divisors * n)
        return None, None, None, *_slopes(order, masks, ctx.needs_input_grad[3:], k, *saved)


def root_of_squares(order: Contraction, factors: Sequence[Tensor], masks: Sequence[bool], n: float) -> Tensor:
    """(Σ Π fᵢ² / n)^½, for factors of one float type. The `masks` among them are their own squares."""
    return _Root.apply(order, masks, n, *factors)


def pending_root(
    order: Contraction, factors: Sequence[Tensor], masks: Sequence[bool], n: float
) -> Mean | None:
    """The same, if the sum is over every dim."""
    *parts, total = _parts(order, masks, once_each(lambda _, f: f.detach(), factors))
    slopes = partial(_slopes, order, masks, [factor.requires_grad for factor in factors])
    return if_sound(Pending(2, total.item(), n, slopes, (*factors, *parts)), max(map(Tensor.numel, parts)))
