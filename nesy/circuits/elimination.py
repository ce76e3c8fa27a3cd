"""Variable elimination over sparse tables whose entries are circuit nodes.

A layer of a circuit costs as much as a hundred terms or two. So the shallowest tables are taken first, and
a chain is folded in pairs while that adds few terms: a count becomes a tree of convolutions.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from nesy.circuits.sums import ONE, ZERO, Sums, Term

Row = tuple[int, ...]

SPARE_TERMS = 60  # what folding two links of a chain may add
TRIED_PRODUCTS = 1500  # beyond this it is not worth finding out how many of them are equal


@dataclass(eq=False)
class Factor:
    """Variables that the circuit does not know are states of an automaton, and have no chances."""

    scope: tuple[int, ...]
    entries: dict[Row, int]  # a row that is left out is 0
    depth: int = 0


def planned(
    scopes: Iterable[Sequence[int]], sizes: Mapping[int, int], most: float
) -> tuple[list[int], float]:
    """An order by least fill, and how many entries its tables have if dense: infinity from `most` on."""
    near: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            near[variable].update(other for other in scope if other != variable)

    def score(variable: int) -> tuple[float, float, int]:
        others = near[variable]
        entries = sizes[variable] * math.prod(map(sizes.__getitem__, others)) if len(others) < 24 else most
        if entries >= most:
            return math.inf, math.inf, variable
        return sum(len(others) - 1 - len(others & near[other]) for other in others), entries, variable

    scores = {variable: score(variable) for variable in near}
    heap, order, total = sorted(scores.values()), [], 0.0
    while heap and total < most:
        _, entries, variable = least = heapq.heappop(heap)
        if scores.get(variable) == least:
            order.append(variable)
            total += entries
            del scores[variable]
            others = near.pop(variable) if total < most else set()
            for other in others:
                near[other] |= others
                near[other] -= {other, variable}
            for other in others:
                scores[other] = score(other)
                heapq.heappush(heap, scores[other])
    return order, total if total < most else math.inf


def _picker(scope: Sequence[int], variables: Sequence[int]) -> Callable[[Row], Row]:
    places = [scope.index(variable) for variable in variables]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _joined(a: Factor, b: Factor) -> tuple[Row, Iterator[tuple[Row, Term]]]:
    shared, own = [v for v in b.scope if v in a.scope], [v for v in b.scope if v not in a.scope]
    key, other_key, rest = _picker(a.scope, shared), _picker(b.scope, shared), _picker(b.scope, own)
    matches = defaultdict(list)
    for row, node in b.entries.items():
        matches[other_key(row)].append((rest(row), node))
    pairs = ((row + more, (x, y)) for row, x in a.entries.items() for more, y in matches.get(key(row), ()))
    return (*a.scope, *own), pairs


class Elimination:
    def __init__(self, sums: Sums, factors: Iterable[Factor]) -> None:
        self.sums = sums
        self.touching: dict[int, dict[Factor, None]] = defaultdict(dict)
        self.near: dict[int, Counter[int]] = defaultdict(Counter)  # with how many factors each is shared
        self.scalars: list[int] = []
        for factor in factors:
            self._add(factor)

    def total(self, order: Iterable[int]) -> int:
        """Variables that cost next to nothing go first, and the rest in this order."""
        waiting = iter(order)
        heap: list[tuple[int, int]] = []
        latest: dict[int, int] = {}

        def offer(variables: Iterable[int]) -> None:
            for variable in variables:
                if len(self.near[variable]) < 3 or len(self.touching[variable]) == 1:
                    latest[variable] = max(factor.depth for factor in self.touching[variable])
                    heapq.heappush(heap, (latest[variable], variable))

        offer(self.touching)
        while self.touching:
            if heap:
                depth, variable = heapq.heappop(heap)
                if latest.get(variable) != depth:
                    continue
                del latest[variable]
                factor = self._if_cheap(variable)
            else:
                variable = next(v for v in waiting if v in self.touching)
                factor = self._without(variable)
            if factor is not None:
                if not factor.entries:
                    return ZERO
                self._replace(variable, factor)
                offer(factor.scope)
        return self.sums.product(self.scalars)

    def _add(self, factor: Factor) -> None:
        if not factor.scope:
            self.scalars.append(factor.entries.get((), ZERO))
        for variable in factor.scope:
            self.touching[variable][factor] = None
            self.near[variable].update(other for other in factor.scope if other != variable)

    def _replace(self, variable: int, factor: Factor) -> None:
        for old in list(self.touching[variable]):
            for member in old.scope:
                del self.touching[member][old]
                for other in set(old.scope) - {member}:
                    self.near[member][other] -= 1
                    if not self.near[member][other]:
                        del self.near[member][other]
        del self.touching[variable], self.near[variable]
        self._add(factor)

    def _if_cheap(self, variable: int) -> Factor | None:
        factors, others = self.touching[variable], self.near[variable]
        if any(len(factor.scope) > len(others) for factor in factors):  # no larger table comes of it
            return self._without(variable)
        if len(others) > 2:
            return None
        counts = [Counter(map(itemgetter(f.scope.index(variable)), f.entries)) for f in factors]
        if sum(math.prod(count[value] for count in counts) for value in counts[0]) > TRIED_PRODUCTS:
            return None
        factor = self._without(variable)
        terms = sum(len(self.sums.terms[node]) for node in set(factor.entries.values()))
        saved = max(len(old.entries) for old in factors)
        return factor if terms - saved <= SPARE_TERMS else None

    def _factor(self, scope: Row, entries: dict[Row, int]) -> Factor:
        self.sums.budget.check(len(entries))
        return Factor(scope, entries, max(map(self.sums.depth.__getitem__, entries.values()), default=0))

    def _without(self, variable: int) -> Factor:
        """The product of the variable's factors, summed over it."""
        sums, weighted = self.sums, variable < len(self.sums.faces)
        heap: list[Any] = [(len(f.scope), f.depth, at, f) for at, f in enumerate(self.touching[variable])]
        heap.sort()
        while len(heap) > (1 if weighted else 2):
            (*_, a), (*_, at, b) = heapq.heappop(heap), heapq.heappop(heap)
            scope, pairs = _joined(a, b)
            product = self._factor(scope, {row: sums.sum([term]) for row, term in pairs})
            heapq.heappush(heap, (len(scope), product.depth, at, product))
        scope, pairs = _joined(heap[0][-1], heap[1][-1] if len(heap) > 1 else Factor((), {(): ONE}))
        kept = tuple(other for other in scope if other != variable)
        pick, place = _picker(scope, kept), scope.index(variable)
        terms: dict[Row, list[Term]] = defaultdict(list)
        if weighted:
            faces: dict[tuple[Row, int], list[int]] = defaultdict(list)
            for row, (node, _) in pairs:
                faces[pick(row), node].append(row[place])
            for (row, node), shown in faces.items():
                terms[row].append((sums.chance(variable, shown), node))
        else:
            for row, term in pairs:
                terms[pick(row)].append(term)
        return self._factor(kept, {row: sums.sum(found) for row, found in terms.items()})
