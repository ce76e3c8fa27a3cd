"""A plan as a module of its own, to read, change and import."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from nesy.errors import printable
from nesy.planner import namespace
from nesy.planner.code import INDENT, names_in
from nesy.planner.program import PARAMETERS, Section
from nesy.planner.situation import Form
from nesy.reporting.explanation import assumed_situation
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.tables import encoding_of
from nesy.semantics import SEMANTICS, Aggregator, Semantics

if TYPE_CHECKING:
    from nesy.knowledge import KnowledgeBase

MODULE = '''\
"""Axioms compiled by nesy. `theory(**groundings)` checks its groundings as any theory does, and then
evaluates `run`, which is yours to change."""

import torch

{imports}

KB = (
{text}
)


def run({parameters}):
    """One value per axiom. `tables` holds dense tensors: a pred's is in the semantics' own space."""
{body}


theory = ExportedTheory(KB, {semantics}, {axioms}, run)
'''


def _imports(semantics: Semantics, sections: Sequence[Section]) -> Iterator[str]:
    aggregators = [each for each in semantics.settings().values() if isinstance(each, Aggregator)]
    for kind in dict.fromkeys(map(type, [semantics, *aggregators])):
        yield f"from {'nesy' if kind in SEMANTICS.values() else kind.__module__} import {kind.__name__}"
    yield "from nesy.exported import ExportedTheory"
    used = {name for section in sections for line in section.lines for name in names_in(line)}
    if kernels := sorted(used.intersection(namespace.NAMES) - {"torch"}):
        yield f"from nesy.planner.namespace import {', '.join(kernels)}"


def module_text(kb: "KnowledgeBase", call: Call, compiled: Compiled) -> str:
    situation = assumed_situation(call, compiled)
    forms = {
        symbol: Form("ready" if symbol.kind == "pred" else encoding_of(symbol, None), 0, form.width)
        for symbol, form in situation.forms.items()
    }
    # Any later call may give a param a fraction.
    situation = replace(situation, forms=forms, fractional=frozenset(kb.params))
    sections = compiled.job.batch.plan(call.normalizer, situation).sections
    lines = []
    for axiom, section, complemented in zip(
        compiled.axioms, sections, compiled.complemented(call.normalizer), strict=True
    ):
        value = f"1 − the truth of {axiom.name}" if complemented else axiom.name
        lines += [f"# {value}: {printable(axiom.text)}", *section.lines, ""]
    lines.append(f"return [{', '.join(section.result for section in sections)}]")
    return MODULE.format(
        imports="\n".join(_imports(call.semantics, sections)),
        text="\n".join(f"{INDENT}{line + chr(10)!r}" for line in kb.text.rstrip("\n").split("\n")),
        parameters=", ".join(PARAMETERS),
        body="\n".join(INDENT + line if line else "" for line in lines),
        semantics=repr(call.semantics),
        axioms=[axiom.name for axiom in compiled.axioms],
    )
