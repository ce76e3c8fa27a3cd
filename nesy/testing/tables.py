"""Laws and learning, laid out for a terminal."""

import math
from collections.abc import Iterator, Mapping

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from nesy.semantics import Law, Probability, Semantics
from nesy.testing.laws import Verdict, find_laws
from nesy.testing.learning import MEMBERS, OPERATORS, Learning, diagnose


def side_by_side(semantics: Mapping[str, Semantics]) -> Table:
    table = Table("law", *semantics, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    verdicts = [find_laws(each) for each in semantics.values()]
    for law in Law:
        table.add_row(law.value, *(_mark(column[law]) for column in verdicts))
    table.add_row()
    learning = [diagnose(each) for each in semantics.values()]
    for name in OPERATORS:
        table.add_row(f"gradient of {name}", *(_summary(column[name]) for column in learning))
    return table


def in_detail(semantics: Semantics, verdicts: Mapping[Law, Verdict]) -> Iterator[RenderableType]:
    yield Text(f"{semantics!r}\n", style="bold")
    declares = not isinstance(semantics, Probability)  # laws are declared for the planner's rewrites
    for law, verdict in verdicts.items():
        undeclared = " (not declared)" if declares and verdict.holds and not verdict.declared else ""
        yield Text.assemble(f"{law.value:<30}", _mark(verdict), undeclared)
        for example in verdict.counterexamples:
            yield f"    {example.statement}\n      fails {example.evidence}"
    yield Text(f"\nGradients by uniform random truths, with {MEMBERS} tuples in a quantifier", style="bold")
    table = Table("", "vanishes", "one operand only", "explodes", box=box.SIMPLE_HEAD, show_edge=False)
    for name, learning in diagnose(semantics).items():
        stuck = f", as at {_truths(learning.stuck_at)}" if learning.stuck_at else ""
        size = f"{learning.steepest:.0e}" if math.isfinite(learning.steepest) else "not finite"
        explodes = f"{size} at {_truths(learning.explodes_at)}" if learning.explodes_at else "no"
        if learning.explodes_at and not learning.explodes_by_logits:
            explodes += "\nbut not by logits"
        table.add_row(name, f"{learning.vanishes:.0%}{stuck}", f"{learning.one_operand:.0%}", explodes)
    yield table


def _mark(verdict: Verdict) -> Text:
    if verdict.wrongly_declared:
        return Text("no, but declared", style="bold red")
    return Text("yes", style="green") if verdict.holds else Text("no", style="yellow")


def _summary(learning: Learning) -> str:
    if learning.vanishes >= 0.01:
        return f"{round(learning.vanishes, 1) or learning.vanishes:.0%} flat"
    if learning.one_operand >= 0.5:
        return "to one"
    return "unbounded" if learning.explodes_at else "to all"


def _truths(truths: list[float]) -> str:
    return f"({', '.join(f'{truth:.9g}' for truth in truths)})"
