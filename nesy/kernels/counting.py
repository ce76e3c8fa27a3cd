"""Counting tuples, with the methods of an aggregator, so that the planner's rules serve both."""

import torch
from torch import Tensor

from nesy.kernels.basics import Dims, Number, as_numbers, has_float64, widest
from nesy.kernels.folds import sum_groups
from nesy.kernels.rings import SUMS, Summation
from nesy.kernels.waiting import cheap_to_read

EXACT_IN_SINGLE = 1 << 24


class Counting:
    """A count is a float64 tensor, or a Python number where that needs no wait."""

    def total(self, mask: Tensor, dims: Dims) -> Number:
        if len(dims) == mask.ndim and cheap_to_read(mask):
            return int(mask.count_nonzero())
        return mask.sum(dims, dtype=widest(mask)) if dims else mask.to(widest(mask))

    def total_of_product(self, summation: Summation, *masks: Tensor) -> Number:
        wide = widest(masks[0])
        exact = (
            torch.float32 if cheap_to_read(masks[0]) and summation.tuples(masks) < EXACT_IN_SINGLE else wide
        )
        found = summation(SUMS, [as_numbers(mask, exact) for mask in masks])
        return found.item() if not found.ndim and cheap_to_read(found) else found.to(wide)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return totals.sum(dims)

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        return sum_groups(totals, groups, size)

    def repeat(self, totals: Number, times: Number) -> Number:
        return totals * (float(times) if isinstance(times, int) else times)


def counts(count: Number, device: torch.device) -> Tensor:
    if isinstance(count, Tensor):
        return count
    return torch.full(
        (), float(count), dtype=torch.float64 if has_float64(device) else torch.float32, device=device
    )
