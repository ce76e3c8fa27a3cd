"""The members of an open sort in a folder of CSV files: those that its file lists, or the tables mention."""

import re
from collections.abc import Iterable

from nesy.data.columns import Cell, Table
from nesy.data.members import Roster, as_whole, loosely
from nesy.data.sheets import Sheet, is_number
from nesy.errors import GroundingError
from nesy.logic.symbols import Numeric, Sort

NOTE_ROWS = 5
TOTAL = re.compile(r"((grand |sub)?totals?|averages?):?", re.IGNORECASE)


def listed_members(sort: Sort, sheet: Sheet) -> Roster:
    """From the column that is headed by the sort's name, or else the only one."""
    sheet, places = sheet.from_heading(sort.name), dict[str, list[str]]()
    first = [loosely(cell) for row in sheet.rows[:1] for cell in row.cells]
    headings = (f"{loosely(sort.name)}s?", "(.+_)?names?", "(.+_)?id", "members?")
    headed = [c for heading in headings for c, cell in enumerate(first) if re.fullmatch(heading, cell)]
    titled = any(row.after_gap and "_" in first[0] for row in sheet.rows[1:2])
    if not headed and (sheet.width > 1 or titled or (sort.name,) in (row.cells for row in sheet.rows)):
        raise GroundingError(f"{sheet.path}: head the members `{sort.name}`, and delete any title above.")
    sheet.require_headings(range(1, sheet.width))
    cells = [(row, headed[0] if headed else 0) for row in sheet.rows[bool(headed) :]]
    _refuse_notes(sort, sheet, cells)
    for name, place in ((row.cells[column], sheet.place(row, column)) for row, column in cells):
        if name in places or not name:
            raise GroundingError(f"{place}: {f'`{name}` is listed twice' if name else 'the cell is empty'}.")
        places[name] = [place]
    return Roster(sort.name, places, places)


def mentioned_members(sort: Sort, tables: Iterable[Table]) -> Roster:
    """In the order of first mention or, if they are the numbers from 0, in theirs."""
    places: dict[str, list[str]] = {}
    typed: dict[str, str] = {}  # the names in CSV files, by their loose spelling
    for symbol, sheet, records in tables:
        here: dict[str, Cell] = {}
        for index in (i for i, type in enumerate([*symbol.arguments, symbol.result]) if type is sort):
            cells = [(row, c) for row, c in (record[index] for record in records) if row.cells[c]]
            _refuse_notes(sort, sheet, list({cell[0].line: cell for cell in cells}.values()))  # one a row
            if symbol.result is Numeric.VECTOR:
                _refuse_components(sort, sheet, cells)
            for row, column in cells:
                here.setdefault(row.cells[column], (row, column))
        for name, cell in here.items():
            places.setdefault(name, []).append(place := sheet.place(*cell))
            if sheet.is_csv and (other := typed.setdefault(loosely(name), name)) != name:
                raise GroundingError(
                    f"{place}: `{name}` may be a member of its own, or the `{other}` of {places[other][0]}. "
                    f"Spell them alike, or list the members in {sort.name}.csv."
                )
    wholes = set(map(as_whole, places))
    if wholes == set(numbers := [str(number) for number in range(len(wholes))]):
        return Roster(sort.name, numbers, places)
    if typed and all(re.fullmatch(r"0|[1-9]\d*", name) for name in wholes) and not wholes.isdisjoint(places):
        raise GroundingError(
            f"{places[max(places, key=float)][0]}: the numbers given for {sort.name} do not run from 0 "
            f"without a gap, so its members are unclear. List them in {sort.name}.csv, one a row."
        )
    return Roster(sort.name, places, places)


def _refuse_notes(sort: Sort, sheet: Sheet, cells: list[Cell]) -> None:
    """A name at the end that is a total, or wordier than those above it, may be no member."""
    names, end = [row.cells[column] for row, column in cells], range(1, len(cells))[-NOTE_ROWS:]
    words = [len(name.split()) + 3 * (": " in name or name.startswith(("* ", "# "))) for name in names]
    gap = next((index for index in end if cells[index][0].after_gap), None)
    for index in range(gap, len(cells)) if gap else end[-1:]:
        usual = max(words[: gap or max(1, index - 2)])
        wordy = words[index] > usual + 2 or (gap and min(words[gap:]) > usual)
        if TOTAL.fullmatch(names[index]) or (wordy and not any(map(is_number, cells[index][0].cells))):
            raise GroundingError(
                f"{sheet.place(*cells[index])}: `{names[index]}` may be a note or a total, and no member of "
                f"{sort.name}. Delete this row or, if it is data, move it above the other rows."
            )


def _refuse_components(sort: Sort, sheet: Sheet, cells: list[Cell]) -> None:
    """An array that was saved without its index has no column of names."""
    names = [row.cells[column] for row, column in cells]
    at = next((at for at, name in enumerate(names) if not as_whole(name).isalnum()), None)
    if at is not None and all(map(is_number, names)):
        raise GroundingError(
            f"{sheet.place(*cells[at])}: `{names[at]}` may be a member of {sort.name}, or part of a vector. "
            f"Start each row with its member or, if these are names, list them in {sort.name}.csv."
        )
