"""Probabilities and worlds, given that all axioms hold."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from nesy.circuits.limits import Budget, Exhausted
from nesy.circuits.shapes import Shape
from nesy.circuits.worlds import World
from nesy.kernels.basics import widest
from nesy.logic.symbols import Symbol
from nesy.logic.tree import TRUE, And, Formula, Var, substitute
from nesy.probability.conflicts import contradiction, require_worlds
from nesy.probability.evidence import Clause, Group, conjunction, groups_of, separators
from nesy.probability.grounder import Grounder
from nesy.probability.grounding import Parts, concrete_pieces
from nesy.probability.leaves import Chances, Read
from nesy.probability.listings import CLOSED
from nesy.probability.memos import Memo
from nesy.probability.outputs import logs_of, table_of
from nesy.probability.pieces import Piece
from nesy.probability.questions import Question, log_probabilities, refusing
from nesy.probability.source import Source
from nesy.probability.worlds import table_in_world, waits_of
from nesy.recursion import deep_recursion
from nesy.wording import listing

FEWER = "on fewer axioms, by `compile(only=…)`, or on smaller examples."
COUNTING = (
    "the exact probability of {} needs {}. `best` needs no counting, and may answer. Else condition " + FEWER
)
BEST = "the best world under {} needs {}. Condition " + FEWER

Ask = Callable[[Shape, Tensor, Budget], World]


class Asked(NamedTuple):
    """A formula together with the axioms that bear on it, if no variable separates their examples."""

    variables: tuple[Var, ...]
    formula: Formula
    evidence: Formula
    memo: Memo


def _label(groups: Sequence[Group]) -> str:
    names = [f"`{name}`" for name in dict.fromkeys(name for group in groups for name in group.axioms)]
    return f"axiom {names[0]}" if len(names) == 1 else f"the axioms {listing(names)}"


class Conditioning:
    """A conditional is a difference of logarithms that may be large, so it uses the widest floats."""

    def __init__(self, source: Source, axioms: tuple[tuple[str, Formula], ...]) -> None:
        self.source, self.narrow = source, source.dtype
        source.dtype = widest(torch.empty(0, device=source.device))
        symbols = source.once(axioms, lambda: {s for _, axiom in axioms for s in source.forms.symbols(axiom)})
        self.dice = frozenset(filter(source.is_die, symbols))
        self.groups = source.once((axioms, self.dice), lambda: groups_of(source, axioms, self.dice))
        self._logs: dict[Question, Tensor] = {}

    @contextmanager
    def _limited(self, groups: Sequence[Group], refusal: str = COUNTING) -> Iterator[Budget]:
        with refusing(self.source, self.source.once((_label, *groups), lambda: _label(groups)), refusal):
            try:
                yield self.source.budget()
            except Exhausted:
                require_worlds(self.source, groups)
                raise

    def _chances(self) -> Chances:
        return Chances(self.source, self.source.dtype)

    def _evidence(self, question: Question, *groups: Group) -> Tensor:
        if question not in self._logs:
            with self._limited(groups) as budget:
                self._logs[question] = logs_of(self._chances(), question, budget)
        return self._logs[question]

    def _require(self, group: Group, possible: Tensor, owners: Tensor | None = None) -> None:
        if not possible.all():
            first = int((~possible).nonzero()[0])
            raise contradiction(self.source, group, first if owners is None else int(owners[first]))

    def log_evidence(self, groups: Sequence[Group] | None = None) -> Tensor:
        total = torch.zeros((), dtype=self.source.dtype, device=self.source.device)
        for group in self.groups if groups is None else groups:
            logs = self._evidence(group.question, group)
            self._require(group, logs != -math.inf)
            total = total + logs.sum()
        return total

    def _ask(
        self, groups: Sequence[Group], chances: Chances, ask: Ask, refusal: str = COUNTING
    ) -> list[tuple[Read, Tensor]]:
        """What `ask` says of the leaves of each piece, by read."""
        found: list[tuple[Read, Tensor]] = []
        for group in groups:
            with self._limited([group], refusal) as budget:
                for piece in group.question.pieces(self.source, budget):
                    possible, answer = ask(piece.shape, piece.leaves(chances), budget)
                    self._require(group, possible, piece.owners)
                    found += piece.blocks(answer)
        return found

    def log_marginals(self, symbol: Symbol) -> Tensor:
        """Of a pred whose table is whole."""
        self.log_evidence([group for group in self.groups if symbol not in group.question.symbols])
        groups = [group for group in self.groups if symbol in group.question.symbols]
        die, memory = self.source.is_die(symbol), self.source.memory

        def work(chances: Chances) -> Tensor:
            table = chances.whole(symbol, True)
            reads = self._ask(
                groups, chances, lambda shape, x, budget: shape.log_marginals(x, budget, memory)
            )
            if found := [(read.cells.positions, logs) for read, logs in reads if read.symbol is symbol]:
                cells = torch.cat([positions.flatten() for positions, _ in found])
                holding = torch.cat([(logs if die else logs[1::2]).flatten() for _, logs in found])
                table = table.flatten().index_copy(0, cells, holding).view(table.shape)
            return table

        table = self._chances().exactly(groups[0].question.symbols if groups else [symbol], work)
        unknown = self.source.unknown(symbol)
        return table if unknown is None else table.masked_fill(unknown, -math.inf)

    @deep_recursion()
    def log_conditionals(self, variables: tuple[Var, ...], formula: Formula, label: str) -> Tensor:
        source, forms = self.source, self.source.forms
        self.log_evidence()
        formula = forms.normal(formula)
        symbols = set(forms.symbols(formula))
        groups = [group for group in self.groups if symbols.intersection(group.question.symbols)]
        if not groups:
            return table_of(self._chances(), variables, formula, label)
        dice = self.dice.union(filter(source.is_die, symbols))
        questions = source.once(
            (variables, formula, *groups, dice), lambda: self._questions(variables, formula, groups, dice)
        )
        sizes = [source.size(variable.sort) for variable in variables]
        if isinstance(questions, Asked):
            with refusing(source, f"{label} given {_label(groups)}", COUNTING):
                return self._by_parts(questions, dice).view(sizes)
        joint, given = questions
        with refusing(source, f"{label} given {_label(groups)}", COUNTING):
            logs = logs_of(self._chances(), joint, source.budget()).view(sizes)
        kept = [size if v in given.variables else 1 for v, size in zip(joint.variables, sizes, strict=True)]
        return logs - self._evidence(given, *groups).view(kept)

    def _questions(
        self, variables: tuple[Var, ...], formula: Formula, groups: Sequence[Group], dice: frozenset[Symbol]
    ) -> tuple[Question, Question] | Asked:
        source, forms = self.source, self.source.forms
        clauses = [clause for group in groups for clause in group.clauses]
        own, *members = separators(forms, [Clause("", variables, TRUE, formula), *clauses], dice)
        evidence = conjunction(clauses, members)
        if not own:
            return Asked(variables, formula, forms.normal(evidence), Memo())
        both = And((substitute(formula, own), evidence))
        return (
            source.made(Question, forms, tuple(own.get(v, v) for v in variables), TRUE, both),
            source.made(Question, forms, tuple(own.values()), TRUE, evidence),
        )

    def _by_parts(self, asked: Asked, dice: frozenset[Symbol]) -> Tensor:
        """Each tuple's formula with those parts of the ground axioms that share a coin or die with it."""
        source, budget = self.source, self.source.budget()

        def work() -> tuple[list[Piece], int]:
            grounder = Grounder(source, (), budget)
            _, tuples = CLOSED.extended(source, asked.variables, (), budget.items)
            parts = Parts(source, grounder, grounder.gates(asked.evidence, CLOSED)[0])
            roots = grounder.gates(asked.formula, tuples)
            given = [parts.touching(root) for root in roots]
            joint = [
                [grounder.builder.run("and", [root, *own])] for root, own in zip(roots, given, strict=True)
            ]
            return concrete_pieces(source, grounder, [*joint, *given], False, budget), len(roots)

        pieces, size = source.kept(asked.memo, dice, work)
        symbols = source.forms.symbols(And((asked.formula, asked.evidence)))
        logs = self._chances().exactly(
            symbols, lambda each: log_probabilities(pieces, 2 * size, each, budget)
        )
        return logs[:size] - logs[size:]

    def best(self, symbols: Sequence[Symbol]) -> list[Tensor]:
        chances, memory = Chances(self.source, self.narrow, peaked=True), self.source.memory
        marks = self._ask(self.groups, chances, lambda shape, x, budget: shape.best(x, budget, memory), BEST)
        return [table_in_world(symbol, chances, marks, None) for symbol in symbols]

    def sample(self, symbols: Sequence[Symbol], generator: torch.Generator | None) -> list[Tensor]:
        chances, memory, waits = self._chances(), self.source.memory, waits_of(generator)
        marks = self._ask(
            self.groups, chances, lambda shape, x, budget: shape.sample(x, budget, memory, waits)
        )
        return [table_in_world(symbol, chances, marks, waits) for symbol in symbols]
