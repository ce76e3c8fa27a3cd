"""The sizes that plans are made for. The more they vary from call to call, the further they are rounded."""

from collections.abc import Sequence
from itertools import zip_longest

from nesy.logic.symbols import Sort

PLANS_PER_ROUNDING = 16
BITS = (1, 2, 4)  # sizes are rounded up to powers of 2, then of 4, and at last of 16

Sizes = tuple[int, ...]


def _rounded(sort: Sort | None, size: int, bits: int) -> int:
    if size < 2 or (sort and sort.members is not None):
        return size
    return 1 << -(-(size - 1).bit_length() // bits) * bits


class Bounds:
    """Several sizes that vary have too many combinations to plan for each. Sizes keep their first bounds."""

    def __init__(self) -> None:
        self._usual: set[Sizes] = set()
        self._rounded: list[set[Sizes]] = [set() for _ in BITS]

    def __call__(self, sorts: Sequence[Sort], bounds: Sizes) -> Sizes:
        """`bounds` are the finest: those of the sorts, and then those of params."""
        if bounds in self._usual or len(self._usual) < PLANS_PER_ROUNDING:
            self._usual.add(bounds)
            return bounds
        for bits, known in zip(BITS, self._rounded, strict=True):
            rounded = tuple([_rounded(sort, size, bits) for sort, size in zip_longest(sorts, bounds)])
            if rounded in known or len(known) < PLANS_PER_ROUNDING:
                known.add(rounded)
                break
        return rounded
