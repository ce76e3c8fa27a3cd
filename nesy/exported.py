"""The theory in a module that `nesy compile --emit python` wrote."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from nesy.knowledge import parse
from nesy.logic.tree import Atom, Not, Truth
from nesy.normal.nodes import Output, Tabulated
from nesy.planner.lookups import ready_name
from nesy.planner.situation import Form
from nesy.reporting.export import exported_batch
from nesy.result import Result
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled, whole_table
from nesy.runtime.deriving import derive
from nesy.runtime.evaluation import evaluate
from nesy.runtime.tables import Table
from nesy.semantics import Semantics
from nesy.theory import Theory


class ExportedTheory(Theory):
    """Evaluates its axioms with the module's `run`. Its semantics may change only in its settings."""

    def __init__(
        self, text: str, semantics: Semantics, axioms: Sequence[str], run: Callable[..., Any]
    ) -> None:
        super().__init__(parse(text), semantics, only=axioms)
        self.run, self._structure = run, semantics.structure
        outputs = []
        batch, self._marks = exported_batch(self._compiled.job, self._compiled.settled(semantics)[1])
        for symbol in batch.symbols:
            table = whole_table(symbol)
            nodes = {symbol.name: table.node}
            if symbol.kind == "pred" and isinstance(table.node, Atom):
                nodes[ready_name(symbol, negated=True, as_term=False)] = Not(table.node)
                nodes[ready_name(symbol, negated=False, as_term=True)] = Truth(table.node)
            label = f"`{symbol.name}`"
            outputs += [Output(name, Tabulated(table.variables, node), label) for name, node in nodes.items()]
        self._tables = Batch(outputs, lambda table, _: table)

    def _sampled(self) -> Compiled:
        """The module's code takes every tuple."""
        return self._compiled

    def _result(self, call: Call) -> Result:
        if self.semantics.structure != self._structure:
            raise ValueError(f"this module was not compiled for {self.semantics!r}: compile it again")

        def run(_: Batch, dtype: torch.dtype) -> list[Tensor]:
            for symbol, mark in self._marks.items():
                nowhere = torch.tensor(False, device=call.inputs.device).expand(call.sizes(symbol.sorts))
                call.tables.setdefault(mark, Table(Form("mask"), nowhere))
            derive(call, self._compiled.job)
            values = call.run_function(call.program(self._tables).run, call.cells(self._tables), dtype)
            tables = {output.name: value for output, value in zip(self._tables.outputs, values, strict=True)}
            return call.run_function(self.run, tables, dtype)

        return Result(call, evaluate(call, self._compiled.job, run))
