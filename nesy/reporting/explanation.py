"""A theory's plan, as its author reads it."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from nesy.analysis.draws import ONE
from nesy.errors import printable
from nesy.logic.printing import show
from nesy.logic.tree import Node
from nesy.planner.plan import Section
from nesy.planner.situation import size_bound
from nesy.recursion import deep_recursion
from nesy.reporting.fixed_points import FixpointPlan, fixpoint_plan
from nesy.runtime.assumptions import Assumptions
from nesy.runtime.call import Call

MARGIN = 15
TEXT_WIDTH = 85
NAMED = 5  # of the axioms that share a plan


@dataclass(frozen=True)
class AxiomPlan:
    formula: str
    normal_form: str
    naive: int  # cells, with one per tuple of all variables in scope
    section: Section
    code: list[str]
    complemented: bool

    @property
    def planned(self) -> int:
        """Cells at most in one step: a guard's density is not known yet."""
        return max((step.cells for step in self.section.steps), default=1)

    @property
    def cost(self) -> float:
        return self.section.cost

    def parts(self) -> Iterator[tuple[str, list[str], str]]:
        return _parts(self)


@dataclass(frozen=True, repr=False)
class Explanation:
    semantics: str
    sizes: Mapping[str, int]
    bounds: Mapping[str, int]  # sizes up to these share the plan
    assumed: tuple[str, ...]
    axioms: Mapping[str, Any]  # an `AxiomPlan`, or under `probability` a `TierPlan`
    callables: Mapping[str, tuple[Section, ...]]  # how the rows are listed of those that guards spare some
    fixpoints: Mapping[str, FixpointPlan] = field(default_factory=dict)  # by the names of a group's defs

    @property
    def cost(self) -> float:
        """The expected time, in operations on one cell, without what the callables take."""
        listing = (section for sections in self.callables.values() for section in sections)
        parts: list[Any] = [*listing, *self.fixpoints.values(), *(plan for _, plan in self._families())]
        return sum(each.cost for each in parts)

    def _families(self) -> list[tuple[list[str], Any]]:
        """Each plan, with the axioms that share it."""
        found: dict[int, tuple[list[str], Any]] = {}
        for name, plan in self.axioms.items():
            found.setdefault(id(plan), ([], plan))[0].append(name)
        return list(found.values())

    def _lines(self) -> Iterator[tuple[str, str, str]]:
        """Each as its margin, its text, and what kind of text that is."""
        sizes = ", ".join(
            f"{name} = {size:,}" + f" (planned for up to {self.bounds[name]:,})" * (self.bounds[name] != size)
            for name, size in self.sizes.items()
        )
        yield "semantics", self.semantics, "text"
        if sizes:
            yield "sizes", sizes, "text"
        if self.assumed:
            yield "assumed", "; ".join(self.assumed), "text"
        for name, sections in self.callables.items():
            yield "", "", "text"
            yield f"rows of {name}", "", "title"
            lines = [line for section in sections for line in _steps(section)]
            yield from (("" if at else "  plan", line, "text") for at, line in enumerate(lines))
        plans = [(f"def {name}", _fixpoint_parts(plan)) for name, plan in self.fixpoints.items()]
        for (name, *others), plan in self._families():
            plans.append((f"axiom {name}", chain(_others(others), plan.parts())))
        for title, parts in plans:
            yield "", "", "text"
            yield title, "", "title"
            for label, lines, kind in parts:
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


def _steps(section: Section) -> list[str]:
    rules = ["  " * depth + step.rule.value for root in section.roots for depth, step in root.flattened()]
    width = max(map(len, rules), default=0)
    return [
        f"{rule:{width}}  {step.text}" + (f"  ({_cells(step.cells)} cells)" if step.cells else "")
        for rule, step in zip(rules, section.steps, strict=True)
    ]


def _fixpoint_parts(plan: FixpointPlan) -> Iterator[tuple[str, list[str], str]]:
    yield "fixed point", [plan.summary], "text"
    listed = ([text, *(f"  {step}" for step in _steps(section))] for text, section in plan.listings)
    yield "once", [line for lines in listed for line in lines], "text"
    yield "each round", list(plan.rules), "text"


def _others(names: list[str]) -> Iterator[tuple[str, list[str], str]]:
    if names:
        rest = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
        yield "planned with", [", ".join(names[:NAMED]) + rest], "text"


def _parts(plan: AxiomPlan) -> Iterator[tuple[str, list[str], str]]:
    yield "formula", textwrap.wrap(plan.formula, TEXT_WIDTH, subsequent_indent="    "), "text"
    yield "normal form", textwrap.wrap(plan.normal_form, TEXT_WIDTH, subsequent_indent="    "), "text"
    yield "plan", _steps(plan.section) or ["no quantifier of its own"], "text"
    cost = f"naive {_cells(plan.naive)} cells; planned {_cells(plan.planned)} at most in a step"
    if multiplications := sum(step.multiplications for step in plan.section.steps):
        cost += f", and {_cells(multiplications)} multiplications in matrix products"
    yield "cost", textwrap.wrap(cost, TEXT_WIDTH, subsequent_indent="    "), "text"
    *lines, last = plan.code
    yield "pytorch", [*lines, f"{last}  # 1 − truth" if plan.complemented else last], "code"


@deep_recursion()
def explain(call: Call) -> Explanation:
    compiled = call.compiled
    given, normalizer = Assumptions(call, compiled.job), call.normalizer

    @cache
    def naive(node: Node) -> int:
        bound = getattr(node, "variables", ())
        own = math.prod(given.sizes[variable.sort] for variable in (*node.free, *bound))
        return max([own, *map(naive, node.children)])

    batch = call.shielded(compiled.job.batch)
    situation = given.situation(batch)
    program = batch.plan(normalizer, situation)
    axioms: dict[str, Any] = dict.fromkeys(compiled.positions)
    for section, code in zip(program.sections, program.lines, strict=True):
        members = [compiled.axioms[at] for at in section.members]
        axiom, complemented = members[0], compiled.weighing.complemented(normalizer)[section.members[0]]
        normal_form = show(normalizer.readable(normalizer.positive(axiom.formula)))
        plan = AxiomPlan(
            axiom.text, normal_form, naive(axiom.formula) * len(members), section, code, complemented
        )
        axioms |= {member.name: plan for member in members}
    assumed = []
    if unsized := [sort.name for sort in compiled.job.sorts if call.inputs.known_size(sort) is None]:
        assumed.append(f"the size of {', '.join(unsized)}")
    preds = (compiled.shared.lifter.original(s) for s in compiled.job.symbols if s.kind == "pred")
    if any(pred.name not in call.inputs.groundings for pred in preds):
        assumed.append("preds given as truths, not logits")
    sizes = {sort.name: size for sort, size in given.sizes.items() if sort is not ONE}
    callables = {symbol.name: tuple(sections) for symbol, sections in given.rows.items()}
    fixpoints = {
        ", ".join(symbol.name for symbol in each.bodies): fixpoint_plan(call, compiled.job, each, given)
        for each in compiled.job.fixpoints
    }
    bounds = {
        sort.name: situation.sizes.get(sort, size_bound(sort, size)) for sort, size in given.sizes.items()
    }
    return Explanation(repr(call.semantics), sizes, bounds, tuple(assumed), axioms, callables, fixpoints)
