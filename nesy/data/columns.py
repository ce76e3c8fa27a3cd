"""Works out which column of a CSV file holds which argument of a symbol."""

import re
from typing import NamedTuple

from nesy.data.members import Rosters, loosely, unlisted
from nesy.data.sheets import Row, Sheet, is_number, readings
from nesy.errors import GroundingError, nearest
from nesy.logic.symbols import Numeric, Symbol, Type, type_name

KEY_HEADINGS = ("", "name", "id", "member", "index", "#", "unnamed: 0")
VALUE_HEADINGS = ("value", "truth", "holds")
TICKS = ("x", "✓", "✔")
GRAPH_HEADINGS = ("head", "relation", "tail", "subject", "predicate", "object", "source", "target")
EDGE_HEADINGS = ("from", "to", "src", "dst")
Cell = tuple[Row, int]  # a row and a column
Record = tuple[Cell, ...]  # the arguments, then the value: several cells for a Vector, and none for a fact


class Table(NamedTuple):
    symbol: Symbol
    sheet: Sheet
    records: list[Record]


def read_table(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> Table:
    """A CSV file as the tuples of a symbol."""
    if not sheet.rows:
        raise GroundingError(f"{sheet.path}: the file is empty. For a table with no rows, write its header.")
    sheet, arity = sheet.from_heading(*map(type_name, symbol.arguments)), len(symbol.arguments)
    columns = list(range(_numbers_its_rows(sheet, symbol), sheet.width))
    arguments = _by_heading(sheet, symbol)
    if not arguments and (records := _matrix(sheet, symbol, columns, rosters)):
        return Table(symbol, sheet, records)
    rows, values = list(sheet.rows), columns[arity:]
    if arguments or _has_header(sheet, symbol, rosters):
        arguments = arguments or _by_position(sheet, symbol, columns, rosters)
        rows = [row for row in rows if row.cells != rows[0].cells]  # joined files repeat the header
        values = _value_columns(sheet, symbol, [column for column in columns if column not in arguments])
    arguments = arguments or columns[:arity]
    fewest, most = symbol.kind != "rel" or not arity, sheet.width if symbol.result is Numeric.VECTOR else 1
    if len(arguments) < arity or not fewest <= len(values) <= most:
        raise _unclear(sheet, symbol, f"cannot tell which columns make `{symbol.declaration}`")
    if values:  # a row with neither a whole tuple nor a value is a note, such as the source under a table
        rows = [r for r in rows if all(r.cells[i] for i in arguments) or any(r.cells[j] for j in values)]
    return Table(symbol, sheet, [tuple((row, column) for column in arguments + values) for row in rows])


def _numbers_its_rows(sheet: Sheet, symbol: Symbol) -> bool:
    """Whether the first column is an index, as pandas and R write it."""
    heading, *cells = (row.cells[0].casefold() for row in sheet.rows)
    sort_follows = any(_heads(sheet, c, sort) for c in range(1, sheet.width) for sort in symbol.sorts[:1])
    return sort_follows and heading in KEY_HEADINGS and all(map(str.isdecimal, cells))


def _heads(sheet: Sheet, column: int, type: Type) -> bool:
    """Whether the column starts with the type's name. `Person2` will do, unless `Person3` stands below it."""
    name, cells = type_name(type).casefold(), [row.cells[column].casefold() for row in sheet.rows[:2]]
    return cells[0] == name or [bool(re.fullmatch(rf"{name}[ _.]?\d+", c)) for c in cells] == [True, False]


def _by_heading(sheet: Sheet, symbol: Symbol) -> list[int]:
    """The columns of the arguments, if the first row names all their sorts."""
    header, arguments = sheet.rows[0], list[int]()
    for type in symbol.arguments:
        headed = [c for c in range(sheet.width) if c not in arguments and _heads(sheet, c, type)]
        arguments += sorted(headed, key=lambda column: header.cells[column].casefold())[:1]
    return arguments if len(arguments) == len(symbol.arguments) else []


def _matrix(sheet: Sheet, symbol: Symbol, columns: list[int], rosters: Rosters) -> list[Record]:
    """The cells of a table whose columns are headed by the members of either sort, if it is one."""

    def fits(cell: str, type: Type) -> bool:
        return rosters[type].get(cell) is not None if type in rosters else is_number(cell)

    header, *rows = sheet.rows
    for step in (1, -1) if len(symbol.arguments) == 2 and symbol.result is not Numeric.VECTOR else ():
        down, across = symbol.arguments[::step]
        members = [c for c in columns if not unlisted(across, rosters) and fits(header.cells[c], across)]
        others = sorted((c for c in columns if c not in members), key=sheet.holds_remarks)
        sides = [c for c in others if _heads(sheet, c, down) or header.cells[c].casefold() in KEY_HEADINGS]
        if not (sides or across is symbol.result or any(map(is_number, header.cells))):
            values = filter(None, (row.cells[column] for row in rows for column in members))
            sides = (
                others if {fits(value, symbol.result or Numeric.REAL) for value in values} == {True} else []
            )
        if members and sides:
            # Any other heading is taken for a misspelt member, so that its error offers the right one.
            members += [c for c in others if c != sides[0] and not sheet.holds_remarks(c)]
            return [(*((row, sides[0]), (header, c))[::step], (row, c)) for row in rows for c in members]
    return []


def _has_header(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> bool:
    """For a first row that does not name every sort."""
    first, *rest = sheet.rows
    types = [*symbol.arguments, *[symbol.result or Numeric.REAL] * sheet.width][: sheet.width]
    listed = [(cell, rosters[type]) for cell, type in zip(first.cells, types, strict=True) if type in rosters]
    headings = {*KEY_HEADINGS, symbol.name.casefold(), *(type_name(type).casefold() for type in types)}
    words = [cell.casefold() for cell in first.cells]
    if any(roster.get(cell) is not None for cell, roster in listed):
        return False
    if {*headings, *GRAPH_HEADINGS, *EDGE_HEADINGS}.issuperset(words):
        return True
    if not sheet.is_csv and any(cell in first.cells for row in rest for cell in filter(None, row.cells)):
        return False  # a graph is published with no header, and its names come again
    if words[0] in headings or headings.intersection(filter(None, words)):
        return True
    if any(is_number(w) and not (w.isalpha() and unlisted(types[c], rosters)) for c, w in enumerate(words)):
        return False  # `y` is yes only where a number is due
    if len(listed) == len(types):  # a misspelt member must not pass for a heading and be dropped
        return len(listed) > 1 and not all(nearest(cell, roster.names) for cell, roster in listed)
    if not all(unlisted(type, rosters) for type in types) or (rest and all(map(is_number, rest[0].cells))):
        return True
    if sheet.is_csv or len(rest) > 2:
        raise _unclear(sheet, symbol, "this may be a header or a row of names")
    return False


def _by_position(sheet: Sheet, symbol: Symbol, columns: list[int], rosters: Rosters) -> list[int]:
    """Under a header that does not name every sort, the arguments come first, and in their order."""
    types, (header, *rows) = symbol.arguments, sheet.rows
    for column, type in zip(columns, [*types, *[symbol.result or Numeric.REAL] * sheet.width], strict=False):
        if any(_heads(sheet, column, other) for other in types) and not _heads(sheet, column, type):
            raise _unclear(sheet, symbol, f"the column `{header.cells[column]}` is out of place")
    # Under `Pet,fish,meat`, the row `Tom,1,0` must not pass for the member `1` with the truth 0.
    if len(types) == 2 < len(columns) and unlisted(types[1], rosters):
        numbers = {row.cells[columns[0]] for row in rows if is_number(row.cells[columns[1]])}
        if len(numbers) == len(rows) > 0 and header.cells[columns[2]] not in (symbol.name, *VALUE_HEADINGS):
            raise _unclear(sheet, symbol, "this may be a matrix or a list of tuples")
    return columns[: len(types)]


def _value_columns(sheet: Sheet, symbol: Symbol, spare: list[int]) -> list[int]:
    header, *rows = sheet.rows
    names = {symbol.name.casefold(), type_name(symbol.result or Numeric.REAL).casefold(), *VALUE_HEADINGS}
    named = [column for column in spare if header.cells[column].casefold() in names]
    if symbol.result is not Numeric.VECTOR and (len(spare) > 1 or symbol.kind == "rel"):
        sheet.require_headings(spare)
    if named and symbol.result is not Numeric.VECTOR:
        return named
    unremarked = [column for column in spare if not sheet.holds_remarks(column)]
    if symbol.kind != "rel" or not symbol.arguments:
        return spare if len(spare) == 1 else unremarked
    for column in unremarked:
        if _may_deny(symbol, header.cells[column], {row.cells[column].casefold() for row in rows}):
            raise GroundingError(
                f"{sheet.place(header, column)}: `{header.cells[column]}` may say which rows hold. "
                f"If it does, head it `{symbol.name}` and fill it with yes or no. If not, delete the column."
            )
    return []


def _may_deny(symbol: Symbol, heading: str, cells: set[str]) -> bool:
    """Whether a column has a no, ticks in only some rows, or differing cells under a name like `is_vip`."""
    values = {cell: min(readings(cell).values(), default=None) for cell in cells}
    if any(value is not None and value < 1 for value in values.values()):
        return True
    ticked = "" in cells and all(cell in TICKS or values[cell] == 1 for cell in filter(None, cells))
    return len(cells) > 1 and (ticked or f"_{loosely(symbol.name)}_" in f"_{loosely(heading).rstrip('?')}_")


def _unclear(sheet: Sheet, symbol: Symbol, problem: str) -> GroundingError:
    sorts = [sort.name for sort in symbol.sorts]
    remedy = f"Head the columns `{','.join(sorts if symbol.kind == 'rel' else [*sorts, symbol.name])}`."
    if len(sorts) == 2 < sheet.width and symbol.sorts[1].members is None:
        remedy += f" If members of {sorts[1]} head them, list them in {sorts[1]}.csv."
    return GroundingError(f"{sheet.place(sheet.rows[0])}: {problem}. {remedy}")
