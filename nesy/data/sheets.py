"""CSV files and plain lists as spreadsheets save them. Nothing here imports torch."""

import csv
import io
import math
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from statistics import multimode

import chardet
from clevercsv import Detector

from nesy.errors import NesyError, printable

FILE_LIMIT = 256 * 2**20
# One code page for each script: a short file cannot tell those of one script apart.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
SEPARATORS = [",", ";", "\t", "|"]
SAMPLE = 8_000  # characters from which the separator is told
NOTE = re.compile(r": |^[*#]|(\S+ ){3}")  # unlike a name
TRUTHS = dict.fromkeys(["yes", "y", "true", "t"], 1.0) | dict.fromkeys(["no", "n", "false", "f"], 0.0)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?", re.ASCII)


NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark


class SheetError(NesyError):
    """A file cannot be read as a table, or a cell as a number."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]  # without spaces around them, and as many as the sheet is wide


@dataclass(frozen=True)
class Sheet:
    """A table without its title, closing note, empty rows and empty columns. A header is its first row."""

    path: Path
    rows: tuple[Row, ...]
    separator: str
    columns: tuple[int, ...]  # where each column stands in the file
    code_page: str | None  # a guess, and None for Unicode

    @property
    def width(self) -> int:
        return len(self.columns)

    def place(self, row: Row, column: int | None = None) -> str:
        if column is None:
            return f"{self.path}:{row.line}"
        place = f"{self.path}:{row.line}, column {self.columns[column] + 1}"
        if self.code_page and not row.cells[column].isascii():
            return f"{place} (not UTF-8, so read as {self.code_page})"
        return place

    def without_first_column(self) -> "Sheet":
        rows = tuple(Row(row.line, row.cells[1:]) for row in self.rows)
        return replace(self, rows=rows, columns=self.columns[1:])

    def number(self, row: Row, column: int) -> float:
        """A cell as a finite number. Yes and true are 1, no and false are 0, and 50% is 0.5."""
        cell = row.cells[column]
        readings = _readings(cell)
        values = set(readings.values())
        if len(values) == 1:
            return values.pop()
        if values and self._decimal_mark:
            return readings[self._decimal_mark]
        if values:
            problem = f"`{cell}` may be {readings[',']:g} or {readings['.']:g}. Write it in one of those ways"
        else:
            problem = f"`{cell}` is not a number, nor yes or no" if cell else "the cell is empty"
        raise SheetError(printable(f"{self.place(row, column)}: {problem}."))

    @cached_property
    def _decimal_mark(self) -> str | None:
        """What the cells that can be read in only one way agree on."""
        cells = {cell for row in self.rows for cell in row.cells}
        marks = {mark for readings in map(_readings, cells) if len(readings) == 1 for mark in readings}
        if marks:
            return marks.pop() if len(marks) == 1 else None
        # Semicolons come from places where 1.234 may be a thousand.
        has_commas = any("," in cell and _readings(cell) for cell in cells)
        return None if has_commas or self.separator == ";" else "."


def is_number(cell: str) -> bool:
    """Whether `Sheet.number` has a reading for it."""
    return bool(_readings(cell))


def counts_up(cells: list[str]) -> bool:
    """Whether they number some rows, from 0 or from 1."""
    return any(cells == [str(first + step) for step in range(len(cells))] for first in (0, 1))


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("−", "-")
    if text in TRUTHS:
        return dict.fromkeys(NUMBERS, TRUTHS[text])
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    readings = {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", ".")) / scale
        for mark, pattern in NUMBERS.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def read_text(path: str | PathLike[str]) -> str:
    """A text file in any common encoding, with plain line ends and composed accents."""
    return _decode(path)[0]


def _decode(path: str | PathLike[str]) -> tuple[str, str | None]:
    """The text, and its code page unless it is Unicode."""
    with Path(path).open("rb") as file:
        content = file.read(FILE_LIMIT + 1)
    if len(content) > FILE_LIMIT:
        raise SheetError(f"{path}: the file is larger than the limit of {FILE_LIMIT >> 20} MiB.")
    encoding = (
        chardet.detect(content, max_bytes=FILE_LIMIT, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    )
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise SheetError(f"{path}: the file is not text. Save it in UTF-8.") from None
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff").replace("\0", ""))
    return unicodedata.normalize("NFC", text), None if encoding.lower().startswith("utf") else encoding


def read_sheet(path: str | PathLike[str]) -> Sheet:
    """Read a CSV file, whatever its encoding and separator. An empty file has no rows.

    sheet = read_sheet("attributes.csv")
    header, *rows = sheet.rows
    sizes = {row.cells[0]: sheet.number(row, 1) for row in rows}
    """
    text, code_page = _decode(path)
    # Excel's note of the separator is blanked, not cut, so that lines keep their numbers.
    text = re.sub(r'\A"?sep=."?$', "", text, flags=re.MULTILINE)
    sample = text.rstrip()[-SAMPLE:]  # from the end, where there is no title
    dialect = Detector().detect(sample, delimiters=SEPARATORS) if sample else None
    separator = (dialect and dialect.delimiter) or ","
    table = [row for row in _above_notes(_below_title(_split(text, separator, path))) if any(row.cells)]
    used = sorted({column for row in table for column, cell in enumerate(row.cells) if cell})
    filled = (Row(row.line, tuple(row.cells[i] if i < len(row.cells) else "" for i in used)) for row in table)
    return Sheet(Path(path), tuple(filled), separator, tuple(used), code_page)


def _split(text: str, separator: str, path: str | PathLike[str]) -> list[Row]:
    lines = io.StringIO(text + "\n\n").readlines()  # so that an open quotation always spans lines
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader, rows, line = read(lines), [], 1
    try:
        for cells in reader:
            if reader.line_num > line:  # a line break in a cell, or rows that an open quotation swallowed
                list(read(lines[line - 1 : reader.line_num], strict=True))
            rows.append(Row(line, tuple(cell.strip() for cell in cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise SheetError(f"{path}:{line}: a quotation mark on this line is never closed ({error}).") from None
    return rows


def _above_notes(rows: list[Row]) -> list[Row]:
    """The rows before a closing note, such as `Source: …`: a lone sentence, after an empty row."""
    end = len(rows)
    for index, row in reversed(list(enumerate(rows))):
        if not any(row.cells):
            end = index
        elif any(row.cells[1:]):
            return rows[:end]
        elif not NOTE.search(row.cells[0]):
            break
    return rows


def _below_title(rows: list[Row]) -> list[Row]:
    """The rows after a title: short rows that an empty row ends, or rows with just a first cell."""
    counts = [sum(map(bool, row.cells)) for row in rows]
    usual = max(multimode(filter(None, counts)), default=0)
    start = 0
    for index, count in enumerate(counts):
        if count >= usual:
            break
        # In two columns, a first cell with an empty one beside it may be a faulty row of the table.
        lone = count == 1 and rows[index].cells[0] and (usual > 2 or len(rows[index].cells) == 1)
        if not count or (lone and index == start):
            start = index + 1
    return rows[start:]
