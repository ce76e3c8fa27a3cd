"""The tables of one call, and running plans on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from nesy.analysis.faults import NO_SUSPECTS
from nesy.codegen.program import Program
from nesy.kernels.basics import CPU
from nesy.kernels.waiting import Waiting, waiting_for
from nesy.logic.symbols import Numeric, Recursion, Sort, Symbol
from nesy.planner.situation import DEFAULT_MEMORY, Costs, Form, Situation, size_bound
from nesy.runtime.batches import Batch
from nesy.runtime.compiled import Compiled
from nesy.runtime.fixpoints import Solution
from nesy.runtime.inputs import Inputs, wrong
from nesy.runtime.jobs import Job
from nesy.runtime.networks import ByValue, Network
from nesy.runtime.snapshots import Snapshot
from nesy.runtime.tables import Table
from nesy.runtime.validation import Checking
from nesy.runtime.vectors import check_widths
from nesy.semantics import Semantics


@dataclass(frozen=True, eq=False)
class Options:
    validate: bool
    memory: int | None
    costs: Costs


@cache
def default_memory(device: torch.device) -> int:
    """On a GPU a sixteenth of its memory: small chunks would leave it waiting for Python."""
    whole = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    return max(DEFAULT_MEMORY, whole // 16)


class Call:
    def __init__(
        self, compiled: Compiled, given: Mapping[str, Any], semantics: Semantics, options: Options
    ) -> None:
        self.inputs = Inputs(compiled.declarations, given)
        self.compiled, self.shared, self.options = compiled, compiled.shared, options
        self.semantics, self.normalizer = compiled.settled(semantics)
        self.on_cpu = self.inputs.device is CPU and not options.costs.as_device
        self.waiting = waiting_for(self.on_cpu, options.validate)
        self.checking = Checking(options.validate, self.waiting)
        self.memory = options.memory or default_memory(self.inputs.device)
        self.tables: dict[Symbol, Table] = {}
        self.saturated = False
        self.faulty: frozenset[Symbol] = frozenset()
        self.suspects = NO_SUSPECTS
        self.checked_later = False  # by a compiled graph, after its plan
        self.replayed = False  # its networks have run already, and cannot run on other rows
        self.spoiled: dict[int, torch.Tensor] = {}  # what the check for faults found
        self.snapshot = Snapshot()
        self.integers: dict[Symbol, ByValue] = {}
        self.networks: dict[Symbol, Network] = {}
        self.solutions: dict[Recursion, Solution] = {}
        self.planned: tuple[Batch, Program] | None = None  # by an earlier, sound call of these shapes
        self._types: dict[Job, torch.dtype] = {}

    def size(self, sort: Sort) -> int:
        size = self.inputs.known_size(sort)
        if size is None:
            remedy = f"Pass `{sort.name}=` a size or its individuals."
            raise wrong(sort, f"has no size: no table shows it. {remedy}")
        return size

    def sizes(self, sorts: Sequence[Sort]) -> tuple[int, ...]:
        return tuple(map(self.size, sorts))

    def result_type(self, job: Job) -> torch.dtype:
        """That of the predicates, else of the functions; float32 for half types."""
        if job not in self._types:
            wide = torch.float64 in [self.tables[symbol].values.dtype for symbol in job.floats]
            usual = torch.float32 if job.floats else self.inputs.float_type
            self._types[job] = torch.float64 if wide else usual
        return self._types[job]

    def _circumstances(self, batch: Batch, sizes: Iterable[int], forms: Iterable[Form]) -> tuple[Any, ...]:
        params = self.inputs.params
        widths = [size_bound(None, int(min(abs(params[name]), 1 << 62))) for name in batch.widths]
        bounds = batch.bounds(batch.sorts, (*map(size_bound, batch.sorts, sizes), *widths))
        return bounds, tuple(forms), self.inputs.fractional

    def situation(self, batch: Batch, sizes: Iterable[int], forms: Iterable[Form]) -> Situation:
        """What the batch is planned for, in a call and in `explain` alike."""
        bounds, forms, fractional = self._circumstances(batch, sizes, forms)
        return Situation(
            dict(zip(batch.sorts, bounds, strict=False)),
            dict(zip(batch.symbols, forms, strict=True)),
            self.options.costs,
            self.memory,
            self.on_cpu,
            self.waiting,
            fractional,
            dict(zip(batch.widths, bounds[len(batch.sorts) :], strict=True)),
            self.waiting is Waiting.FREE and batch.pools(self.options.costs),
        )

    def shielded(self, batch: Batch) -> Batch:
        """What is evaluated for a batch, given the faults that this call may hide."""
        if self.normalizer.crisp_decides:
            return batch
        return batch.hiding(self.shared.faults(self.faulty, self.suspects))

    def given(self, batch: Batch) -> tuple[Batch, Sequence[int], Sequence[Form]]:
        """What is evaluated for a batch, with its sizes and the forms of its tables."""
        batch = self.shielded(batch)
        return batch, self.sizes(batch.sorts), [self.tables[symbol].form for symbol in batch.symbols]

    def program(self, batch: Batch) -> Program:
        if self.planned and self.planned[0] is batch and not (self.faulty or self.suspects):
            return self.planned[1]
        batch, _, _ = given = self.given(batch)
        key = self.normalizer, self.options, self.inputs.device, self.waiting, self._circumstances(*given)
        if program := batch.programs.get(key):
            return program
        self._check_widths(batch)
        program = batch.plan(self.normalizer, self.situation(*given))
        program.move(self.inputs.device)
        batch.keep(key, program)
        return program

    def _check_widths(self, batch: Batch) -> None:
        """Once per plan, since the widths are part of its key. A network without rows may show none."""
        idle = {
            s for s, network in self.networks.items() if network.values is None or not len(network.values)
        }
        vectors = (s for s in batch.symbols if s.result is Numeric.VECTOR and s not in idle)
        if widths := {symbol: self.tables[symbol].form.width for symbol in vectors}:
            check_widths((output.node for output in batch.outputs), widths, self.shared.lifter)

    def run(
        self, batch: Batch, dtype: torch.dtype = torch.float32, program: Program | None = None
    ) -> list[Any]:
        """Evaluates a batch whose tables are ready, in `dtype` or wider."""
        program = program or self.program(batch)
        if self.saturated and self.on_cpu and program.largest <= self.options.costs.precise:
            dtype = torch.float64
        return self.run_function(program.run, self.cells(batch), dtype)

    def cells(self, batch: Batch) -> dict[str, Any]:
        return {symbol.name: self.tables[symbol].cells for symbol in self.shielded(batch).symbols}

    def run_function(self, function: Any, cells: Mapping[str, Any], dtype: torch.dtype) -> list[Any]:
        inputs = self.inputs
        kind = "cpu" if self.on_cpu else inputs.device.type
        if (self.on_cpu or torch.amp.is_autocast_available(kind)) and torch.is_autocast_enabled(kind):
            with torch.autocast(kind, enabled=False):
                return self.run_function(function, cells, dtype)
        return self.waiting.run(
            function, cells, inputs.sizes, inputs.params, self.semantics, dtype, inputs.device
        )

    def store(self, symbol: Symbol, table: Table, given: torch.Tensor | None = None) -> None:
        self.tables[symbol] = table
        if given is not None and table.cells is given:
            self.snapshot.keep(symbol.name, table.cells)
        self.saturated |= symbol.kind == "pred" and not table.mild
        if table.faulty is not None:
            self.faulty |= {symbol}
            self.tables[self.shared.mark(symbol)] = Table(Form("mask", table.form.keyed), table.faulty)

    def store_solution(self, group: Recursion, solution: Solution) -> None:
        self.tables.update(solution.tables)
        self.solutions[group] = solution
