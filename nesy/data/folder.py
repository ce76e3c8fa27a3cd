"""Reads a folder of CSV files, one for each name, in which members are written by name."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nesy.data.columns import Cell, Record, records
from nesy.data.entries import Entry, split_key
from nesy.data.members import Roster, loosely
from nesy.data.sheets import Sheet, read_sheet
from nesy.errors import GroundingError, did_you_mean
from nesy.logic.declarations import Declarations
from nesy.logic.symbols import Numeric, Sort, Symbol, Type, type_name

CELL_LIMIT = 10**8
TOTALS = ("total", "grand total")
LIST_HEADINGS = ("name", "id", "member")


class Folder:
    def __init__(self, path: Path, declarations: Declarations) -> None:
        self.path, self.declarations = path, declarations
        self.sheets = dict(self._sheets())
        self.rosters: dict[Type, Roster] = {}
        for sort in declarations.sorts.values():
            if isinstance(sort.members, tuple):
                self.rosters[sort] = Roster(sort.name, sort.members)
            elif sort.members is None and (sort.name, "") in self.sheets:
                self.rosters[sort] = _listed(sort, self.sheets[sort.name, ""])
        self.tables = {
            (symbol, form): records(sheet, symbol, self.rosters)
            for (name, form), sheet in self.sheets.items()
            if (symbol := self._symbol(name, sheet))
        }
        self._gather_unlisted()

    @property
    def members(self) -> dict[str, tuple[str, ...]]:
        """The members of the open sorts, as the files name them."""
        rosters = ((sort, roster) for sort, roster in self.rosters.items() if isinstance(sort, Sort))
        return {sort.name: tuple(roster.names) for sort, roster in rosters if sort.members is None}

    def entries(self) -> Iterator[Entry]:
        for name, members in self.members.items():
            yield Entry(name, "", np.array(len(members)), str(self.path))
        for (symbol, form), table in self.tables.items():
            sheet = self.sheets[symbol.name, form]
            if symbol.kind == "rel" and symbol.arguments:
                yield Entry(symbol.name, "tuples", self._facts(symbol, table, sheet), str(sheet.path))
            else:
                name = symbol.name
                yield Entry(name, form, self._table(symbol, table, sheet), str(sheet.path))

    def _sheets(self) -> Iterator[tuple[tuple[str, str], Sheet]]:
        declared = [*self.declarations.sorts, *self.declarations.params, *self.declarations.symbols]
        roster, seen = Roster("", declared), dict[str, Path]()
        files = sorted(file for file in self.path.iterdir() if file.suffix.lower() in (".csv", ".tsv"))
        for file in (file for file in files if not file.name.startswith((".", "~$"))):
            stem, form = split_key(file.stem, file)
            position = roster.get(stem)
            if position is None:
                remedy = did_you_mean(stem, declared, "Name each file after what it grounds.")
                raise GroundingError(f"{file}: the knowledge base declares no `{stem}`. {remedy}")
            name = declared[position]
            if seen.setdefault(name, file) != file:
                raise GroundingError(f"{file}: `{name}` is also given by {seen[name].name}.")
            yield (name, form), read_sheet(file)
        if not seen:
            raise GroundingError(f"{self.path}: the folder has no CSV files.")

    def _symbol(self, name: str, sheet: Sheet) -> Symbol | None:
        if name in self.declarations.params:
            return Symbol("func", name, (), Numeric.REAL)
        symbol = self.declarations.symbols.get(name)
        if symbol and not all(isinstance(type, Sort) for type in symbol.arguments):
            raise GroundingError(f"{sheet.path}: `{symbol.declaration}` takes numbers, so it has no table.")
        return symbol

    def _gather_unlisted(self) -> None:
        """An open sort with no file of its own has the members that the tables mention."""
        mentioned: dict[Sort, dict[str, str]] = {}
        for (symbol, _), table in self.tables.items():
            for index, type in enumerate([*symbol.arguments, symbol.result]):
                if isinstance(type, Sort) and type.members is None and type not in self.rosters:
                    names = mentioned.setdefault(type, {})
                    cells = ((*record.arguments, *record.values)[index] for record in table)
                    for name in dict.fromkeys(row.cells[column] for row, column in cells):
                        names.setdefault(loosely(name), name)
        for sort, names in mentioned.items():
            members = [name for name in names.values() if name]
            for total in (names[word] for word in TOTALS if word in names):
                raise GroundingError(
                    f"{self.path}: `{total}` would become a member of {sort.name}. "
                    f"Remove the row of totals, or list the members in {sort.name}.csv."
                )
            if members and all(map(str.isdecimal, members)):
                members = [str(position) for position in range(len(members))]
                if not all(member in names for member in members):
                    raise GroundingError(
                        f"{self.path}: the numbers given for {sort.name} do not run from 0 without a gap, "
                        f"so its members are unclear. List them in {sort.name}.csv, one a row."
                    )
            self.rosters[sort] = Roster(sort.name, members)

    def _code(self, cell: Cell, type: Type, sheet: Sheet) -> float:
        """A named member's position, or else the number itself."""
        row, column = cell
        text = row.cells[column]
        if type in self.rosters and text:
            position = self.rosters[type].get(text)
            return self.rosters[type].position(text, sheet.place(*cell)) if position is None else position
        if type is Numeric.INT and text.lstrip("+-").isdecimal() and len(text) < 19:
            return int(text)  # exact where a float is not
        number = sheet.number(row, column)
        if type is Numeric.REAL or type is Numeric.VECTOR:
            return number
        members = type.members if isinstance(type, Sort) else range(-(2**53), 2**53)
        if not number.is_integer() or int(number) not in (members or ()):
            raise GroundingError(f"{sheet.place(*cell)}: `{text}` is not a member of {type_name(type)}.")
        return int(number)

    def _rows(self, symbol: Symbol, table: list[Record], sheet: Sheet) -> dict[tuple, tuple]:
        rows: dict[tuple, tuple] = {}
        for record in table:
            if record.values and not any(row.cells[column] for row, column in record.values):
                continue
            key = tuple(
                self._code(*pair, sheet) for pair in zip(record.arguments, symbol.arguments, strict=True)
            )
            values = tuple(self._code(cell, symbol.result or Numeric.REAL, sheet) for cell in record.values)
            if symbol.kind == "rel" and values not in ((), (0,), (1,)):
                place = sheet.place(*record.values[0])
                raise GroundingError(f"{place}: `{symbol.name}` is a rel, so this must be yes or no.")
            if rows.setdefault(key, values) != values:
                place = sheet.place(*record.values[0])
                raise GroundingError(f"{place}: an earlier row gives `{symbol.name}` another value here.")
        return rows

    def _facts(self, symbol: Symbol, table: list[Record], sheet: Sheet) -> NDArray[np.int64]:
        facts = [key for key, values in self._rows(symbol, table, sheet).items() if values != (0,)]
        return np.array(facts, dtype=np.int64).reshape(-1, len(symbol.arguments))

    def _table(self, symbol: Symbol, table: list[Record], sheet: Sheet) -> NDArray[Any]:
        rows, result = self._rows(symbol, table, sheet), symbol.result
        sorts = [type for type in symbol.arguments if isinstance(type, Sort)]
        axes = [range(len(self.rosters[s].names)) if s in self.rosters else s.members or () for s in sorts]
        shape = [*map(len, axes), max(map(len, rows.values()), default=1)]
        if math.prod(shape) > CELL_LIMIT:
            raise GroundingError(f"{sheet.path}: the table has more cells than the limit of {CELL_LIMIT:,}.")
        # A missing truth or member is an error if an axiom reads it. A missing number would go unnoticed.
        if isinstance(result, Numeric) or not sorts:
            for key in (key for key in product(*axes) if key not in rows):
                pairs = zip(sorts, key, strict=True)
                names = ", ".join(self.rosters[s].names[k] if s in self.rosters else str(k) for s, k in pairs)  # type: ignore[call-overload]
                raise GroundingError(f"{sheet.path}: `{symbol.name}({names})` has no value.")
        gap = result.low - 1 if isinstance(result, Sort) else 0 if result is Numeric.INT else math.nan
        array = np.full(shape, gap)
        if rows:
            positions = np.array(list(rows), dtype=np.int64) - np.array(
                [s.low for s in sorts], dtype=np.int64
            )
            array[tuple(positions.T)] = np.array(list(rows.values()) if sorts else rows[()])
        return array if result is Numeric.VECTOR else array[..., 0]


def _listed(sort: Sort, sheet: Sheet) -> Roster:
    """The members in a sort's own file: its column headed by the sort's name, or else the first."""
    first = [cell.casefold() for row in sheet.rows[:1] for cell in row.cells]
    headed = [first.index(word) for word in (sort.name.casefold(), *LIST_HEADINGS) if word in first]
    if not headed and sheet.width > 1:
        raise GroundingError(f"{sheet.path}: head the column of the members `{sort.name}`.")
    column, names = headed[0] if headed else 0, dict[str, None]()
    for row in sheet.rows[bool(headed) :]:
        if (name := row.cells[column]) in names or not name:
            problem = f"`{name}` is listed twice" if name else "the cell is empty"
            raise GroundingError(f"{sheet.place(row, column)}: {problem}.")
        names[name] = None
    return Roster(sort.name, list(names))
