"""A sum of products, apart from what "sum" and "product" mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from nesy.kernels.basics import Dims


@dataclass(frozen=True)
class Ring:
    zero: float
    one: float
    times: Callable[[Tensor, Tensor], Tensor]
    sum: Callable[[Tensor, Dims], Tensor]  # keeps the dims
    matmul: Callable[[Tensor, Tensor, Dims], Tensor] | None = None  # sum(times(a, b)), never built whole

    def sum_of_product(self, a: Tensor, b: Tensor, dims: Dims) -> Tensor:
        """`a` and `b` have the same number of dims, of size 1 where they lack an axis."""
        if only_a := tuple(dim for dim in dims if b.shape[dim] == 1 != a.shape[dim]):
            a = self.sum(a, only_a)
        if only_b := tuple(dim for dim in dims if a.shape[dim] == 1 != b.shape[dim]):
            b = self.sum(b, only_b)
        shared = tuple(dim for dim in dims if a.shape[dim] != 1)
        if not shared:
            return self.times(a, b)
        sizes = list(zip(a.shape, b.shape, strict=True))
        if self.matmul and any(m == 1 < n for m, n in sizes) and any(n == 1 < m for m, n in sizes):
            return self.matmul(a, b, shared)
        return self.sum(self.times(a, b), shared)


class Network(Protocol):
    """Sums the product of some factors over `dims`, and drops those dims."""

    @property
    def dims(self) -> Dims: ...

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor: ...

    def tuples(self, factors: Sequence[Tensor]) -> float:
        """How many products one output sums, at most."""


def matmul(a: Tensor, b: Tensor, dims: Dims) -> Tensor:
    rest = [dim for dim in range(a.ndim) if dim not in dims]
    left = [dim for dim in rest if b.shape[dim] == 1]
    right = [dim for dim in rest if a.shape[dim] == 1 and dim not in left]
    batch = [dim for dim in rest if dim not in left and dim not in right]

    def folded(x: Tensor, rows: Sequence[int], columns: Sequence[int], absent: list[int]) -> Tensor:
        sizes = [torch.Size(x.shape[dim] for dim in group).numel() for group in (batch, rows, columns)]
        return x.permute(*batch, *rows, *columns, *absent).reshape(sizes if batch else sizes[1:])

    product = folded(a, left, dims, right) @ folded(b, dims, right, left)
    order = [*batch, *left, *right]
    shape = [
        1 if dim in dims else a.shape[dim] if dim not in right else b.shape[dim] for dim in range(a.ndim)
    ]
    if order == rest:
        return product.view(shape)
    order += dims
    return product.view([shape[dim] for dim in order]).permute([order.index(dim) for dim in range(a.ndim)])


SUMS = Ring(0.0, 1.0, torch.mul, lambda x, dims: x.sum(dims, keepdim=True), matmul)


@dataclass(frozen=True)
class Contraction:
    """Joins factors two at a time. A step `(i, j, dims)` takes factors i < j, sums `dims` out of
    their product, and puts the result last."""

    steps: Sequence[tuple[int, int, Dims]]

    @property
    def dims(self) -> Dims:
        return tuple(dim for _, _, dims in self.steps for dim in dims)

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        waiting = list(factors)
        for i, j, dims in self.steps:
            b, a = waiting.pop(j), waiting.pop(i)
            waiting.append(ring.sum_of_product(a, b, dims))
        return waiting[0].squeeze(self.dims)

    def tuples(self, factors: Sequence[Tensor]) -> float:
        count = 1.0
        for dim in self.dims:
            count *= max(factor.shape[dim] for factor in factors)
        return count
