"""Finds the members that a data file writes by name."""

from collections import Counter
from collections.abc import Sequence

from nesy.errors import GroundingError, did_you_mean
from nesy.language.signature import listing


class Roster:
    """The names of a sort's members. Letter case counts only where it tells two apart."""

    def __init__(self, sort: str, names: Sequence[str]) -> None:
        self.sort, self.names = sort, names
        spellings = Counter(name.casefold() for name in names)
        self._loose = {name.casefold(): i for i, name in enumerate(names) if spellings[name.casefold()] == 1}
        self._exact = {name: position for position, name in enumerate(names)}

    def get(self, name: str) -> int | None:
        position = self._exact.get(name)
        return self._loose.get(name.strip().casefold()) if position is None else position

    def position(self, name: str, place: str) -> int:
        position = self.get(name)
        if position is None:
            remedy = did_you_mean(name, self.names, f"Its members are: {listing(self.names)}.")
            raise GroundingError(f"{place}: `{name}` is not a member of {self.sort}. {remedy}")
        return position
