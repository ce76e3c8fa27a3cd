"""The distribution of how many independent tuples hold, with the methods of an aggregator.

A total has one more dim, last: the chances of 0, 1, … tuples, ending with that of any more. Totals fold
by a tree of convolutions. Nothing is subtracted, so both tails keep their digits.
"""

import math
import operator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from nesy.kernels.basics import Dims, Number
from nesy.kernels.chunks import in_chunks
from nesy.kernels.folds import largest_groups
from nesy.kernels.rings import SUMS
from nesy.kernels.underflow import LOGS

NARROW = 32  # so many counts are convolved at once, whatever the batch
SLICE_CELLS = 1 << 20

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def chances(falsity: Tensor, truth: Tensor) -> Tensor:
    """The distribution for one tuple."""
    return torch.stack([falsity, truth]).movedim(0, -1)


def _log_sums(x: Tensor, groups: Tensor, size: int) -> Tensor:
    """The groups are so small that they need no float64, which would take half as long again."""
    peak = largest_groups(x.detach(), groups, size, -math.inf)
    weights = (x - peak.nan_to_num(neginf=0.0).index_select(0, groups)).exp_()
    return torch.zeros_like(peak).index_add(0, groups, weights).clamp(min=0.5).log() + peak


class Tally:
    """It tells apart the counts up to the largest `bound`, of at most so many `tuples`."""

    def __init__(self, bound: Number, tuples: int, logarithmic: bool) -> None:
        if isinstance(bound, Tensor):
            bound = bound.detach().nan_to_num().max().item() if bound.numel() else 0
        self.width = math.floor(max(0, min(tuples, bound))) + 2
        self.ring = replace(LOGS, sum_groups=_log_sums) if logarithmic else SUMS

    # Within a fold the counts come first: long last dims vectorise.

    def _padded(self, x: Tensor, width: int) -> Tensor:
        return torch.cat([x, x.new_full((width - len(x), *x.shape[1:]), self.ring.zero)])

    def _nothing(self, like: Tensor, *shape: int) -> Tensor:
        """The distribution for no tuples."""
        return self._padded(like.new_full((1, *shape), self.ring.one), len(like))

    def _convolved(self, a: Tensor, b: Tensor) -> Tensor:
        """Wide distributions go in slices, since all their products at once would not fit."""
        width, ours = min(len(a) + len(b) - 1, self.width), torch.arange(len(a), device=a.device)
        step = max(NARROW, math.isqrt(len(a)), SLICE_CELLS // max(b.numel(), 1))
        if len(a) <= step:
            return self._products(width, b, len(a), ours, a)
        slices = [(ours, (0,)), (a, (0, *[None] * (a.ndim - 1)))]
        parts = in_chunks(partial(self._products, width, b), [(len(a), step)], (), slices)
        return self.ring.sum(parts, (0,))

    def _products(self, width: int, b: Tensor, _size: int, ours: Tensor, a: Tensor) -> Tensor:
        """What the chances `a` of the counts `ours` add to a convolution with `b`."""
        counts = (ours[:, None] + torch.arange(len(b), device=b.device)).flatten().clamp(max=self.width - 1)
        return self.ring.sum_groups(self.ring.times(a[:, None], b).flatten(0, 1), counts, width)

    def _trimmed(self, totals: Tensor) -> Tensor:
        """Without the counts that no row reaches, but for the next two, which may have derivatives."""
        if totals.shape[-1] <= NARROW:
            return totals
        reached = (totals != self.ring.zero).flatten(0, -2).any(0).nonzero()
        return totals[..., : 3 + (int(reached.max()) if len(reached) else 0)]

    def _finished(self, x: Tensor) -> Tensor:
        return self._padded(x, self.width).movedim(0, -1)

    def total(self, single: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        if mask is not None:
            x = single.movedim(-1, 0)
            single = torch.where(mask, x, self._nothing(x, *[1] * (x.ndim - 1))).movedim(0, -1)
        return self.fold(single, dims)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        x = totals.movedim((totals.ndim - 1, *dims), tuple(range(1 + len(dims))))
        x = x.flatten(1, len(dims)).contiguous() if dims else x[:, None]
        while (count := x.shape[1]) != 1:
            even = count + count % 2 or 2
            if even > count:
                x = torch.cat([x, self._nothing(x, even - count, *x.shape[2:])], 1)
            x = self._convolved(*x.chunk(2, 1))
        return self._finished(x[:, 0])

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        """Each round joins neighbours within a group, and sets aside the groups that are down to one row."""
        groups, order = groups.sort()
        x = self._trimmed(totals).index_select(0, order).movedim(-1, 0)
        result = self._nothing(x, size, *x.shape[2:])
        while True:
            ranks = torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
            last = torch.diff(groups, append=groups.new_full((1,), -1)) != 0
            done = (last & (ranks == 0)).nonzero()[:, 0]
            result = self._padded(result, len(x)).index_copy(1, groups[done], x.index_select(1, done))
            if len(done) == len(groups):
                return self._finished(result)
            first = ((ranks % 2 == 0) & ~(last & (ranks == 0))).nonzero()[:, 0]
            second = (first + 1).masked_fill(last[first], len(groups))
            x = torch.cat([x, self._nothing(x, 1, *x.shape[2:])], 1)
            x, groups = self._convolved(x.index_select(1, first), x.index_select(1, second)), groups[first]

    def repeat(self, totals: Tensor, times: int) -> Tensor:
        x = totals.movedim(-1, 0)
        result = self._nothing(x, *x.shape[1:]) + x[None][:0].sum(0)
        for bit in f"{times:b}":
            result = self._convolved(result, result)
            result = self._convolved(result, x) if bit == "1" else result
        return self._finished(result)

    def chance(self, totals: Tensor, comparison: str, bound: Number) -> Tensor:
        """As a share of both outcomes, so that a chance near 1 keeps the digits of its gradient."""
        counts, ring = torch.arange(self.width, device=totals.device), self.ring
        holds = COMPARISONS[comparison](counts, bound[..., None] if isinstance(bound, Tensor) else bound)
        both = (torch.where(side, totals, ring.zero) for side in (holds, ~holds))
        yes, no = (ring.sum(side, (side.ndim - 1,)) for side in both)
        if ring is not SUMS:
            return logsigmoid(yes - no)
        return torch.where(yes > no, 1 - no, yes)
