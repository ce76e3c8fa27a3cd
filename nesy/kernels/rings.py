"""A sum of products, apart from what "sum" and "product" mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from nesy.kernels.basics import Dims
from nesy.kernels.folds import sum_groups
from nesy.kernels.products import matmul


@dataclass(frozen=True)
class Ring:
    zero: float
    one: float
    times: Callable[[Tensor, Tensor], Tensor]
    sum: Callable[[Tensor, Dims], Tensor]
    sum_groups: Callable[
        [Tensor, Tensor, int], Tensor
    ]  # of rows, given each one's group and how many there are
    matmul: Callable[[Tensor, Tensor], Tensor] | None = None  # of matrices, or of batches of them


SUMS = Ring(0.0, 1.0, torch.mul, torch.sum, sum_groups, matmul)


class Summation(Protocol):
    """Sums the product of some factors over some of their dims."""

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor: ...

    def tuples(self, factors: Sequence[Tensor]) -> float:
        """How many products one output sums, at most."""

    def summed(self, factor: int) -> Dims: ...

    def placed(self, factor: int, reduced: Tensor) -> Tensor:
        """A factor's shape with 1 along its summed dims, made to broadcast with the output."""
