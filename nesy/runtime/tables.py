"""Tensors as the tables that plans read.

A plan reads cells that no admitted tuple needs, so a wrong cell is replaced by a harmless one here,
and marked. Whether a marked cell is an error is for `nesy.runtime.faults` to say.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nesy.kernels.indexing import flat_position
from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.planner.situation import Encoding, Form
from nesy.runtime.groundings import Wrapper
from nesy.runtime.inputs import Inputs, holds_floats, wrong

MILD_CELLS = 1 << 13  # larger tables stay in their own type anyway
MILD_RANGE = {
    "truth": (1e-4, 1 - 1e-4),
    "log_truth": (-9.0, -1e-4),
    "sigmoid": (-9.0, 9.0),
    "softmax": (-7.0, 7.0),
}
TRUTH_RANGE = {"truth": (0.0, 1.0), "log_truth": (-math.inf, 0.0)}


class Checking(NamedTuple):
    validate: bool
    may_wait: bool  # for the device, to see that a table has no wrong cell


@dataclass(slots=True)
class Table:
    form: Form
    cells: Any  # a Tensor, Tuples or a SparseTable
    faulty: Any = None  # a mask in the same layout, unless no cell is wrong
    given: Any = None  # `cells` before the wrong ones were replaced
    mild: bool = False  # no truth is so near 0 or 1 that float32 would blur its gradient


def encoding_of(symbol: Symbol, wrapper: Wrapper | None) -> Encoding:
    if wrapper is None:
        return "truth" if symbol.kind == "pred" else "mask" if symbol.kind == "rel" else "values"
    return "sigmoid" if wrapper == "multilabel" else wrapper


def filler(symbol: Symbol, encoding: Encoding) -> float:
    if isinstance(symbol.result, Sort):
        return symbol.result.low
    return {"truth": 0.5, "log_truth": -1.0}.get(encoding, 0)


def typed(symbol: Symbol, tensor: Tensor, inputs: Inputs) -> Tensor:
    dtype = tensor.dtype
    if symbol.kind == "rel":
        if dtype != torch.bool:
            raise wrong(symbol, f"needs a bool tensor or `nesy.tuples`, but has the type {dtype}.")
    elif not holds_floats(symbol):
        if dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
            raise wrong(symbol, f"needs integers, but has the type {dtype}.")
        tensor = tensor.long()
    elif dtype.is_complex or (symbol.kind == "pred" and not dtype.is_floating_point):
        raise wrong(symbol, f"needs floats, but has the type {dtype}.")
    elif symbol.kind == "func" and dtype not in (torch.float32, torch.float64):
        tensor = tensor.to(torch.float32 if dtype.is_floating_point else inputs.float_type)
    return tensor if tensor.device == inputs.device else tensor.to(inputs.device)


def _extremes(tensor: Tensor) -> tuple[float, float]:
    """NaN if any cell is."""
    least, most = tensor.detach().aminmax()
    return least.item(), most.item()


def _all_within(tensor: Tensor, low: float, high: float) -> bool:
    least, most = _extremes(tensor)
    return low <= least and most <= high


def checked(symbol: Symbol, encoding: Encoding, tensor: Tensor, inputs: Inputs, checking: Checking) -> Table:
    """Most tables are wholly right, and one reduction shows that."""
    validate, may_wait = checking
    form = Form(encoding, 0, tensor.shape[-1] if symbol.result is Numeric.VECTOR else 1)
    if not tensor.numel() or (symbol.kind != "pred" and not isinstance(symbol.result, Sort)):
        return Table(form, tensor)
    low: float
    high: float
    if isinstance(symbol.result, Sort):
        size = inputs.known_size(symbol.result)
        low, high = symbol.result.low, (1 << 62 if size is None else symbol.result.low + size - 1)
        if may_wait and _all_within(tensor, low, high):
            return Table(form, tensor)
        cells = tensor.clamp(low, max(low, high))
        return Table(
            form, cells, cells != tensor if size != 0 else torch.ones_like(tensor, dtype=torch.bool), tensor
        )
    if may_wait and encoding not in TRUTH_RANGE and tensor.numel() > MILD_CELLS:
        if math.isfinite(tensor.detach().sum().item()):  # several times as fast as the extremes
            return Table(form, tensor)
    elif may_wait:
        least, most = _extremes(tensor)
        low, high = TRUTH_RANGE.get(encoding, (-sys.float_info.max, sys.float_info.max))
        if low <= least and most <= high:
            low, high = MILD_RANGE[encoding]
            return Table(form, tensor, mild=low <= least and most <= high)
    if encoding in TRUTH_RANGE:
        bounded = tensor.detach().clamp(*TRUTH_RANGE[encoding])
        faulty = bounded != tensor if validate else tensor.isnan()
        bounded = torch.where(bounded == tensor, tensor, bounded)  # a clamp has no gradient at its bounds
        return Table(form, bounded.masked_fill(faulty, filler(symbol, encoding)), faulty, tensor)
    faulty = (
        tensor.isnan()
        if encoding == "sigmoid"
        else ~tensor.amax(-1, keepdim=True).isfinite().expand_as(tensor)
    )
    if may_wait and not faulty.any():
        return Table(form, tensor)
    return Table(form, tensor.masked_fill(faulty, 0.0), faulty, tensor)


def finite(cells: Any) -> Any:
    """A table of numbers with 0 for NaN and the infinities. One that has none is returned as it is."""
    values = cells.values if isinstance(cells, SparseTable) else cells
    if not isinstance(values, Tensor) or not values.is_floating_point() or values.isfinite().all():
        return cells
    values = values.masked_fill(~values.isfinite(), 0)
    return SparseTable(cells.tuples, values) if isinstance(cells, SparseTable) else values


def relation(symbol: Symbol, rows: Tensor, sizes: Sequence[int], device: torch.device) -> Table:
    arity = len(symbol.arguments)
    if not rows.numel():
        rows = rows.new_zeros((0, arity), dtype=torch.int64)
    if rows.ndim == 1 and arity == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.shape[1] != arity or not arity:
        raise wrong(symbol, f"needs tuples of the shape [n, {arity}], but has {list(rows.shape)}.")
    if rows.is_floating_point() or rows.dtype == torch.bool:
        raise wrong(symbol, f"needs tuples of integers, but has the type {rows.dtype}.")
    columns = []
    for given, sort, size in zip(rows.to(device, torch.int64).T, symbol.sorts, sizes, strict=True):
        column = given - sort.low if sort.low else given.contiguous()
        if len(column) and not _all_within(column, 0, size - 1):
            row = int(((column < 0) | (column >= size)).nonzero()[0])
            raise wrong(
                symbol, f"has the tuple {tuple(rows[row].tolist())} in row {row}, but {extent(sort, size)}."
            )
        columns.append(column)
    return Table(Form("tuples"), Tuples.distinct(columns, sizes))


def extent(sort: Sort, size: int | None) -> str:
    if size == 0:
        return f"{sort.name} has no members"
    return f"{sort.name} runs from {sort.low}" + ("" if size is None else f" to {sort.low + size - 1}")


def spread(rows: Table, at: Tuples, blank: float, *, dense: bool, gaps: bool = False) -> Table:
    """A table from its values at some tuples. With `gaps` the other cells are faulty."""

    def placed(values: Tensor, other: float) -> Tensor | SparseTable:
        if not dense:
            return SparseTable(at, torch.cat([values, values.new_full((1, *values.shape[1:]), other)]))
        table = values.new_full((math.prod(at.sizes), *values.shape[1:]), other)
        return table.index_copy(0, flat_position(at.sizes, at.columns), values).unflatten(0, at.sizes)

    table = Table(rows.form._replace(keyed=0 if dense else len(at.sizes)), placed(rows.cells, blank))
    table.mild = rows.mild
    if rows.faulty is not None:
        table.faulty, table.given = placed(rows.faulty, gaps), placed(rows.given, blank)
    elif gaps:
        table.faulty = placed(torch.zeros_like(rows.cells, dtype=torch.bool), True)
    return table


def worth_dense(cells: int, given: int, dense_cells: int) -> bool:
    """Whether a table of which only some cells are given should still be stored whole."""
    return cells <= min(dense_cells, max(1 << 16, 32 * given))


def from_file(symbol: Symbol, sizes: Sequence[int], inputs: Inputs, dense_cells: int) -> Table:
    assert symbol.table is not None
    device, cells = inputs.device, math.prod(sizes)
    dtype = torch.bool if symbol.kind == "rel" else inputs.float_type if holds_floats(symbol) else torch.int64
    if not sizes:
        return Table(
            Form(encoding_of(symbol, None)), torch.tensor(symbol.table.get((), 0), dtype=dtype, device=device)
        )
    keys = sorted(symbol.table)
    at = relation(symbol, torch.tensor(keys, dtype=torch.int64), sizes, device)
    dense = worth_dense(cells, len(keys), dense_cells)
    if symbol.kind == "rel" and not dense:
        return at
    values = torch.tensor([symbol.table[key] for key in keys], dtype=dtype, device=device)
    encoding = encoding_of(symbol, None)
    rows = checked(symbol, encoding, values, inputs, Checking(validate=True, may_wait=True))
    return spread(
        rows,
        at.cells,
        filler(symbol, encoding),
        dense=dense,
        gaps=symbol.kind == "func" and len(keys) < cells,
    )
