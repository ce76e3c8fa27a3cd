"""Sums of numbers, with the methods of an aggregator, so that the planner's rules serve them too."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from nesy.kernels.basics import Dims, Number, widest
from nesy.kernels.folds import sum_groups
from nesy.kernels.rings import SUMS, Summation
from nesy.kernels.waiting import cheap_to_read


def _sum_integer_groups(x: Tensor, groups: Tensor, size: int) -> Tensor:
    return x.new_zeros(size, *x.shape[1:]).index_add(0, groups, x)


INTEGERS = replace(SUMS, sum_groups=_sum_integer_groups, matmul=None)  # a GPU has no product for them


class Summing:
    """Integers stay integers, so their sums are exact."""

    def total(self, numbers: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        return self.fold(numbers if mask is None else torch.where(mask, numbers, 0), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        """One factor holds the numbers, and the others are masks."""
        (numbers,) = (factor for factor in factors if factor.dtype != torch.bool)
        if not numbers.is_floating_point():
            return summation(INTEGERS, [factor.long() for factor in factors])

        def summed(cells: Tensor) -> Tensor:
            given: Sequence[Tensor] = [cells if factor is numbers else factor for factor in factors]
            return summation(SUMS, [factor.to(widest(factor)) for factor in given]).to(numbers.dtype)

        finite = numbers.isfinite()
        if cheap_to_read(finite) and finite.all():
            return summed(numbers)
        # Times the 0 of a mask, an infinity would be NaN. A NaN counts as an infinity of both signs.
        up, down = (torch.where(summed(~(x < math.inf)) > 0, math.inf, 0) for x in (numbers, -numbers))
        return summed(torch.where(finite, numbers, 0)) + up - down

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return totals.sum(dims) if dims else totals

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        return (sum_groups if totals.is_floating_point() else _sum_integer_groups)(totals, groups, size)

    def repeat(self, totals: Tensor, times: Number) -> Tensor:
        if isinstance(times, Tensor):
            return totals * times.to(totals.dtype)
        return totals * times if times else totals.unsqueeze(0)[:0].sum(0)

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        """Over no tuples it is 0 here: whether that is an error is decided apart."""
        totals = totals if totals.is_floating_point() else totals.to(widest(totals))
        return totals / (count.clamp(min=1).to(totals.dtype) if isinstance(count, Tensor) else max(count, 1))
