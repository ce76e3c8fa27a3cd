"""Formulas without quantifiers, over variables that each show one of a few faces."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

FALSE, TRUE = 0, 1  # the first two gates of every formula

Face = tuple[Hashable, int]  # a variable, and one of its faces


class Gate(NamedTuple):
    """
    | Kind | Holds if |
    |---|---|
    | `constant` | `data` is true. |
    | `is` | The variable `data[0]` shows the face `data[1]`. |
    | `not`, `and`, `or` | As usual. Only an `is` is negated in a recursive def's cycle. |
    | `count` | The gate `operands[data + n]` holds, where n of the first `data` operands do. |
    | `derived` | `bodies[data]` holds in the least fixed point. |
    """

    kind: Literal["constant", "is", "not", "and", "or", "count", "derived"]
    operands: tuple[int, ...] = ()  # earlier gates
    data: Any = None


@dataclass(frozen=True)
class Ground:
    """A coin is a variable with two faces, of which 1 is true. Formulas of one shape are equal."""

    faces: tuple[int, ...]  # how many each variable has
    gates: tuple[Gate, ...]
    bodies: tuple[int, ...]  # of the `derived` gates, each of which lies on a cycle
    root: int

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.faces, self.gates, self.bodies, self.root))

    def below(self, gate: int) -> tuple[int, ...]:
        kind, operands, data = self.gates[gate]
        return (self.bodies[data],) if kind == "derived" else operands

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The gates that `roots` depend on, and themselves, ascending."""
        seen = set(roots)
        stack = list(seen)
        while stack:
            for operand in self.below(stack.pop()):
                if operand not in seen:
                    seen.add(operand)
                    stack.append(operand)
        return sorted(seen)

    def variables(self, cone: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted({self.gates[gate].data[0] for gate in cone if self.gates[gate].kind == "is"}))

    @property
    def conjuncts(self) -> tuple[int, ...]:
        root = self.gates[self.root]
        return root.operands if root.kind == "and" else () if self.root == TRUE else (self.root,)

    def given(self, shown: Mapping[int, int]) -> tuple["Ground", list[Any]]:
        """What is left if some variables show these faces, and the old number of each variable in it."""

        def renamed(face: Face) -> Face | bool:
            return shown[face[0]] == face[1] if face[0] in shown else face  # type: ignore[index]

        return extract(self.gates, self.bodies, self.root, renamed, self.faces.__getitem__)


class Builder:
    """Makes each gate once, and folds constants."""

    def __init__(self) -> None:
        self.gates = [Gate("constant", (), False), Gate("constant", (), True)]
        self._numbers: dict[Gate, int] = {}

    def gate(self, gate: Gate) -> int:
        number = self._numbers.setdefault(gate, len(self.gates))
        if number == len(self.gates):
            self.gates.append(gate)
        return number

    def shows(self, variable: Hashable, face: int) -> int:
        return self.gate(Gate("is", (), (variable, face)))

    def negation(self, operand: int) -> int:
        if operand <= TRUE:
            return TRUE - operand
        gate = self.gates[operand]
        return gate.operands[0] if gate.kind == "not" else self.gate(Gate("not", (operand,)))

    def run(self, kind: Literal["and", "or"], operands: Iterable[int]) -> int:
        neutral = TRUE if kind == "and" else FALSE
        kept: dict[int, None] = {}
        for operand in operands:
            if self.gates[operand].kind == kind:
                kept.update(dict.fromkeys(self.gates[operand].operands))
            elif operand > TRUE:
                kept[operand] = None
            elif operand != neutral:
                return operand
        return self.gate(Gate(kind, tuple(sorted(kept)))) if len(kept) > 1 else next(iter(kept), neutral)

    def count(self, operands: Sequence[int], verdicts: Sequence[int]) -> int:
        """`verdicts[n]` says whether it holds if n of the operands do."""
        unknown = [operand for operand in operands if operand > TRUE]
        verdicts = verdicts[operands.count(TRUE) :][: len(unknown) + 1]
        if len(set(verdicts)) == 1:
            return verdicts[0]
        return self.gate(Gate("count", (*unknown, *verdicts), len(unknown)))

    def like(self, gate: Gate, operands: Sequence[int]) -> int:
        if gate.kind == "and" or gate.kind == "or":
            return self.run(gate.kind, operands)
        if gate.kind == "count":
            return self.count(operands[: gate.data], operands[gate.data :])
        return self.negation(operands[0])


def extract(
    gates: Sequence[Gate],
    bodies: Mapping[Any, int] | Sequence[int],
    root: int,
    renamed: Callable[[Face], Face | bool],
    faces: Callable[[Any], int],
) -> tuple[Ground, list[Any]]:
    """The formula under `root` alone, with each face `renamed`, and the variable behind each number."""
    # The second copy drops the gates and variables that folding has left unused.
    folded, cycles, root = _copy(gates, bodies, root, renamed)
    numbers: dict[Hashable, int] = {}
    folded, cycles, root = _copy(
        folded, cycles, root, lambda face: (numbers.setdefault(face[0], len(numbers)), face[1])
    )
    return Ground(tuple(map(faces, numbers)), tuple(folded), tuple(cycles), root), list(numbers)


def _copy(
    gates: Sequence[Gate],
    bodies: Mapping[Any, int] | Sequence[int],
    root: int,
    renamed: Callable[[Face], Face | bool],
) -> tuple[list[Gate], list[int], int]:
    """A derived gate that does not use itself becomes its body."""
    builder, done = Builder(), {FALSE: FALSE, TRUE: TRUE}
    entered: dict[int, int | None] = {}  # a derived gate whose body is under way, and its new number
    cycles: list[int] = []
    stack: list[tuple[int, Iterator[int]]] = [(TRUE, iter((root,)))]
    while True:
        at, waiting = stack[-1]
        for operand in waiting:
            if operand in done:
                continue
            kind, operands, data = gates[operand]
            if kind == "is":
                face = renamed(data)
                done[operand] = int(face) if isinstance(face, bool) else builder.shows(*face)
            elif operand in entered:
                entered[operand] = len(cycles)
                done[operand] = builder.gate(Gate("derived", (), len(cycles)))
                cycles.append(FALSE)
            else:
                if kind == "derived":
                    entered[operand], operands = None, (bodies[data],)
                stack.append((operand, iter(operands)))
                break
        else:
            stack.pop()
            if not stack:
                return builder.gates, cycles, done[root]
            gate = gates[at]
            if gate.kind != "derived":
                done[at] = builder.like(gate, [done[operand] for operand in gate.operands])
            elif (cycle := entered.pop(at)) is None:
                done[at] = done[bodies[gate.data]]
            else:
                cycles[cycle] = done[bodies[gate.data]]
