"""Formulas with all that must happen before they run: their networks' demands, and the check for faults.

That depends only on the formulas and on the kinds of grounding, so it is worked out once.
"""

from collections.abc import Hashable, Sequence
from functools import cache, cached_property
from typing import Any

from nesy.analysis.demands import Demands, demands
from nesy.analysis.faults import NO_SUSPECTS, Suspects, evident_faults
from nesy.analysis.magnitudes import Computed, Magnitudes
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import TRUE, Cast, Not, Param, Quantifier, walk
from nesy.normal.nodes import Output, Rows, Tabulated
from nesy.planner.situation import holds_floats
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch, Normalize, mentioned, normalized
from nesy.runtime.shared import Shared

Networks = tuple[tuple[Symbol, int], ...]  # each callable symbol, with how many arguments it is given


def closed(node: Any) -> Any:
    if isinstance(node, Tabulated):
        body: Any = node.node  # a term too: only what it reads matters
        return Quantifier("exists", node.variables, TRUE, body, None, None)
    return node


class Job:
    """Outputs are closed formulas, or `Tabulated`."""

    @deep_recursion()
    def __init__(
        self,
        outputs: Sequence[Output],
        shared: Shared,
        diagonals: Sequence[tuple[str, Sort, Sort]] = (),
        normalize: Normalize = normalized,
    ) -> None:
        self.shared, self.diagonals = shared, diagonals
        self.outputs = [Output(output.name, shared.lifter(output.node), output.label) for output in outputs]
        self.batch = Batch(self.outputs, normalize)
        parts = shared.lifter.parts(output.node for output in self.outputs)
        self.symbols, self.sorts = mentioned(parts)
        preds = [symbol for symbol in self.symbols if symbol.kind == "pred"]
        self.floats = preds or list(filter(holds_floats, self.symbols))  # they decide the result's type
        casts = [part for part in parts if isinstance(part, Cast)]
        self.may_fail = any(map(evident_faults, parts))
        self.computes = any(isinstance(part, Computed) for part in parts)
        self.whole_params = frozenset(part.name for part in walk(*casts) if isinstance(part, Param))
        self.settings = [
            (setting.name, key, output.label)
            for output in outputs
            for part in walk(output.node)
            if isinstance(part, Quantifier)
            for key, setting in (("p", part.p), ("alpha", part.alpha), ("sample", part.sample))
            if isinstance(setting, Param)
        ]
        self.verdict: tuple[Hashable, bool] | None = None  # of the last check that read no table
        self.demands = cache(self._demands)
        self.rows = cache(self._rows)
        self.check = cache(self._check)

    @cached_property
    @deep_recursion()
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(self.shared.lifter.parts(output.node for output in self.outputs))

    @deep_recursion()
    def _demands(self, networks: Networks, decides: bool) -> Demands:
        roots = (closed(output.node) for output in self.outputs)
        return demands(roots, dict(networks), self.shared.lifter, decides)

    @deep_recursion()
    def _rows(self, demanded: Demands, at: int, faulty: frozenset[Symbol]) -> tuple[list[Symbol], Batch]:
        """The arguments at which one round's atoms are read, and the symbol of each."""
        faults, original = self.shared.faults(faulty), self.shared.lifter.original
        found = {}
        for symbol, rows, sound in demanded.rounds[at]:
            conjuncts = (*faults.relaxed(rows.conjuncts), *map(Not, faults.among(sound)))
            found[symbol, Rows(rows.variables, conjuncts, rows.terms)] = f"`{original(symbol).name}`"
        outputs = [Output("rows", rows, label) for (_, rows), label in found.items()]
        return [symbol for symbol, _ in found], Batch(outputs)

    @deep_recursion()
    def _check(
        self, faulty: frozenset[Symbol], suspects: Suspects = NO_SUSPECTS, tables_shield: bool = True
    ) -> tuple[list[int], Batch]:
        """The outputs that could read something wrong, and whether each does."""
        anywhere = self.shared.faults(faulty, suspects, tables_shield).anywhere
        found = {at: fault for at, o in enumerate(self.outputs) if (fault := anywhere(closed(o.node)))}
        return list(found), Batch(
            [Output("faulty", fault, self.outputs[at].label) for at, fault in found.items()]
        )
