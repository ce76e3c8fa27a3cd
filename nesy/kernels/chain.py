"""Σ over the tuples with Σ cᵢ·vᵢ = target, as a chain of partial sums."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import pad

from nesy.kernels.basics import Dims, widest
from nesy.kernels.lasting import lasting
from nesy.kernels.rings import SUMS, Ring
from nesy.kernels.waiting import traced

TABULATED_CELLS = 1 << 18


@dataclass(frozen=True)
class Link:
    """One variable, and the partial sums after it from which the rest can still reach a target."""

    variable: int
    coefficient: int
    size: int
    rest: int  # the most that later variables add
    stride: int  # later variables add multiples of this
    width: int  # how many partial sums are kept


@lru_cache(maxsize=256)
def links(
    coefficients: tuple[int, ...], sizes: tuple[int, ...], at_most: bool, modulus: int
) -> tuple[Link, ...]:
    """Small coefficients go first, so that with place values only the carry is kept."""
    terms = list(zip(coefficients, sizes, strict=True))
    if at_most:
        terms += _slack(terms)
    if modulus:
        terms.append((modulus, span_of(terms) // modulus + 1))
    order = sorted(range(len(terms)), key=lambda i: abs(terms[i][0]))
    spans = [abs(terms[i][0]) * (terms[i][1] - 1) for i in order]
    chain = []
    for at, i in enumerate(order):
        rest = sum(spans[at + 1 :])
        stride = math.gcd(*(terms[j][0] for j in order[at + 1 :])) or 1
        chain.append(Link(i, *terms[i], rest, stride, min(sum(spans[: at + 1]), rest) // stride + 1))
    return tuple(chain)


def span_of(terms: Iterable[tuple[int, int]]) -> int:
    """How far the largest sum is from the smallest, given each coefficient and size."""
    return sum(abs(coefficient) * (size - 1) for coefficient, size in terms)


def _slack(terms: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Digits that spell each gap between a sum and its bound in one way, and so turn ≤ into =."""
    ascending = sorted(abs(coefficient) for coefficient, _ in terms)
    places = sorted({1, *(math.gcd(*ascending[at:]) for at in range(len(ascending)))})
    span = span_of(terms)
    radices = [
        *(higher // place for place, higher in pairwise(places)),
        span // places[-1] + 1,
    ]
    return list(zip(places, radices, strict=True))


def _sources(chain: tuple[Link, ...], targets: Tensor) -> list[Tensor]:
    """Per later link, [target, partial sum × member]: the partial sum that it extends.

    The first link's partial sums are its members. One more partial sum stands for the impossible ones."""
    start, stride, width = torch.zeros_like(targets), abs(chain[0].coefficient), chain[0].size
    sources = []
    for link in chain[1:]:
        lowest = (targets - link.rest).clamp(min=0)
        first = lowest + (targets - lowest) % link.stride if link.rest else targets
        amounts = torch.arange(link.size, device=targets.device) * abs(link.coefficient)
        kept = torch.arange(link.width, device=targets.device) * link.stride
        gaps = (first - start)[:, None] + (
            kept[:, None] - (amounts.flip(0) if link.coefficient < 0 else amounts)
        ).flatten()
        possible = (gaps >= 0) & (gaps < stride * width) & (gaps % stride == 0)
        source = torch.where(possible, gaps // stride, width)
        sources.append(source if link is chain[-1] else pad(source, (0, link.size), value=width))
        start, stride, width = first, link.stride, link.width
    return sources


@lru_cache(maxsize=32)
def _tabulated(chain: tuple[Link, ...], span: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The sources and the count of tuples for every target from −1 to one past `span`."""
    with lasting():
        sources = _sources(chain, torch.arange(-1, span + 2, device=device))
        return torch.cat(sources, 1), _count(chain, sources)


def _run(
    ring: Ring, chain: Sequence[Link], sources: Sequence[Tensor], first: Tensor, factors: dict[int, Tensor]
) -> Tensor:
    sums = pad(first.flip(1) if chain[0].coefficient < 0 else first, (0, 1), value=ring.zero)
    for link, source in zip(chain[1:], sources, strict=True):
        sums = sums.gather(1, source).view(len(sums), source.shape[1] // link.size, link.size)
        if link.variable in factors:
            sums = ring.times(sums, factors[link.variable].unsqueeze(1))
        sums = ring.sum(sums, (2,))
    return sums


def _count(chain: Sequence[Link], sources: Sequence[Tensor]) -> Tensor:
    ones = sources[0].new_ones((len(sources[0]), chain[0].size), dtype=widest(sources[0]))
    return _run(SUMS, chain, sources, ones, {})


class Chain:
    """The tuples with Σ cᵢ·vᵢ = target (≤ with `at_most`, ≡ with a `modulus`). Variables count from 0."""

    def __init__(
        self,
        coefficients: tuple[int, ...],
        sizes: tuple[int, ...],
        target: Tensor,
        at_most: bool = False,
        modulus: int = 0,
    ) -> None:
        self.sizes, self.shape = sizes, target.shape
        self.links = links(coefficients, sizes, at_most, modulus)
        span = span_of(zip(coefficients, sizes, strict=True))
        lowest = sum(
            min(coefficient, 0) * (size - 1) for coefficient, size in zip(coefficients, sizes, strict=True)
        )
        targets = (target - lowest if lowest else target).reshape(-1)
        if modulus:  # one more variable tops the sum up to the largest number with that remainder
            targets, span = targets % modulus + span // modulus * modulus, span + modulus
        targets = targets.clamp(-1, span if at_most else span + 1)
        cells = [(link.width + (link is not self.links[-1])) * link.size for link in self.links[1:]]
        self._counts = None
        if (span + 3) * sum(cells) <= TABULATED_CELLS and not traced():
            sources, counts = _tabulated(self.links, span, target.device)
            rows = targets + 1
            self.sources: Sequence[Tensor] = sources.index_select(0, rows).split_with_sizes(cells, 1)
            self._counts = counts.index_select(0, rows)
        else:
            self.sources = _sources(self.links, targets)

    def count(self) -> Tensor:
        return (_count(self.links, self.sources) if self._counts is None else self._counts).view(self.shape)

    def over(self, owners: tuple[int, ...]) -> "_ChainedSum":
        return _ChainedSum(self, owners)


@dataclass(frozen=True)
class _ChainedSum:
    """Each factor has the dims of the target, then that of the variable which `owners` names."""

    chain: Chain
    owners: tuple[int, ...]

    def summed(self, factor: int) -> Dims:
        return (-1,)

    def placed(self, factor: int, reduced: Tensor) -> Tensor:
        return reduced.squeeze(-1)

    def tuples(self, factors: Sequence[Tensor]) -> float:
        return math.prod(map(float, self.chain.sizes))

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        shape, chain = self.chain.shape, self.chain.links
        owned: dict[int, Tensor] = {}
        for factor, owner in zip(factors, self.owners, strict=True):
            whole = (*shape, self.chain.sizes[owner])
            if factor.shape != whole or len(shape) != 1:
                factor = factor.expand(whole).reshape(shape.numel(), whole[-1])
            owned[owner] = ring.times(owned[owner], factor) if owner in owned else factor
        first = owned.get(chain[0].variable)
        if first is None:
            first = factors[0].new_full((shape.numel(), chain[0].size), ring.one)
        return _run(ring, chain, self.chain.sources, first, owned).view(shape)
