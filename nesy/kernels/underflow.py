"""Sums of products of powers: as fast as a matrix product, and exact where that would underflow.

Each function tries the cheapest float type first, and keeps its result only if no lost term can
have mattered. The last resort works in logarithms and redoes the doubtful outputs one by one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import torch
from torch import Tensor

from nesy.kernels.basics import Dims, cheap_to_read, widest
from nesy.kernels.chunks import in_chunks
from nesy.kernels.folds import finite_peak, least, log_sum_exp
from nesy.kernels.literals import log
from nesy.kernels.rings import SUMS, Network, Ring, matmul

MARGIN = 1e8  # of a sum over all that underflow can have taken from it
SAFE_P = 7  # up to here, whatever float64 loses has a p-th root below float32's smallest number
REDO_CELLS = 1 << 20


def _precisions(factors: Sequence[Tensor], tuples: float) -> Iterator[torch.dtype]:
    # On a GPU float32 would need a wait for its check, and its products may be set to round to TF32.
    if cheap_to_read(factors[0]) and tuples < 1e12 and all(f.dtype != torch.float64 for f in factors):
        yield torch.float32
    yield widest(factors[0])


def _floor(sums: Tensor, tuples: float) -> float:
    return torch.finfo(sums.dtype).tiny * MARGIN * max(tuples, 1)


def _trusted(sums: Tensor, floor: float, terms: Callable[[], Tensor]) -> bool:
    """Whether each sum is above `floor` or has no term that is not exactly 0."""
    return least(sums) >= floor or not ((sums < floor) & (terms() > 0)).any()


def _float_type(factors: Sequence[Tensor], tuples: float) -> torch.dtype:
    """A total over very many tuples can leave float32's range."""
    given = reduce(torch.promote_types, (factor.dtype for factor in factors))
    return given if tuples < 1e18 else widest(factors[0])


def norm_of_products(network: Network, factors: Sequence[Tensor], p: float) -> Tensor:
    """(Σ Π fᵢ^p)^(1/p), for factors in [0, 1] or boolean."""
    tuples = network.tuples(factors)
    result = _float_type(factors, tuples)
    for dtype in _precisions(factors, tuples):
        sums = network(SUMS, [f.to(dtype) if f.dtype == torch.bool else f.to(dtype) ** p for f in factors])
        if p == 1 and tuples < 1e12:
            return sums.to(result)
        floor = _floor(sums, tuples)
        if cheap_to_read(sums) and least(sums) >= floor:
            return (sums ** (1 / p)).to(result)
        if (dtype == torch.float64 and p <= SAFE_P) or _trusted(
            sums, floor, lambda: network(SUMS, [(f != 0).to(result) for f in factors])
        ):
            lost = sums < _floor(sums, 1)
            return torch.where(lost, 0.0, sums.masked_fill(lost, 1.0) ** (1 / p)).to(result)
    return (network(LOGS, [log(f.to(dtype)) * p for f in factors]) / p).exp().to(result)


def log_of_products(network: Network, factors: Sequence[Tensor], alpha: float) -> Tensor:
    """(1/α) log Σ exp(α Σ lᵢ), for factors that are logarithms or boolean."""
    tuples = network.tuples(factors)
    result = _float_type(factors, 0)
    peaks = [None if f.dtype == torch.bool else finite_peak(f, network.dims) for f in factors]
    shift = reduce(torch.add, (peak for peak in peaks if peak is not None)).squeeze(network.dims)

    def terms() -> Tensor:
        wide = _float_type(factors, tuples)
        return network(SUMS, [(f if f.dtype == torch.bool else f != -math.inf).to(wide) for f in factors])

    for dtype in _precisions(factors, tuples):
        lifted = [
            f.to(dtype) if peak is None else ((f.to(dtype) - peak) * alpha).exp()
            for f, peak in zip(factors, peaks, strict=True)
        ]
        sums = network(SUMS, lifted)
        if _trusted(sums, _floor(sums, tuples), terms):
            return (log(sums) / alpha + shift).to(result)
    logs = [f.to(dtype).log() if f.dtype == torch.bool else f.to(dtype) * alpha for f in factors]
    return (network(LOGS, logs) / alpha).to(result)


def _log_sum(x: Tensor, dims: Dims) -> Tensor:
    return log_sum_exp(x, dims).view([1 if dim in dims else size for dim, size in enumerate(x.shape)])


def _log_matmul(a: Tensor, b: Tensor, dims: Dims) -> Tensor:
    """Shifting each operand by its own peak fails where they peak at different indices."""
    peak_a, peak_b = finite_peak(a, dims), finite_peak(b, dims)
    sums = matmul((a - peak_a).exp(), (b - peak_b).exp(), dims)
    width = math.prod(a.shape[dim] for dim in dims)
    low = sums < _floor(sums, width)
    logs = log(sums.masked_fill(low, 0.0)) + peak_a + peak_b
    doubtful = low & (matmul((a > -math.inf).float(), (b > -math.inf).float(), dims) > 0)
    cells = doubtful.nonzero()
    if not len(cells):
        return logs
    rest = [dim for dim in range(a.ndim) if dim not in dims]

    def redo(_: int, cells: Tensor, a: Tensor, b: Tensor) -> Tensor:
        rows_a, rows_b = (
            x.permute(*rest, *dims)[tuple(cells[:, dim].clamp(max=x.shape[dim] - 1) for dim in rest)]
            for x in (a, b)
        )
        return log_sum_exp((rows_a + rows_b).flatten(1), (1,))

    steps = [(len(cells), max(1, REDO_CELLS // width))]
    exact = in_chunks(redo, steps, (0,), [(cells, (0, None)), (a, ()), (b, ())])
    return logs.index_put(cells.unbind(1), exact.squeeze(-1))


LOGS = Ring(-math.inf, 0.0, torch.add, _log_sum, _log_matmul)
