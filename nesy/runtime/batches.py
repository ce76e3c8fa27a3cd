"""Outputs that are planned together, with their plans."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from nesy.analysis.faults import Faults
from nesy.analysis.hiding import hider
from nesy.codegen.program import Program
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.logic.tree import Apply, Atom, Cast, Compare, Formula, Node, Param, Size, Twin, Var, walk
from nesy.normal.nodes import Count, Output, Rows, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.planner.driver import plan
from nesy.planner.situation import Situation
from nesy.recursion import deep_recursion

MOST_PLANS = 64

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
    def __init__(self, outputs: Sequence[Output], normalize: Normalize = normalized) -> None:
        self.outputs, self._normalize = outputs, normalize
        parts = list(walk(*(output.node for output in outputs)))
        self.symbols, self.sorts = mentioned(parts)
        self.widths = window_params(parts)
        self.programs: dict[Hashable, Program] = {}
        self._hiding: dict[Faults, Batch] = {}

    @deep_recursion()
    def hiding(self, faults: Faults) -> "Batch":
        """The batch whose runs are simply true or false where they hide one of these faults."""
        if faults not in self._hiding:
            hide = hider(faults)
            outputs = [replace(output, node=hide(output.node)) for output in self.outputs]
            self._hiding[faults] = self if outputs == list(self.outputs) else Batch(outputs, self._normalize)
        return self._hiding[faults]

    @deep_recursion()
    def plan(self, normalizer: Normalizer, situation: Situation, key: Hashable = None) -> Program:
        """With a `key`, the plan is kept under it."""
        outputs = [Output(o.name, self._normalize(o.node, normalizer), o.label) for o in self.outputs]
        program = Program(plan(outputs, normalizer, situation))
        if key is not None:
            self.programs[key] = program
            for old in list(self.programs)[:-MOST_PLANS]:
                self.programs.pop(old, None)  # another thread may have been quicker
        return program
