"""The plans of a call that is not made. What it is not given is assumed."""

import math

from torch import Tensor

from nesy.analysis.draws import ONE, Draw
from nesy.logic.symbols import Numeric, Symbol
from nesy.planner.plan import Section
from nesy.planner.situation import Form, Situation
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.drawing import size_of
from nesy.runtime.jobs import Job
from nesy.runtime.preparing import networks_of, requests_of
from nesy.runtime.searching import form_of
from nesy.runtime.sparse import USUAL_WIDTH, holds_rows_densely, worth_dense
from nesy.runtime.tables import encoding_of

USUAL_SIZE = 64


class Assumptions:
    """Open sorts have 64 members, and a `pred` is a tensor of truths."""

    def __init__(self, call: Call, job: Job) -> None:
        self._call = call
        self.sizes = {
            s: USUAL_SIZE if (size := call.inputs.known_size(s)) is None else size for s in job.sorts
        }
        self.forms = {symbol: self._form(symbol) for symbol in job.symbols}
        for draw in job.draws:
            self._add_draw(draw)
        self._add_recursive(job)
        self.rows: dict[Symbol, list[Section]] = {}  # that list the tuples for each callable
        given = networks_of(call, job) | (requests := requests_of(job))
        demands = job.demands(tuple(given.items()), call.normalizer.crisp_decides)
        for at in range(len(demands.rounds)):
            symbols, batch = job.rows(demands, at, frozenset())
            for section in batch.plan(call.normalizer, self.situation(batch)).sections:
                if (symbol := symbols[section.members[0]]) not in requests:
                    self.rows.setdefault(symbol, []).append(section)
            for symbol in self.rows.keys() & symbols:
                sizes, rows = (
                    [self.sizes[sort] for sort in symbol.sorts],
                    sum(s.rows for s in self.rows[symbol]),
                )
                dense = holds_rows_densely(symbol, sizes, given[symbol], rows, call.options.costs)
                keyed = 0 if dense or not all(sizes[: given[symbol]]) else given[symbol]
                self.forms[symbol] = self.forms[symbol]._replace(keyed=keyed)
            self._add_recursive(job)

    def _add_draw(self, draw: Draw) -> None:
        own, outer = ([self.sizes[v.sort] for v in vs] for vs in (draw.source.variables, draw.outer))
        rows = min(size_of(self._call, draw), math.prod(own)) * max(outer, default=1)
        self.sizes |= {ONE: 1, draw.rows.row.sort: rows}
        self.forms |= {symbol: Form("values" if symbol.result else "tuples") for symbol in draw.symbols}

    def _add_recursive(self, job: Job) -> None:
        costs, logarithmic = self._call.options.costs, self._call.semantics.logarithmic
        for fixpoint in job.fixpoints:
            inputs = {symbol: self.forms[symbol] for symbol in fixpoint.inputs}
            self.forms |= {s: form_of(s, self.sizes, inputs, costs, logarithmic) for s in fixpoint.bodies}
            self.forms |= dict.fromkeys(fixpoint.limits, Form("tuples"))

    def situation(self, batch: Batch) -> Situation:
        sizes, forms = [self.sizes[sort] for sort in batch.sorts], [self.forms[s] for s in batch.symbols]
        return self._call.situation(batch, sizes, forms)

    def _form(self, symbol: Symbol) -> Form:
        call = self._call
        grounding = call.inputs.groundings.get(call.shared.lifter.original(symbol).name)
        width = USUAL_WIDTH if symbol.result is Numeric.VECTOR else 1
        if grounding is not None:
            if width > 1 and isinstance(grounding.source, Tensor):
                width = grounding.source.shape[-1]
            return Form(encoding_of(symbol, grounding.wrapper), 0, width)
        cells = math.prod(self.sizes[sort] for sort in symbol.sorts)
        if symbol.table is None or worth_dense(cells, len(symbol.table), call.options.costs.dense_table):
            return Form(encoding_of(symbol, None), 0, width)
        return Form("tuples") if symbol.kind == "rel" else Form("values", len(symbol.arguments))
