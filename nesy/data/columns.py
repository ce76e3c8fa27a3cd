"""Works out which column of a CSV file holds which argument of a symbol."""

from dataclasses import dataclass

from nesy.data.members import Rosters, loosely, unlisted
from nesy.data.sheets import Row, Sheet, is_number
from nesy.errors import GroundingError, nearest
from nesy.logic.symbols import Numeric, Symbol, Type, type_name

VALUE_HEADINGS = ("value", "truth", "holds")
Cell = tuple[Row, int]  # a row and a column
Columns = tuple[list[int], list[int]]  # of the arguments, and of the value


@dataclass(frozen=True, slots=True)
class Record:
    """One tuple of a table."""

    arguments: tuple[Cell, ...]
    values: tuple[Cell, ...]  # several for a Vector, and none for a fact

    @property
    def cells(self) -> tuple[Cell, ...]:
        return self.arguments + self.values


@dataclass(frozen=True)
class Table:
    """A CSV file as the tuples of a symbol."""

    symbol: Symbol
    sheet: Sheet
    records: list[Record]


def read_table(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> Table:
    if not sheet.rows:
        raise GroundingError(f"{sheet.path}: the file is empty. For a table with no rows, write its header.")
    if _numbers_its_rows(sheet, symbol):
        sheet = sheet.without_first_column()
    first, *rest = sheet.rows
    if _is_matrix(first, symbol, rosters):
        cells = ((row, column) for row in rest for column in range(1, sheet.width))
        return Table(symbol, sheet, [Record(((row, 0), (first, j)), ((row, j),)) for row, j in cells])
    if not _has_header(sheet, symbol, rosters):
        rows, (arguments, values) = list(sheet.rows), _by_position(sheet, symbol)
    elif columns := _by_heading(first, rest, symbol):
        rows, (arguments, values) = rest, columns
    else:
        _refuse_possible_matrix(sheet, symbol, rosters)
        rows, (arguments, values) = rest, _by_position(sheet, symbol)
    if values:  # a row with neither a whole tuple nor a value is a note, such as the source under a table
        rows = [
            row for row in rows if all(row.cells[i] for i in arguments) or any(row.cells[j] for j in values)
        ]
    records = [Record(tuple((row, i) for i in arguments), tuple((row, j) for j in values)) for row in rows]
    return Table(symbol, sheet, records)


def _numbers_its_rows(sheet: Sheet, symbol: Symbol) -> bool:
    """Whether the first column is the index that pandas and R write."""
    header, *rows = sheet.rows
    if header.cells[0] not in ("", "Unnamed: 0") or not 0 < len(symbol.arguments) < sheet.width:
        return False
    arguments_follow = any(_heads(cell, symbol.arguments[0]) for cell in header.cells[1:])
    return arguments_follow and all(row.cells[0].isdecimal() for row in rows)


def _is_matrix(header: Row, symbol: Symbol, rosters: Rosters) -> bool:
    """Whether the members of the second sort head the columns."""
    if len(symbol.arguments) != 2 or symbol.result is Numeric.VECTOR or len(header.cells) < 3:
        return False
    down, across = symbol.arguments
    corner, *headings = header.cells
    if unlisted(across, rosters) or (not unlisted(down, rosters) and _fits(header, 0, down, rosters)):
        return False
    if across not in rosters:  # a range, whose members look like the numbers in any row
        return (not corner or _heads(corner, down)) and all(map(is_number, headings))
    members = sum(rosters[across].get(cell) is not None for cell in headings)
    return members > max(1, len(header.cells) // 2)


def _refuse_possible_matrix(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> None:
    """Under `Pet,fish,meat`, the row `Tom,1,0` must not pass for the member `1` with the truth 0."""
    if len(symbol.arguments) != 2 or sheet.width != 3 or not unlisted(symbol.arguments[1], rosters):
        return
    header, *rows = sheet.rows
    if not rows or header.cells[2].casefold() in _value_headings(symbol):
        return
    firsts = {loosely(row.cells[0]) for row in rows}
    down, across = symbol.arguments
    if down is across and not firsts.issuperset(map(loosely, header.cells[1:])):
        return
    if len(firsts) == len(rows) and all(
        is_number(row.cells[1]) and 0 <= sheet.number(row, 1) <= 1 for row in rows
    ):
        headings = ",".join([*map(type_name, symbol.arguments), symbol.name])
        raise GroundingError(
            f"{sheet.place(header)}: if the members of {type_name(across)} head these columns, list them in "
            f"{type_name(across)}.csv. If not, start the file with the header `{headings}`."
        )


def _heads(cell: str, type: Type) -> bool:
    """Whether the cell is the type's name, perhaps numbered: `Person`, `person_2`."""
    return cell.casefold().rstrip("0123456789 _.") == type_name(type).casefold().rstrip("0123456789 _.")


def _fits(row: Row, column: int, type: Type, rosters: Rosters) -> bool:
    cell = row.cells[column]
    return rosters[type].get(cell) is not None if type in rosters else is_number(cell)


def _has_header(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> bool:
    first = sheet.rows[0]
    types = [*symbol.arguments, *[symbol.result or Numeric.REAL] * sheet.width][: sheet.width]
    fitting = [_fits(first, column, type, rosters) for column, type in enumerate(types)]
    if all(fitting):
        return False
    names = {symbol.name.casefold(), *map(str.casefold, map(type_name, types))}
    if any(cell.casefold() in names for cell in first.cells) or not first.cells[0]:
        return True
    if any(fitting):
        return False
    numbers_below = all(is_number(cell) for row in sheet.rows[1:2] for cell in row.cells)
    if all(unlisted(type, rosters) for type in types) and not numbers_below:
        raise GroundingError(
            f"{sheet.place(first)}: this may be a header or a row of names. "
            f"Start the file with the header `{_header(symbol)}`."
        )
    # A misspelt member must not pass for a heading and be dropped.
    listed = [(cell, rosters[type]) for cell, type in zip(first.cells, types, strict=True) if type in rosters]
    return len(listed) < len(types) or not all(nearest(cell, roster.names) for cell, roster in listed)


def _by_heading(header: Row, rows: list[Row], symbol: Symbol) -> Columns | None:
    """The columns of the arguments and of the value, if the header names the arguments' sorts."""
    free, arguments = list(range(len(header.cells))), []
    for type in symbol.arguments:
        headed = [column for column in free if _heads(header.cells[column], type)]
        if not headed:
            return None
        arguments.append(min(headed, key=lambda column: header.cells[column].casefold()))
        free.remove(arguments[-1])
    if symbol.result is Numeric.VECTOR:
        return (arguments, free) if free else None
    values = [column for column in free if header.cells[column].casefold() in _value_headings(symbol)]
    if not values and symbol.kind == "rel":
        values = [column for column in free if any(is_number(row.cells[column]) for row in rows)]
        return (arguments, values) if len(values) < 2 else None
    values = values or free
    return (arguments, values) if len(values) == 1 else None


def _value_headings(symbol: Symbol) -> set[str]:
    return {symbol.name.casefold(), type_name(symbol.result or Numeric.REAL).casefold(), *VALUE_HEADINGS}


def _by_position(sheet: Sheet, symbol: Symbol) -> Columns:
    arity, columns = len(symbol.arguments), list(range(sheet.width))
    spare = sheet.width - arity
    if spare == 1 or (spare == 0 and symbol.kind == "rel") or (spare > 1 and symbol.result is Numeric.VECTOR):
        return columns[:arity], columns[arity:]
    raise GroundingError(
        f"{sheet.place(sheet.rows[0])}: cannot tell which of the {sheet.width} columns make "
        f"`{symbol.declaration}`. Head them `{_header(symbol)}`."
    )


def _header(symbol: Symbol) -> str:
    headings = [type_name(type) for type in symbol.arguments]
    return ",".join(headings if symbol.kind == "rel" else [*headings, symbol.name])
