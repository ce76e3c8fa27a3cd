"""A plan as a module of its own, to read, change and import."""

from dataclasses import replace
from typing import Any

from nesy.codegen.program import PARAMETERS, Program
from nesy.codegen.source import INDENT
from nesy.errors import printable
from nesy.logic.declarations import Knowledge
from nesy.logic.symbols import Symbol
from nesy.normal.normalizer import Normalizer
from nesy.planner.situation import Form
from nesy.runtime.assumptions import Assumptions
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.jobs import Job
from nesy.runtime.tables import encoding_of
from nesy.semantics import SEMANTICS, Aggregator, Semantics

MODULE = '''\
"""Axioms compiled by nesy. `theory(**groundings)` checks its groundings as any theory does, and then
evaluates `run`, which is yours to change."""

import torch

{imports}

KB = (
{text}
)
{constants}

def run({parameters}):
    """One value per axiom, or for many one vector of them. `tables` holds dense tensors: a pred's is
    in the semantics' own space."""
{body}


theory = ExportedTheory(KB, {semantics}, {axioms}, run)
'''


def _imports(semantics: Semantics, program: Program) -> list[str]:
    aggregators = [each for each in semantics.settings().values() if isinstance(each, Aggregator)]
    modules: dict[str, set[str]] = {"nesy.exported": {"ExportedTheory"}}
    used: list[Any] = [*map(type, [semantics, *aggregators]), *program.imports.values()]
    for each in used:
        modules.setdefault("nesy" if each in SEMANTICS.values() else each.__module__, set()).add(
            each.__name__
        )
    return [f"from {module} import {', '.join(sorted(modules[module]))}" for module in sorted(modules)]


def exported_batch(job: Job, normalizer: Normalizer) -> tuple[Batch, dict[Symbol, Symbol]]:
    """One batch for whatever faults a call may hide, and the marks of wrong cells that it reads."""
    if normalizer.crisp_decides:
        return job.batch, {}
    faults = job.shared.faults(frozenset(symbol for symbol in job.symbols if symbol.kind != "rel"))
    batch = job.batch.hiding(faults)
    return batch, {symbol: mark for symbol, mark in faults.marks.items() if mark in batch.symbols}


def module_text(kb: Knowledge, call: Call) -> str:
    compiled = call.compiled
    given, (batch, marks) = Assumptions(call, compiled.job), exported_batch(compiled.job, call.normalizer)
    given.forms |= dict.fromkeys(marks.values(), Form("mask"))
    situation = given.situation(batch)
    forms = {
        symbol: Form("ready" if symbol.kind == "pred" else encoding_of(symbol, None), 0, form.width)
        for symbol, form in situation.forms.items()
    }
    # Any later call may give a param a fraction.
    situation = replace(situation, forms=forms, fractional=frozenset(kb.declarations.params), pools=False)
    program = batch.plan(call.normalizer, situation)
    lines = []
    complemented = compiled.weighing.complemented(call.normalizer)
    for section, code in zip(program.sections, program.lines, strict=True):
        for at in section.members:
            axiom = compiled.axioms[at]
            value = f"1 − the truth of {axiom.name}" if complemented[at] else axiom.name
            lines.append(f"# {value}: {printable(axiom.text)}")
        lines += [*code, ""]
    lines += program.ending
    constants = (
        f"{name} = torch.tensor({tensor.tolist()}, dtype={tensor.dtype})\n"
        for name, tensor in program.constants.items()
    )
    return MODULE.format(
        imports="\n".join(_imports(call.semantics, program)),
        text="\n".join(f"{INDENT}{line + chr(10)!r}" for line in kb.text.rstrip("\n").split("\n")),
        constants="".join(constants),
        parameters=PARAMETERS,
        body="\n".join(INDENT + line if line else "" for line in lines),
        semantics=repr(call.semantics),
        axioms=[axiom.name for axiom in compiled.axioms],
    )
