"""Turns the records of a CSV file into an array of numbers."""

import math
import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nesy.data.columns import Cell, Table
from nesy.data.members import Rosters
from nesy.data.sheets import Sheet
from nesy.errors import GroundingError
from nesy.logic.symbols import Numeric, Sort, Type, type_name

CELL_LIMIT = 10**8
EXACT_INTEGERS = range(-(2**53), 2**53)  # in a float
Numbers = tuple[float, ...]


def facts(table: Table, rosters: Rosters) -> NDArray[np.int64]:
    """The tuples for which a rel holds: [n, arity]."""
    holding = [key for key, values in _coded_rows(table, rosters).items() if values != (0,)]
    return np.array(holding, dtype=np.int64).reshape(-1, len(table.symbol.arguments))


def dense(table: Table, rosters: Rosters) -> NDArray[Any]:
    """An axis for each argument, and one more for a Vector."""
    rows, sorts, result = _coded_rows(table, rosters), table.symbol.sorts, table.symbol.result
    axes = [range(len(rosters[sort].names)) if sort in rosters else sort.members or () for sort in sorts]
    shape = [*map(len, axes), max(map(len, rows.values()), default=1)]
    if math.prod(shape) > CELL_LIMIT:
        raise GroundingError(
            f"{table.sheet.path}: the table has more cells than the limit of {CELL_LIMIT:,}."
        )
    # A missing truth or member is an error if an axiom reads it. A missing number would go unnoticed.
    if (isinstance(result, Numeric) or not sorts) and len(rows) < math.prod(shape[:-1]):
        raise _no_value(table, next(key for key in product(*axes) if key not in rows), rosters)
    array = np.full(shape, 0 if result is Numeric.INT else gap(result))
    if rows:
        positions = np.array(list(rows), dtype=np.int64) - np.array([s.low for s in sorts], dtype=np.int64)
        array[tuple(positions.T)] = np.array(list(rows.values()) if sorts else rows[()])
    return array if result is Numeric.VECTOR else array[..., 0]


def gap(type: Type | None) -> float:
    """What fills a cell that has no value: something that is no member, truth or number."""
    return type.low - 1 if isinstance(type, Sort) else math.nan


def _no_value(table: Table, key: Sequence[Any], rosters: Rosters) -> GroundingError:
    pairs = zip(table.symbol.sorts, key, strict=True)
    names = ", ".join(rosters[sort].names[code] if sort in rosters else str(code) for sort, code in pairs)
    return GroundingError(f"{table.sheet.path}: `{table.symbol.name}({names})` has no value.")


def _coded_rows(table: Table, rosters: Rosters) -> dict[Numbers, Numbers]:
    """The values of each tuple of arguments. A record whose values are all empty is left out."""
    symbol, sheet = table.symbol, table.sheet
    rows: dict[Numbers, Numbers] = {}
    for record in table.records:
        if record.values and not any(row.cells[column] for row, column in record.values):
            continue
        arguments = zip(record.arguments, symbol.arguments, strict=True)
        key = tuple(_code(cell, type, sheet, rosters) for cell, type in arguments)
        values = tuple(_code(cell, symbol.result or Numeric.REAL, sheet, rosters) for cell in record.values)
        if symbol.kind == "rel" and values not in ((), (0,), (1,)):
            place = sheet.place(*record.values[0])
            raise GroundingError(f"{place}: `{symbol.name}` is a rel, so this must be yes or no.")
        if rows.setdefault(key, values) != values:
            place = sheet.place(*record.values[0])
            raise GroundingError(f"{place}: an earlier row gives `{symbol.name}` another value here.")
    return rows


def _code(cell: Cell, type: Type, sheet: Sheet, rosters: Rosters) -> float:
    """A named member's position, or else the number itself."""
    row, column = cell
    text = row.cells[column]
    if type in rosters and text:
        position = rosters[type].get(text)
        return rosters[type].position(text, sheet.place(*cell)) if position is None else position
    if type is Numeric.INT and re.fullmatch(r"[-+]?\d{1,18}", text):
        return int(text)  # exact where a float is not
    number = sheet.number(row, column)
    if type is Numeric.REAL or type is Numeric.VECTOR:
        return number
    members = type.members if isinstance(type, Sort) else EXACT_INTEGERS
    if not number.is_integer() or int(number) not in (members or ()):
        raise GroundingError(f"{sheet.place(*cell)}: `{text}` is not a member of {type_name(type)}.")
    return int(number)
