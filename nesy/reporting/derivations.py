"""Why an atom of a recursive def holds: one of its best derivations, by member name."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from nesy.errors import GroundingError, NesyError, did_you_mean, printable
from nesy.fixpoints.cells import ABSENT, CERTAIN
from nesy.fixpoints.keys import columns_of, projection
from nesy.fixpoints.rules import Least
from nesy.logic.printing import show
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Atom, Constant, substitute
from nesy.normal.nodes import all_of
from nesy.recursion import deep_recursion
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.deriving import check_laws, derive
from nesy.runtime.preparing import prepare
from nesy.runtime.searching import Searching
from nesy.runtime.spoiling import spoiled_outputs
from nesy.runtime.tables import extent
from nesy.semantics import Probability
from nesy.wording import listing

MOST_LINES = 100


@dataclass(eq=False, repr=False)
class Derivation:
    """A formula about members, with what it follows from. A fact has no premises, nor has a falsehood."""

    formula: str
    truth: float
    premises: list["Derivation"] = field(default_factory=list)

    def _lines(self) -> Iterator[str]:
        shown, pending = set(), [(self, "", "")]
        while pending:
            step, branch, margin = pending.pop()
            note = "  (as above)" if step.premises and step in shown else ""
            yield f"{branch}{printable(step.formula)}{'' if step.truth == 1 else f'  {step.truth:.4g}'}{note}"
            for at, premise in enumerate(() if note else reversed(step.premises)):
                pending.append((premise, margin + ("├ " if at else "└ "), margin + ("│ " if at else "  ")))
            shown.add(step)

    def __repr__(self) -> str:
        if not self.truth and not self.premises:
            return f"{printable(self.formula)} has no derivation"
        lines = [line for line, _ in zip(self._lines(), range(MOST_LINES + 1), strict=False)]
        return "\n".join(lines[:MOST_LINES] + ["… `premises` has the rest"] * (len(lines) > MOST_LINES))


class _Reader:
    """Of a search's trace, it keeps the cells of defs and of givens."""

    def __init__(self, call: Call, searching: Searching) -> None:
        self.semantics, self.search, self.sizes = call.semantics, searching.search, searching.sizes
        self.cells, self.bodies, rules = (
            self.search.cells,
            searching.fixpoint.bodies,
            searching.procedure.rules,
        )
        self.symbols = list(self.search.relations)
        self.owners = np.zeros(self.cells.count, np.int32)
        for at, relation in enumerate(self.search.relations.values()):
            self.owners[relation.members()] = at
        self.givens = {
            rules.givens[given].symbol: (given, rows) for given, rows in searching.listings.items()
        }
        self.tuples = {
            rule.head.symbol: self.search.relations[rule.each.symbol].index(
                projection(rule.each.arguments, rule.head.arguments, self.sizes)
            )
            for rule in rules.rules
            if isinstance(rule, Least)
        }

    def derivation(self, root: int) -> Derivation:
        found, reached = {root: self._step(root)}, [root]
        for cell in reached:
            facts: dict[str, Derivation] = {}
            uses: dict[int, None] = {}
            for premise in self._premises(cell):
                if self._owner(premise) in self.givens:
                    facts |= {fact.formula: fact for fact in self._facts(premise)}
                    continue
                uses[premise] = None
                if premise not in found:
                    found[premise] = self._step(premise)
                    reached.append(premise)
            found[cell].premises = [*facts.values(), *(found[use] for use in uses)]
        return found[root]

    def _owner(self, cell: int) -> Symbol:
        return self.symbols[self.owners[cell]]

    def _truth(self, cell: int) -> float:
        value = self.cells.values[cell]
        return 1.0 if value == self.cells.true else float(self.semantics.truth(torch.tensor(value).double()))

    def _step(self, cell: int) -> Derivation:
        symbol = self._owner(cell)
        positions = columns_of(self.cells.keys[[cell]], self.bodies[symbol][0], self.sizes)
        return Derivation(_shown(symbol, [int(position[0]) for position in positions]), self._truth(cell))

    def _premises(self, cell: int) -> Iterator[int]:
        pending = self._operands(cell)[::-1]
        while pending:
            if self._owner(premise := pending.pop()) in self.givens or self._owner(premise) in self.bodies:
                yield premise
            else:
                pending += self._operands(premise)[::-1]

    def _operands(self, cell: int) -> list[int]:
        """A `forall` rests on all its tuples, not only on the worst."""
        index = self.tuples.get(self._owner(cell))
        runs = index().all_of(self.cells.keys[[cell]]) if index else ()
        each = [int(member) for found in runs for _, members in found.pairs() for member in members]
        return each or [int(c) for c in (self.cells.first[cell], self.cells.second[cell]) if c != CERTAIN]

    def _facts(self, cell: int) -> Iterator[Derivation]:
        given, columns = self.givens[self._owner(cell)]
        row = cell - self.search.rows[self._owner(cell)].start
        members = {
            v: Constant(int(column[row]), v.sort) for v, column in zip(given.variables, columns, strict=False)
        }
        yield from (Derivation(show(substitute(p, members)), 1.0) for p in given.pieces if p.crisp)
        if given.factors:
            yield Derivation(show(substitute(all_of(given.factors), members)), self._truth(cell))


def _shown(symbol: Symbol, positions: Sequence[int]) -> str:
    pairs = zip(symbol.sorts, positions, strict=True)
    return show(Atom(symbol, tuple(Constant(position + sort.low, sort) for sort, position in pairs)))


def _position(sort: Sort, member: Any, size: int) -> int:
    if isinstance(member, str) and sort.named:
        names = [str(name) for name in sort.members or ()]
        if member not in names:
            raise GroundingError(
                f"{sort.name} has no member `{member}`. {did_you_mean(member, names)}".strip()
            )
        return names.index(member)
    whole = member.item() if isinstance(member, torch.Tensor) and not member.ndim else member
    if not isinstance(whole, numbers.Integral) or not 0 <= int(whole) - sort.low < size:
        raise GroundingError(f"{member!r:.60} is no member of {sort.name}: {extent(sort, size)}.")
    return int(whole) - sort.low


def recursive_symbol(compiled: Compiled, name: str) -> Symbol:
    bodies = ((own, each.body) for own, each in compiled.declarations.definitions.items())
    known = {
        own: body.symbol
        for own, body in bodies
        if isinstance(body, Atom) and body.symbol.recursion and body.symbol.name == own
    }
    if name not in known:
        others = (
            f"Those are {listing([f'`{own}`' for own in known])}."
            if known
            else "This knowledge base has none."
        )
        raise GroundingError(f"`{name}` is no recursive def. {did_you_mean(name, known, others)}")
    return known[name]


@deep_recursion()
def why(call: Call, symbol: Symbol, members: Sequence[Any]) -> Derivation:
    """It searches again, from these members alone where the def passes them on."""
    if len(members) != len(symbol.sorts):
        sorts = ", ".join(sort.name for sort in symbol.sorts)
        raise GroundingError(f"`{symbol.name}` takes members of ({sorts}), but is given {len(members)}.")
    if symbol.kind == "pred" and isinstance(call.semantics, Probability):
        raise NesyError(
            f"under `probability`, `{symbol.name}` rests on all its derivations, not on a best one. "
            'For the most likely one, compile with "product".'
        )
    whole = call.compiled.query(symbol.name)
    job, fixpoint = whole.before_last_group()
    check_laws(call, fixpoint)
    prepare(call, job)
    spoiled_outputs(call, whole)  # raises for a fault in the bodies
    if not fixpoint.crisp:
        derive(call, job)
    positions = [
        _position(sort, member, call.size(sort)) for sort, member in zip(symbol.sorts, members, strict=True)
    ]
    columns, device = fixpoint.directions[0][1], call.inputs.device
    asked = {at: torch.tensor([positions[column[symbol]]], device=device) for at, column in columns.items()}
    searching = Searching(call, fixpoint, asked, call.result_type(job), explains=True)
    key = np.ravel_multi_index(positions, call.sizes(symbol.sorts)) if positions else 0
    (cell,) = searching.search.relations[symbol].find(np.array([key]))
    if cell == ABSENT:
        return Derivation(_shown(symbol, positions), 0.0)
    return _Reader(call, searching).derivation(int(cell))
