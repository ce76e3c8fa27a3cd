"""Finding the wrong cells of a table. Most tables have none, and one reduction shows that.

A plan reads cells that no admitted tuple needs, so a wrong cell is replaced by a harmless one here,
and marked. Whether a marked cell is an error is for `nesy.analysis.faults` to say.
"""

import math
import sys
from typing import NamedTuple

import torch
from torch import Tensor

from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.planner.situation import Encoding, Form
from nesy.runtime.inputs import Inputs
from nesy.runtime.tables import Table, filler

MILD_CELLS = 1 << 13  # larger tables stay in their own type anyway
MILD_RANGE = {
    "truth": (1e-4, 1 - 1e-4),
    "log_truth": (-9.0, -1e-4),
    "sigmoid": (-9.0, 9.0),
    "softmax": (-7.0, 7.0),
}
TRUTH_RANGE = {"truth": (0.0, 1.0), "log_truth": (-math.inf, 0.0)}
FINITE = (-sys.float_info.max, sys.float_info.max)


class Checking(NamedTuple):
    validate: bool
    waiting: Waiting

    @property
    def may_wait(self) -> bool:
        return self.waiting.may_wait


def extremes(tensor: Tensor) -> tuple[float, float]:
    """NaN if any cell is."""
    least, most = tensor.detach().aminmax()
    return least.item(), most.item()


def all_within(tensor: Tensor, low: float, high: float) -> bool:
    least, most = extremes(tensor)
    return low <= least and most <= high


def _total(tensor: Tensor) -> float:
    """It shows that all cells are finite, several times as fast as the extremes."""
    return tensor.detach().sum().item()


def has_other_values(table: Table) -> bool:
    """Whether validation would no longer read what it did."""
    if len(table.seen) == 1:  # the order of a sum's terms depends on the number of threads
        rounding = 8 * torch.finfo(table.values.dtype).eps * _total(table.values.abs())
        return not abs(_total(table.values) - table.seen[0]) <= rounding
    return bool(table.seen) and extremes(table.values) != table.seen


def checked(symbol: Symbol, encoding: Encoding, tensor: Tensor, inputs: Inputs, checking: Checking) -> Table:
    form = Form(encoding, 0, tensor.shape[-1] if symbol.result is Numeric.VECTOR else 1)
    if not tensor.numel() or symbol.kind == "rel" or symbol.result is Numeric.INT:
        return Table(form, tensor)
    if isinstance(symbol.result, Sort):
        return _members(form, tensor, symbol.result.low, inputs.known_size(symbol.result), checking)
    if symbol.kind == "func":
        return _numbers(form, tensor, symbol.result is Numeric.VECTOR, checking)
    if checking.may_wait and (table := _if_sound(form, tensor)):
        return table
    if encoding in TRUTH_RANGE:
        return _truths(form, tensor, filler(symbol, encoding), checking)
    return _logits(form, tensor, checking)


def _members(form: Form, tensor: Tensor, low: int, size: int | None, checking: Checking) -> Table:
    high = 1 << 62 if size is None else low + size - 1
    if checking.may_wait:
        least, most = seen = extremes(tensor)
        if low <= least and most <= high:
            return Table(form, tensor, seen=seen)
    cells = tensor.clamp(low, max(low, high))
    faulty = torch.ones_like(tensor, dtype=torch.bool) if size == 0 else cells != tensor
    return Table(form, cells, faulty, tensor)


def _numbers(form: Form, tensor: Tensor, vectors: bool, checking: Checking) -> Table:
    """A NaN would fail every comparison, and so drop tuples. Without a wait, it is left to do that."""
    if checking.waiting is Waiting.AVOIDED:
        return Table(form, tensor)
    if checking.may_wait and math.isfinite(total := _total(tensor)):
        return Table(form, tensor, seen=(total,))
    nan, infinite = tensor.isnan(), not checking.may_wait or bool(tensor.isinf().any())
    if checking.may_wait and not nan.any():
        return Table(form, tensor, infinite=infinite)
    return Table(form, tensor.masked_fill(nan, 0), nan.any(-1) if vectors else nan, tensor, infinite=infinite)


def _if_sound(form: Form, tensor: Tensor) -> Table | None:
    """A pred's table, if one reduction shows that no cell is wrong."""
    if form.encoding not in TRUTH_RANGE and tensor.numel() > MILD_CELLS:
        return Table(form, tensor, seen=(total,)) if math.isfinite(total := _total(tensor)) else None
    least, most = extremes(tensor)
    low, high = TRUTH_RANGE.get(form.encoding, FINITE)
    if not (low <= least and most <= high):
        return None
    low, high = MILD_RANGE[form.encoding]
    return Table(form, tensor, mild=low <= least and most <= high, seen=(least, most))


def _truths(form: Form, tensor: Tensor, harmless: float, checking: Checking) -> Table:
    bounded = tensor.detach().clamp(*TRUTH_RANGE[form.encoding])
    faulty = bounded != tensor if checking.validate else tensor.isnan()
    bounded = torch.where(bounded == tensor, tensor, bounded)  # a clamp has no gradient at its bounds
    return Table(form, bounded.masked_fill(faulty, harmless), faulty, tensor)


def _logits(form: Form, tensor: Tensor, checking: Checking) -> Table:
    if form.encoding == "sigmoid":
        faulty = tensor.isnan()
    else:
        faulty = ~tensor.amax(-1, keepdim=True).isfinite().expand_as(tensor)
    if checking.may_wait and not faulty.any():
        return Table(form, tensor)
    return Table(form, tensor.masked_fill(faulty, 0.0), faulty, tensor)
