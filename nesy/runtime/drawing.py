"""Drawing tuples uniformly from those that a guard admits, without listing them all if that can be helped.

Sparse relations, equalities and conjuncts on one variable make a tree of joins, whose tuples can be numbered.
Any other conjuncts accept or reject tuples of that. Only where they accept too few is the whole guard listed.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from nesy.analysis.draws import Draw, Listed
from nesy.analysis.join_trees import Branch, join_tree
from nesy.analysis.regions import conjuncts_of
from nesy.errors import TooLargeError
from nesy.kernels.choosing import (
    MOST_COMBINATIONS,
    PLENTY,
    Choices,
    Chosen,
    Joined,
    Members,
    choose,
    combinations,
    first_of_many,
)
from nesy.kernels.joins import Tuples
from nesy.logic.printing import show
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom, Formula, Node, Param, Var, substitute
from nesy.normal.nodes import Output, Rows, Tabulated, all_of
from nesy.planner.situation import Form, most_rows
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.tables import Table

ROUNDS = 3  # of rejection
CANDIDATE_SHARE = 16  # of the longest list, for the candidates of one round
CELLS_PER_CANDIDATE = 4  # of a mask, which take as long to list as one candidate to test


def fill(call: Call, listed: Listed, positions: Sequence[Tensor], rows: int) -> None:
    call.inputs.sizes[listed.row.sort.name] = rows
    for (variable, member), column in zip(listed.columns.items(), positions, strict=True):
        call.tables[member.symbol] = Table(Form("values"), column + variable.sort.low)


def listing(variables: tuple[Var, ...], conjuncts: Sequence[Formula], label: str) -> Batch:
    return Batch([Output("tuples", Rows(variables, tuple(conjuncts), variables), label)])


def tuples_of(call: Call, batch: Batch) -> Tuples:
    """What a `listing` lists."""
    sorts = [variable.sort for variable in batch.outputs[0].node.variables]  # type: ignore[attr-defined]
    return Tuples.union(call.run(batch), [sort.low for sort in sorts], call.sizes(sorts))


class _Recipe:
    """The plans for one draw."""

    @deep_recursion()
    def __init__(self, draw: Draw, sparse: Collection[Formula], fractional: Collection[str]) -> None:
        guard, outer = draw.source.guard, draw.outer
        self.label = f"the guard `{show(guard)}` of a quantifier with `sample`"
        self.root, rest = join_tree(
            outer, draw.source.variables, conjuncts_of(guard), sparse.__contains__, fractional
        )
        self.order = tuple(variable for branch in self.root for variable in branch.new)
        self.lists = {b: Listed.of(f"joined row {at}", b.variables) for at, b in enumerate(self.root)}
        self.tuples = {b: listing(b.variables, b.conjuncts, self.label) for b in self.root if b.new}
        self.keys = {}  # of a branch's rows: for its parent, and for each child
        for branch, listed in self.lists.items():
            sides = [[own for own, _ in branch.keys], *([key for _, key in c.keys] for c in branch.children)]
            self.keys[branch] = [self._tabulated(listed, terms) for terms in sides]
        owners = self.lists[self.root]
        self.open = self._tabulated(owners, [all_of(self.root.conjuncts)])
        self.whole = listing((owners.row, *self.order), [substitute(guard, owners.columns)], self.label)
        self.candidates = Listed.of("candidate", (*outer, *self.order))
        self.test = self._tabulated(self.candidates, [all_of(rest)]) if rest else None

    def _tabulated(self, listed: Listed, nodes: Sequence[Node]) -> Batch:
        tables = (Tabulated((listed.row,), substitute(node, listed.columns)) for node in nodes)
        return Batch([Output("by row", table, self.label) for table in tables])


class _Drawing:
    """For some outer tuples, the owners."""

    def __init__(self, call: Call, draw: Draw, owners: Tuples) -> None:
        self.call, self.draw, self.owners, self.size = call, draw, owners, size_of(call, draw)
        atoms = (c for c in conjuncts_of(draw.source.guard) if isinstance(c, Atom))
        sparse = frozenset(atom for atom in atoms if call.tables[atom.symbol].form.encoding == "tuples")
        key, recipes = (draw, sparse, call.inputs.fractional), call.compiled.kept
        self.recipe: _Recipe = recipes.get(key) or recipes.setdefault(key, _Recipe(*key))

    def rows(self) -> list[Chosen]:
        everyone = torch.arange(len(self.owners), device=self.call.inputs.device)
        self._fill_owners(everyone)
        try:
            factors = self._children(self.recipe.root)
        except OverflowError:
            problem = f"joins more than {MOST_COMBINATIONS:.0e} tuples, which is too many to draw from"
            raise TooLargeError(f"{self.recipe.label} {problem}. Split it over nested quantifiers.") from None
        found, totals = [], combinations(factors)
        if self.recipe.root.conjuncts:
            totals = totals * self.call.run(self.recipe.open)[0]
        if self.recipe.test is None:
            return [self._chosen(factors, totals)]
        pending, needed = totals > 0, 3 * self.size + 16
        tries = needed
        for _ in range(ROUNDS):
            trying = pending & (totals > CELLS_PER_CANDIDATE * tries)
            if not 0 < (count := int(trying.sum()) * tries) <= most_rows(self.call.memory) // CANDIDATE_SHARE:
                break
            accepted = self._accepted(choose(factors, trying * tries))
            sizes = self.call.sizes([variable.sort for variable in self.recipe.order])
            chosen, done = first_of_many(accepted, sizes, self.size, len(everyone))
            found.append(chosen)
            pending &= ~done
            unfinished = count - int(done.sum()) * tries, int(pending[accepted.owners].sum())
            tries = max(2 * tries, needed * unfinished[0] // max(unfinished[1], 1))
        if len(left := pending.nonzero()[:, 0]):
            self._fill_owners(left)
            owner, *columns = tuples_of(self.call, self.recipe.whole).columns
            whole = Joined(columns, (), owner[None], everyone[None, : len(left)])
            chosen = self._chosen([whole], whole.counts)
            found.append(chosen._replace(owners=left[chosen.owners]))
        return found

    def _fill_owners(self, some: Tensor) -> None:
        columns = [column[some] for column in self.owners.columns[1:]]
        fill(self.call, self.recipe.lists[self.recipe.root], columns, len(some))

    def _keys(self, branch: Branch, side: int) -> Tensor:
        """Of the rows that were filled last: [terms, rows]."""
        batch, rows = self.recipe.keys[branch][side], self.call.size(self.recipe.lists[branch].row.sort)
        if not batch.outputs:
            return self.owners.columns[0].new_zeros((0, rows))
        return torch.stack(self.call.run(batch))

    def _children(self, branch: Branch) -> list[Choices]:
        keys = [self._keys(branch, side + 1) for side in range(len(branch.children))]
        return list(map(self._choices, branch.children, keys))

    def _choices(self, branch: Branch, owners_keys: Tensor) -> Choices:
        if not (branch.conjuncts or branch.keys or branch.children):
            return Members(owners_keys.new_full(owners_keys.shape[1:], self.call.size(branch.new[0].sort)))
        found = tuples_of(self.call, self.recipe.tuples[branch])
        fill(self.call, self.recipe.lists[branch], found.columns, len(found))
        keys, new = self._keys(branch, 0), [found.columns[branch.variables.index(v)] for v in branch.new]
        return Joined(new, self._children(branch), keys, owners_keys)

    def _chosen(self, factors: Sequence[Choices], totals: Tensor) -> Chosen:
        numbers = totals.clamp(max=self.size)
        if (count := int(numbers.sum())) > (limit := most_rows(self.call.memory)):
            raise TooLargeError(
                f"`sample = {show(self.draw.size)}` draws at least {count:,} tuples here, and the limit is "
                f"{limit:,}. Lower it, or raise `memory` in `compile`."
            )
        return choose(factors, numbers, totals <= self.size)

    def _accepted(self, candidates: Chosen) -> Chosen:
        assert self.recipe.test
        outer = [column[candidates.owners] for column in self.owners.columns[1:]]
        fill(self.call, self.recipe.candidates, [*outer, *candidates.columns], len(candidates.owners))
        return candidates.only(self.call.run(self.recipe.test)[0].nonzero()[:, 0])


def size_of(call: Call, draw: Draw) -> int:
    given = call.inputs.params[draw.size.name] if isinstance(draw.size, Param) else draw.size.value
    return min(int(given), PLENTY - 1)


def _store(call: Call, symbol: Symbol, *lists: Sequence[Tensor]) -> None:
    tuples = Tuples.union(lists, [0] * len(symbol.sorts), call.sizes(symbol.sorts))
    call.tables[symbol] = Table(Form("tuples"), tuples)


def start(call: Call, draw: Draw) -> None:
    """With no rows, unless the call has drawn some."""
    if draw.request.symbol not in call.tables:
        none = torch.zeros(0, dtype=torch.int64, device=call.inputs.device)
        fill(call, draw.rows, [none] * len(draw.rows.columns), 0)
        for symbol in (draw.request.symbol, draw.owner.symbol):
            _store(call, symbol, [none] * len(symbol.sorts))


def draw_for(call: Call, draw: Draw, wanted: Tuples | None) -> None:
    """Adds rows for those outer tuples that have not had their turn."""
    tables, request, owner = call.tables, draw.request.symbol, draw.owner.symbol
    if wanted is None or not (new := ~tables[request].cells.holds(*wanted.columns)).any():
        return
    drawing = _Drawing(call, draw, Tuples(tuple(column[new] for column in wanted.columns), wanted.sizes))
    found, before, place = drawing.rows(), call.size(draw.rows.row.sort), drawing.recipe.order.index
    columns = [
        torch.cat([tables[member.symbol].cells - v.sort.low, *(part.columns[place(v)] for part in found)])
        for v, member in draw.rows.columns.items()
    ]
    fill(call, draw.rows, columns, len(columns[0]))
    _store(call, request, tables[request].cells.columns, drawing.owners.columns)
    if draw.outer and found:
        owners = torch.cat([part.owners for part in found])
        rows = torch.arange(before, len(columns[0]), device=owners.device)
        outer = [column[owners] for column in drawing.owners.columns[1:]]
        _store(call, owner, tables[owner].cells.columns, (*outer, rows))
