"""A theory's plan, as its author reads it."""

import math
import textwrap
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
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.sparse import worth_dense
from nesy.runtime.tables import encoding_of

MARGIN = 15
TEXT_WIDTH = 85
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
        """Cells at most in one step: a guard's density is not known yet."""
        return max((step.cells for step in self.section.steps), default=1)


@dataclass(frozen=True, repr=False)
class Explanation:
    semantics: str
    sizes: Mapping[str, int]
    assumed: tuple[str, ...]
    axioms: Mapping[str, AxiomPlan]

    def _lines(self) -> Iterator[tuple[str, str, str]]:
        """Each as its margin, its text, and what kind of text that is."""
        sizes = ", ".join(f"{name} = {size:,}" for name, size in self.sizes.items())
        yield "semantics", self.semantics, "text"
        if sizes:
            yield "sizes", sizes, "text"
        if self.assumed:
            yield "assumed", "; ".join(self.assumed), "text"
        for name, plan in self.axioms.items():
            yield "", "", "text"
            yield f"axiom {name}", "", "title"
            for label, lines, kind in _parts(plan):
                yield from (("" if at else f"  {label}", line, kind) for at, line in enumerate(lines))

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from rich.syntax import Syntax
        from rich.text import Text

        python = Syntax("", "python", theme="ansi_dark", background_color="default")
        for margin, line, kind in self._lines():
            text = python.highlight(line) if kind == "code" else Text(printable(line))
            text.rstrip()
            for at, part in enumerate(text.wrap(console, max(options.max_width - MARGIN - 4, 20))):
                part.rstrip()
                start = " " * (MARGIN + 4) if at else margin.ljust(MARGIN if line else 0)
                yield Text.assemble((start, "bold" if kind == "title" else "dim"), part)

    def __repr__(self) -> str:
        return "\n".join(f"{margin:{MARGIN}}{printable(line)}".rstrip() for margin, line, _ in self._lines())

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


def _cells(count: int) -> str:
    return f"{count:,}" if count < 1e12 else f"10^{math.log10(count):.1f}"


def _parts(plan: AxiomPlan) -> Iterator[tuple[str, list[str], str]]:
    yield "formula", textwrap.wrap(plan.formula, TEXT_WIDTH, subsequent_indent="    "), "text"
    yield "normal form", textwrap.wrap(plan.normal_form, TEXT_WIDTH, subsequent_indent="    "), "text"
    rules = ["  " * step.depth + step.rule.value for step in plan.section.steps]
    steps = [
        f"{rule:{max(map(len, rules))}}  {step.text}"
        + (f"  ({_cells(step.cells)} cells)" if step.cells else "")
        for rule, step in zip(rules, plan.section.steps, strict=True)
    ]
    yield "plan", steps or ["no quantifier of its own"], "text"
    cost = f"naive {_cells(plan.naive)} cells; planned {_cells(plan.planned)} at most in a step"
    if multiplications := sum(step.multiplications for step in plan.section.steps):
        cost += f", and {_cells(multiplications)} multiplications in matrix products"
    yield "cost", textwrap.wrap(cost, TEXT_WIDTH, subsequent_indent="    "), "text"
    *lines, last = plan.section.lines
    yield "pytorch", [*lines, f"{last}  # 1 − truth" if plan.complemented else last], "code"


def _form(symbol: Symbol, call: Call, sizes: Mapping[Sort, int]) -> Form:
    grounding = call.inputs.groundings.get(call.shared.lifter.original(symbol).name)
    width = ASSUMED_WIDTH if symbol.result is Numeric.VECTOR else 1
    if grounding is not None:
        if width > 1 and isinstance(grounding.source, Tensor):
            width = grounding.source.shape[-1]
        return Form(encoding_of(symbol, grounding.wrapper), 0, width)
    cells = math.prod(sizes[sort] for sort in symbol.sorts)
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
        sizes, forms, options.costs, call.memory, call.on_cpu, call.checking.may_wait, call.inputs.fractional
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
    axioms = {}
    for axiom, section, complemented in zip(
        compiled.axioms, sections, compiled.complemented(normalizer), strict=True
    ):
        normal_form = show(normalizer.readable(normalizer.positive(axiom.formula)))
        axioms[axiom.name] = AxiomPlan(axiom.text, normal_form, naive(axiom.formula), section, complemented)
    assumed = []
    if unsized := [sort.name for sort in situation.sizes if call.inputs.known_size(sort) is None]:
        assumed.append(f"the size of {', '.join(unsized)}")
    preds = (compiled.shared.lifter.original(s) for s in compiled.job.symbols if s.kind == "pred")
    if any(pred.name not in call.inputs.groundings for pred in preds):
        assumed.append("preds given as truths, not logits")
    sizes = {sort.name: size for sort, size in situation.sizes.items()}
    return Explanation(repr(call.semantics), sizes, tuple(assumed), axioms)
