"""In which order the cells that changed are followed up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nesy.fixpoints.cells import Cells, Relation
from nesy.fixpoints.keys import Array

PATIENCE = 8  # how often cells may improve again, on average, before the better half goes first
FEW = 256  # up to here a round costs the same whatever its size

Pending = dict[Relation, list[tuple[Array, Array]]]  # cells, with the values that they were given


class Agenda:
    """All at once, as Bellman and Ford would. Where that improves the same cells over and over, the worse
    half waits until the better one has settled, as it would for Dijkstra."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._pending: Pending = {}
        self._waiting: list[tuple[Any, Pending]] = []  # each holds values below its bound; the best are last
        self._taken, self._known = 0, cells.count

    def add(self, relation: Relation, changed: Array, values: Array) -> None:
        self._pending.setdefault(relation, []).append((changed, values))

    def __iter__(self) -> Iterator[tuple[Relation, Array, Array]]:
        while self._pending or self._waiting:
            if not self._pending:
                self._pending = self._waiting.pop()[1]
                continue
            relation = next(iter(self._pending))
            parts = self._pending.pop(relation)
            changed, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
            if len(parts) > 1:
                latest = self._cells.values[changed] == values
                changed, values = changed[latest], values[latest]
            self._consider_waiting(values)
            if self._waiting:
                bound, later = self._waiting[-1]
                now = values >= bound
                if not now.all():
                    later.setdefault(relation, []).append((changed[~now], values[~now]))
                    changed, values = changed[now], values[now]
            if len(changed):
                yield relation, changed, values

    def _consider_waiting(self, values: Array) -> None:
        if len(values) <= FEW:
            return
        self._taken += len(values)
        if self._taken > PATIENCE * (self._cells.count - self._known + len(values)):
            self._taken, self._known = 0, self._cells.count
            middle = np.partition(values, len(values) // 2)[len(values) // 2]
            if not self._waiting or middle > self._waiting[-1][0]:
                self._waiting.append((middle, {}))
