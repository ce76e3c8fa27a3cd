"""Finds the members that a data file writes by name."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeGuard

from nesy.errors import GroundingError, nearest
from nesy.logic.symbols import Sort, Type
from nesy.wording import listing


def loosely(name: str) -> str:
    """A name without the differences that typing makes: case, width, a space for `_`, and a full stop."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().removesuffix(".").split())


def as_whole(name: str) -> str:
    """pandas writes 3.0 for 3 in a column that has gaps."""
    return whole if (whole := name.removesuffix(".0")).isdecimal() else name


class Roster:
    """The names of a sort's members. Small differences count only where they tell two apart."""

    def __init__(self, sort: str, names: Iterable[str], places: dict[str, list[str]] | None = None) -> None:
        self.sort, self.names = sort, list(names)
        self.places = places or {}  # where each data file first names a member
        keys = [loosely(name) for name in self.names]
        counts = Counter(keys)
        self._loose = {key: position for position, key in enumerate(keys) if counts[key] == 1}
        self._exact = {name: position for position, name in enumerate(self.names)}

    def get(self, name: str) -> int | None:
        position = self._exact.get(name, self._exact.get(as_whole(name)))
        return self._loose.get(loosely(name)) if position is None else position

    def position(self, name: str, place: str) -> int:
        position = self.get(name)
        if position is None:
            remedy = self._offer(nearest(name, self.names)) or f" Its members are: {listing(self.names)}."
            raise GroundingError(f"{place}: `{name}` is not a member of {self.sort}.{remedy}")
        return position

    def suspect(self, name: str, others: set[str]) -> str:
        """Of a name and the one of the others that is like it, the slip is the one that fewer files have."""
        pair = filter(None, (name, nearest(name, sorted(others & self.places.keys()))))
        slip, *meant = sorted(pair, key=lambda each: len(self.places[each]))
        return f"{self.places[slip][0]}: `{slip}` is named here.{''.join(map(self._offer, meant))}"

    def _offer(self, name: str | None) -> str:
        origin = f", as at {self.places[name][0]}" if name in self.places else ""
        return f" Did you mean `{name}`{origin}?" if name else ""


Rosters = Mapping[Type, Roster]


def unlisted(type: Type | None, rosters: Rosters) -> TypeGuard[Sort]:
    """Whether it is an open sort whose members are not known yet."""
    return isinstance(type, Sort) and type.members is None and type not in rosters
