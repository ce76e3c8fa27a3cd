"""A finished call as plain data, for pickling: its tables, without graphs, callables or individuals."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import torch
from torch import Tensor

from nesy.errors import GroundingError
from nesy.kernels.basics import CPU
from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Symbol
from nesy.runtime.call import Call, Options
from nesy.runtime.compiled import Compiled
from nesy.runtime.fixpoints import Solution
from nesy.runtime.groundings import Grounding
from nesy.runtime.jobs import Job
from nesy.runtime.networks import ByValue, Network
from nesy.runtime.tables import Table
from nesy.semantics import Semantics


@dataclass(frozen=True)
class _LeftBehind:
    name: str

    def __call__(self, *arguments: Tensor) -> NoReturn:
        raise GroundingError(
            f"the query needs more of `{self.name}` than the call read, and a pickled result has only that. "
            "Use `theory.query`, or query before pickling."
        )


def _own(cells: Any) -> Any:
    """A copy, since a view would be pickled with all of its base."""
    if isinstance(cells, SparseTable):
        return SparseTable(cells.tuples, _own(cells.values))
    return cells.detach().clone() if isinstance(cells, Tensor) else cells


def _stored(job: Job) -> list[Symbol]:
    return [*job.symbols, *(symbol for draw in job.draws for symbol in draw.symbols)]


@dataclass(frozen=True)
class PackedCall:
    """By name, since an unpickled theory makes its own lifted symbols."""

    given: dict[str, Any]
    sizes: dict[str, int]
    tables: dict[str, Table]
    rows: dict[str, tuple[tuple[int, ...], Tuples | None, Tensor | None]]  # of each network
    solutions: dict[str, tuple[Solution, list[Table]]]  # by each group's first def
    semantics: Semantics
    options: Options
    float_type: torch.dtype

    @classmethod
    def of(cls, call: Call) -> "PackedCall":
        inputs, tables = call.inputs, {}
        for symbol in _stored(call.compiled.job):
            table = call.tables[symbol]
            tables[symbol.name] = replace(table, cells=_own(table.cells), given=_own(table.given))
        given: dict[str, Any] = dict(inputs.params)
        for name, grounding in inputs.groundings.items():
            wrapper, source = grounding.wrapper, grounding.source
            if callable(source):
                given[name] = Grounding(wrapper, _LeftBehind(name))
            elif name in tables:
                given[name] = Grounding(wrapper, _own(source) if wrapper == "tuples" else tables[name].cells)
            else:
                stale = call.snapshot.changed(name)
                given[name] = _LeftBehind(name) if stale else Grounding(wrapper, _own(source))
        rows = {s.name: (n.sizes, n.computed, _own(n.values)) for s, n in call.networks.items()}
        solutions = {
            fixpoint.first.name: (
                replace(solution, tables={}),
                [replace(table, cells=_own(table.cells)) for table in solution.tables.values()],
            )
            for fixpoint in call.compiled.job.fixpoints
            if (solution := call.solutions.get(fixpoint.group))
        }
        return cls(
            given,
            dict(inputs.sizes),
            tables,
            rows,
            solutions,
            call.semantics,
            call.options,
            inputs.float_type,
        )

    def unpacked(self, compiled: Compiled, device: torch.device) -> Call:
        call = Call(compiled, self.given, self.semantics, self.options)
        inputs, call.on_cpu = call.inputs, device == CPU
        inputs.float_type, inputs.device = self.float_type, CPU if call.on_cpu else device
        inputs.sizes |= self.sizes
        for symbol in _stored(compiled.job):
            call.store(symbol, self.tables[symbol.name])
            if symbol.name in self.rows:
                original = compiled.shared.lifter.original(symbol)
                sizes, computed, values = self.rows[symbol.name]
                grounding = inputs.groundings[original.name]
                network = Network(original, grounding, sizes, inputs, ByValue(), call.snapshot)
                network.computed, network.values, call.networks[symbol] = computed, values, network
        for fixpoint in compiled.job.fixpoints:
            if fixpoint.first.name in self.solutions:
                solution, tables = self.solutions[fixpoint.first.name]
                call.store_solution(
                    fixpoint.group, replace(solution, tables=dict(zip(fixpoint.bodies, tables, strict=True)))
                )
        return call
