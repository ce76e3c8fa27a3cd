"""Works out which column of a CSV file holds which argument of a symbol."""

from collections.abc import Mapping
from dataclasses import dataclass

from nesy.data.members import Roster
from nesy.data.sheets import Row, Sheet, is_number
from nesy.errors import GroundingError, nearest
from nesy.logic.symbols import Numeric, Sort, Symbol, Type, type_name

VALUE_HEADINGS = ("value", "truth", "holds")
Cell = tuple[Row, int]  # a row and a column
Rosters = Mapping[Type, Roster]


@dataclass(frozen=True, slots=True)
class Record:
    """One tuple of a table."""

    arguments: tuple[Cell, ...]
    values: tuple[Cell, ...]  # several for a Vector, and none for a fact


def records(sheet: Sheet, symbol: Symbol, rosters: Rosters) -> list[Record]:
    if not sheet.rows:
        raise GroundingError(f"{sheet.path}: the file is empty. For a table with no rows, write its header.")
    first, *rest = sheet.rows
    if _is_matrix(first, symbol, rosters):
        columns = range(1, sheet.width)
        return [Record(((row, 0), (first, j)), ((row, j),)) for row in rest for j in columns]
    headed = _has_header(sheet, symbol, rosters)
    rows = rest if headed else sheet.rows
    arguments, values = (_by_heading(first, rest, symbol) if headed else None) or _by_position(sheet, symbol)
    return [Record(tuple((row, i) for i in arguments), tuple((row, j) for j in values)) for row in rows]


def _is_matrix(header: Row, symbol: Symbol, rosters: Rosters) -> bool:
    """Whether the members of the second sort head the columns."""
    if len(symbol.arguments) != 2 or symbol.result is Numeric.VECTOR or len(header.cells) < 3:
        return False
    roster = rosters.get(symbol.arguments[1])
    if roster is None or (symbol.arguments[0] in rosters and _fits(header, 0, symbol.arguments[0], rosters)):
        return False
    return sum(roster.get(cell) is not None for cell in header.cells[1:]) > max(1, len(header.cells) // 2)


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
    unlisted = [isinstance(t, Sort) and t.members is None and t not in rosters for t in types]
    names = {symbol.name.casefold(), *map(str.casefold, map(type_name, types))}
    if any(cell.casefold() in names for cell in first.cells) or not first.cells[0]:
        return True
    if any(fitting):
        return False
    if all(unlisted) and not all(is_number(cell) for row in sheet.rows[1:2] for cell in row.cells):
        raise GroundingError(
            f"{sheet.place(first)}: this may be a header or a row of names. "
            f"Start the file with the header `{_header(symbol)}`."
        )
    # A misspelt member must not pass for a heading and be dropped.
    listed = [(cell, rosters[type]) for cell, type in zip(first.cells, types, strict=True) if type in rosters]
    return len(listed) < len(types) or not all(nearest(cell, roster.names) for cell, roster in listed)


def _by_heading(header: Row, rows: list[Row], symbol: Symbol) -> tuple[list[int], list[int]] | None:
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
    headings = {symbol.name.casefold(), *VALUE_HEADINGS, type_name(symbol.result or Numeric.REAL).casefold()}
    values = [column for column in free if header.cells[column].casefold() in headings]
    if not values and symbol.kind == "rel":
        values = [column for column in free if any(is_number(row.cells[column]) for row in rows)]
        return (arguments, values) if len(values) < 2 else None
    return (arguments, values or free) if len(values or free) == 1 else None


def _by_position(sheet: Sheet, symbol: Symbol) -> tuple[list[int], list[int]]:
    arity, columns = len(symbol.arguments), list(range(sheet.width))
    spare = sheet.width - arity
    if spare == 1 or (spare == 0 and symbol.kind == "rel") or (spare > 1 and symbol.result is Numeric.VECTOR):
        return columns[:arity], columns[arity:]
    raise GroundingError(
        f"{sheet.place(sheet.rows[0])}: cannot tell which of the {sheet.width} columns make "
        f"`{symbol.declaration}`. Head them `{_header(symbol)}`."
    )


def _header(symbol: Symbol) -> str:
    return ",".join([*map(type_name, symbol.arguments), *[symbol.name] * (symbol.kind != "rel")])
