"""One search for a fixed point: the planner lists the givens, and the cells that it finds become tables."""

import math
from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from nesy.errors import TooLargeError
from nesy.fixpoints.cells import Cells
from nesy.fixpoints.gradients import derived_values
from nesy.fixpoints.joining import Means
from nesy.fixpoints.keys import Array, columns_of, extent
from nesy.fixpoints.rules import Given, Rule
from nesy.fixpoints.search import Search
from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Sort, Symbol
from nesy.planner.situation import Costs, Form, most_rows
from nesy.runtime.call import Call
from nesy.runtime.fixpoints import TESTED, Fixpoint, Procedure
from nesy.runtime.sparse import worth_dense
from nesy.runtime.tables import Table

TUPLES_SHARE = 8  # a derived tuple takes this many rows of the longest list
GIVEN_SHARE = 2  # a given may be this many times as long as a derived relation


def form_of(
    symbol: Symbol, sizes: Mapping[Sort, int], inputs: Mapping[Symbol, Form], costs: Costs, logarithmic: bool
) -> Form:
    """It goes by sizes and forms, so that data never changes a plan. Dense, if an input is about as large."""

    def cells(symbol: Symbol) -> int:
        return math.prod(sizes[sort] for sort in symbol.sorts)

    whole = (cells(each) for each, form in inputs.items() if not form.keyed and form.encoding != "tuples")
    dense = len(symbol.sorts) < 2 or cells(symbol) <= costs.table_share * max(whole, default=0)
    if symbol.kind == "rel":
        return Form("mask" if dense or worth_dense(cells(symbol), 0, costs.dense_table) else "tuples")
    keyed = 0 if dense or cells(symbol) <= costs.dense_table else len(symbol.sorts)
    return Form("log_truth" if logarithmic else "truth", keyed)


def _holds(call: Call, procedure: Procedure, rule: Rule, positions: list[Array]) -> Array:
    test = procedure.tests[rule]
    call.inputs.sizes[TESTED.name] = len(positions[0])
    for column, own, sort in zip(test.columns, positions, rule.body[0].symbol.sorts, strict=True):
        call.tables[column] = Table(Form("values"), torch.from_numpy(own + sort.low).to(call.inputs.device))
    return call.run(test.batch)[0].numpy(force=True)


def _refuse(fixpoint: Fixpoint, problem: str) -> NoReturn:
    raise TooLargeError(
        f"{fixpoint.label} {problem}, which is the limit of a fixed point. Ask about fewer members, "
        "as `path(a, y)` does for one `a`, or guard its steps with a sparse relation (`nesy.tuples`). "
        "The limit on tuples grows with `memory` in `compile`."
    )


class Searching:
    def __init__(
        self,
        call: Call,
        fixpoint: Fixpoint,
        asked: Mapping[int, Tensor],
        dtype: torch.dtype = torch.float32,
        *,
        explains: bool = False,
        share: float = 1,
    ) -> None:
        """`asked` has ascending positions for some places. With `explains` it always keeps a trace.
        It gives up at this `share` of the limit on tuples."""
        self._call, self.fixpoint = copy(call), fixpoint  # with tables and sizes of its own
        self._call.tables, self._call.inputs = dict(call.tables), copy(call.inputs)
        self._call.inputs.sizes = dict(call.inputs.sizes)
        self.sizes = dict(zip(fixpoint.sorts, call.sizes(fixpoint.sorts), strict=True))
        self.procedure = fixpoint.procedure(tuple(asked))
        for at, positions in asked.items():
            limit = fixpoint.limits[at]
            self._call.tables[limit] = Table(Form("tuples"), Tuples((positions,), call.sizes(limit.sorts)))
        costs, semantics = call.options.costs, call.semantics
        most_tuples = int(share * most_rows(call.memory)) // TUPLES_SHARE
        most_work = share**2 * (costs.cpu_work if call.on_cpu else costs.gpu_work)
        means = Means(semantics.conjunction, call.inputs.device, costs, most_tuples, most_work)
        self.listings = self._listed(dtype, GIVEN_SHARE * most_tuples)
        graded = [columns[-1] for given, columns in self.listings.items() if given.factors]
        self._given = torch.cat(graded) if graded else None
        extremes = np.array([False, True])
        if self._given is not None:
            extremes = torch.tensor([semantics.false, semantics.true], dtype=self._given.dtype).numpy()
        cells = Cells(extremes, traced=explains or (not fixpoint.crisp and torch.is_grad_enabled()))
        test, refuse = partial(_holds, self._call, self.procedure), partial(_refuse, fixpoint)
        self.search = Search(self.procedure.rules, self.sizes, cells, means, test, refuse)
        with torch.no_grad():
            self._give(graded=False)
            self._crisp_cells = cells.count
            self._give(graded=True)
            self.search.run()

    def _listed(self, dtype: torch.dtype, most: int) -> dict[Given, tuple[Tensor, ...]]:
        givens = self.procedure.rules.givens
        for given in givens:
            if not given.conjuncts and extent(given.variables, self.sizes) > most:
                _refuse(
                    self.fixpoint, f"has a part without a guard that ranges over more than {most:,} tuples"
                )
        return dict(zip(givens, self._call.run(self.procedure.givens, dtype), strict=True))

    def _give(self, graded: bool) -> None:
        for given, columns in self.listings.items():
            if bool(given.factors) == graded:
                arrays = [column.numpy(force=True) for column in columns]
                positions = [arrays[given.variables.index(v)] - v.sort.low for v in given.kept]
                atom, repeats = self.procedure.rules.givens[given], given.kept != given.variables
                self.search.give(atom, positions, len(arrays[0]), arrays[-1] if graded else None, repeats)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._call.inputs.device)

    def tables(self) -> dict[Symbol, Table]:
        call, cells, values = self._call, self.search.cells, None
        if self._given is not None:
            values = derived_values(cells, self._crisp_cells, self._given, call.semantics.conjunction)
        inputs = {symbol: call.tables[symbol].form for symbol in self.fixpoint.inputs}
        setting = self.sizes, inputs, call.options.costs, call.semantics.logarithmic
        return {s: self._table(s, form_of(s, *setting), values) for s in self.fixpoint.bodies}

    def _table(self, symbol: Symbol, form: Form, derived: Tensor | None) -> Table:
        cells, sizes = self.search.cells, self._call.sizes(symbol.sorts)
        members, sparse = self.search.relations[symbol].members(), form.keyed or form.encoding == "tuples"
        members = members[cells.keys[members].argsort(kind="stable")] if sparse else members
        keys = cells.keys[members]
        if derived is None:
            values = self._tensor(cells.values[members])
        else:
            values = derived.index_select(0, self._tensor(members - (cells.count - len(derived))))
        false = values.new_full((1,), cells.false.item())
        if not sparse:
            return Table(
                form, false.repeat(math.prod(sizes)).index_copy(0, self._tensor(keys), values).view(sizes)
            )
        parameters: Any = self.fixpoint.bodies[symbol][0]
        tuples = Tuples(tuple(map(self._tensor, columns_of(keys, parameters, self.sizes))), sizes)
        return Table(form, SparseTable(tuples, torch.cat([values, false])) if form.keyed else tuples)
