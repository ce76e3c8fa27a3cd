"""Σ over the i with keysᵢ < bound, or any other comparison, for many bounds at once and without pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from nesy.kernels.basics import Dims, widest
from nesy.kernels.rings import SUMS, Ring, Summation


def _plus(ring: Ring, *terms: Tensor) -> Tensor:
    return ring.sum(torch.stack(terms), (0,)) if len(terms) > 1 else terms[0]


def _running_sums(ring: Ring, x: Tensor) -> Tensor:
    """[..., n] gives [..., n + 1]: the sums of the first 0, 1, …, n cells."""
    n = x.shape[-1]
    if ring is SUMS:
        return pad(x, (1, 0)).cumsum(-1)
    if n < 2:
        return pad(x, (1, 0), value=ring.zero)
    x = pad(x, (0, 2 - n % 2), value=ring.zero)
    left, right = x[..., 0::2], x[..., 1::2]
    even = _running_sums(ring, _plus(ring, left, right)[..., :-1])
    return torch.stack([even, _plus(ring, even, left)], -1).flatten(-2)[..., : n + 1]


def _sortable(keys: Tensor, dtype: torch.dtype) -> Tensor:
    """A NaN, at a tuple that another conjunct excludes, would mislead the search for the others."""
    keys = keys.detach().to(dtype).contiguous()
    return keys.masked_fill(keys.isnan(), 0) if dtype.is_floating_point else keys


class Order:
    """The pairs (i, j) with `keys[i] operator bounds[j]`. For each j they are the first few keys in
    ascending order, or in descending order, or both, or a group of equal keys. So no sum is a
    difference, which could cancel."""

    def __init__(self, keys: Tensor, operator: str, bounds: Tensor) -> None:
        dtype = torch.promote_types(keys.dtype, bounds.dtype)
        (self.keys, self.ascending), bounds = _sortable(keys, dtype).sort(), _sortable(bounds, dtype)
        below, up_to = (torch.searchsorted(self.keys, bounds, right=right) for right in (False, True))
        self.size, self.below = len(keys), below
        # Per bound, how many keys it takes from the low end, from the high end, and that equal it.
        self.low = {"<": below, "<=": up_to, "!=": below}.get(operator)
        self.high = (
            self.size - (below if operator == ">=" else up_to) if operator in (">", ">=", "!=") else None
        )
        self.equal = up_to - below if operator == "==" else None

    def count(self) -> Tensor:
        counts = reduce(torch.add, (part for part in (self.low, self.high, self.equal) if part is not None))
        return counts.to(widest(counts))

    def sums(self, ring: Ring, terms: Tensor) -> Tensor:
        """[..., key] gives [..., bound]."""
        terms = terms.index_select(-1, self.ascending)
        if self.equal is not None:
            # A group goes by the position of its first key. One more, the last, stays empty.
            groups = ring.sum_groups(
                terms.movedim(-1, 0), torch.searchsorted(self.keys, self.keys), self.size + 1
            )
            return groups.index_select(0, self.below.masked_fill(self.equal == 0, self.size)).movedim(0, -1)
        ends = []
        if self.low is not None:
            ends.append(_running_sums(ring, terms).index_select(-1, self.low))
        if self.high is not None:
            ends.append(_running_sums(ring, terms.flip(-1)).index_select(-1, self.high))
        return _plus(ring, *ends)

    def over(self, along_keys: int) -> Summation:
        return _OrderedSum(self, along_keys)


@dataclass(frozen=True)
class _OrderedSum:
    """The last dim of the first `along_keys` factors is that of the keys; of the others, and of the
    result, that of the bounds."""

    order: Order
    along_keys: int

    def summed(self, factor: int) -> Dims:
        return (-1,) if factor < self.along_keys else ()

    def placed(self, factor: int, reduced: Tensor) -> Tensor:
        return reduced

    def tuples(self, factors: Sequence[Tensor]) -> float:
        return self.order.size

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        inner, outer = factors[: self.along_keys], factors[self.along_keys :]
        terms = reduce(ring.times, inner) if inner else outer[0].new_full((self.order.size,), ring.one)
        return reduce(ring.times, outer, self.order.sums(ring, terms))
