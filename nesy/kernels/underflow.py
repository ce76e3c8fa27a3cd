"""Sums of products of powers: as fast as a matrix product, and exact where that would underflow.

Each function tries the cheapest float type first, and keeps its result only if no lost term can
have mattered. The last resort works in logarithms and redoes the doubtful outputs one by one.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.basics import Number, as_numbers, has_float64, in_type, widest
from nesy.kernels.chunks import in_chunks
from nesy.kernels.contraction import Contraction
from nesy.kernels.folds import SAFE_P, finite_peak, least, log_sum_exp, log_sum_exp_groups, scaled
from nesy.kernels.hoping import holds, hoping
from nesy.kernels.indexing import pick
from nesy.kernels.literals import log
from nesy.kernels.pooling import Mean, can_pool, taken
from nesy.kernels.products import matmul
from nesy.kernels.rings import SUMS, Ring, Summation
from nesy.kernels.squares import once_each, pending_root, root_of_squares
from nesy.kernels.waiting import cheap_to_read, traced, transforming, waiting_now

MARGIN = 1e8  # of a sum over all that underflow can have taken from it
REDO_CELLS = 1 << 18
WHOLE_CELLS = 1 << 25  # products that may exist at once, where no value can be read


def _precisions(factors: Sequence[Tensor], tuples: float) -> tuple[torch.dtype, ...]:
    # On a GPU float32 would need a wait for its check.
    if cheap_to_read(factors[0]) and tuples < 1e12 and _float_type(factors, tuples) != torch.float64:
        return torch.float32, torch.float64
    return (widest(factors[0]),)


def _floor(sums: Tensor, tuples: float) -> float:
    return torch.finfo(sums.dtype).tiny * MARGIN * max(tuples, 1)


def _none_below(sums: Tensor, floor: float) -> bool:
    return waiting_now().can_read and least(sums) >= floor


def _can_check() -> bool:
    return waiting_now().can_read or hoping()


def _trusted(sums: Tensor, floor: float, terms: Callable[[], Tensor]) -> bool:
    """Whether each sum is above `floor` or has no term that is not exactly 0."""
    return _none_below(sums, floor) or holds(~((sums < floor) & (terms() > 0)).any())


def _float_type(factors: Sequence[Tensor], tuples: float) -> torch.dtype:
    """A total over very many tuples can leave float32's range."""
    wide = tuples >= 1e18 or torch.float64 in [factor.dtype for factor in factors]
    return widest(factors[0]) if wide else torch.float32


def _in_type(factors: Sequence[Tensor], dtype: torch.dtype, p: Number = 1) -> list[Tensor]:
    """To the power p."""
    return once_each(
        lambda _, f: as_numbers(f, dtype) if f.dtype is torch.bool else _power(in_type(f, dtype), p), factors
    )


def _power(x: Tensor, p: Number) -> Tensor:
    return x**p if isinstance(p, Tensor) or p not in (1, 2) else x if p == 1 else x * x


def _terms(summation: Summation, factors: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    return summation(SUMS, [(f != 0).to(dtype) for f in factors])


def is_one_node(p: Number, device: torch.device) -> bool:
    """Whether `root_mean_square` can stand for `norm_of_products`, in a contraction."""
    usual = not isinstance(p, Tensor) and p == 2
    return usual and has_float64(device) and not transforming() and (hoping() or not traced())


def root_mean_square(order: Any, factors: Sequence[Tensor], count: float = 1) -> Mean:
    """(Σ Π fᵢ² / count)^½. With a count, it is at most 1."""
    tuples, masks = order.tuples(factors), [f.dtype is torch.bool for f in factors]
    result = _float_type(factors, tuples)
    if hoping() and not order.output and tuples < 1e12:
        # One total of everything is hardly ever tiny, unless nothing is admitted.
        roots = root_of_squares(order, _in_type(factors, result), masks, count)
        empty = (~f.any() for f in factors if f.dtype is torch.bool)
        holds(reduce(torch.logical_or, empty, roots >= math.sqrt(_floor(roots, tuples / count))))
        return roots
    pools = count > 1 and not order.output and tuples < 1e12 and can_pool(factors[0], count)
    if pools and (mean := pending_root(order, _in_type(factors, result), masks, count)) is not None:
        return mean
    for dtype in _precisions(factors, tuples):
        roots = root_of_squares(order, _in_type(factors, dtype), masks, count)
        floor = math.sqrt(_floor(roots, tuples / count))
        if dtype is torch.float64 or _trusted(roots, floor, partial(_terms, order, factors, result)):
            break
    return in_type(roots, result)


def norm_of_products(summation: Summation, factors: Sequence[Tensor], p: Number) -> Tensor:
    """(Σ Π fᵢ^p)^(1/p), for factors in [0, 1] or boolean."""
    if isinstance(summation, Contraction) and (summation.stacks or is_one_node(p, factors[0].device)):
        return taken(root_mean_square(summation, factors))
    tuples = summation.tuples(factors)
    result = _float_type(factors, tuples)
    fixed = math.inf if isinstance(p, Tensor) else p
    for dtype in _precisions(factors, tuples):
        safe = (dtype == torch.float64 and fixed <= SAFE_P) or (fixed == 1 and tuples < 1e12)
        if not (safe or _can_check()):
            break
        sums = summation(SUMS, _in_type(factors, dtype, p))
        if fixed == 1 and tuples < 1e12:
            return in_type(sums, result)
        floor = _floor(sums, tuples)
        if cheap_to_read(sums) and least(sums) >= floor:
            return in_type(sums.sqrt() if fixed == 2 else sums ** (1 / p), result)
        if safe or _trusted(sums, floor, partial(_terms, summation, factors, result)):
            lost = sums < _floor(sums, 1)
            return torch.where(lost, 0.0, sums.masked_fill(lost, 1.0) ** (1 / p)).to(result)
    return scaled(summation(LOGS, [scaled(log(f.to(dtype)), p) for f in factors]), 1 / p).exp().to(result)


def log_of_products(summation: Summation, factors: Sequence[Tensor], alpha: Number) -> Tensor:
    """(1/α) log Σ exp(α Σ lᵢ), for factors that are logarithms or boolean."""
    tuples = summation.tuples(factors)
    result = _float_type(factors, 0)
    if not _can_check():
        return _in_logs(summation, factors, alpha, result)
    peaks = [
        None if f.dtype == torch.bool else finite_peak(f, summation.summed(at))
        for at, f in enumerate(factors)
    ]
    shift = reduce(
        torch.add, (summation.placed(at, peak) for at, peak in enumerate(peaks) if peak is not None)
    )

    def terms() -> Tensor:
        wide = _float_type(factors, tuples)
        return summation(SUMS, [(f if f.dtype == torch.bool else f != -math.inf).to(wide) for f in factors])

    for dtype in _precisions(factors, tuples):
        lifted = [
            f.to(dtype) if peak is None else scaled(in_type(f, dtype) - peak, alpha).exp()
            for f, peak in zip(factors, peaks, strict=True)
        ]
        sums = summation(SUMS, lifted)
        floor = _floor(sums, tuples)
        none_is_zero = _none_below(sums, floor)
        if none_is_zero or _trusted(sums, floor, terms):
            logs = sums.log() if none_is_zero else log(sums)
            if isinstance(alpha, Tensor):
                return in_type(shift + scaled(logs, 1 / alpha), result)
            return in_type(torch.add(shift, logs, alpha=1 / alpha), result)
    return _in_logs(summation, factors, alpha, result)


def _in_logs(summation: Summation, factors: Sequence[Tensor], alpha: Number, result: torch.dtype) -> Tensor:
    wide = widest(factors[0])
    logs = [f.to(wide).log() if f.dtype == torch.bool else scaled(f.to(wide), alpha) for f in factors]
    return scaled(summation(LOGS, logs), 1 / alpha).to(result)


def _every_product(a: Tensor, b: Tensor) -> Tensor:
    def rows(b: Tensor, _: int, a: Tensor) -> Tensor:
        return log_sum_exp(a.unsqueeze(-2) + b.mT.unsqueeze(-3), (a.ndim,))

    along = (*[None] * (a.ndim - 2), 0, None)
    steps = [(a.shape[-2], max(1, WHOLE_CELLS // max(b.numel(), 1)))]
    return in_chunks(partial(rows, b), steps, along, [(a, along)])[0]


def _log_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Shifting each operand by its own peak fails where they peak at different indices."""
    if not waiting_now().can_read:
        return _every_product(a, b)
    peak_a, peak_b = finite_peak(a, (-1,)), finite_peak(b, (-2,))
    sums = matmul((a - peak_a).exp(), (b - peak_b).exp())
    low = sums < _floor(sums, a.shape[-1])
    logs = log(sums.masked_fill(low, 0.0)) + peak_a + peak_b
    cells = (low & ((a > -math.inf).float() @ (b > -math.inf).float() > 0)).nonzero()
    if not len(cells):
        return logs

    def redo(rows: Tensor, columns: Tensor, _: int, cells: Tensor) -> Tensor:
        *batch, row, column = cells.unbind(1)
        return log_sum_exp(pick(rows, *batch, row) + pick(columns, *batch, column), (1,))

    steps = [(len(cells), max(1, REDO_CELLS // a.shape[-1]))]
    exact = in_chunks(partial(redo, a.contiguous(), b.mT.contiguous()), steps, (0,), [(cells, (0, None))])
    return logs.index_put(cells.unbind(1), exact[0])


LOGS = Ring(-math.inf, 0.0, torch.add, log_sum_exp, log_sum_exp_groups, _log_matmul)
