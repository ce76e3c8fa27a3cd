"""A ground formula as linear inequalities, whose integer solutions are exactly its worlds.

A *literal* is a column of 0 or 1, or as `~column` its complement. A gate's literal only implies that the
gate has the value that is asked of it, which takes half the rows of an equivalence.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import networkx as nx

from nesy.circuits.ground import Ground
from nesy.circuits.limits import Budget

ALWAYS, NEVER = 0, ~0
MOST_FLOWS = 12  # so many asked gates of a cycle get one each, which leaves less to search

Terms = Iterable[tuple[float, int]]  # coefficients and literals


def _each(coefficient: float, literals: Iterable[int]) -> list[tuple[float, int]]:
    return [(coefficient, literal) for literal in literals]


class Inequalities:
    """Row r holds if its sum lies from `lows[r]` to `highs[r]`. Every column starts at 0."""

    def __init__(self, ground: Ground, budget: Budget) -> None:
        self.ground, self._budget = ground, budget
        self.tops, self.whole = [1], [True]  # per column
        self.lows: list[float] = []
        self.highs: list[float] = []
        self.starts, self.columns, self.coefficients = [0], list[int](), list[float]()
        self._row([(1, ALWAYS)], 1)
        self.faces = [self._faces(size) for size in ground.faces]  # a literal for each
        self._literals: dict[tuple[int, bool], int] = {}
        self._pending = [(ALWAYS, conjunct, True) for conjunct in ground.conjuncts]
        while self._pending:
            self._imply(*self._pending.pop())
        if ground.bodies:
            self._found_cycles()

    def _column(self, top: int = 1, whole: bool = True) -> int:
        self.tops.append(top)
        self.whole.append(whole)
        return len(self.tops) - 1

    def _row(self, terms: Terms, low: float = 0, high: float = math.inf) -> None:
        row: dict[int, float] = defaultdict(float)
        constant = 0.0
        for coefficient, literal in terms:
            row[max(literal, ~literal)] += coefficient if literal >= 0 else -coefficient
            constant += coefficient if literal < 0 else 0
        self.columns += row
        self.coefficients += row.values()
        self.starts.append(len(self.columns))
        self.lows.append(low - constant)
        self.highs.append(high - constant)
        self._budget.check(len(self.columns))

    def _some(self, condition: int, literals: Iterable[int]) -> None:
        self._row([(-1, condition), *_each(1, literals)])

    def _one(self, condition: int, size: int) -> list[int]:
        """New literals, of which one holds if the condition does, and none if not."""
        literals = [condition] if size == 1 else [self._column() for _ in range(size)]
        if size != 1:
            self._row([(-1, condition), *_each(1, literals)], 0, 0)
        return literals

    def _faces(self, size: int) -> list[int]:
        return [~(column := self._column()), column] if size == 2 else self._one(ALWAYS, size)

    def _literal(self, gate: int, value: bool) -> int:
        kind, operands, data = self.ground.gates[gate]
        if kind == "constant":
            return ALWAYS if data == value else NEVER
        if kind == "not":
            return self._literal(operands[0], not value)
        if kind == "is":
            return self.faces[data[0]][data[1]] if value else ~self.faces[data[0]][data[1]]
        if (gate, value) not in self._literals:
            self._literals[gate, value] = self._column()
            self._pending.append((self._literals[gate, value], gate, value))
        return self._literals[gate, value]

    def _imply(self, condition: int, gate: int, value: bool) -> None:
        kind, operands, data = self.ground.gates[gate]
        if kind == "not":
            self._imply(condition, operands[0], not value)
        elif kind == "count":
            self._count(condition, operands[:data], operands[data:], value)
        elif kind in ("constant", "is") or (condition == ALWAYS and self.ground.bodies):
            self._some(condition, [self._literal(gate, value)])
        elif kind == ("or" if value else "and"):
            self._some(condition, [self._literal(operand, value) for operand in operands])
        else:
            for operand in self.ground.below(gate):
                self._some(condition, [self._literal(operand, value)])

    def _count(self, condition: int, operands: Sequence[int], verdicts: Sequence[int], value: bool) -> None:
        """The count lies in one run of equal verdicts: so many operands hold, and so many do not."""
        runs = [
            (literal, list(counts))
            for literal, counts in groupby(range(len(verdicts)), lambda n: self._literal(verdicts[n], value))
            if literal != NEVER
        ]
        chosen = self._one(condition, len(runs))
        for run, (verdict, _) in zip(chosen, runs, strict=True):
            self._some(run, [verdict])
        for side, least in (True, [c[0] for _, c in runs]), (False, [len(operands) - c[-1] for _, c in runs]):
            if any(least):
                literals = [self._literal(operand, side) for operand in operands]
                self._row([*_each(1, literals), *((-n, run) for n, run in zip(least, chosen, strict=True))])

    def _found_cycles(self) -> None:
        """The rows so far let the gates of a cycle vouch for each other. Each needs a derivation too."""
        ground, roots = self.ground, set(self.ground.conjuncts)
        graph = nx.DiGraph({gate: ground.below(gate) for gate in ground.cone(roots)})
        for cycle in nx.strongly_connected_components(graph):
            inside = {gate: [o for o in ground.below(gate) if o in cycle] for gate in sorted(cycle)}
            if not any(inside.values()) or (min(cycle), True) not in self._literals:
                continue
            if any(ground.gates[gate].kind == "and" and len(inside[gate]) > 1 for gate in cycle):
                self._ranks(inside)
            else:
                asked = {g for g in cycle if g in roots or not cycle.issuperset(graph.predecessors(g))}
                for senders in [{gate} for gate in sorted(asked)] if len(asked) <= MOST_FLOWS else [asked]:
                    self._flows(inside, senders)
                self._one_way(inside, {gate: list(graph.predecessors(gate)) for gate in cycle - asked})

    def _exits(self, gate: int, inside: dict[int, list[int]]) -> list[int]:
        kind, operands, _ = self.ground.gates[gate]
        return [self._literal(o, True) for o in operands if o not in inside and kind == "or"]

    def _ranks(self, inside: dict[int, list[int]]) -> None:
        """A gate that holds ranks above the operands that it rests on."""
        size = len(inside)
        ranks = {gate: self._column(size - 1, whole=False) for gate in inside}
        for gate, operands in inside.items():
            rests = [self._literal(gate, True)] * len(operands)
            if self.ground.gates[gate].kind == "or":
                rests = [self._column() for _ in operands]
                self._some(self._literal(gate, True), [*rests, *self._exits(gate, inside)])
            for operand, resting in zip(operands, rests, strict=True):
                self._some(resting, [self._literal(operand, True)])
                self._row([(1, ranks[gate]), (-1, ranks[operand]), (size, ~resting)], 1)

    def _flows(self, inside: dict[int, list[int]], asked: set[int]) -> None:
        """Where a derivation is a path, each asked gate that holds sends a unit out through gates that hold.

        Unlike ranks, this makes a cheapest path a linear program, which needs no search."""
        entering: dict[int, list[int]] = defaultdict(list)
        leaving: dict[int, list[int]] = defaultdict(list)
        for gate, operands in inside.items():
            for operand in operands:
                leaving[gate].append(self._column(len(asked), whole=False))
                entering[operand].append(leaving[gate][-1])
        for gate in inside:
            holds = self._literal(gate, True)
            arrived = _each(-1, [*entering[gate], *[holds] * (gate in asked)])
            self._row([(len(asked), holds), *arrived])
            self._row([*_each(1, leaving[gate]), *_each(len(asked), self._exits(gate, inside)), *arrived])

    def _one_way(self, inside: dict[int, list[int]], users: dict[int, list[int]]) -> None:
        """No derivation takes both a step and its reverse, so they cannot share what both need.

        That spares the solver the fractions in which half an edge serves both directions."""
        gates, steps = self.ground.gates, {}
        for gate, (user, *others) in users.items():
            if gates[gate].kind == "and" and not others:
                (used,) = inside[gate]
                steps[user, self.ground.below(used)[0] if gates[used].kind == "derived" else used] = gate
        for (user, used), gate in steps.items():
            if user < used and (reverse := steps.get((used, user))):
                taken = [self._literal(gate, True), self._literal(reverse, True)]
                for shared in set(gates[gate].operands).intersection(gates[reverse].operands):
                    self._row([(1, self._literal(shared, True)), *_each(-1, taken)])
