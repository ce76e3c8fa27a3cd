"""Finds the defs that use each other, in the text as written, and the uses that no fixed point allows."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from nesy.language.signature import Signature
from nesy.language.source import Fault
from nesy.language.syntax import DefStatement
from nesy.language.tokens import Token
from nesy.language.uses import Obstacle, Reader, Use

LONGEST_CYCLE = 12  # defs that a message lists
STRATIFY = "Let the cycle say only what has a derivation, and {} that in a def outside it."
REMEDIES = {
    **dict.fromkeys((Obstacle.NEGATION, Obstacle.PREMISE, Obstacle.IFF), STRATIFY.format("negate")),
    Obstacle.GUARD: "Move it behind the colon, as in `exists y in Node: path(x, y) and ...`.",
    Obstacle.TOTAL: "Write `exists` or `forall` here. Only a def outside the cycle can count it.",
    Obstacle.CONDITION: "Write the cases with `and` and `or`.",
    Obstacle.TERM: "Only a formula can use itself. Make the value a parameter, as in `hops(x, y, n)`.",
}


class Cycles:
    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    def group(self, name: str) -> list[DefStatement]:
        """The def and those that it shares a cycle with, in the order written. Empty if it is on none."""
        return self._groups.get(name, [])

    def inner_uses(self, name: str) -> list[Use]:
        """Where a recursive def uses its own group."""
        group = self.group(name)
        return [use for use in self._uses[name] if self.group(use.name.value) is group]

    def check(self, statement: DefStatement) -> bool:
        """Whether a recursive def uses its group only positively. Reports where it does not."""
        name, sound = statement.name.value, True
        for used, obstacle in self.inner_uses(name):
            if obstacle:
                self.signature.faults.add(misuse(used, obstacle, [name, *self._way(used.value, statement)]))
                sound = False
        return sound

    def through(self, statement: DefStatement) -> str:
        """A cycle through a recursive def, as a message shows it."""
        name = statement.name.value
        first = self.inner_uses(name)[0].name.value
        return _shown([name, *self._way(first, statement)])

    def _way(self, start: str, goal: DefStatement) -> list[str]:
        """The shortest chain of uses, with both its ends."""
        ways, reached = {start: start}, [start]
        for name in reached:
            for used in self._graph[name]:
                if used not in ways:
                    ways[used] = name
                    reached.append(used)
        way = [goal.name.value]
        while way[-1] != start:
            way.append(ways[way[-1]])
        return way[::-1]

    @cached_property
    def _defs(self) -> dict[str, DefStatement]:
        statements = self.signature.statements.items()
        return {name: statement for name, statement in statements if isinstance(statement, DefStatement)}

    @cached_property
    def _uses(self) -> dict[str, list[Use]]:
        return {name: Reader(self.signature, statement).uses for name, statement in self._defs.items()}

    @cached_property
    def _graph(self) -> dict[str, list[str]]:
        return {name: [use.name.value for use in uses] for name, uses in self._uses.items()}

    @cached_property
    def _groups(self) -> dict[str, list[DefStatement]]:
        leaders, groups = _leaders(self._graph), dict[str, list[DefStatement]]()
        for name, statement in self._defs.items():
            if any(leaders[used] == leaders[name] for used in self._graph[name]):
                groups.setdefault(leaders[name], []).append(statement)
        return {statement.name.value: group for group in groups.values() for statement in group}


def misuse(name: Token, obstacle: Obstacle, cycle: Sequence[str]) -> Fault:
    message = f"{name.cited} is recursive, so it cannot stand {obstacle.value}: {_shown(cycle)}"
    return name.fault(message, REMEDIES[obstacle])


def _shown(cycle: Sequence[str]) -> str:
    return " -> ".join(cycle if len(cycle) <= LONGEST_CYCLE else [*cycle[:6], "...", *cycle[-3:]])


def _leaders(graph: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each node, one node of its strongly connected component: Kosaraju's method, without recursion."""
    finished: list[str] = []
    users: dict[str, list[str]] = {}
    stack = [("", iter(graph))]
    while stack:
        name, rest = stack[-1]
        used = next(rest, None)
        if used is None:
            finished.append(stack.pop()[0])
            continue
        if used not in users:
            stack.append((used, iter(graph[used])))
        users.setdefault(used, []).extend([name] if name else [])
    leaders: dict[str, str] = {}
    for leader in reversed(finished[:-1]):
        pending = [leader]
        while pending:
            if (name := pending.pop()) not in leaders:
                leaders[name] = leader
                pending += users[name]
    return leaders
