"""Keeping work from call to call, while the sizes, params and crisp tables that it read are the same."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Sort, Symbol

MOST_KEPT = 256


def _tensors(cells: Any) -> list[Tensor]:
    if isinstance(cells, SparseTable):
        return [*cells.tuples.columns, cells.values]
    return list(cells.columns) if isinstance(cells, Tuples) else [cells]


class Copy:
    """A table as it was. Its contents are compared, since not every write changes a tensor's version."""

    def __init__(self, cells: Any, form: Hashable, lent: bool) -> None:
        self._own, self._form = None if lent else cells, form
        with torch.inference_mode(False):
            self._tensors = [tensor.detach().clone() for tensor in _tensors(cells)]

    def matches(self, cells: Any, form: Hashable) -> bool:
        if form != self._form:
            return False
        return cells is self._own or all(
            (old.dtype, old.device) == (new.dtype, new.device) and torch.equal(old, new)
            for old, new in zip(self._tensors, _tensors(cells), strict=True)
        )


@dataclass
class Reading:
    """What some work has read."""

    sizes: dict[Sort, int] = field(default_factory=dict)
    params: dict[str, float] = field(default_factory=dict)
    tables: dict[Symbol, Copy] = field(default_factory=dict)

    def add(self, other: "Reading") -> None:
        self.sizes |= other.sizes
        self.params |= other.params
        self.tables |= other.tables


class Memo:
    """The latest result for each key and set of sizes."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Hashable, Hashable], tuple[Reading, Any]] = {}

    def find(self, key: Hashable, holds: Callable[[Reading], bool]) -> tuple[Reading, Any] | None:
        latest_first = reversed(list(self._kept.items()))
        return next((found for (own, _), found in latest_first if own == key and holds(found[0])), None)

    def keep(self, key: Hashable, reading: Reading, result: Any) -> None:
        if len(self._kept) >= MOST_KEPT:
            self._kept = {}
        self._kept[key, frozenset(reading.sizes.items())] = reading, result
