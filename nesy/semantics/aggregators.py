"""How a quantifier turns many truths into one.

An aggregator first makes a *total* of its tuples, and then a `mean` of that total and their count.
Totals of parts `fold` into the total of the whole, which lets the planner gather, group and chunk.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor

from nesy.kernels import folds
from nesy.kernels.basics import Dims, Number, in_type, masked, widest
from nesy.kernels.contraction import Contraction
from nesy.kernels.hoping import holds, hoping
from nesy.kernels.pooling import Mean, can_pool, of_cells, taken
from nesy.kernels.rings import SUMS, Ring, Summation
from nesy.kernels.underflow import is_one_node, log_of_products, norm_of_products, root_mean_square
from nesy.kernels.waiting import cheap_to_read, waiting_now

LOG_FALSE = -100.0  # what −∞ reads as in a `forall` and in an axiom


def checked_p(p: Number, name: str = "p") -> Number:
    return _checked(p, (p >= 1) & (p < math.inf), name, "of at least 1")


def checked_alpha(alpha: Number) -> Number:
    return _checked(alpha, (alpha > 0) & (alpha < math.inf), "alpha", "above 0")


def _checked(setting: Number, sound: Any, name: str, bound: str) -> Number:
    """Where a tensor cannot be read, a wrong one becomes NaN."""
    if isinstance(setting, Tensor):
        if setting.numel() != 1:
            raise ValueError(f"`{name}` must be one number, but has the shape {list(setting.shape)}")
        if not waiting_now().may_wait:
            return torch.where(sound, setting, math.nan)
    if not sound:
        shown = setting.item() if isinstance(setting, Tensor) else setting
        raise ValueError(f"`{name}` must be a finite number {bound}, but is {shown}")
    return setting


def _as_scalar(setting: Number) -> Number:
    return setting.reshape(()) if isinstance(setting, Tensor) else setting


class Aggregator:
    """`lower(mean of lift(truth))`. A subclass needs only those two methods.

    Over no tuples it gives 0. So a `forall` sets `on_falsity`, and is 1 − (this over 1 − truth).
    """

    on_falsity: ClassVar[bool] = False
    needs_count: ClassVar[bool] = True
    neutral: ClassVar[bool | None] = None  # the classical truth, if any, that adds nothing to a total

    @property
    def is_power_mean(self) -> bool:
        """Not so for a subclass, which may have changed any step."""
        return type(self) in (PowerMean, PowerMeanError)

    def lift(self, truths: Tensor) -> Tensor:
        return truths

    def lower(self, means: Tensor) -> Tensor:
        return means

    def total(self, truths: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return self.fold(self.lift(truths), dims)
        return self.fold(torch.where(mask, self.lift(torch.where(mask, truths, 0.5)), 0.0), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        """The total of a conjunction that splits. Boolean factors are masks."""
        wide = widest(factors[0])
        lifted = [f.to(wide) if f.dtype == torch.bool else self.lift(f.to(wide)) for f in factors]
        return summation(SUMS, lifted)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return totals.sum(dims) if dims else totals

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        """Folds row i of `totals` into row `groups[i]` of `size` rows."""
        return folds.sum_groups(totals, groups, size)

    def repeat(self, totals: Tensor, times: Number) -> Tensor:
        """The total if each tuple stood `times` times."""
        return totals * times

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        count = torch.as_tensor(count, dtype=widest(totals), device=totals.device)
        means = torch.where(count > 0, totals / count.clamp(min=1), self.lift(totals.new_full((), 0.5)))
        return torch.where(count > 0, self.lower(means), 0.0).to(totals.dtype)

    def mean_of(self, truths: Tensor, dims: Dims, count: Number, weights: Tensor | None = None) -> Tensor:
        """`total` and then `mean`. `weights` are a mask, or say how often each row stands."""
        return taken(self.last_mean_of(truths, dims, count, weights))

    def mean_of_product(self, summation: Summation, count: Number, *factors: Tensor) -> Tensor:
        return taken(self.last_mean_of_product(summation, count, *factors))

    def last_mean_of(self, truths: Tensor, dims: Dims, count: Number, weights: Tensor | None = None) -> Mean:
        """For the outermost quantifier of an axiom, whose mean may be left for the loss to take."""
        if weights is None or weights.dtype is torch.bool:
            return self.mean(self.total(truths, dims, weights), count)
        return self.mean(self.fold(self.repeat(self.total(truths, ()), weights), dims), count)

    def last_mean_of_product(self, summation: Summation, count: Number, *factors: Tensor) -> Mean:
        return self.mean(self.total_of_product(summation, *factors), count)

    def takes_squares(self, device: torch.device) -> bool:
        """Whether `total_of_product` can be given a sum of products."""
        return False

    def partial_mean(self, totals: Tensor, count: Number) -> Tensor:
        """The mean over some of a quantifier's variables, on the way to that over all."""
        return self.mean(totals, count)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"


def _per_count(count: Number, function: Callable[[Any], Any], like: Tensor) -> Number:
    """`function` of a count, with 1 standing for a count of 0."""
    if isinstance(count, torch.SymInt | torch.SymFloat):  # the rows that a compiled graph lists
        count = like.new_ones((), dtype=widest(like)) * count
    if isinstance(count, Tensor):
        return in_type(function(count.clamp(min=1)), like.dtype)
    return function(float(max(count, 1)))


@dataclass
class PowerMean(Aggregator):
    """(mean aᵢ^p)^(1/p). Totals are p-norms, which cannot underflow as sums of powers do.

    In float32, a mean below 10⁻³⁸ over a large table may get too small a gradient at truths of 0 or 1."""

    p: Number
    neutral = False

    def __post_init__(self) -> None:
        if type(self.p) not in (int, float) or not 1 <= self.p < math.inf:
            self.p = _as_scalar(checked_p(self.p))

    def total(self, truths: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        return self.fold(masked(truths, mask), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        return norm_of_products(summation, factors, self.p)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return folds.norm(totals, dims, self.p)

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        return folds.norm_groups(totals, groups, size, self.p)

    def repeat(self, totals: Tensor, times: Number) -> Tensor:
        return totals * times ** (1 / self.p)

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        if isinstance(self.p, Tensor) or self.p == 1:
            totals = totals.hardshrink(0)  # a power mean of zeros has gradient 0 at every p
        return self.partial_mean(totals, count)

    def last_mean_of(self, truths: Tensor, dims: Dims, count: Any, weights: Tensor | None = None) -> Mean:
        if dims and self._at_once(count):
            pools = self.p == 2 and len(dims) == truths.ndim and can_pool(truths, count)
            if pools and (mean := of_cells(2, truths, count, weights)) is not None:
                return mean
            if weights is None or weights.dtype is torch.bool:
                return folds.power_mean(masked(truths, weights), dims, float(self.p), float(count))
        return super().last_mean_of(truths, dims, count, weights)

    def last_mean_of_product(self, summation: Summation, count: Number, *factors: Tensor) -> Mean:
        squares = isinstance(summation, Contraction) and self.takes_squares(factors[0].device)
        if squares and self._at_once(count) and count > 1:
            return root_mean_square(summation, factors, float(count))
        return super().last_mean_of_product(summation, count, *factors)

    def takes_squares(self, device: torch.device) -> bool:
        return self._at_once(1) and is_one_node(self.p, device)

    def _at_once(self, count: Number) -> bool:
        fixed = type(count) in (int, float) and type(self.p) in (int, float)
        return fixed and bool(self.p != 1) and self.is_power_mean

    def partial_mean(self, totals: Tensor, count: Number) -> Tensor:
        means = totals * _per_count(count, lambda n: n ** (-1 / self.p), totals)
        if not waiting_now().can_read:
            return means - (means.detach() - 1).clamp(min=0)
        if means.ndim or not cheap_to_read(means) or means.item() > 1:
            means.detach().clamp_(max=1)  # rounding may pass 1; a clamp in the graph would cut the gradient
        return means


class PowerMeanError(PowerMean):
    """1 − (mean (1 − aᵢ)^p)^(1/p)."""

    on_falsity = True


@dataclass
class Maximum(Aggregator):
    """It splits over any monotone `conjunction`."""

    conjunction: Callable[[Tensor, Tensor], Tensor] = field(default=torch.mul, repr=False)
    needs_count = False
    neutral = False

    def total(self, truths: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        # Below every truth, or an excluded tuple would tie with a truth of 0 and take its gradient.
        return self.fold(truths if mask is None else torch.where(mask, truths, -1.0), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        dtype = next(f.dtype for f in factors if f.is_floating_point())

        def times(a: Tensor, b: Tensor) -> Tensor:
            """A mask is −1 or ∞, so that it ties with no truth, and caps no shortfall of a logarithm."""
            in_a, in_b = ((x >= 0) & (x < math.inf) for x in (a, b))
            both = self.conjunction(torch.where(in_a, a, 0.5), torch.where(in_b, b, 0.5))
            return torch.where(in_a & in_b, both, torch.minimum(a, b))

        # Only a plain contraction of truths excludes no tuple.
        if not isinstance(summation, Contraction) or any(f.dtype == torch.bool for f in factors):
            truths = [
                torch.where(f, math.inf, -1.0).to(dtype) if f.dtype == torch.bool else f for f in factors
            ]
            return summation(Ring(-1.0, math.inf, times, folds.largest, folds.largest_groups), truths)
        return summation(Ring(0.0, 1.0, self.conjunction, folds.largest, folds.largest_groups), factors)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return folds.largest(totals, dims)

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        return folds.largest_groups(totals, groups, size)

    def repeat(self, totals: Tensor, times: Number) -> Tensor:
        return totals if isinstance(times, Tensor) or times else totals * 0 - 1

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        return totals.masked_fill(totals < 0, 0)


class Minimum(Maximum):
    on_falsity = True


@dataclass
class LogMeanExp(Aggregator):
    """(1/α) log mean exp(α lᵢ), on logarithms of truths."""

    alpha: Number
    neutral = False

    def __post_init__(self) -> None:
        self.alpha = _as_scalar(checked_alpha(self.alpha))

    def total(self, truths: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        return self.fold(truths if mask is None else torch.where(mask, truths, -math.inf), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        return log_of_products(summation, factors, self.alpha)

    def fold(self, totals: Tensor, dims: Dims) -> Tensor:
        return folds.log_sum_exp(totals, dims, self.alpha)

    def fold_groups(self, totals: Tensor, groups: Tensor, size: int) -> Tensor:
        return folds.log_sum_exp_groups(totals, groups, size, self.alpha)

    def _log(self, times: Number) -> Number:
        if isinstance(times, Tensor):
            return folds.scaled(times.log(), 1 / self.alpha)
        return math.log(times) / self.alpha if times else -math.inf

    def repeat(self, totals: Tensor, times: Number) -> Tensor:
        return totals + self._log(times)

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        return totals - _per_count(count, self._log, totals)


class MeanOfLogs(Aggregator):
    """mean lᵢ, where a tuple at −∞ counts as −100. It splits over `and` into a sum."""

    neutral = True

    def lift(self, truths: Tensor) -> Tensor:
        return torch.threshold(truths, -math.inf, LOG_FALSE)

    def total(self, truths: Tensor, dims: Dims, mask: Tensor | None = None) -> Tensor:
        if cheap_to_read(truths) and folds.least(total := self.fold(masked(truths, mask), dims)) > -math.inf:
            return total
        if hoping():
            total = self.fold(truths if mask is None else torch.where(mask, truths, 0.0), dims)
            holds(total.detach().sum() > -math.inf)
            return total
        return self.fold(masked(self.lift(truths), mask), dims)

    def total_of_product(self, summation: Summation, *factors: Tensor) -> Tensor:
        wide = widest(factors[0])
        admitted = [f.to(wide) if f.dtype == torch.bool else torch.ones_like(f, dtype=wide) for f in factors]
        finite = [(f if f.dtype == torch.bool else f != -math.inf).to(wide) for f in factors]
        total = LOG_FALSE * (summation(SUMS, admitted) - summation(SUMS, finite))
        for i, factor in enumerate(factors):
            if factor.is_floating_point():
                term = factor.masked_fill(factor == -math.inf, 0).to(wide)
                total = total + summation(SUMS, [*finite[:i], term, *finite[i + 1 :]])
        return total

    def last_mean_of(self, truths: Tensor, dims: Dims, count: Any, weights: Tensor | None = None) -> Mean:
        pools = type(self) is MeanOfLogs and len(dims) == truths.ndim and can_pool(truths, count)
        mean = of_cells(1, truths, count, weights) if pools else None
        return super().last_mean_of(truths, dims, count, weights) if mean is None else mean

    def mean(self, totals: Tensor, count: Number) -> Tensor:
        return totals / _per_count(count, lambda n: n, totals)
