"""The tables of one call, and running jobs on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nesy.errors import GroundingError
from nesy.kernels.chunks import refuse_above
from nesy.kernels.joins import Tuples
from nesy.logic.declarations import Declarations
from nesy.logic.symbols import Sort, Symbol
from nesy.planner.context import most_rows
from nesy.planner.normal import Normalizer
from nesy.planner.program import Program
from nesy.planner.situation import Costs, Form, Situation, size_bound
from nesy.runtime import tables
from nesy.runtime.batches import Batch
from nesy.runtime.inputs import CPU, Inputs, holds_floats, wrong
from nesy.runtime.jobs import Job, Networks, Shared
from nesy.runtime.networks import Network
from nesy.runtime.tables import Table
from nesy.semantics import Semantics


@dataclass(frozen=True, eq=False)
class Options:
    validate: bool
    memory: int
    costs: Costs


def normalizer_for(semantics: Semantics, shared: Shared) -> Normalizer:
    if shared.latest is None or shared.latest[0] is not semantics:
        structure = semantics.structure
        if structure not in shared.normalizers:
            shared.normalizers[structure] = Normalizer(semantics)
        shared.latest = semantics, shared.normalizers[structure]
    return shared.latest[1]


class Call:
    def __init__(
        self,
        declarations: Declarations,
        given: Mapping[str, Any],
        shared: Shared,
        semantics: Semantics,
        options: Options,
    ) -> None:
        self.inputs = Inputs(declarations, given)
        self.shared, self.semantics, self.options = shared, semantics, options
        self.normalizer = normalizer_for(semantics, shared)
        self.on_cpu = self.inputs.device is CPU
        self.may_wait = options.validate or (self.on_cpu and not options.costs.never_wait)
        self.tables: dict[Symbol, Table] = {}
        self.saturated = False
        self.faulty: frozenset[Symbol] = frozenset()
        self._networks: dict[Symbol, Network] = {}

    def size(self, sort: Sort) -> int:
        size = self.inputs.known_size(sort)
        if size is None:
            raise wrong(
                sort, f"has no size: no table shows it. Pass `{sort.name}=` a size or its individuals."
            )
        return size

    def result_type(self, job: Job) -> torch.dtype:
        """That of the predicates, else of the functions; float32 for half types."""
        for symbol in job.floats:
            cells = self.tables[symbol].cells
            if (cells if isinstance(cells, Tensor) else cells.values).dtype is torch.float64:
                return torch.float64
        return torch.float32 if job.floats else self.inputs.float_type

    def program(self, batch: Batch) -> Program:
        inputs = self.inputs
        sizes = tuple(
            len(s.members) if s.members is not None else size_bound(self.size(s)) for s in batch.sorts
        )
        forms = tuple(self.tables[symbol].form for symbol in batch.symbols)
        key = self.normalizer, sizes, forms, self.options, self.on_cpu, inputs.fractional
        if program := batch.programs.get(key):
            return program
        situation = Situation(
            dict(zip(batch.sorts, sizes, strict=True)),
            dict(zip(batch.symbols, forms, strict=True)),
            self.options.costs,
            self.options.memory,
            self.on_cpu,
            self.may_wait,
            inputs.fractional,
        )
        return batch.plan(self.normalizer, situation, key)

    def run(
        self, batch: Batch, dtype: torch.dtype = torch.float32, program: Program | None = None
    ) -> list[Any]:
        """Evaluates a batch whose tables are ready, in `dtype` or wider."""
        program = program or self.program(batch)
        if self.saturated and self.on_cpu and program.largest <= self.options.costs.precise:
            dtype = torch.float64
        return self.run_function(program.run, self.cells(batch), dtype)

    def cells(self, batch: Batch) -> dict[str, Any]:
        return {symbol.name: self.tables[symbol].cells for symbol in batch.symbols}

    def run_function(self, function: Any, cells: Mapping[str, Any], dtype: torch.dtype) -> list[Any]:
        inputs = self.inputs
        kind = "cpu" if self.on_cpu else inputs.device.type
        if (self.on_cpu or torch.amp.is_autocast_available(kind)) and torch.is_autocast_enabled(kind):
            with torch.autocast(kind, enabled=False):
                return self.run_function(function, cells, dtype)
        return function(cells, inputs.sizes, inputs.params, self.semantics, dtype, inputs.device)

    def prepare(self, job: Job) -> None:
        """Makes every table that the job reads, running the networks on the tuples that it needs."""
        groundings, original = self.inputs.groundings, self.shared.lifter.original
        networks, given = [], []
        for symbol in job.symbols:
            grounding = groundings.get(original(symbol).name)
            if grounding is not None and not isinstance(grounding.source, Tensor):
                networks.append((symbol, len(symbol.arguments) - grounding.is_classifier))
            elif grounding is None and symbol.table is None:
                raise wrong(
                    original(symbol),
                    f"has no grounding. Pass `{original(symbol).name}=…` to the call or to `bind`.",
                )
            elif symbol not in self.tables:
                given.append(symbol)
        for symbol, arguments in networks:
            last: Any = symbol.arguments[arguments:]
            if last and symbol is original(symbol) and self.inputs.known_size(last[0]) is None:
                self._compute(symbol, arguments, None)  # only a classifier's output can show this size
        self._check_sizes(job)
        for symbol in given:
            self._store(symbol, self._table(symbol))
        if networks:
            self._run_networks(job, tuple(networks))

    def _check_sizes(self, job: Job) -> None:
        for sort in job.sorts:
            self.size(sort)
        for label, first, second in job.diagonals:
            if self.size(first) != self.size(second):
                pairs = f"{first.name}, which has {self.size(first)}, in a `diag` in {label}"
                raise wrong(second, f"has {self.size(second)} members, but is paired with {pairs}.")
        for name in job.whole_params & self.inputs.fractional:
            value = self.inputs.params[name]
            raise GroundingError(
                f"the param `{name}` helps to choose a member, so it must be whole, but is {value}."
            )

    def _store(self, symbol: Symbol, table: Table) -> None:
        self.tables[symbol] = table
        self.saturated |= symbol.kind == "pred" and not table.mild
        if table.faulty is not None:
            self.faulty |= {symbol}
            self.tables[self.shared.mark(symbol)] = Table(Form("mask", table.form.keyed), table.faulty)

    def _table(self, symbol: Symbol) -> Table:
        inputs = self.inputs
        grounding = inputs.groundings.get(symbol.name)
        if grounding is None:
            return self._file_table(symbol)
        tensor = grounding.source
        if grounding.wrapper == "tuples":
            return self._relation(symbol, tensor)
        if type(tensor) is nn.Parameter:
            tensor = tensor.clone()  # a report made after the optimiser's step must see this call's values
        encoding = tables.encoding_of(symbol, grounding.wrapper)
        tensor = tables.typed(symbol, tensor, inputs)
        return tables.checked(
            symbol, encoding, tensor, inputs, validate=self.options.validate, may_wait=self.may_wait
        )

    def _relation(self, symbol: Symbol, rows: Tensor) -> Table:
        """A graph is often passed again unchanged, and comparing it is far cheaper than sorting it."""
        key = self._sizes(symbol.arguments), self.inputs.device, rows.device, rows.dtype
        kept = self.shared.relations.get(symbol)
        if kept is None or kept[0] != key or not torch.equal(kept[1], rows):
            with torch.inference_mode(False):
                rows = rows.clone()
                kept = self.shared.relations[symbol] = key, rows, tables.relation(symbol, rows, *key[:2])
        return kept[2]

    def _sizes(self, sorts: Sequence[Any]) -> tuple[int, ...]:
        return tuple(map(self.size, sorts))

    def _file_table(self, symbol: Symbol) -> Table:
        inputs, sizes, dense = self.inputs, self._sizes(symbol.arguments), self.options.costs.dense_table
        result = inputs.known_size(symbol.result) if isinstance(symbol.result, Sort) else None
        key = sizes, result, dense, inputs.device, holds_floats(symbol) and inputs.float_type
        kept = self.shared.file_tables.get(symbol)
        if kept is None or kept[0] != key:
            with torch.inference_mode(False):
                kept = self.shared.file_tables[symbol] = key, tables.from_file(symbol, sizes, inputs, dense)
        return kept[1]

    def _run_networks(self, job: Job, networks: Networks) -> None:
        demands, given = job.demands(networks), dict(networks)
        for symbol in demands.whole:
            self._compute(symbol, given[symbol], None)
        for at in range(len(demands.rounds)):
            symbols, batch = job.rows(networks, at, self.faulty.intersection(job.symbols))
            found: dict[Symbol, list[tuple[Tensor, ...]]] = {}
            for symbol, columns in zip(symbols, self.run(batch), strict=True):
                found.setdefault(symbol, []).append(columns)
            for symbol, parts in found.items():
                sorts: Any = symbol.arguments[: given[symbol]]
                sizes = self._sizes(sorts)
                columns = [torch.cat(column) - sort.low for *column, sort in zip(*parts, sorts, strict=True)]
                self._compute(
                    symbol, len(sorts), Tuples.distinct(columns, sizes) if sorts and all(sizes) else None
                )

    def _compute(self, symbol: Symbol, given: int, wanted: Tuples | None) -> None:
        original, options = self.shared.lifter.original(symbol), self.options
        if symbol not in self._networks:
            sizes = self._sizes(symbol.arguments[:given])
            self._networks[symbol] = Network(
                original, self.inputs.groundings[original.name], sizes, self.inputs
            )
        network = self._networks[symbol]
        if wanted is None:
            refuse_above(
                most_rows(options.memory), math.prod(network.sizes), f"the callable for `{original.name}`"
            )
        if network.compute(wanted, None if symbol is original else partial(self._arguments, symbol, given)):
            dense = options.costs.dense_table
            self._store(
                symbol, network.table(symbol, dense, validate=options.validate, may_wait=self.may_wait)
            )

    def _arguments(self, symbol: Symbol, given: int, wanted: Tuples) -> Sequence[Tensor]:
        relation, batch = self.shared.arguments(symbol, given)
        self.tables[relation] = Table(Form("tuples"), wanted)
        columns = self.run(batch)[0]
        cells = self.cells(batch)
        finite = {name: tables.finite(table) for name, table in cells.items()}
        if all(finite[name] is table for name, table in cells.items()):
            return columns
        # A plan also computes tuples that nobody wants, and a NaN in those would reach the gradients.
        dtype = next((column.dtype for column in columns if column.is_floating_point()), torch.float32)
        clean = self.run_function(self.program(batch).run, finite, dtype)[0]
        return [
            torch.where(x == column, x, column.detach()) for x, column in zip(clean, columns, strict=True)
        ]
