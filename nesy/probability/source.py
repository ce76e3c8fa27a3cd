"""A call, as the probability tiers see it: its sizes, its tables, and the planner to run on them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from nesy.circuits.limits import SECONDS, Budget
from nesy.collector import collector_paused
from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Formula, Node, Var
from nesy.normal.nodes import Rows, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.planner.situation import DEFAULT_MEMORY, Form
from nesy.probability.lasting import lasting_of
from nesy.probability.memos import Copy, Memo, Reading
from nesy.probability.operators import EXCLUSIVE, INDEPENDENT, Independent
from nesy.recursion import deep_recursion
from nesy.runtime.call import Call
from nesy.runtime.tables import Table

LEAST_MEMORY = 32 << 20  # a smaller budget is for chunks, and does not bound a compilation

BOUNDS = {"truth": (0, 1), "log_truth": (0,)}

Found = TypeVar("Found")
LISTS = tuple(Var(f"row of list {at}", Sort(f"list {at}")) for at in range(2))
NORMALIZERS = {semantics: Normalizer(semantics) for semantics in (INDEPENDENT, EXCLUSIVE)}


@dataclass(frozen=True, eq=False)
class Examples:
    """Tuples of members, as a column for each variable."""

    columns: Mapping[Var, Tensor]
    size: int

    def only(self, rows: Tensor) -> "Examples":
        return Examples({variable: column[rows] for variable, column in self.columns.items()}, len(rows))


class Source:
    """Its tables must be ready. `label` names the work in a refusal."""

    def __init__(self, call: Call, dtype: torch.dtype) -> None:
        self.call, self.dtype, self.device, self.memory = call, dtype, call.inputs.device, call.memory
        self.lasting = lasting_of(call.shared)
        self.forms, self.label = self.lasting.forms, "a formula"
        self.twins: dict[Symbol, Symbol] = {}  # that stand for preds outside comparisons
        self._reading: Reading | None = None

    def budget(self) -> Budget:
        memory = max(self.call.options.memory or DEFAULT_MEMORY, LEAST_MEMORY)
        return Budget(memory, SECONDS * max(1, memory / DEFAULT_MEMORY))

    def size(self, sort: Sort) -> int:
        size = self.call.size(sort)
        if self._reading and sort.members is None:
            self._reading.sizes[sort] = size
        return size

    @property
    def fractional(self) -> frozenset[str]:
        """The `Int` params that this call gives a fraction."""
        return self.call.inputs.fractional

    def is_die(self, symbol: Symbol) -> bool:
        if symbol in self.forms.texts:
            text = self.forms.texts[symbol][1]
            return isinstance(text, Atom) and self.is_die(text.symbol)
        grounding = self.call.inputs.groundings.get(self.call.shared.lifter.original(symbol).name)
        return grounding is not None and grounding.wrapper == "softmax"

    def table(self, symbol: Symbol) -> tuple[str, Tensor, Tuples | None]:
        """A pred's encoding, its values, and the tuples of its rows if it is sparse."""
        table = self.call.tables[self.twins.get(symbol, symbol)]
        return table.form.encoding, table.values, table.cells.tuples if table.form.keyed else None

    def at_bounds(self, symbol: Symbol) -> bool:
        """Whether a pred that takes gradients by its truths may have one of exactly 0 or 1."""
        table = self.call.tables.get(symbol)
        if table is None or table.mild or table.form.encoding not in BOUNDS or not table.values.requires_grad:
            return False
        bounds = BOUNDS[table.form.encoding]
        return not self.call.checking.may_wait or any((table.values == bound).any() for bound in bounds)

    def with_logits(self, logits: Mapping[Symbol, Tensor], dtype: torch.dtype) -> "Source":
        """A source in which these preds have other chances. Comparisons still read the old truths."""
        other = Source(copy(self.call), dtype)
        other.label, other.call.tables = self.label, dict(self.call.tables)
        for symbol, values in logits.items():
            old = self.call.tables[symbol]
            twin = other.twins[symbol] = self.lasting.twin(symbol)
            cells = SparseTable(old.cells.tuples, values) if old.form.keyed else values
            other.call.tables[twin] = Table(Form("sigmoid", old.form.keyed), cells)
        return other

    def add_funcs(self, members: Mapping[Symbol, list[int]]) -> None:
        for func, column in members.items():
            self.call.tables[func] = Table(Form("values"), torch.tensor(column, device=self.device))

    def unknown(self, symbol: Symbol) -> Tensor | None:
        """The cells of a whole table that hold no truth."""
        faulty = self.call.tables[symbol].faulty
        assert not isinstance(faulty, SparseTable)
        return faulty

    def once(self, key: Hashable, work: Callable[[], Found]) -> Found:
        """For work that reads no data, and so is done once for the theory."""
        if (found := self.lasting.made.get(key)) is None:
            with deep_recursion():
                found = self.lasting.made[key] = work()
        return found

    def made(self, kind: Callable[..., Found], *arguments: Hashable) -> Found:
        return self.once((kind, arguments), lambda: kind(*arguments))

    def is_empty(self, symbol: Symbol) -> bool:
        return not all(map(self.call.size, symbol.sorts))

    def kept(self, memo: Memo, key: Hashable, work: Callable[[], Found]) -> Found:
        """The result of `work`, or an earlier one if all that it read is unchanged."""
        outer, key = self._reading, (key, self.device, self.fractional)
        found = memo.find(key, self._holds)
        if found is None:
            self._reading = reading = Reading()
            try:
                with torch.inference_mode(False), torch.no_grad(), deep_recursion(), collector_paused():
                    found = reading, work()
            finally:
                self._reading = outer
            memo.keep(key, *found)
        if outer:
            outer.add(found[0])
        return found[1]

    def _holds(self, reading: Reading) -> bool:
        inputs, tables = self.call.inputs, self.call.tables
        return (
            all(inputs.known_size(sort) == size for sort, size in reading.sizes.items())
            and all(inputs.params[name] == value for name, value in reading.params.items())
            and all(
                s in tables and c.matches(tables[s].cells, tables[s].form) for s, c in reading.tables.items()
            )
        )

    def _run(self, nodes: Iterable[Node], lists: Sequence[Examples], semantics: Independent) -> list[Any]:
        """Each list's variables become functions of its row in `LISTS`."""
        call = copy(self.call)
        call.inputs, call.tables = copy(call.inputs), dict(call.tables)
        call.inputs.sizes = call.inputs.sizes | {
            r.sort.name: x.size for r, x in zip(LISTS, lists, strict=False)
        }
        call.semantics, call.normalizer, members = semantics, NORMALIZERS[semantics], []
        for row, examples in zip(LISTS, lists, strict=False):
            for variable, column in examples.columns.items():
                call.tables[symbol := self.lasting.column(variable, row)] = Table(Form("values"), column)
                members.append((variable, Apply(symbol, (row,))))
        batch, params = self.lasting.batch(
            tuple(nodes), tuple(members), tuple(self.twins.items()), self.label
        )
        if reading := self._reading:
            reading.params |= {name: call.inputs.params[name] for name in params}
            reading.sizes |= {s: call.size(s) for s in batch.sorts if s.name in self.call.inputs.sizes}
            for symbol in set(batch.symbols).intersection(self.call.tables).difference(reading.tables):
                table = call.tables[symbol]
                lent = symbol.table is None or symbol.name in call.inputs.groundings
                reading.tables[symbol] = Copy(
                    table.cells, table.form, lent and table.form.encoding != "tuples"
                )
        return call.run(batch, self.dtype)

    def at(
        self, nodes: Iterable[Node], *lists: Examples, semantics: Independent = INDEPENDENT
    ) -> list[Tensor]:
        """Terms, masks or logarithms, with a dim for each list."""
        return self._run([Tabulated(LISTS[: len(lists)], node) for node in nodes], lists, semantics)

    def everywhere(
        self, nodes: Iterable[Node], variables: tuple[Var, ...], semantics: Independent = INDEPENDENT
    ) -> list[Tensor]:
        """As `at`, with a dim for each variable."""
        return self._run([Tabulated(variables, node) for node in nodes], (), semantics)

    def admitted(self, variables: tuple[Var, ...], guard: Sequence[Formula], *lists: Examples) -> Examples:
        """The tuples that satisfy the guard, in order. The rows of a list come first, as `LISTS[0]`."""
        sizes = [*(each.size for each in lists), *(self.size(variable.sort) for variable in variables)]
        variables = (*LISTS[: len(lists)], *variables)
        if not variables or not all(sizes):
            holds = all(sizes) and all(self.everywhere(guard, ()))
            return Examples(dict.fromkeys(variables, torch.zeros(0, device=self.device).long()), int(holds))
        (columns,) = self._run([Rows(variables, tuple(guard), variables)], lists, INDEPENDENT)
        found = Tuples.union([columns], [variable.sort.low for variable in variables], sizes)
        return Examples(
            {v: c + v.sort.low for v, c in zip(variables, found.columns, strict=True)}, len(found)
        )
