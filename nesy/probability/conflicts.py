"""Saying which axioms contradict each other, and at which tuples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from nesy.circuits.ground import TRUE
from nesy.circuits.limits import Budget, Exhausted
from nesy.errors import ContradictionError, TooLargeError, printable
from nesy.logic.tree import Not, Var
from nesy.probability.evidence import Clause, Group, separators
from nesy.probability.forms import conjuncts
from nesy.probability.grounder import Grounder
from nesy.probability.grounding import concrete_pieces
from nesy.probability.leaves import Chances
from nesy.probability.listings import Listing
from nesy.probability.pieces import Piece
from nesy.probability.source import Source
from nesy.wording import MOST_LISTED, listing

SHARE, SHARE_UNCOUNTED = 0.5, 0.2  # of the time for counting
MOST_TUPLES = 4  # of one axiom, in a message


class Demand(NamedTuple):
    """What a clause asks at one tuple."""

    clause: Clause
    members: dict[Var, int]
    gate: int


def _solvable(piece: Piece, barred: Tensor, budget: Budget) -> bool:
    """Whether one instance has a world without the barred leaves."""
    budget.check()
    leaves, solver = torch.where(barred, -math.inf, 0.0), piece.shape.solver(budget)
    with solver.searching(leaves, Budget(budget.memory, budget.left)) as search:
        return bool(search.world()[0])


class Conflict:
    """Demands that no world meets. `shrink` drops those that are not needed for that."""

    def __init__(self, source: Source, group: Group, example: int, budget: Budget) -> None:
        self._source, self._budget = source, budget
        self._grounder, self._chances = Grounder(source, (), budget), Chances(source, source.dtype)
        columns = group.question.examples(source).columns
        owns = separators(source.forms, group.clauses, group.question.dice(source))
        self.demands = [
            demand
            for clause, own in zip(group.clauses, owns, strict=True)
            for demand in self._demands(
                clause, Listing(tuple(own), [tuple(int(columns[v][example]) for v in own.values())])
            )
        ]

    def _demands(self, clause: Clause, fixed: Listing) -> list[Demand]:
        rest = tuple(variable for variable in clause.variables if variable not in fixed.variables)
        guard = (*conjuncts(clause.guard), *[Not(clause.body)] * clause.body.crisp)
        _, tuples = fixed.extended(self._source, rest, guard, self._budget.items)
        rows, gates = tuples.projected(clause.variables), self._grounder.gates(clause.body, tuples)
        return [
            Demand(clause, dict(zip(clause.variables, row, strict=True)), gate)
            for row, gate in zip(rows, gates, strict=True)
            if gate != TRUE
        ]

    def _piece(self, demands: list[Demand]) -> tuple[Piece, Tensor]:
        """With which of its leaves are impossible."""
        root = self._grounder.builder.run("and", [demand.gate for demand in demands])
        (piece,) = concrete_pieces(self._source, self._grounder, [[root]], True, self._budget)
        return piece, piece.leaves(self._chances) == -math.inf

    def shrink(self) -> None:
        """Tries without each half, then without each quarter, and so on. It may be stopped at any time."""
        size = len(self.demands)
        while size > 1 and len(self.demands) > 1:
            size = (min(size, len(self.demands)) + 1) // 2
            for start in reversed(range(0, len(self.demands), size)):
                rest = self.demands[:start] + self.demands[start + size :]
                if rest and not _solvable(*self._piece(rest), self._budget):
                    self.demands = rest

    def certain(self) -> list[str]:
        """The preds with truths of exactly 0 or 1, if there would be a world without those."""
        piece, barred = self._piece(self.demands)
        if not barred.any() or not _solvable(piece, torch.zeros_like(barred), self._budget):
            return []
        forms = self._source.forms
        symbols = dict.fromkeys(read.symbol for read, block in piece.blocks(barred) if block.any())
        return ["a soft comparison" if symbol in forms.texts else f"`{symbol.name}`" for symbol in symbols]


def contradiction(source: Source, group: Group, example: int) -> ContradictionError:
    """For an example of the group's question that has no world of positive probability."""
    budget, conflict, certain = source.budget(), None, []
    with suppress(Exhausted, TooLargeError), torch.no_grad():
        conflict = Conflict(source, group, example, Budget(budget.memory, budget.seconds * SHARE))
        conflict.shrink()
        certain = conflict.certain()
    tuples: dict[str, dict[str, None]] = defaultdict(dict)
    for demand in conflict.demands if conflict else ():
        tuples[demand.clause.axiom][_shown(demand)] = None
    names = [f"`{name}`" for name in tuples or group.axioms]
    lines = [f"no world of positive probability satisfies {listing(names)}."]
    for axiom, shown in list(tuples.items())[:MOST_LISTED]:
        if places := list(filter(None, shown)):
            more = f"; and {len(places) - MOST_TUPLES:,} more" * (len(places) > MOST_TUPLES)
            lines.append(f"    `{axiom}` at {'; '.join(places[:MOST_TUPLES])}{more}")
    if certain:
        lines.append(f"A truth of exactly 0 or 1, as in {listing(certain)}, allows no exception.")
    return ContradictionError("\n".join(lines))


def require_worlds(source: Source, groups: Sequence[Group]) -> None:
    """Where counting has failed, raises a contradiction that the solver finds quickly."""
    budget = source.budget()
    budget, chances = Budget(budget.memory, budget.seconds * SHARE_UNCOUNTED), Chances(source, source.dtype)
    with suppress(Exhausted, TooLargeError), torch.no_grad():
        for group in groups:
            for piece in group.question.pieces(source, budget):
                for barred, example in zip((piece.leaves(chances) == -math.inf).T, piece.owners, strict=True):
                    if not _solvable(piece, barred[:, None], budget):
                        raise contradiction(source, group, int(example)) from None


def _shown(demand: Demand) -> str:
    members = ((v.name, v.sort.member(member - v.sort.low)) for v, member in demand.members.items())
    return printable(", ".join(f"{name} = {member}" for name, member in members))
