"""Formulas with all that must happen before they run: their networks' demands, and the check for faults.

That depends only on the formulas and on the kinds of grounding, so it is worked out once.
"""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import cache, cached_property
from typing import Any, TypeVar

from nesy.analysis.demands import Demands, demands
from nesy.analysis.draws import ListSort
from nesy.analysis.faults import NO_SUSPECTS, Suspects, evident_faults
from nesy.analysis.magnitudes import Computed, Magnitudes
from nesy.logic.classical import classical_reader
from nesy.logic.groups import groups
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import (
    FALSE,
    TRUE,
    Atom,
    Cast,
    LearnedCount,
    Node,
    Not,
    Param,
    Quantifier,
    Soft,
    Term,
    Var,
    walk,
)
from nesy.normal.nodes import Output, Rows, Tabulated
from nesy.planner.situation import holds_floats
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Alike, Batch, Normalize, mentioned, normalized
from nesy.runtime.fixpoints import Asking, Fixpoint
from nesy.runtime.shared import Shared

T = TypeVar("T")
Networks = tuple[tuple[Symbol, int], ...]  # each callable symbol, with how many arguments it is given


def closed(node: Any) -> Any:
    if isinstance(node, Tabulated):
        body: Any = node.node  # a term too: only what it reads matters
        return Quantifier("exists", node.variables, TRUE, body, None, None)
    return node


def _fixpoints(parts: Sequence[Node], shared: Shared) -> list[Fixpoint]:
    uses = (part for part in parts if isinstance(part, Atom) and part.symbol.recursion)
    return list(map(shared.fixpoint, groups(*uses)))


def _first_of_each(items: Sequence[T], key: Callable[[T], Hashable]) -> list[T]:
    """So that a call checks it once, however many axioms have it."""
    found: dict[Hashable, T] = {}
    for item in items:
        found.setdefault(key(item), item)
    return list(found.values())


def _params_computed_with(terms: Sequence[Term]) -> frozenset[str]:
    """Not those that are only compared, in the condition of an `if` or the guard of a total."""
    found, pending = set(terms), list(terms)
    while pending:
        operands = {child for child in pending.pop().children if isinstance(child, Term)} - found
        found |= operands
        pending += operands
    return frozenset(term.name for term in found if isinstance(term, Param))


class Job:
    """Outputs are closed formulas, or `Tabulated`."""

    @deep_recursion()
    def __init__(
        self,
        outputs: Sequence[Output],
        shared: Shared,
        diagonals: Sequence[tuple[str, Sort, Sort]] = (),
        normalize: Normalize = normalized,
        alike: Alike = "apart",
    ) -> None:
        self.shared = shared
        self.diagonals = _first_of_each(diagonals, lambda diagonal: diagonal[1:])
        self.outputs = [Output(o.name, shared.sampler(shared.lifter(o.node)), o.label) for o in outputs]
        self.batch = Batch(self.outputs, normalize, alike)
        parts = shared.lifter.parts(output.node for output in self.outputs)
        self.draws = [
            draw for part in parts if isinstance(part, Var) and (draw := shared.lifter.draws.get(part))
        ]
        (symbols, sorts), drawn = mentioned(parts), {s for draw in self.draws for s in draw.symbols}
        self.symbols = tuple(s for s in symbols if not (s.recursion or s in drawn))  # that need a grounding
        self.sorts = tuple(sort for sort in sorts if not isinstance(sort, ListSort))
        self.fixpoints = _fixpoints(parts, shared)
        self._bodies = [output for fixpoint in self.fixpoints for output in fixpoint.outputs]
        self.checked = self.outputs + self._bodies
        preds = [symbol for symbol in self.symbols if symbol.kind == "pred"]
        self.floats = preds or list(filter(holds_floats, self.symbols))  # they decide the result's type
        casts = [part for part in parts if isinstance(part, Cast)]
        self.may_fail = any(map(evident_faults, parts))
        self.computes = any(isinstance(part, Computed) for part in parts)
        self.grades = any(isinstance(part, Soft | LearnedCount) for part in parts)
        self.whole_params = _params_computed_with(casts)
        settings = [
            (setting.name, key, output.label)
            for output in (*outputs, *self._bodies)
            for part in walk(output.node)
            if isinstance(part, Quantifier)
            for key, setting in (("p", part.p), ("alpha", part.alpha), ("sample", part.sample))
            if isinstance(setting, Param)
        ]
        self.settings = _first_of_each(settings, lambda setting: setting[:2])
        self.verdict: tuple[Hashable, bool] | None = None  # of the last check that read no table
        self.demands = cache(self._demands)
        self.rows = cache(self._rows)
        self.check = cache(self._check)
        self.behind = cache(self._behind)
        self.asking = cache(self._asking)
        self.resting_on = cache(self._resting_on)

    @cached_property
    @deep_recursion()
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(self.shared.lifter.parts(output.node for output in self.outputs))

    @cached_property
    @deep_recursion()
    def classical(self) -> "Job":
        """Its outputs as crisp formulas, for a report."""
        read = classical_reader(self.shared.lifter)
        return Job([Output(each.name, read(each.node), each.label) for each in self.outputs], self.shared)

    def before_last_group(self) -> tuple["Job", Fixpoint]:
        """For the query of a recursive def: a job that prepares all that the def reads."""
        job = copy(self)
        *job.fixpoints, last = self.fixpoints
        return job, last

    @deep_recursion()
    def _demands(self, networks: Networks, decides: bool) -> Demands:
        return demands(self._roots(), dict(networks), self.shared.lifter, decides)

    def _roots(self) -> list[Node]:
        """Each after the recursive defs that it uses."""
        return [closed(output.node) for output in (*self._bodies, *self.outputs)]

    @deep_recursion()
    def _behind(self, symbols: tuple[Symbol, ...]) -> list[Fixpoint]:
        """The groups that these symbols rest on: as recursive defs, or by the arguments of lifted ones."""
        return _fixpoints(self.shared.lifter.parts(Atom(symbol, ()) for symbol in symbols), self.shared)

    @deep_recursion()
    def _asking(self, fixpoint: Fixpoint, callables: frozenset[str], decides: bool) -> Asking:
        return fixpoint.asking(self._roots(), callables, self.shared.lifter, decides)

    @deep_recursion()
    def _resting_on(self, at: int) -> list[int]:
        """The outputs that a fault spoils, if it is in that one of `checked`."""
        if at < len(self.outputs):
            return [at]
        (fixpoint,) = (each for each in self.fixpoints if self.checked[at] in each.outputs)
        used = (_fixpoints(self.shared.lifter.parts([output.node]), self.shared) for output in self.outputs)
        return [output for output, fixpoints in enumerate(used) if fixpoint in fixpoints]

    @deep_recursion()
    def _rows(self, demanded: Demands, at: int, faulty: frozenset[Symbol]) -> tuple[list[Symbol], Batch]:
        """The arguments at which one round's atoms are read, and the symbol of each."""
        faults, original = self.shared.faults(faulty), self.shared.lifter.original
        found = {}
        for symbol, rows, sound in demanded.rounds[at]:
            conjuncts = (*faults.relaxed(rows.conjuncts), *map(Not, faults.among(sound)))
            found[symbol, Rows(rows.variables, conjuncts, rows.terms)] = f"`{original(symbol).name}`"
        outputs = [Output(symbol.name, rows, label) for (symbol, rows), label in found.items()]
        return [symbol for symbol, _ in found], Batch(outputs, alike="grouped")

    @deep_recursion()
    def _check(
        self,
        faulty: frozenset[Symbol],
        suspects: Suspects = NO_SUSPECTS,
        tables_shield: bool = True,
        joined: bool = False,
    ) -> tuple[list[int], Batch]:
        """Those of `checked` that could read something wrong, and whether each does. To be `joined` as
        the outputs are, the batch has them all."""
        anywhere = self.shared.faults(faulty, suspects, tables_shield).anywhere
        found = {at: fault for at, o in enumerate(self.checked) if (fault := anywhere(closed(o.node)))}
        if joined and found:
            found = {at: found.get(at, FALSE) for at in range(len(self.checked))}
        outputs = [Output("faulty", fault, self.checked[at].label) for at, fault in found.items()]
        return list(found), Batch(outputs, alike="joined" if joined else "apart")
