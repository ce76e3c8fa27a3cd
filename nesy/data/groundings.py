"""Turns the arrays in a data file into the groundings that their declarations call for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import nesy
from nesy.collector import collector_paused
from nesy.data.arrays import gap
from nesy.data.entries import Entry, read_file
from nesy.data.folder import read_folder
from nesy.data.members import Roster
from nesy.errors import did_you_mean
from nesy.logic.declarations import Declarations
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol, Type


class Data(dict[str, Any]):
    """Groundings by name, and what they show of the open sorts."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.members: dict[str, tuple[str, ...]] = {}  # as CSV files name them, for `nesy.load(members=...)`


@collector_paused()
def read_groundings(path: Path, declarations: Declarations, dtype: torch.dtype | None) -> Data:
    data = Data()
    entries, data.members = read_folder(path, declarations) if path.is_dir() else (read_file(path), {})
    for entry in entries:
        if entry.name in data:
            raise entry.error("is given twice.")
        data[entry.name] = _grounding(entry, declarations, dtype or torch.get_default_dtype())
        if entry.name in declarations.sorts:
            data.sizes[entry.name] = len(entry.array) if entry.array.ndim else data[entry.name]
        elif entry.name in declarations.symbols and entry.form != "tuples":
            axes = zip(declarations.symbols[entry.name].arguments, entry.array.shape, strict=False)
            data.sizes = {sort.name: size for sort, size in axes if isinstance(sort, Sort)} | data.sizes
    return data


def _grounding(entry: Entry, declarations: Declarations, dtype: torch.dtype) -> Any:
    symbol = declarations.symbols.get(entry.name)
    known = [*declarations.sorts, *declarations.params, *declarations.symbols]
    if entry.name not in known:
        remedy = did_you_mean(entry.name, known)
        raise entry.error(f"is not a declared sort, param, func, rel or pred. {remedy}".strip())
    wanted = "rel" if entry.form == "tuples" else "pred"
    if entry.form and not (symbol and symbol.kind == wanted):
        raise entry.error(f"is not a {wanted}, so it cannot be given as `{entry.form}`.")
    if symbol:
        tensor = _tensor(_table(entry, symbol), dtype)
        return getattr(nesy, entry.form)(tensor) if entry.form else tensor
    if entry.name in declarations.sorts:
        return _sort(entry, dtype)
    number = _numbers(entry, entry.array)
    if number.ndim or not np.isfinite(number):
        raise entry.error("is a param, so it must be one number.")
    whole = isinstance(declarations.params[entry.name], int) and float(number).is_integer()
    return int(number) if whole else float(number)


def _sort(entry: Entry, dtype: torch.dtype) -> int | torch.Tensor:
    """Its size, or its individuals."""
    if entry.array.dtype == object and any(isinstance(cell, str) for cell in entry.array.flat):
        raise entry.error("is a sort, so give its size. To name its members, list them in the .kb file.")
    numbers = _numbers(entry, entry.array)
    if numbers.ndim:
        return _tensor(numbers, dtype)
    if numbers < 0:
        raise entry.error("is a sort, so its size cannot be negative.")
    return _integers(entry, numbers).item()


def _tensor(array: NDArray[Any], dtype: torch.dtype) -> torch.Tensor:
    return torch.tensor(array, dtype=dtype if array.dtype.kind == "f" else None)


def _table(entry: Entry, symbol: Symbol) -> NDArray[Any]:
    if entry.form == "tuples":
        return _tuples(entry, symbol.arguments)
    array = _coded(entry, entry.array, symbol.result or Numeric.REAL)
    if symbol.kind != "rel":
        return array
    if not np.isin(array, (0, 1)).all():
        raise entry.error('is a rel, so it must hold true and false, or be given as {"tuples": ...}.')
    return array.astype(bool)


def _tuples(entry: Entry, types: Sequence[Type]) -> NDArray[Any]:
    array = entry.array
    if array.shape == (0,) or (array.ndim == 1 and len(types) == 1):
        array = array.reshape(len(array), len(types))
    if array.ndim != 2 or array.shape[1] != len(types) or not types:
        raise entry.error(f"needs tuples of shape [n, {len(types)}], but they have {list(array.shape)}.")
    return np.stack([_coded(entry, array[:, i], type) for i, type in enumerate(types)], axis=1)


def _coded(entry: Entry, array: NDArray[Any], type: Type) -> NDArray[Any]:
    """The array as values of the type, with positions for the names of members."""
    if array.dtype == object and isinstance(type, Sort):
        cells = [gap(type) if cell is None else cell for cell in array.flat]
        if isinstance(type.members, tuple):
            roster, place = Roster(type.name, type.members), f"{entry.place}: in `{entry.name}`"
            cells = [roster.position(cell, place) if isinstance(cell, str) else cell for cell in cells]
        array = np.array(cells, dtype=object).reshape(array.shape)
    numbers = _numbers(entry, array)
    if type in FLOATS:
        return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)
    return _integers(entry, numbers)


def _numbers(entry: Entry, array: NDArray[Any]) -> NDArray[Any]:
    """The array in a type that torch takes. JSON's null becomes NaN, for a cell that is never read."""
    if array.dtype == object:
        for cell in array.flat:
            if not (cell is None or isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 2**63)):
                raise entry.error(f"must hold numbers, but it has {repr(cell)[:40]}.")
        array = np.array([np.nan if cell is None else cell for cell in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "biuf":
        raise entry.error(f"must hold numbers, but its type is {array.dtype}.")
    kind = array.dtype.kind
    fits_int64 = kind == "i" or (kind == "u" and array.max(initial=0) < 2**63)
    return array if kind == "b" else array.astype(np.int64 if fits_int64 else np.float64, copy=False)


def _integers(entry: Entry, numbers: NDArray[Any]) -> NDArray[np.int64]:
    if numbers.dtype.kind == "f":
        wrong = numbers[~((numbers == np.floor(numbers)) & (np.abs(numbers) <= 2**53))]
        if wrong.size:
            raise entry.error(f"must hold whole numbers, but it has {wrong.flat[0]}.")
    return numbers.astype(np.int64)
