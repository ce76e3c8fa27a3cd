"""The probability of a formula for each of its examples, by whichever tier can give it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import torch
from networkx.utils import UnionFind
from torch import Tensor

from nesy.circuits.limits import Budget, Exhausted
from nesy.errors import TooLargeError
from nesy.logic.symbols import Symbol
from nesy.logic.tree import TRUE, And, Formula, Var
from nesy.probability.choosing import Rule, circuit_is_quicker
from nesy.probability.forms import Forms, conjuncts, operands_of, run_of
from nesy.probability.grounding import Grounding
from nesy.probability.leaves import Chances
from nesy.probability.memos import Memo
from nesy.probability.pieces import Piece
from nesy.probability.safety import Proof, proof
from nesy.probability.source import Examples, Source
from nesy.recursion import deep_recursion

TRAINING = (
    "the exact probability of {} needs {}. Split it into smaller axioms, move more variables into its first "
    "`forall`, or use a fuzzy semantics such as `log`."
)


@contextmanager
def refusing(source: Source, label: str, refusal: str = TRAINING) -> Iterator[None]:
    """The `refusal` has a gap for the label, and one for the limit."""
    source.label = label
    try:
        yield
    except Exhausted as error:
        raise TooLargeError(
            f"{refusal.format(label, error)} A larger `memory` in `compile` raises the limits."
        ) from None


def log_probabilities(pieces: Sequence[Piece], size: int, chances: Chances, budget: Budget) -> Tensor:
    """[example]"""
    if len(pieces) == 1 and pieces[0].in_order and len(pieces[0].owners) == size:
        return pieces[0].log_probability(chances, budget)
    logs = torch.zeros(size, dtype=chances.dtype, device=chances.source.device)
    for piece in pieces:
        logs = logs.index_add(0, piece.owners, piece.log_probability(chances, budget))
    return logs


class Part(NamedTuple):
    """Conjuncts that share no pred with those of other parts."""

    grounding: Grounding
    proof: Proof | None
    prefers_circuit: Rule

    def chosen(self, source: Source) -> "Part":
        return self._replace(proof=None) if self.proof and self.prefers_circuit(source) else self


class Question:
    """Its examples are the tuples of `variables` that the guard admits, in order."""

    def __init__(self, forms: Forms, variables: tuple[Var, ...], guard: Formula, body: Formula) -> None:
        self.forms, self.variables, self.guard, self.body = forms, variables, guard, forms.normal(body)
        self.symbols = forms.symbols(self.body)
        self._parts: dict[frozenset[Symbol], list[Part]] = {}
        self._whole = Grounding(self.body)
        self._memo = Memo()

    def dice(self, source: Source) -> frozenset[Symbol]:
        return frozenset(filter(source.is_die, self.symbols))

    def parts(self, source: Source) -> list[Part]:
        if (dice := self.dice(source)) not in self._parts:
            self._parts[dice] = self._split(dice)
        return [part.chosen(source) for part in self._parts[dice]]

    @deep_recursion()
    def _split(self, dice: frozenset[Symbol]) -> list[Part]:
        def prove(formula: Formula) -> Proof | None:
            return proof(self.forms, formula, self.variables, self.guard, dice)

        def part(formula: Formula, found: Proof | None) -> Part:
            grounding = self._whole if formula is self.body else Grounding(formula)
            return Part(grounding, found, circuit_is_quicker(formula, self.variables))

        if found := prove(self.body):
            return [part(self.body, found)]
        joined, operands = UnionFind(), operands_of(And, self.body)
        for operand in operands:
            joined.union(operand, *self.forms.symbols(operand))
        groups: dict[object, list[Formula]] = {}
        for operand in operands:
            groups.setdefault(joined[operand], []).append(operand)
        proofs = {formula: prove(formula) for formula in (run_of(And, group) for group in groups.values())}
        rest = run_of(And, (formula for formula, found in proofs.items() if not found))
        parts = [part(formula, found) for formula, found in proofs.items() if found]
        return parts if parts and rest is TRUE else [*parts, part(rest, None)]

    def examples(self, source: Source) -> Examples:
        return source.kept(
            self._memo, "examples", lambda: source.admitted(self.variables, conjuncts(self.guard))
        )

    def size(self, source: Source) -> int:
        if self.guard is TRUE:
            return math.prod(source.size(variable.sort) for variable in self.variables)
        return self.examples(source).size

    def pieces(self, source: Source, budget: Budget) -> list[Piece]:
        """Of the whole body, with every face of every die."""

        def work() -> list[Piece]:
            return self._whole.pieces(source, self.examples(source), True, budget)

        return source.kept(self._memo, ("whole", self.dice(source)), work)

    def grounded(self, source: Source, part: Part, budget: Budget) -> tuple[Tensor | None, list[Piece]]:
        """The examples that the part's proof does not cover, or None for all of them, and their pieces."""

        def work() -> tuple[Tensor | None, list[Piece]]:
            examples, rows = self.examples(source), None
            if part.proof:
                (covered,) = source.at([run_of(And, part.proof.conditions)], examples)
                examples = examples.only(rows := (~covered).nonzero()[:, 0])
            return rows, part.grounding.pieces(source, examples, False, budget)

        return source.kept(self._memo, (part.grounding, not part.proof, self.dice(source)), work)

    def logs(self, chances: Chances, budget: Budget) -> Tensor:
        """[example]"""
        return reduce(torch.add, (self._logs(p, chances, budget) for p in self.parts(chances.source)))

    def _logs(self, part: Part, chances: Chances, budget: Budget) -> Tensor:
        source, formula = chances.source, part.grounding.formula
        if part.proof is None:
            return log_probabilities(
                self.grounded(source, part, budget)[1], self.size(source), chances, budget
            )
        chances.connected.update(self.forms.symbols(formula))
        if self.guard is TRUE:
            logs = source.everywhere([formula], self.variables, part.proof.semantics)[0].reshape(-1)
        else:
            (logs,) = source.at([formula], self.examples(source), semantics=part.proof.semantics)
        logs = logs.to(chances.dtype).log() if formula.crisp else logs.to(chances.dtype)
        if part.proof.conditions:
            rows, pieces = self.grounded(source, part, budget)
            if rows is not None and len(rows):
                logs = logs.index_copy(0, rows, log_probabilities(pieces, len(rows), chances, budget))
        return logs
