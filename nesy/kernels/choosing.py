"""Choosing tuples at random, for many owners at once. Each owner's rows stand together, in order."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from nesy.kernels.joins import Tuples

MOST_COMBINATIONS = 1 << 52  # a remainder of 62 random bits is as good as uniform up to here
PLENTY = 1 << 31  # counts stop here, so that products of two fit in 64 bits


class Members(NamedTuple):
    """Each owner has the choice of a whole sort."""

    counts: Tensor

    def at(self, owners: Tensor, ranks: Tensor) -> list[Tensor]:
        return [ranks]


class Joined:
    """Each owner has the choice of the rows with its key, and each row those of all its `children`. The
    combinations are counted and numbered, but never listed."""

    counts: Tensor

    def __init__(
        self, columns: Sequence[Tensor], children: Sequence["Choices"], keys: Tensor, owners_keys: Tensor
    ) -> None:
        """Keys are of shape [terms, rows] and [terms, owners]."""
        self.columns, self.children = columns, children
        own, wanted, groups = _groups(keys, owners_keys)
        counts = [child.counts for child in children]
        weights = reduce(torch.mul, counts, torch.ones_like(own))
        if counts and reduce(torch.mul, (each.float() for each in counts)).sum() > MOST_COMBINATIONS:
            raise OverflowError
        self._order = None if (own[1:] >= own[:-1]).all() else own.argsort(stable=True)
        self._ends = (weights if self._order is None else weights[self._order]).cumsum(0)
        by_group = own.new_zeros(groups).index_add_(0, own, weights)
        self.counts, self._starts, self._wanted = by_group[wanted], by_group.cumsum(0) - by_group, wanted

    def at(self, owners: Tensor, ranks: Tensor) -> list[Tensor]:
        numbers = self._starts[self._wanted[owners]] + ranks
        rows = torch.searchsorted(self._ends, numbers, right=True)
        ranks = self._ends[rows] - 1 - numbers
        rows = rows if self._order is None else self._order[rows]
        columns = [column[rows] for column in self.columns]
        for child in self.children:
            counts = child.counts[rows]
            columns += child.at(rows, ranks % counts)
            ranks = ranks // counts
        return columns


Choices = Members | Joined


def _groups(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, int]:
    """A small number for each column of the two, equal where they are equal, and a bound on those."""
    both = torch.cat([a, b], 1)
    numbers, bound = both.new_zeros(both.shape[1]), 1
    for keys in both if both.shape[1] else ():
        keys, size = _compact(keys)
        numbers, bound = (keys, size) if bound == 1 else _compact(numbers * size + keys)
    return numbers[: a.shape[1]], numbers[a.shape[1] :], bound


def _compact(keys: Tensor) -> tuple[Tensor, int]:
    low, high = (int(x) for x in keys.aminmax())
    if high - low <= 4 * len(keys):
        return keys - low, high - low + 1
    distinct, numbers = keys.unique(return_inverse=True)
    return numbers, len(distinct)


class Chosen(NamedTuple):
    owners: Tensor
    columns: Sequence[Tensor]

    def only(self, rows: Tensor) -> "Chosen":
        return Chosen(self.owners[rows], [column[rows] for column in self.columns])


def ranks_in(owners: Tensor) -> Tensor:
    """Each row's place among those of its owner."""
    return torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)


def combinations(factors: Sequence[Choices]) -> Tensor:
    """How many ways each owner has to take one choice from every factor, up to `PLENTY`."""
    total = torch.ones_like(factors[0].counts)
    for factor in factors:
        total = (total * factor.counts.clamp(max=PLENTY)).clamp(max=PLENTY)
    return total


def choose(factors: Sequence[Choices], numbers: Tensor, every: Tensor | None = None) -> Chosen:
    """So many combinations for each owner, uniformly with replacement. Where `every` holds, each once."""
    owners = torch.repeat_interleave(numbers)
    in_turn = None if every is None or not every.any() else (every[owners], ranks_in(owners))
    columns: list[Tensor] = []
    for factor in factors:
        counts = factor.counts[owners]
        ranks = torch.randint(1 << 62, counts.shape, device=counts.device)
        if in_turn:
            ranks, in_turn = torch.where(*in_turn, ranks), (in_turn[0], in_turn[1] // counts)
        columns += factor.at(owners, ranks % counts)
    return Chosen(owners, columns)


def first_of_many(accepted: Chosen, sizes: Sequence[int], size: int, owners: int) -> tuple[Chosen, Tensor]:
    """The first `size` rows of each owner who is shown to have more distinct tuples than that, and which
    owners those are. Only the later rows are the proof, so that it does not bias the first."""
    first = ranks_in(accepted.owners) < size
    later = accepted.only(~first)
    distinct = Tuples.distinct((later.owners, *later.columns), (owners, *sizes))
    many = torch.bincount(distinct.columns[0], minlength=owners) > size
    return accepted.only(first & many[accepted.owners]), many
