"""Gives a sort the members that the data names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from nesy.errors import nearest
from nesy.language import syntax
from nesy.language.parser import parse
from nesy.language.source import Faults, Source
from nesy.language.tokens import Token
from nesy.logic.spelling import quote
from nesy.wording import listing


def with_members(sort: syntax.SortStatement, names: Sequence[str], faults: Faults) -> syntax.Statement:
    """The statement as if it listed `names`."""
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        message = f"the members given for {sort.name.value} are not a list of strings"
        raise sort.name.fault(message, f'Write `members={{"{sort.name.value}": ["first", "second"]}}`.')
    members = [quote(name) for name in names]
    if repeats := [member for member, count in Counter(members).items() if count > 1]:
        raise sort.name.fault(f"the data names {listing(repeats)} twice in {sort.name.value}", "Rename one.")
    if isinstance(sort.value, syntax.Range):
        raise sort.value.fault(f"the data names the members of {sort.name.value}", "Remove the range.")
    if sort.value:
        in_file = [quote(str(row.value)) for row in sort.value.rows if isinstance(row, Token)]
        _check_same(sort, in_file, members)
    text = f"sort {sort.name.value} = {{{', '.join(members)}}}"
    (statement,) = parse(Source(text, "<data>", sort.source.folder), faults)
    return replace(statement, name=sort.name)


def _check_same(sort: syntax.SortStatement, in_file: list[str], in_data: list[str]) -> None:
    shared = set(in_file) & set(in_data)
    file_only, data_only = ([name for name in names if name not in shared] for names in (in_file, in_data))
    sides = {"the file": file_only, "the data": data_only}
    if differences := [f"only {side} has {listing(names)}" for side, names in sides.items() if names]:
        near = file_only and nearest(file_only[0], data_only)
        raise sort.name.fault(
            f"the members of {sort.name.value} differ from the data's: {'; '.join(differences)}",
            f"Did you mean `{near}` for `{file_only[0]}`?" if near else "List the same members, or none.",
        )
