"""The tuples that hold so far, each with its value and the last step of its best derivation."""

from collections.abc import Callable

import numpy as np

from nesy.fixpoints.keys import Array, Index

ABSENT, CERTAIN = 0, 1  # the first two cells stand for false and for true


class Cells:
    """A cell's value is the conjunction of its `first` and `second`, as they were at its `time`."""

    TRACE = ("first", "second", "time")
    first: Array
    second: Array
    time: Array

    def __init__(self, extremes: Array, traced: bool) -> None:
        self.values, self.keys, self.count, self.traced = extremes, np.zeros(2, np.int64), 2, traced
        self.false, self.true = extremes
        for name in self.TRACE if traced else ():
            setattr(self, name, np.zeros(2, np.int64))

    def add(self, keys: Array) -> Array:
        start, self.count = self.count, self.count + len(keys)
        if self.count > len(self.keys):
            for name in ("keys", "values", *self.TRACE * self.traced):
                old = getattr(self, name)
                setattr(self, name, np.zeros(self.count + self.count // 2, old.dtype))
                getattr(self, name)[:start] = old[:start]
        self.keys[start : self.count] = keys
        return np.arange(start, self.count)


class Relation:
    def __init__(self, cells: Cells, extent: int, direct: bool) -> None:
        """With `direct` it has an entry for each of its `extent` keys, and finds one without a search."""
        self.cells, self.extent, self.count = cells, extent, 0
        self._parts: list[Array] = []
        self._direct = np.zeros(extent, np.int64) if direct else None
        self._by_key = self.index(lambda keys: keys)

    def include(self, members: Array) -> None:
        if len(members):
            self._parts.append(members)
            self.count += len(members)
            if self._direct is not None:
                self._direct[self.cells.keys[members]] = members

    def members(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *self._parts])

    def find(self, keys: Array) -> Array:
        """The cell of each key, or `ABSENT`."""
        return self._by_key().one_of(keys) if self._direct is None else self._direct[keys]

    def index(self, project: Callable[[Array], Array]) -> Callable[[], Index]:
        """Gives its cells by a part of their keys. That is brought up to date only when it is asked for."""
        index, parts, cells, seen = Index(), self._parts, self.cells, 0

        def current() -> Index:
            nonlocal seen
            if seen < len(parts):
                members, seen = np.concatenate(parts[seen:]), len(parts)
                index.add(project(cells.keys[members]), members)
            return index

        return current
