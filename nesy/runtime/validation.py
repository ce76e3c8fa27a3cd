"""Finding the wrong cells of a table. Most tables have none, and one reduction shows that.

A plan reads cells that no admitted tuple needs, so a wrong cell is replaced by a harmless one here,
and marked. Whether a marked cell is an error is for `nesy.analysis.faults` to say.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from itertools import islice

import torch
from torch import Tensor

from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol
from nesy.planner.situation import Encoding, Form
from nesy.runtime.inputs import Inputs
from nesy.runtime.reading import any_holds, every_value, extremes, read_together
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


class Checking:
    def __init__(self, validate: bool, waiting: Waiting) -> None:
        self.validate, self.waiting, self.may_wait = validate, waiting, waiting.may_wait
        self.reads = waiting.may_wait or waiting is Waiting.MAPPED  # there, all examples at once
        self._ahead: dict[Symbol, tuple[float, ...]] = {}

    def read_ahead(self, tables: Iterable[tuple[Symbol, Encoding, Tensor]]) -> None:
        """Waits once for what `seen` would wait for with each of these."""
        found = {
            symbol: _summary(symbol, encoding, tensor)
            for symbol, encoding, tensor in tables
            if tensor.numel() and symbol.kind != "rel"
        }
        numbers = iter(read_together([scalar for scalars in found.values() for scalar in scalars]))
        self._ahead = {symbol: tuple(islice(numbers, len(scalars))) for symbol, scalars in found.items()}

    def seen(self, symbol: Symbol, encoding: Encoding, tensor: Tensor) -> tuple[float, ...]:
        """The cells' sum, or their extremes; or nothing, if they are not to be read."""
        if symbol in self._ahead:
            return self._ahead.pop(symbol)
        if not self.reads or symbol.result is Numeric.INT:
            return ()
        return tuple(map(Tensor.item, _summary(symbol, encoding, tensor)))


def _summary(symbol: Symbol, encoding: Encoding, tensor: Tensor) -> Sequence[Tensor]:
    """A sum shows that all cells are finite, several times as fast as the extremes."""
    large_logits = symbol.kind == "pred" and encoding not in TRUTH_RANGE and tensor.numel() > MILD_CELLS
    if large_logits or (symbol.kind == "func" and symbol.result in FLOATS):
        return (every_value(tensor).sum(),)
    return every_value(tensor).aminmax()


def all_within(tensor: Tensor, low: float, high: float) -> bool:
    return _lie_in(extremes(tensor), low, high)


def _total(tensor: Tensor) -> float:
    return every_value(tensor).sum().item()


def has_other_values(table: Table) -> bool:
    """Whether validation would no longer read what it did."""
    if len(table.seen) == 1:  # the order of a sum's terms depends on the number of threads
        rounding = 8 * torch.finfo(table.values.dtype).eps * _total(table.values.abs())
        return not abs(_total(table.values) - table.seen[0]) <= rounding
    return bool(table.seen) and extremes(table.values) != table.seen


def checked(symbol: Symbol, encoding: Encoding, tensor: Tensor, inputs: Inputs, checking: Checking) -> Table:
    form = Form(encoding, 0, tensor.shape[-1] if symbol.result is Numeric.VECTOR else 1)
    if not tensor.numel() or symbol.kind == "rel":
        return Table(form, tensor)
    seen = checking.seen(symbol, encoding, tensor)
    if symbol.result is Numeric.INT:
        return Table(form, tensor, seen=seen)
    if isinstance(symbol.result, Sort):
        return _members(form, tensor, symbol.result.low, inputs.known_size(symbol.result), seen)
    if len(seen) == 1 and math.isfinite(seen[0]):
        return Table(form, tensor, seen=seen)
    if symbol.kind == "func":
        return _numbers(form, tensor, symbol.result is Numeric.VECTOR, checking)
    if len(seen) == 2 and _lie_in(seen, *TRUTH_RANGE.get(encoding, FINITE)):
        return Table(form, tensor, mild=_lie_in(seen, *MILD_RANGE[encoding]), seen=seen)
    if encoding in TRUTH_RANGE:
        return _truths(form, tensor, filler(symbol, encoding), checking)
    return _logits(form, tensor, checking)


def _lie_in(extremes: tuple[float, ...], low: float, high: float) -> bool:
    return low <= extremes[0] and extremes[1] <= high


def _members(form: Form, tensor: Tensor, low: int, size: int | None, seen: tuple[float, ...]) -> Table:
    high = 1 << 62 if size is None else low + size - 1
    if seen and _lie_in(seen, low, high):
        return Table(form, tensor, seen=seen)
    cells = tensor.clamp(low, max(low, high))
    faulty = torch.ones_like(tensor, dtype=torch.bool) if size == 0 else cells != tensor
    return Table(form, cells, faulty, tensor)


def _numbers(form: Form, tensor: Tensor, vectors: bool, checking: Checking) -> Table:
    """A NaN would fail every comparison, and so drop tuples. Without a wait, it is left to do that."""
    if checking.waiting is Waiting.AVOIDED:
        return Table(form, tensor)
    nan, infinite = tensor.isnan(), not checking.reads or any_holds(tensor.isinf())
    if checking.reads and not any_holds(nan):
        return Table(form, tensor, infinite=infinite)
    return Table(form, tensor.masked_fill(nan, 0), nan.any(-1) if vectors else nan, tensor, infinite=infinite)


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
    if checking.reads and not any_holds(faulty):
        return Table(form, tensor)
    return Table(form, tensor.masked_fill(faulty, 0.0), faulty, tensor)
