"""Relations and tables kept as lists of tuples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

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


@dataclass
class Tuples:
    """Distinct tuples of positions, in order."""

    columns: tuple[Tensor, ...]
    sizes: tuple[int, ...]
    _orders: dict[tuple[int, ...], Tensor] = field(default_factory=dict, repr=False)

    @classmethod
    def distinct(cls, columns: Sequence[Tensor], sizes: Sequence[int]) -> "Tuples":
        (keys,) = keys_of(sizes, columns)
        if not (keys[1:] > keys[:-1]).all():
            keys, order = keys.sort()
            order = order[torch.diff(keys, prepend=keys[:1] - 1) != 0]
            columns = [column[order] for column in columns]
        return cls(tuple(column.contiguous() for column in columns), tuple(sizes))

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 1

    def find(self, *columns: Tensor) -> Tensor:
        """The row of each tuple, or `len(self)` for one that is missing. The columns broadcast."""
        own, wanted = keys_of(self.sizes, self.columns, columns)
        rows = torch.searchsorted(own, wanted.contiguous())
        return torch.where(torch.cat([own, own.new_full((1,), -1)])[rows] == wanted, rows, len(self))

    def holds(self, *columns: Tensor) -> Tensor:
        return self.find(*columns) < len(self)

    def join(self, on: tuple[int, ...], *columns: Tensor, limit: int, what: str) -> tuple[Tensor, Tensor]:
        """All pairs of a given row and one of ours whose columns `on` equal it."""
        sizes = [self.sizes[at] for at in on]
        own, wanted = keys_of(sizes, [self.columns[at] for at in on], columns)
        in_order = on == tuple(range(len(on)))
        if not in_order and on not in self._orders:
            self._orders[on] = own.argsort(stable=True)
        if 0 < math.prod(sizes) <= 8 * (len(own) + len(wanted)):  # counting beats searching
            per_key = torch.bincount(own, minlength=math.prod(sizes))
            counts, first = per_key[wanted], (per_key.cumsum(0) - per_key)[wanted]
        else:
            own, wanted = own if in_order else own[self._orders[on]], wanted.contiguous()
            first = torch.searchsorted(own, wanted)
            counts = torch.searchsorted(own, wanted, right=True) - first
        if (rows := int(counts.sum())) > limit:
            raise TooLargeError(
                f"{what} joins {rows:,} tuples, and the memory budget allows {limit:,}. "
                "Pass fewer tuples per call, or raise `memory` in `compile`."
            )
        given = torch.repeat_interleave(counts, output_size=rows)
        ours = torch.arange(rows, device=given.device) + (first - counts.cumsum(0) + counts)[given]
        return given, ours if in_order else self._orders[on][ours]


@dataclass
class SparseTable:
    """Values at some tuples. The last row of `values` stands for every other tuple."""

    tuples: Tuples
    values: Tensor
