"""Relations and tables kept as lists of tuples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nesy.errors import TooLargeError

KEY_LIMIT = 1 << 62


def keys_of(sizes: Sequence[int], *lists: Sequence[Tensor]) -> list[Tensor]:
    """One integer per tuple, ordered as the tuples are, for several lists given as columns."""
    keys, bound = [columns[0] for columns in lists], sizes[0]
    for at, size in enumerate(sizes[1:], 1):
        if bound * size > KEY_LIMIT:
            distinct, ranks = torch.cat([key.flatten() for key in keys]).unique(return_inverse=True)
            parts = ranks.split([key.numel() for key in keys])
            keys, bound = [part.view(key.shape) for part, key in zip(parts, keys, strict=True)], len(distinct)
        keys = [key * size + columns[at] for key, columns in zip(keys, lists, strict=True)]
        bound *= size
    return keys


class Matches:
    """The pairs (i, j) with left[i] == right[j], counted before they are listed."""

    def __init__(self, left: Tensor, right: Tensor, ascending: bool = False, bound: float = math.inf) -> None:
        """It helps to know that `right` is ascending, or that all keys lie in [0, bound)."""
        self._order: Tensor | None = None
        if not ascending:
            right, self._order = right.sort(stable=True)
        if 0 < bound <= 8 * (len(left) + len(right)):  # counting beats searching
            per_key = torch.bincount(right, minlength=int(bound))
            self._counts = per_key.index_select(0, left)
            first = (per_key.cumsum(0) - per_key).index_select(0, left)
        else:
            first = torch.searchsorted(right, left.contiguous())
            self._counts = torch.searchsorted(right, left.contiguous(), right=True) - first
        self._ends = self._counts.cumsum(0)
        self._offsets = first.sub_(self._ends).add_(self._counts)  # from a pair's number to its right row
        self.count = int(self._ends[-1]) if len(left) else 0
        self._in_proportion = 4 * (len(left) + len(right))

    def within(self, limit: int, what: str) -> "Matches":
        """Before they are listed."""
        if self.count > limit:
            raise TooLargeError(
                f"{what} joins {self.count:,} tuples, and the limit is {limit:,}. "
                "Pass fewer tuples per call, or raise `memory` in `compile`."
            )
        return self

    def step(self, roomy: int, sliced: int) -> int:
        """How many pairs to list at a time. A few times as many as there are keys need no slices."""
        return max(1, self.count if self.count <= max(roomy, self._in_proportion) else sliced)

    def pairs(self, some: range | None = None) -> tuple[Tensor, Tensor]:
        """All of them in order, or a slice of that list."""
        if some is None or len(some) == self.count:
            return self._all
        low, high = torch.searchsorted(
            self._ends, self._ends.new_tensor([some[0], some[-1]]), right=True
        ).tolist()
        ends = self._ends[low : high + 1].clamp(max=some.stop)
        counts = torch.diff(ends, prepend=ends.new_tensor([some.start]))
        return self._pairs(torch.repeat_interleave(counts, output_size=len(some)).add_(low), some)

    @cached_property
    def _all(self) -> tuple[Tensor, Tensor]:
        return self._pairs(torch.repeat_interleave(self._counts, output_size=self.count), range(self.count))

    def _pairs(self, left: Tensor, numbers: range) -> tuple[Tensor, Tensor]:
        right = self._offsets.index_select(0, left)
        right += torch.arange(numbers.start, numbers.stop, device=left.device)
        return left, right if self._order is None else self._order.index_select(0, right)


@dataclass
class Tuples:
    """Distinct tuples of positions, in order."""

    columns: tuple[Tensor, ...]
    sizes: tuple[int, ...]

    @classmethod
    def distinct(cls, columns: Sequence[Tensor], sizes: Sequence[int]) -> "Tuples":
        (keys,) = keys_of(sizes, columns)
        if (keys[1:] > keys[:-1]).all():
            return cls(tuple(column.contiguous() for column in columns), tuple(sizes))
        if math.prod(sizes) <= 32 * len(keys):  # marking beats sorting
            marks = keys.new_zeros(math.prod(sizes), dtype=torch.bool).index_fill_(0, keys, True)
            columns = marks.view(*sizes).nonzero().unbind(1)
        else:
            keys, order = keys.sort()
            order = order[torch.diff(keys, prepend=keys[:1] - 1) != 0]
            columns = [column.index_select(0, order) for column in columns]
        return cls(tuple(column.contiguous() for column in columns), tuple(sizes))

    @classmethod
    def union(cls, parts: Sequence[Sequence[Tensor]], lows: Sequence[int], sizes: Sequence[int]) -> "Tuples":
        """From lists of members, each given as columns."""
        return cls.distinct(
            [torch.cat(column) - low for *column, low in zip(*parts, lows, strict=True)], sizes
        )

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 1

    def find(self, *columns: Tensor) -> Tensor:
        """The row of each tuple, or `len(self)` for one that is missing. The columns broadcast."""
        own, wanted = keys_of(self.sizes, self.columns, columns)
        rows = torch.searchsorted(own, wanted.contiguous())
        return torch.where(torch.cat([own, own.new_full((1,), -1)])[rows] == wanted, rows, len(self))

    def holds(self, *columns: Tensor) -> Tensor:
        return self.find(*columns) < len(self)

    def join(self, on: tuple[int, ...], *columns: Tensor) -> Matches:
        """All pairs of a given row and one of ours whose columns `on` equal it."""
        sizes = [self.sizes[at] for at in on]
        own, wanted = keys_of(sizes, [self.columns[at] for at in on], columns)
        return Matches(wanted, own, ascending=on == tuple(range(len(on))), bound=math.prod(sizes))


@dataclass
class SparseTable:
    """Values at some tuples. The last row of `values` stands for every other tuple."""

    tuples: Tuples
    values: Tensor
