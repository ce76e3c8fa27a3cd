"""Finds the members that a data file writes by name."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeGuard

from nesy.errors import GroundingError, did_you_mean
from nesy.logic.symbols import Sort, Type
from nesy.wording import listing


def loosely(name: str) -> str:
    """A name without the differences that typing makes: case, width, underscores and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(". ").split())


def as_whole(name: str) -> str:
    """pandas writes 3.0 for 3 in a column that has gaps."""
    return whole if (whole := name.removesuffix(".0")).isdecimal() else name


class Roster:
    """The names of a sort's members. Small differences count only where they tell two apart."""

    def __init__(self, sort: str, names: Sequence[str]) -> None:
        self.sort, self.names = sort, names
        keys = [loosely(name) for name in names]
        counts = Counter(keys)
        self._loose = {key: position for position, key in enumerate(keys) if counts[key] == 1}
        self._exact = {name: position for position, name in enumerate(names)}

    def get(self, name: str) -> int | None:
        position = self._exact.get(name, self._exact.get(as_whole(name)))
        return self._loose.get(loosely(name)) if position is None else position

    def position(self, name: str, place: str) -> int:
        position = self.get(name)
        if position is None:
            remedy = did_you_mean(name, self.names, f"Its members are: {listing(self.names)}.")
            raise GroundingError(f"{place}: `{name}` is not a member of {self.sort}. {remedy}")
        return position


Rosters = Mapping[Type, Roster]


def unlisted(type: Type | None, rosters: Rosters) -> TypeGuard[Sort]:
    """Whether it is an open sort whose members are not known yet."""
    return isinstance(type, Sort) and type.members is None and type not in rosters
