"""Choosing how much of a formula to ground for all examples at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from networkx.utils import UnionFind

from nesy.circuits.limits import Budget, Exhausted
from nesy.logic.tree import Formula, Var, substitute
from nesy.probability.grounder import Cell, Grounder, in_order
from nesy.probability.listings import CLOSED, Listing
from nesy.probability.memos import Memo
from nesy.probability.pieces import CELLS_PER_ITEM, Instances, Piece, instances, pieces
from nesy.probability.source import Examples, Source
from nesy.probability.templates import Columns, Template

SYMBOLIC_SHARE = 0.3  # of the time


class Parts:
    """The conjuncts of a gate without symbolic variables, in groups that share no coin or die."""

    def __init__(self, source: Source, grounder: Grounder, root: int) -> None:
        self.source, self.grounder = source, grounder
        gate = grounder.builder.gates[root]
        thrown = {
            conjunct: self.thrown(conjunct) for conjunct in (gate.operands if gate.kind == "and" else [root])
        }
        self._joined, groups = UnionFind(), defaultdict(list)
        for conjunct, variables in thrown.items():
            self._joined.union(conjunct, *variables)
        for conjunct in thrown:
            groups[self._joined[conjunct]].append(conjunct)
        self.roots = {part: grounder.builder.run("and", conjuncts) for part, conjuncts in groups.items()}

    def thrown(self, root: int) -> set[Cell]:
        gates, seen, stack, found = self.grounder.builder.gates, {root}, [root], set()
        while stack:
            kind, operands, data = gates[stack.pop()]
            if kind == "is":
                found.add(
                    Cell(data[0].symbol, data[0].arguments[:-1])
                    if self.source.is_die(data[0].symbol)
                    else data[0]
                )
            for operand in (self.grounder.bodies[data],) if kind == "derived" else operands:
                if operand not in seen:
                    seen.add(operand)
                    stack.append(operand)
        return found

    def touching(self, root: int) -> list[int]:
        """The groups that another gate depends on."""
        return sorted({self.roots[p] for v in self.thrown(root) if (p := self._joined[v]) in self.roots})


def concrete_pieces(
    source: Source, grounder: Grounder, roots: Sequence[Sequence[int]], whole: bool, budget: Budget
) -> list[Piece]:
    """Each example is the conjunction of some independent gates, which read no columns."""
    owners = defaultdict(list)
    for at, gates in enumerate(roots):
        for gate in gates:
            owners[gate].append(at)
    found = (
        instances(
            source, Template(grounder, gate), np.zeros((0, len(own)), np.int64), np.array(own), whole, budget
        )
        for gate, own in owners.items()
    )
    return pieces(source, [each for group in found for each in group])


class Grounding:
    """A normal form, whose free variables are those of its examples."""

    def __init__(self, formula: Formula) -> None:
        self.formula, self.variables = formula, in_order(formula.free)
        self._templates = Memo()
        self._latest: dict[bool, tuple[object, list[Piece]]] = {}  # whose cells serve other data too

    def pieces(self, source: Source, examples: Examples, whole: bool, budget: Budget) -> list[Piece]:
        if not examples.size:
            return []
        if symbolic := self._symbolic(source):
            listing, numbers = _distinct(examples, [v for v in self.variables if v not in symbolic])
            key = symbolic, tuple(listing.rows), self._kinds(source)
            found = source.kept(self._templates, key, lambda: self._shared(source, symbolic, listing, budget))
            if found and found[1].count * examples.size < budget.items * CELLS_PER_ITEM:
                renamed = Examples({_renamed(v): examples.columns[v] for v in symbolic}, examples.size)
                columns = found[1].of(source, renamed)
                sizes = [
                    source.size(s) for symbol in source.forms.symbols(self.formula) for s in symbol.sorts
                ]
                if (latest := self._latest.get(whole)) and latest[0] == (examples, found[1], sizes):
                    return [piece.with_inputs(columns) for piece in latest[1]]
                groups: list[Instances] = []
                for at, template in enumerate(found[0]):
                    owners = np.flatnonzero(numbers == at)
                    groups += instances(source, template, columns[:, owners], owners, whole, budget)
                joined = pieces(source, groups)
                if not any(map(found[1].chooses_cells, found[0])):
                    self._latest[whole] = (examples, found[1], sizes), joined
                return joined
        listing, numbers = _distinct(examples, self.variables)
        grounder = Grounder(source, (), budget)
        gates = grounder.gates(self.formula, listing)
        parts = [
            [gate] if self.variables else [*Parts(source, grounder, gate).roots.values()] for gate in gates
        ]
        return concrete_pieces(source, grounder, [parts[number] for number in numbers], whole, budget)

    def _kinds(self, source: Source) -> tuple[object, ...]:
        return tuple((source.is_die(s), source.is_empty(s)) for s in source.forms.symbols(self.formula))

    def _symbolic(self, source: Source) -> tuple[Var, ...]:
        """All but the variables that steer a recursive def, for each member of which it has another shape."""
        forms = source.forms
        uses = [atom for atom in forms.atoms(self.formula) if atom.symbol.recursion]
        return tuple(
            variable
            for variable in self.variables
            if all(forms.places(use, variable, ()) is not None for use in uses if variable in use.arguments)
        )

    def _shared(
        self, source: Source, symbolic: Sequence[Var], listing: Listing, budget: Budget
    ) -> tuple[list[Template], Columns] | None:
        renamed = {variable: _renamed(variable) for variable in symbolic}
        grounder = Grounder(
            source, [*renamed.values()], Budget(budget.memory, budget.seconds * SYMBOLIC_SHARE)
        )
        try:
            gates = grounder.gates(substitute(self.formula, renamed), listing)
        except Exhausted:  # the guards of each example may admit far fewer tuples than those of all
            return None
        return [Template(grounder, gate) for gate in gates], Columns(source, grounder)


def _renamed(variable: Var) -> Var:
    """So that no recursive def binds it."""
    return Var(f"example's {variable.name}", variable.sort)


def _distinct(examples: Examples, variables: Sequence[Var]) -> tuple[Listing, np.ndarray]:
    """The distinct tuples of some variables, and which of them each example has."""
    if not variables:
        return CLOSED, np.zeros(examples.size, np.int64)
    rows = torch.stack([examples.columns[variable] for variable in variables], 1).cpu().numpy()
    distinct, numbers = np.unique(rows, axis=0, return_inverse=True)
    return Listing(tuple(variables), list(map(tuple, distinct.tolist()))), numbers.reshape(-1)
