"""Probabilities and worlds, given that all axioms hold."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from nesy.circuits.limits import Budget
from nesy.circuits.shapes import World
from nesy.kernels.basics import widest
from nesy.logic.symbols import Symbol
from nesy.logic.tree import TRUE, And, Formula, Var, substitute
from nesy.probability.conflicts import contradiction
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
from nesy.recursion import deep_recursion
from nesy.wording import listing

REMEDY = (
    "`best` needs no counting, and may still answer. Otherwise condition on fewer axioms, by "
    "`compile(only=…)`. A larger `memory` in `compile` raises both limits."
)


class Asked(NamedTuple):
    """A formula together with the axioms that bear on it, if no variable separates their examples."""

    variables: tuple[Var, ...]
    formula: Formula
    evidence: Formula
    memo: Memo


def _asked(variables: tuple[Var, ...], formula: Formula, evidence: Formula) -> Asked:
    return Asked(variables, formula, evidence, Memo())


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
    def _counting(self, *groups: Group) -> Iterator[Budget]:
        with refusing(self.source, self.source.once((_label, groups), lambda: _label(groups)), REMEDY):
            yield self.source.budget()

    def _chances(self) -> Chances:
        return Chances(self.source, self.source.dtype)

    def _evidence(self, question: Question, *groups: Group) -> Tensor:
        if question not in self._logs:
            with self._counting(*groups) as budget:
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
        self, group: Group, chances: Chances, ask: Callable[[Piece, Tensor, Budget], World]
    ) -> list[tuple[Read, Tensor]]:
        """What `ask` says of the leaves of each piece, by read."""
        found: list[tuple[Read, Tensor]] = []
        with self._counting(group) as budget:
            for piece in group.question.pieces(self.source, budget):
                possible, answer = ask(piece, piece.leaves(chances), budget)
                self._require(group, possible, piece.owners)
                found += piece.blocks(answer)
        return found

    def log_marginals(self, symbol: Symbol) -> Tensor:
        """Of a pred whose table is whole."""
        self.log_evidence([group for group in self.groups if symbol not in group.question.symbols])
        groups, memory = (
            [group for group in self.groups if symbol in group.question.symbols],
            self.source.memory,
        )

        def ask(piece: Piece, leaves: Tensor, budget: Budget) -> World:
            return piece.shape.log_marginals(leaves, budget, memory)

        def work(chances: Chances) -> Tensor:
            table, reads = (
                chances.whole(symbol, True),
                (r for g in groups for r in self._ask(g, chances, ask)),
            )
            if found := [(read.cells.positions, logs) for read, logs in reads if read.symbol is symbol]:
                cells = torch.cat([positions.flatten() for positions, _ in found])
                holding = torch.cat([logs[-len(positions) :].flatten() for positions, logs in found])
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
            with refusing(source, f"{label} given {_label(groups)}", REMEDY):
                return self._by_parts(questions, dice).view(sizes)
        joint, given = questions
        with refusing(source, f"{label} given {_label(groups)}", REMEDY):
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
            return _asked(variables, formula, forms.normal(evidence))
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
        return self._world(
            symbols, chances, lambda piece, x, budget: piece.shape.best(x, budget, memory), None
        )

    def sample(self, symbols: Sequence[Symbol], generator: torch.Generator | None) -> list[Tensor]:
        def noise(like: Tensor) -> Tensor:
            device = like.device if generator is None else generator.device
            waits = torch.empty_like(like, device=device).exponential_(generator=generator)
            return waits.clamp_(min=torch.finfo(like.dtype).tiny).log_().neg_().to(like.device)

        memory = self.source.memory
        return self._world(
            symbols, self._chances(), lambda p, x, budget: p.shape.sample(x, budget, memory, noise), noise
        )

    def _world(
        self,
        symbols: Sequence[Symbol],
        chances: Chances,
        ask: Callable[[Piece, Tensor, Budget], World],
        noise: Callable[[Tensor], Tensor] | None,
    ) -> list[Tensor]:
        """Each atom follows its own chances, unless a circuit marks a face of its coin or die."""
        marks = [marked for group in self.groups for marked in self._ask(group, chances, ask)]
        tables = []
        for symbol in symbols:
            die, scores = self.source.is_die(symbol), chances.whole(symbol, True)
            if not die:
                scores = torch.stack([chances.whole(symbol, False), scores], -1)
            scores = scores + noise(scores) if noise else scores.clone(memory_format=torch.contiguous_format)
            for (_, _, cells), marked in (mark for mark in marks if mark[0].symbol is symbol):
                positions = (
                    cells.positions if die else torch.cat([2 * cells.positions, 2 * cells.positions + 1])
                )
                scores.view(-1).scatter_add_(
                    0, positions.flatten(), marked.flatten().to(scores.dtype).mul_(1e30)
                )
            if not die:
                table = scores[..., 1] > scores[..., 0]
            else:
                table = torch.zeros_like(scores, dtype=torch.bool)
                table = table.scatter_(-1, scores.argmax(-1, keepdim=True), True) if table.numel() else table
            unknown = self.source.unknown(symbol)
            tables.append(table if unknown is None else table & ~unknown)
        return tables
