"""The members of an open sort in a folder of CSV files: those that its file lists, or the tables mention."""

from collections.abc import Iterable
from pathlib import Path

from nesy.data.columns import Table
from nesy.data.members import Roster, as_whole, loosely
from nesy.data.sheets import Sheet
from nesy.errors import GroundingError
from nesy.logic.symbols import Sort

TOTALS = ("total", "grand total")
LIST_HEADINGS = ("name", "id", "member")


def listed_members(sort: Sort, sheet: Sheet) -> Roster:
    """From the column that is headed by the sort's name, or else the only one."""
    first = [cell.casefold() for row in sheet.rows[:1] for cell in row.cells]
    headed = [first.index(word) for word in (sort.name.casefold(), *LIST_HEADINGS) if word in first]
    if not headed and sheet.width > 1:
        raise GroundingError(f"{sheet.path}: head the column of the members `{sort.name}`.")
    column, rows = (headed[0], sheet.rows[1:]) if headed else (0, sheet.rows)
    names: dict[str, None] = {}
    for row in rows:
        if (name := row.cells[column]) in names or not name:
            problem = f"`{name}` is listed twice" if name else "the cell is empty"
            raise GroundingError(f"{sheet.place(row, column)}: {problem}.")
        names[name] = None
    return Roster(sort.name, list(names))


def mentioned_members(sort: Sort, tables: Iterable[Table], folder: Path) -> Roster:
    """In the order of first mention or, if all are numbers, in theirs."""
    columns = [
        (table.sheet, _names_in(table, index))
        for table in tables
        for index, type in enumerate([*table.symbol.arguments, table.symbol.result])
        if type is sort
    ]
    _refuse_doubtful_spellings(sort, columns)
    members: dict[str, str] = {}
    for _, names in columns:
        members |= {key: name for key, name in names.items() if key not in members}
    if totals := [members[word] for word in TOTALS if word in members]:
        raise GroundingError(
            f"{folder}: `{totals[0]}` would become a member of {sort.name}. "
            f"Remove the row of totals, or list the members in {sort.name}.csv."
        )
    wholes = set(map(as_whole, members))
    if not all(map(str.isdecimal, wholes)) or wholes.isdisjoint(members):
        return Roster(sort.name, list(members.values()))
    numbers = [str(position) for position in range(len(wholes))]
    if wholes != set(numbers):
        raise GroundingError(
            f"{folder}: the numbers given for {sort.name} do not run from 0 without a gap, "
            f"so its members are unclear. List them in {sort.name}.csv, one a row."
        )
    return Roster(sort.name, numbers)


def _names_in(table: Table, index: int) -> dict[str, str]:
    """The first spelling of each name at one place of the tuples, by its loose form."""
    cells = (record.cells[index] for record in table.records)
    names: dict[str, str] = {}
    for name in filter(None, dict.fromkeys(row.cells[column] for row, column in cells)):
        names.setdefault(loosely(name), name)
    return names


def _refuse_doubtful_spellings(sort: Sort, columns: list[tuple[Sheet, dict[str, str]]]) -> None:
    """A code page is a guess. Where files differ in theirs, a wrong one would make two members of one."""
    for sheet, names in columns:
        if not sheet.code_page:
            continue
        others = [theirs for other, theirs in columns if other.code_page != sheet.code_page]
        elsewhere = {key for theirs in others for key in theirs if not key.isascii()}
        doubtful = [name for key, name in names.items() if not key.isascii() and key not in elsewhere]
        if doubtful and elsewhere:
            raise GroundingError(
                f"{sheet.path}: the file is not UTF-8, so `{doubtful[0]}` may be a misreading of a member of "
                f"{sort.name} that another file names. Save it as CSV in UTF-8."
            )
