"""A theory's plan, as its author reads it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from torch import Tensor

from nesy.errors import printable
from nesy.logic.printing import show
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.logic.tree import Node, Quantifier
from nesy.planner.program import Section
from nesy.planner.situation import Form, Situation
from nesy.recursion import deep_recursion
from nesy.reporting.plain import as_plain_text
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.tables import encoding_of, worth_dense

ASSUMED_SIZE = 64
ASSUMED_WIDTH = 128


@dataclass(frozen=True)
class AxiomPlan:
    formula: str
    normal_form: str
    naive: int  # cells, with one per tuple of all variables in scope
    section: Section
    complemented: bool

    @property
    def planned(self) -> int:
        """Cells at most: a guard's density is not known yet. Of two branches the larger counts."""
        return max((step.cells for step in self.section.steps), default=1)


@dataclass(frozen=True, repr=False)
class Explanation:
    semantics: str
    sizes: Mapping[str, int]
    assumed: tuple[str, ...]
    axioms: Mapping[str, AxiomPlan]

    def __rich__(self) -> Any:
        from rich.console import Group
        from rich.text import Text

        sizes = ", ".join(
            f"{name} = {size:,}" + "?" * (name in self.assumed) for name, size in self.sizes.items()
        )
        head = [f"semantics  {self.semantics}", f"sizes      {sizes}" + "  (? assumed)" * bool(self.assumed)]
        blocks = (part for name, plan in self.axioms.items() for part in _rendered(name, plan))
        return Group(*(Text(line) for line in head[: 1 + bool(sizes)]), *blocks)

    def __repr__(self) -> str:
        return as_plain_text(self)

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


def _cells(count: int) -> str:
    return f"{count:,}" if count < 1e12 else f"10^{math.log10(count):.1f}"


def _rendered(name: str, plan: AxiomPlan) -> Iterator[Any]:
    from rich.syntax import Syntax
    from rich.table import Column, Table
    from rich.text import Text

    steps = Table.grid(
        Column(style="cyan"), Column(overflow="fold"), Column(justify="right", no_wrap=True), padding=(0, 2)
    )
    for step in plan.section.steps:
        cells = _cells(step.cells) if step.cells else ""
        steps.add_row("  " * step.depth + step.rule.value, Text(printable(step.text)), cells)
    lines = [*plan.section.lines]
    lines[-1] += "  # 1 − truth" * plan.complemented
    code = Syntax("", "python", theme="ansi_dark", background_color="default").highlight("\n".join(lines))
    code.rstrip()
    code.no_wrap = False
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    table.add_row("  formula", Text(printable(plan.formula)))
    table.add_row("  normal form", Text(printable(plan.normal_form)))
    table.add_row("  plan", steps if plan.section.steps else Text("no quantifier of its own"))
    table.add_row(
        "  cost", f"naive {_cells(plan.naive)} cells; planned, at most {_cells(plan.planned)} in one step"
    )
    table.add_row("  pytorch", code)
    yield Text(f"\naxiom {name}", style="bold")
    yield table


def _form(symbol: Symbol, call: Call, sizes: Mapping[Sort, int]) -> Form:
    grounding = call.inputs.groundings.get(call.shared.lifter.original(symbol).name)
    width = ASSUMED_WIDTH if symbol.result is Numeric.VECTOR else 1
    if grounding is not None:
        if width > 1 and isinstance(grounding.source, Tensor):
            width = grounding.source.shape[-1]
        return Form(encoding_of(symbol, grounding.wrapper), 0, width)
    cells = math.prod(sizes[sort] for sort in symbol.arguments if isinstance(sort, Sort))
    if symbol.table is None or worth_dense(cells, len(symbol.table), call.options.costs.dense_table):
        return Form(encoding_of(symbol, None), 0, width)
    return Form("tuples") if symbol.kind == "rel" else Form("values", len(symbol.arguments))


def assumed_situation(call: Call, compiled: Compiled) -> Situation:
    """What is not given is assumed: open sorts have 64 members, and a `pred` is a tensor of truths."""
    job, options = compiled.job, call.options
    sizes = {
        sort: ASSUMED_SIZE if (size := call.inputs.known_size(sort)) is None else size for sort in job.sorts
    }
    forms = {symbol: _form(symbol, call, sizes) for symbol in job.symbols}
    return Situation(
        sizes, forms, options.costs, options.memory, call.on_cpu, call.may_wait, call.inputs.fractional
    )


@deep_recursion()
def explain(call: Call, compiled: Compiled) -> Explanation:
    situation, normalizer = assumed_situation(call, compiled), call.normalizer

    @cache
    def naive(node: Node) -> int:
        bound = node.variables if isinstance(node, Quantifier) else ()
        own = math.prod(situation.sizes[variable.sort] for variable in (*node.free, *bound))
        return max([own, *map(naive, node.children)])

    sections = compiled.job.batch.plan(normalizer, situation).sections
    axioms = {
        axiom.name: AxiomPlan(
            axiom.text,
            show(normalizer.readable(normalizer.positive(axiom.formula))),
            naive(axiom.formula),
            section,
            flag,
        )
        for axiom, section, flag in zip(
            compiled.axioms, sections, compiled.complemented(normalizer), strict=True
        )
    }
    assumed = tuple(sort.name for sort in situation.sizes if call.inputs.known_size(sort) is None)
    return Explanation(
        repr(call.semantics), {s.name: size for s, size in situation.sizes.items()}, assumed, axioms
    )
