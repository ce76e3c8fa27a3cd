"""A ground formula with its circuits, and what can be asked of many instances of it at once.

Leaves are logarithms, [leaf, instance], with a leaf for each face of each variable in turn.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nesy.circuits import passes
from nesy.circuits.circuit import Circuit
from nesy.circuits.compiling import compile_circuit
from nesy.circuits.ground import Ground
from nesy.circuits.limits import Budget, Exhausted
from nesy.circuits.solving import Overtaken, Race, Solver
from nesy.circuits.worlds import Waits, World, best_world, drawn_world

KEPT_GATES = 1 << 20  # of all the shapes that a store keeps
SHARE_WITH_INPUTS = 0.25  # of the time, for one circuit that serves all data
SHARE_BEFORE_SOLVING, SHARE_PER_INSTANCE, SHARE_WHILE_STUCK = 0.03, 0.0005, 0.4  # for a circuit in `best`
PATIENCE_SECONDS = 1.0  # after which the solver counts as stuck


class Case(NamedTuple):
    """Some instances whose inputs agree, as a smaller shape."""

    shape: "Shape"
    leaves: Tensor  # the larger shape's number of each of its leaves
    instances: Tensor

    def of(self, tensor: Tensor) -> Tensor:
        return tensor[self.leaves[:, None], self.instances]

    def into(self, tensor: Tensor, part: Tensor) -> Tensor:
        return tensor.index_put_((self.leaves[:, None], self.instances), part)


class Store:
    """Keeps each shape once, so that nothing is compiled twice. The longest unused go first."""

    def __init__(self) -> None:
        self._shapes: dict[tuple[Ground, tuple[int, ...]], Shape] = {}
        self._gates = 0
        self._lock = threading.Lock()

    def shape(self, ground: Ground, inputs: tuple[int, ...] = ()) -> "Shape":
        with self._lock:
            shape = self._shapes.pop((ground, inputs), None)
            if shape is None:
                shape = Shape(ground, inputs, self)
                self._gates += len(ground.gates)
                while self._gates > KEPT_GATES and self._shapes:
                    self._gates -= len(self._shapes.pop(next(iter(self._shapes))).ground.gates)
            self._shapes[shape.ground, inputs] = shape
            return shape


class Shape:
    """`inputs` are the variables that stand for crisp data: in each instance one face has the chance 1.

    If no one circuit serves all their values, each case of them gets its own."""

    def __init__(self, ground: Ground, inputs: tuple[int, ...], store: Store) -> None:
        self.ground, self.inputs, self._store = ground, inputs, store
        self.starts = list(accumulate(ground.faces, initial=0))
        self.circuits: dict[bool, Circuit] = {}  # by whether it has joints
        self._refused: dict[bool, tuple[float, int, str]] = {}  # the seconds, the memory, and the reason
        self._cases: dict[tuple[int, ...], tuple[Shape, list[int]]] = {}
        self._solver: Solver | None = None

    def circuit(self, budget: Budget, joints: bool = False) -> Circuit:
        if joints not in self.circuits:
            seconds, memory, reason = self._refused.get(joints, (-math.inf, 0, ""))
            if (left := budget.left) < 2 * seconds and budget.memory <= memory:
                raise Exhausted(reason)
            try:
                budget.check()
                self.circuits[joints] = compile_circuit(self.ground, budget, joints=joints)
            except Exhausted as error:
                self._refused[joints] = left, budget.memory, str(error)
                raise
        return self.circuits[joints]

    def whole(self, budget: Budget, joints: bool = False) -> Circuit | None:
        """One circuit for every instance; None if they must go by `cases`."""
        if joints in self.circuits or not self.inputs:
            return self.circuit(budget, joints)
        try:
            return self.circuit(Budget(budget.memory, budget.seconds * SHARE_WITH_INPUTS), joints)
        except Exhausted:
            return None

    def leaves_of(self, variables: Any) -> list[int]:
        return [leaf for variable in variables for leaf in range(*self.starts[variable : variable + 2])]

    def cases(self, leaves: Tensor) -> Iterator[Case]:
        rows = self.leaves_of(self.inputs)
        faces = [face for variable in self.inputs for face in range(self.ground.faces[variable])]
        instances: dict[tuple[int, ...], list[int]] = {}
        for at, holds in enumerate((leaves[rows] == 0).T.tolist()):
            shown = tuple(face for face, holding in zip(faces, holds, strict=True) if holding)
            instances.setdefault(shown, []).append(at)
        indices = partial(torch.tensor, dtype=torch.int64, device=leaves.device)
        for shown, members in instances.items():
            if (found := self._cases.get(shown)) is None:
                ground, variables = self.ground.given(dict(zip(self.inputs, shown, strict=True)))
                if len(self._cases) * len(self.ground.gates) > KEPT_GATES:
                    self._cases = {}
                found = self._cases[shown] = self._store.shape(ground), self.leaves_of(variables)
            yield Case(found[0], indices(found[1]), indices(members))

    def log_probability(self, leaves: Tensor, budget: Budget, memory: int) -> Tensor:
        """[instance]"""
        if circuit := self.whole(budget):
            return passes.log_probabilities(circuit, leaves, memory)[0]
        logs = leaves.new_zeros(leaves.shape[1])
        for case in self.cases(leaves):
            logs[case.instances] = case.shape.log_probability(case.of(leaves), budget, memory)
        return logs

    def log_marginals(self, leaves: Tensor, budget: Budget, memory: int) -> tuple[Tensor, Tensor]:
        """Per instance whether the formula can hold, and each leaf's logarithm given that it does."""
        if circuit := self.whole(budget, joints=True):
            logs = passes.log_probabilities(circuit, leaves, memory)
            return logs[0] > -math.inf, logs[1:] - logs[0]
        return self.by_cases(leaves, leaves.clone(), lambda s, x: s.log_marginals(x, budget, memory))

    def best(self, leaves: Tensor, budget: Budget, memory: int) -> World:
        """Each variable's largest leaf must be 0. One with no leaf marked is free to show that face.

        A circuit is far quicker for each instance, so it gets a short try before the solver, and a longer
        one while the solver is stuck."""
        share = min(SHARE_BEFORE_SOLVING + SHARE_PER_INSTANCE * leaves.shape[1], SHARE_WHILE_STUCK)
        with suppress(Exhausted):
            circuit = self.circuit(replace(budget, seconds=budget.seconds * share))
            return best_world(circuit, leaves, memory)
        with self.solver(Budget(budget.memory, budget.seconds)).searching(leaves, budget) as search:
            if not search.ends(PATIENCE_SECONDS):
                longer = Race(budget.memory, budget.seconds * SHARE_WHILE_STUCK, search=search)
                with suppress(Exhausted, Overtaken):
                    return self._counted_best(leaves, longer, memory)
            return search.world()

    def solver(self, budget: Budget) -> Solver:
        self._solver = self._solver or Solver(self.ground, budget)
        return self._solver

    def _counted_best(self, leaves: Tensor, budget: Budget, memory: int) -> World:
        if circuit := self.whole(budget):
            return best_world(circuit, leaves, memory)
        unmarked = torch.zeros_like(leaves, dtype=torch.bool)
        return self.by_cases(leaves, unmarked, lambda shape, x: shape._counted_best(x, budget, memory))

    def sample(self, leaves: Tensor, budget: Budget, memory: int, waits: Waits) -> World:
        """A variable with no leaf marked is free to be drawn by its own chances."""
        if circuit := self.whole(budget):
            return drawn_world(circuit, leaves, memory, waits)
        unmarked = torch.zeros_like(leaves, dtype=torch.bool)
        return self.by_cases(leaves, unmarked, lambda shape, x: shape.sample(x, budget, memory, waits))

    def by_cases(self, leaves: Tensor, found: Tensor, ask: Callable[["Shape", Tensor], World]) -> World:
        """Writes what `ask` says of each case's leaves into `found`."""
        possible = torch.ones(leaves.shape[1], dtype=torch.bool, device=leaves.device)
        for case in self.cases(leaves):
            possible[case.instances], part = ask(case.shape, case.of(leaves))
            case.into(found, part)
        return possible, found
