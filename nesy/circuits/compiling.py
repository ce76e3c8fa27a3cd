"""From a ground formula to a circuit.

Conjuncts that share no variable multiply. Within a part that hangs together, either each conjunct is a
table or a diagram of its own, which suits trees, or one diagram holds them all. Elimination does the rest.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product

from networkx.utils import UnionFind

from nesy.circuits.circuit import Circuit
from nesy.circuits.cycles import values_of
from nesy.circuits.diagrams import Diagram
from nesy.circuits.direct import direct
from nesy.circuits.elimination import Elimination, Factor, Row, planned
from nesy.circuits.ground import Ground
from nesy.circuits.limits import Budget
from nesy.circuits.logic import Algebra
from nesy.circuits.orders import Candidates
from nesy.circuits.sums import ONE, Sums
from nesy.collector import collector_paused

TABLE_ROWS = 1 << 10  # a conjunct with more assignments is a diagram
TREE_LIKE = 16  # entries for each face, up to which tables are taken without trying a diagram
FIRST_CAPACITY, GROWTH = 1 << 16, 8
RIVALS = 1.5  # times the nodes of the smallest diagram, up to which another may still give a smaller circuit
LAYER_TERMS = 150  # a layer costs as much as these


@collector_paused()
def compile_circuit(ground: Ground, budget: Budget, *, joints: bool = False) -> Circuit:
    """Its output is the formula's probability. With `joints`, that of the formula and each leaf follows."""
    sums = Sums(ground.faces, joints, budget)
    root = sums.product([_Part(ground, sums, conjuncts).total() for conjuncts in parts_of(ground)])
    return Circuit(sums, [root, *sums.joint_with_leaves(root)] if joints else [root])


def parts_of(ground: Ground) -> list[dict[Row, list[int]]]:
    """The conjuncts by their variables, in groups that share none."""
    by_scope: dict[Row, list[int]] = defaultdict(list)
    for conjunct in ground.conjuncts:
        by_scope[ground.variables(ground.cone([conjunct]))].append(conjunct)
    joined, parts = UnionFind(), defaultdict(dict)  # type: ignore[var-annotated]
    for scope in by_scope:
        joined.union(*scope)
    for scope, conjuncts in by_scope.items():
        parts[joined[scope[0]] if scope else None][scope] = conjuncts
    return list(parts.values())


@cache
def _assignments(faces: Row) -> tuple[list[Row], list[list[int]]]:
    """All rows, and as bits of an integer those in which each variable shows each face."""
    rows = list(product(*map(range, faces)))
    masks = [[0] * size for size in faces]
    for at, row in enumerate(rows):
        for mask, face in zip(masks, row, strict=True):
            mask[face] |= 1 << at
    return rows, masks


class _Part:
    def __init__(self, ground: Ground, sums: Sums, conjuncts: dict[Row, list[int]]) -> None:
        self.ground, self.sums, self.budget, self.conjuncts = ground, sums, sums.budget, conjuncts
        self.sizes = {variable: ground.faces[variable] for scope in conjuncts for variable in scope}
        self.states = count(len(ground.faces))
        self.wide = [scope for scope in conjuncts if not self._fits(scope)]

    def _fits(self, scope: Row) -> bool:
        return len(scope) < 2 or math.prod(map(self.sizes.__getitem__, scope[:32])) <= TABLE_ROWS

    def total(self) -> int:
        if len(self.conjuncts) == 1 and not self.wide:
            return Elimination(self.sums, map(self._table, self.conjuncts)).total(self.sizes)
        roots = [conjunct for conjuncts in self.conjuncts.values() for conjunct in conjuncts]
        candidates = Candidates(self.ground, roots)
        chains = self._chains(next(iter(candidates))) if self.wide and len(self.conjuncts) > 1 else []
        order: list[int] = []
        entries = math.inf
        if chains or not self.wide:
            scopes = [*filter(self._fits, self.conjuncts), *(factor.scope for factor in chains)]
            order, entries = planned(scopes, self.sizes, self.budget.items)

        def apart() -> int:
            tables = map(self._table, filter(self._fits, self.conjuncts))
            return Elimination(self.sums, [*tables, *chains]).total(order)

        if entries <= TREE_LIKE * sum(self.ground.faces[v] for v in order if v < len(self.ground.faces)):
            return apart()
        most, capacity = (
            int(min(max(GROWTH * entries, FIRST_CAPACITY), self.budget.decisions)),
            FIRST_CAPACITY,
        )
        diagram = self._smallest(roots, candidates, min(capacity, most))
        if (
            diagram is None
            and len(roots) == 1
            and (node := direct(self.ground, roots[0], self.sums)) is not None
        ):
            return node
        while diagram is None and capacity < most:
            diagram = self._smallest(roots, candidates, min(capacity := GROWTH * capacity, most))
        if diagram is None and entries == math.inf:
            self.budget.check(math.inf)
        if diagram is None or diagram.root.node_count() > entries:
            return apart()
        chain = list(self._chain(diagram))
        whole = Elimination(self.sums, chain).total(v for factor in reversed(chain) for v in factor.scope)
        if entries > GROWTH * sum(len(factor.entries) for factor in chain):
            return whole
        return min(whole, apart(), key=self._cost)

    def _cost(self, root: int) -> int:
        terms = sum(len(self.sums.terms[node]) for node in self.sums.used([root]))
        return terms + LAYER_TERMS * self.sums.depth[root]

    def _table(self, scope: Row) -> Factor:
        rows, masks = _assignments(tuple(self.sizes[variable] for variable in scope))
        algebra = Algebra(
            0,
            (1 << len(rows)) - 1,
            lambda variable, face: masks[scope.index(variable)][face],
            lambda condition, then, otherwise: condition & then | ~condition & otherwise,
            check=self.budget.check,
        )
        holds = algebra.run("and", values_of(self.ground, self.conjuncts[scope], algebra))
        return Factor(scope, {row: ONE for at, row in enumerate(rows) if holds >> at & 1})

    def _chains(self, order: Sequence[int]) -> list[Factor]:
        """Each wide conjunct as a chain of its own; none if one is large."""
        place = {variable: at for at, variable in enumerate(order)}
        chains: list[Factor] = []
        for scope in self.wide:
            capacity = min(max(len(scope) ** 2, 1 << 12), FIRST_CAPACITY)
            diagram = Diagram(self.ground, sorted(scope, key=place.__getitem__), capacity, self.budget)
            if not diagram.build(self.conjuncts[scope]):
                return []
            chains += self._chain(diagram)
        return chains

    def _chain(self, diagram: Diagram) -> Iterator[Factor]:
        before = next(self.states)
        self.sizes[before] = 1
        for variable, step in zip(diagram.order, diagram.steps, strict=True):
            after = next(self.states)
            self.sizes[after] = 1 + max((state for *_, state in step), default=0)
            yield Factor((before, variable, after), dict.fromkeys(step, ONE))
            before = after

    def _smallest(self, roots: Sequence[int], candidates: Candidates, capacity: int) -> Diagram | None:
        built: list[Diagram] = []
        for order in candidates:
            diagram = Diagram(self.ground, order, capacity, self.budget)
            if diagram.build(roots):
                built.append(diagram)
                capacity = min(capacity, 2 * diagram.manager.num_inner_nodes())
            if built and self.budget.left < self.budget.seconds * 0.8:
                break
        if not built:
            return None
        fewest = min(diagram.root.node_count() for diagram in built)
        # Nodes count the bits of dice, but the circuit grows with the steps from face to face.
        near = RIVALS if fewest < FIRST_CAPACITY // 4 and max(self.ground.faces) > 2 else 1
        rivals = [diagram for diagram in built if diagram.root.node_count() <= near * fewest]
        return min(rivals, key=lambda diagram: sum(map(len, diagram.steps))) if rivals[1:] else rivals[0]
