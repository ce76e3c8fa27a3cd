"""A formula that already is a circuit: its `and`s join independent operands, and its `or`s exclusive ones.

A recursive def that runs an automaton over dice is one, though its diagram would be slow to build.
"""

from functools import cache, reduce
from itertools import combinations
from operator import and_, or_

from nesy.circuits.ground import Ground
from nesy.circuits.sums import Sums

MOST_COMPARISONS = 3_000_000


class _Unproven(Exception):
    pass


class _Facts:
    """Sets are the bits of integers: of variables for `support`, and otherwise of all their faces."""

    def __init__(self, ground: Ground, sums: Sums) -> None:
        self.gates, self.sums = ground.gates, sums
        self.support: dict[int, int] = {}
        self.shown: dict[int, int] = {}  # wherever the gate holds
        self.barred: dict[int, int] = {}
        self.comparisons = 0
        self._exclusive = cache(self._by_operands)

    def add(self, gate: int) -> None:
        kind, operands, _ = self.gates[gate]
        if (
            kind in ("is", "not")
            and (literal := self.gates[operands[0]] if operands else self.gates[gate]).kind == "is"
        ):
            variable, face = literal.data
            own, every = 1 << face, (1 << self.sums.faces[variable]) - 1
            shown, barred = (own, every ^ own) if kind == "is" else (0, own)
            self.support[gate] = 1 << variable
            self.shown[gate], self.barred[gate] = (
                faces << self.sums.first[variable] for faces in (shown, barred)
            )
            return
        if kind not in ("and", "or"):
            raise _Unproven
        self.support[gate] = reduce(or_, map(self.support.__getitem__, operands))
        for faces in (self.shown, self.barred):
            faces[gate] = reduce(or_ if kind == "and" else and_, map(faces.__getitem__, operands))
        if kind == "and":
            proven = (
                sum(self.support[each].bit_count() for each in operands) == self.support[gate].bit_count()
            )
        else:
            proven = all(self.exclusive(a, b) for a, b in combinations(operands, 2))
        if not proven:
            raise _Unproven

    def exclusive(self, a: int, b: int) -> bool:
        self.comparisons += 1
        if self.comparisons > MOST_COMPARISONS:
            raise _Unproven
        if self.shown[a] & self.barred[b] or self.shown[b] & self.barred[a]:
            return True
        return a != b and bool(self.support[a] & self.support[b]) and self._exclusive(*sorted((a, b)))

    def _by_operands(self, a: int, b: int) -> bool:
        """Takes the gate with more variables apart, and an `or` before an `and`."""
        self.sums.budget.check()
        kinds = {"or": 2, "and": 1}
        b, a = sorted((a, b), key=lambda g: (self.support[g].bit_count(), kinds.get(self.gates[g].kind, 0)))
        kind, operands, _ = self.gates[a]
        if kind not in kinds:
            return False
        return (all if kind == "or" else any)(self.exclusive(operand, b) for operand in operands)


def direct(ground: Ground, root: int, sums: Sums) -> int | None:
    """The gate's probability as a node, if it is proven to be such a formula."""
    facts, cone = _Facts(ground, sums), ground.cone([root])
    try:
        for gate in cone:
            facts.add(gate)
    except (_Unproven, RecursionError):
        return None
    nodes: dict[int, int] = {}

    def term(gate: int, support: int) -> tuple[int, int]:
        """As two factors, and over all of `support` if the circuit must be smooth."""
        kind, operands, _ = ground.gates[gate]
        factors = [nodes[each] for each in (operands if kind == "and" else (gate,))]
        missing = support & ~facts.support[gate] if sums.smooth else 0
        factors += [
            sums.chance(v, range(sums.faces[v])) for v in range(missing.bit_length()) if missing >> v & 1
        ]
        *rest, deepest = sorted(factors, key=sums.depth.__getitem__)
        return sums.product(rest), deepest

    for gate in cone:
        kind, operands, data = ground.gates[gate]
        if kind == "is":
            nodes[gate] = sums.chance(data[0], [data[1]])
        elif kind == "not":
            variable, face = ground.gates[operands[0]].data
            nodes[gate] = sums.chance(variable, [f for f in range(sums.faces[variable]) if f != face])
        else:
            nodes[gate] = sums.sum(
                [term(each, facts.support[gate]) for each in (operands if kind == "or" else (gate,))]
            )
    return nodes[root]
