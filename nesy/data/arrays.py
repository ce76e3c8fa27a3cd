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
        raise GroundingError(f"{table.sheet.path}: the table has more than {CELL_LIMIT:,} cells, the limit.")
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
    named = [(rosters.get(sort), code) for sort, code in zip(table.symbol.sorts, key, strict=True)]
    names = [roster.names[code] if roster else str(code) for roster, code in named]
    problem = f"`{table.symbol.name}({', '.join(names)})` has no value"
    for index, ((roster, _), name) in enumerate(zip(named, names, strict=True)):
        here = {row.cells[column] for row, column in (record[index] for record in table.records)}
        if roster and name in roster.places and name not in here:
            return GroundingError(f"{roster.suspect(name, here)} {problem} in {table.sheet.path}.")
    return GroundingError(f"{table.sheet.path}: {problem}.")


def _coded_rows(table: Table, rosters: Rosters) -> dict[Numbers, Numbers]:
    """The values of each tuple of arguments. A record whose values are all empty is left out."""
    symbol, sheet, arity = table.symbol, table.sheet, len(table.symbol.arguments)
    rows: dict[Numbers, Numbers] = {}
    for record in table.records:
        cells = record[arity:]
        if cells and not any(row.cells[column] for row, column in cells):
            continue
        key = tuple(_code(record[i], sort, sheet, rosters) for i, sort in enumerate(symbol.sorts))
        values = tuple(_code(cell, symbol.result or Numeric.REAL, sheet, rosters) for cell in cells)
        if symbol.kind == "rel" and values not in ((), (0,), (1,)):
            raise GroundingError(f"{sheet.place(*cells[0])}: `{symbol.name}` is a rel, so write yes or no.")
        if rows.setdefault(key, values) != values:
            raise GroundingError(f"{sheet.place(*cells[0])}: an earlier row gives another value here.")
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
