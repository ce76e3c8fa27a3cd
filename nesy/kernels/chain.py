"""Σ over the tuples with Σ cᵢ·vᵢ = target, as a chain of partial sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from nesy.kernels.basics import Dims
from nesy.kernels.rings import Ring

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
def links(coefficients: tuple[int, ...], sizes: tuple[int, ...], at_most: bool) -> tuple[Link, ...]:
    """Small coefficients go first, so that with place values only the carry is kept."""
    terms = list(zip(coefficients, sizes, strict=True))
    if at_most:
        terms += _slack(terms)
    order = sorted(range(len(terms)), key=lambda i: abs(terms[i][0]))
    spans = [abs(terms[i][0]) * (terms[i][1] - 1) for i in order]
    chain = []
    for at, i in enumerate(order):
        rest = sum(spans[at + 1 :])
        stride = math.gcd(*(terms[j][0] for j in order[at + 1 :])) or 1
        chain.append(Link(i, *terms[i], rest, stride, min(sum(spans[: at + 1]), rest) // stride + 1))
    return tuple(chain)


def _slack(terms: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Digits that spell each gap between a sum and its bound in one way, and so turn ≤ into =."""
    ascending = sorted(abs(coefficient) for coefficient, _ in terms)
    places = sorted({1, *(math.gcd(*ascending[at:]) for at in range(len(ascending)))})
    span = sum(abs(coefficient) * (size - 1) for coefficient, size in terms)
    radices = [
        *(higher // place for place, higher in zip(places, places[1:], strict=False)),
        span // places[-1] + 1,
    ]
    return list(zip(places, radices, strict=True))


def _sources(chain: tuple[Link, ...], targets: Tensor) -> list[Tensor]:
    """Per link, [target, partial sum × member]: the partial sum that it extends, or one past the last."""
    start, stride, width = torch.zeros_like(targets), 1, 1
    sources = []
    for link in chain:
        lowest = (targets - link.rest).clamp(min=0)
        first = lowest + (targets - lowest) % link.stride if link.rest else targets
        amounts = torch.arange(link.size, device=targets.device) * abs(link.coefficient)
        kept = torch.arange(link.width, device=targets.device) * link.stride
        gaps = (first - start)[:, None] + (
            kept[:, None] - (amounts.flip(0) if link.coefficient < 0 else amounts)
        ).flatten()
        possible = (gaps >= 0) & (gaps < stride * width) & (gaps % stride == 0)
        sources.append(torch.where(possible, gaps // stride, width))
        start, stride, width = first, link.stride, link.width
    return sources


@lru_cache(maxsize=32)
def _sources_of_all(chain: tuple[Link, ...], span: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.cat(_sources(chain, torch.arange(-1, span + 2, device=device)), 1)


class Chain:
    """A network whose factors have the dims of `target`, then the variable that `owners` names.

    Variables count from 0. With `at_most` the sum may also fall short of the target.
    """

    def __init__(
        self,
        coefficients: tuple[int, ...],
        sizes: tuple[int, ...],
        owners: tuple[int, ...],
        target: Tensor,
        at_most: bool = False,
    ) -> None:
        self.sizes, self.owners, self.shape = sizes, owners, target.shape
        self.links = links(coefficients, sizes, at_most)
        spans = [coefficient * (size - 1) for coefficient, size in zip(coefficients, sizes, strict=True)]
        span = sum(map(abs, spans))
        lowest = sum(part for part in spans if part < 0)
        targets = (target - lowest if lowest else target).reshape(-1).clamp(-1, span if at_most else span + 1)
        cells = [link.width * link.size for link in self.links]
        if (span + 3) * sum(cells) <= TABULATED_CELLS:
            rows = _sources_of_all(self.links, span, target.device).index_select(0, targets + 1)
            self.sources: Sequence[Tensor] = rows.split_with_sizes(cells, 1)
        else:
            self.sources = _sources(self.links, targets)

    @property
    def dims(self) -> Dims:
        return (len(self.shape),)

    def tuples(self, factors: Sequence[Tensor]) -> float:
        return math.prod(map(float, self.sizes))

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        rows = self.shape.numel()
        sums = factors[0].new_full((rows, 1), ring.one)
        for link, sources in zip(self.links, self.sources, strict=True):
            sums = pad(sums, (0, 1), value=ring.zero).gather(1, sources).view(rows, link.width, link.size)
            if own := [f for f, owner in zip(factors, self.owners, strict=True) if owner == link.variable]:
                factor = reduce(ring.times, own)
                if factor.shape[:-1] != self.shape:
                    factor = factor.expand(*self.shape, -1)
                sums = ring.times(sums, factor.reshape(rows, 1, factor.shape[-1]))
            sums = ring.sum(sums, (2,)).squeeze(2)
        return sums.view(self.shape)
