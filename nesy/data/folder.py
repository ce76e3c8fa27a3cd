"""Reads a folder of CSV files, one for each name, in which members are written by name."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nesy.data.arrays import dense, facts
from nesy.data.columns import Table, read_table
from nesy.data.entries import Entry, split_key
from nesy.data.members import Roster, unlisted
from nesy.data.open_sorts import listed_members, mentioned_members
from nesy.data.sheets import read_sheet
from nesy.errors import GroundingError, did_you_mean
from nesy.logic.declarations import Declarations
from nesy.logic.symbols import Numeric, Sort, Symbol, Type


class Folder:
    def __init__(self, path: Path, declarations: Declarations) -> None:
        self.path = path
        files = _files(path, declarations)
        self.rosters: dict[Type, Roster] = {}
        for sort in declarations.sorts.values():
            if isinstance(sort.members, tuple):
                self.rosters[sort] = Roster(sort.name, sort.members)
            elif sort.members is None and sort.name in files:
                self.rosters[sort] = listed_members(sort, read_sheet(files[sort.name]))
        self.tables: list[Table] = [
            read_table(read_sheet(file), _symbol(name, file, declarations), self.rosters)
            for name, file in files.items()
            if name not in declarations.sorts
        ]
        for table in self.tables:
            for type in (*table.symbol.arguments, table.symbol.result):
                if unlisted(type, self.rosters):
                    self.rosters[type] = mentioned_members(type, self.tables, path)

    @property
    def members(self) -> dict[str, tuple[str, ...]]:
        """The members of the open sorts, as the files name them."""
        open_sorts = (sort for sort in self.rosters if isinstance(sort, Sort) and sort.members is None)
        return {sort.name: tuple(self.rosters[sort].names) for sort in open_sorts}

    def entries(self) -> Iterator[Entry]:
        for name, members in self.members.items():
            yield Entry(name, "", np.array(len(members)), str(self.path))
        for table in self.tables:
            symbol, file = table.symbol, table.sheet.path
            if symbol.kind == "rel" and symbol.arguments:
                yield Entry(symbol.name, "tuples", facts(table, self.rosters), str(file))
            else:
                _, form = split_key(file.stem, file)
                yield Entry(symbol.name, form, dense(table, self.rosters), str(file))


def _files(folder: Path, declarations: Declarations) -> dict[str, Path]:
    """The file for each declared name that has one."""
    declared = Roster("", [*declarations.sorts, *declarations.params, *declarations.symbols])
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() not in (".csv", ".tsv") or file.name.startswith((".", "~$")):
            continue
        stem, _ = split_key(file.stem, file)
        position = declared.get(stem)
        if position is None:
            remedy = did_you_mean(stem, declared.names, "Name each file after what it grounds.")
            raise GroundingError(f"{file}: the knowledge base declares no `{stem}`. {remedy}")
        name = declared.names[position]
        if files.setdefault(name, file) != file:
            raise GroundingError(f"{file}: `{name}` is also given by {files[name].name}.")
    if not files:
        raise GroundingError(f"{folder}: the folder has no CSV files.")
    return files


def _symbol(name: str, file: Path, declarations: Declarations) -> Symbol:
    if name in declarations.params:
        return Symbol("func", name, (), Numeric.REAL)
    symbol = declarations.symbols[name]
    if symbol.sorts != symbol.arguments:
        raise GroundingError(f"{file}: `{symbol.declaration}` takes numbers, so it has no table.")
    return symbol
