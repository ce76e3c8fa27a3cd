"""Outputs that are planned together, with their plans."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from nesy.analysis.faults import Faults
from nesy.analysis.hiding import hider
from nesy.batching.families import Family, families
from nesy.batching.shapes import Shapes
from nesy.codegen.program import Program
from nesy.collector import collector_paused
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.logic.tree import Apply, Atom, Cast, Compare, Formula, Node, Param, Size, Twin, Var, walk
from nesy.normal.nodes import Count, Output, Rows, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.planner.driver import plan
from nesy.planner.situation import Costs, Situation
from nesy.recursion import deep_recursion
from nesy.runtime.bounds import Bounds

MOST_PLANS = 128

Alike = Literal["apart", "grouped", "joined"]
Normalize = Callable[[Any, Normalizer], Node]


def mentioned(nodes: Iterable[Node]) -> tuple[tuple[Symbol, ...], tuple[Sort, ...]]:
    """The symbols that nodes read, and the sorts whose sizes they need."""
    parts = list(nodes)
    symbols = tuple(dict.fromkeys(part.symbol for part in parts if isinstance(part, Atom | Apply)))
    sorts = [part.sort for part in parts if isinstance(part, Var | Size | Cast | Twin)]
    sorts += [sort for symbol in symbols for sort in symbol.sorts]
    return symbols, tuple(dict.fromkeys(sorts))


def window_params(parts: Iterable[Node]) -> tuple[str, ...]:
    """The `Int` params in inequalities between variables. One may be the width of a window."""
    bounds = (p for p in parts if isinstance(p, Compare) and p.operator[0] in "<>" and len(p.free) > 1)
    return tuple({p.name: None for p in walk(*bounds) if isinstance(p, Param) and p.type is Numeric.INT})


def normalized(node: Node, normalizer: Normalizer) -> Any:
    match node:
        case Formula():
            return normalizer.positive(node)
        case Tabulated(variables, inner):
            return Tabulated(variables, normalized(inner, normalizer))
        case Count(variables, conjuncts):
            return Count(variables, normalizer.conjuncts(*conjuncts))
        case Rows(variables, conjuncts, terms):
            return Rows(
                variables,
                normalizer.conjuncts(*conjuncts),
                tuple(normalized(term, normalizer) for term in terms),
            )
    return node


class Batch:
    """A plan gives one result for each output, unless there are many, and those `alike` may be merged.
    It then gives one for each of its sections, or, if they are "joined", only one vector of them all."""

    def __init__(
        self, outputs: Sequence[Output], normalize: Normalize = normalized, alike: Alike = "apart"
    ) -> None:
        self.outputs, self._normalize, self._alike = outputs, normalize, alike
        parts = list(walk(*(output.node for output in outputs)))
        self.symbols, self.sorts = mentioned(parts)
        self.widths = window_params(parts)
        self.programs: dict[Hashable, Program] = {}
        self._hiding: dict[Faults, Batch] = {}
        self.bounds = Bounds()
        self._normal, self._shapes = cache(self._in_normal_form), cache(Shapes)

    @deep_recursion()
    def hiding(self, faults: Faults) -> "Batch":
        """The batch whose runs are simply true or false where they hide one of these faults."""
        if faults not in self._hiding:
            hide = hider(faults)
            outputs = [replace(output, node=hide(output.node)) for output in self.outputs]
            self._hiding[faults] = (
                self if outputs == list(self.outputs) else Batch(outputs, self._normalize, self._alike)
            )
        return self._hiding[faults]

    def _in_normal_form(self, normalizer: Normalizer) -> list[Output]:
        return [Output(o.name, self._normalize(o.node, normalizer), o.label) for o in self.outputs]

    def pools(self, costs: Costs) -> bool:
        return self._alike == "joined" and not self.merges(costs)

    def merges(self, costs: Costs) -> bool:
        return self._alike != "apart" and len(self.outputs) >= costs.many

    @deep_recursion()
    @collector_paused()
    def families(self, normalizer: Normalizer, situation: Situation) -> list[Family]:
        sparse = frozenset(symbol for symbol, form in situation.forms.items() if form.encoding == "tuples")
        shapes = self._shapes(normalizer, sparse, situation.costs.many)
        return families(self._normal(normalizer), shapes, situation, self.merges(situation.costs))

    @deep_recursion()
    def plan(self, normalizer: Normalizer, situation: Situation) -> Program:
        outputs = [family.output(self.outputs) for family in self.families(normalizer, situation)]
        joins = self._alike == "joined" and self.merges(situation.costs)
        return Program(plan(outputs, normalizer, situation, joins))

    def keep(self, key: Hashable, program: Program) -> None:
        self.programs[key] = program
        for old in list(self.programs)[:-MOST_PLANS]:
            self.programs.pop(old, None)  # another thread may have been quicker
