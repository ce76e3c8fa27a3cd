"""An arithmetic circuit as it is built. Each node is a sum of products of two earlier nodes."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from nesy.circuits.limits import Budget

ZERO, ONE, FIRST_LEAF = 0, 1, 2  # then comes a leaf for each face of each variable

Term = tuple[int, int]


class Sums:
    """Equal sums are one node. In a `smooth` circuit, every variable counts in every product of leaves;
    otherwise one whose face does not matter is left out, as its faces' chances add up to 1."""

    def __init__(self, faces: Sequence[int], smooth: bool, budget: Budget) -> None:
        self.faces, self.smooth, self.budget = faces, smooth, budget
        *self.first, self.inner = accumulate(faces, initial=FIRST_LEAF)
        self.terms: list[tuple[Term, ...]] = [()] * self.inner
        self.depth = [0] * self.inner
        self._numbers: dict[tuple[Term, ...], int] = {}
        self._size = 0

    def sum(self, terms: Iterable[Term]) -> int:
        key = tuple(sorted([(a, b) if a < b else (b, a) for a, b in terms if a and b]))
        if len(key) < 2 and (not key or key[0][0] == ONE):
            return key[0][1] if key else ZERO
        number = self._numbers.setdefault(key, len(self.terms))
        if number == len(self.terms):
            depth = self.depth
            depth.append(1 + max([max(depth[a], depth[b]) for a, b in key]))
            self.terms.append(key)
            self._size += len(key)
            if not number % 256:
                self.budget.check(self._size)
        return number

    def product(self, nodes: Iterable[int]) -> int:
        """The shallowest are multiplied first, which makes the fewest layers."""
        waiting = sorted((self.depth[node], node) for node in nodes) or [(0, ONE)]
        while len(waiting) > 1:
            (_, a), (_, b) = heapq.heappop(waiting), heapq.heappop(waiting)
            node = self.sum([(a, b)])
            heapq.heappush(waiting, (self.depth[node], node))
        return waiting[0][1]

    def chance(self, variable: int, faces: Sequence[int]) -> int:
        """That the variable shows one of these faces."""
        first = self.first[variable]
        if len(faces) == self.faces[variable] and not self.smooth:
            return ONE
        return first + faces[0] if len(faces) == 1 else self.sum([(ONE, first + face) for face in faces])

    def used(self, roots: Iterable[int]) -> list[int]:
        """The inner nodes under `roots`, ascending."""
        marked = bytearray(len(self.terms))
        for root in roots:
            marked[root] = True
        for node in range(len(marked) - 1, self.inner - 1, -1):
            if marked[node]:
                for a, b in self.terms[node]:
                    marked[a] = marked[b] = True
        return [node for node in range(self.inner, len(marked)) if marked[node]]

    def joint_with_leaves(self, root: int) -> list[int]:
        """Per leaf of a smooth circuit, leaf · ∂root/∂leaf: the chance of that face and the formula.
        As nodes they have gradients of their own, and logarithms that reach any tail."""
        pending: dict[int, list[Term]] = defaultdict(list, {root: [(ONE, ONE)]} if root else {})
        for node in reversed(self.used([root])):
            outside = self.sum(pending.pop(node))
            for a, b in self.terms[node]:
                if a != ONE:
                    pending[a].append((outside, b))
                pending[b].append((outside, a))
        return [self.product([leaf, self.sum(pending[leaf])]) for leaf in range(FIRST_LEAF, self.inner)]
