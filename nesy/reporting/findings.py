"""What a report says of each axiom. Every figure is a formula, planned like the axiom itself."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch

from nesy.analysis.draws import ListSort, written
from nesy.collector import collector_paused
from nesy.errors import TooLargeError
from nesy.logic.classical import classical_reader
from nesy.logic.tree import TRUE, Formula, Not, Quantifier, Var
from nesy.normal.nodes import Count, Output, all_of, and_operands
from nesy.probability.outputs import examples
from nesy.recursion import deep_recursion
from nesy.reporting.report import Finding, Violation
from nesy.reporting.worst import worst_batch, worst_tuples
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.deriving import derive_crisp
from nesy.semantics import Probability


@dataclass(frozen=True)
class Prefix:
    """An axiom as its outermost quantifiers of one kind, and what is left."""

    label: str
    kind: str
    variables: tuple[Var, ...]
    guard: Formula
    body: Formula


def _prefix(output: Output) -> Prefix:
    body = output.node
    assert isinstance(body, Formula)
    kind = body.kind if isinstance(body, Quantifier) else "forall"
    variables: list[Var] = []
    guards: list[Formula] = []
    while isinstance(body, Quantifier) and body.kind == kind:
        variables += body.variables
        guards += and_operands(body.guard)
        body = body.body
    variables.sort(
        key=lambda variable: isinstance(variable.sort, ListSort)
    )  # the rows of draws are not shown
    return Prefix(output.label, kind, tuple(variables), all_of(guards), body)


def _prefixes(compiled: Compiled) -> list[Prefix]:
    if Prefix not in compiled.kept:
        compiled.kept[Prefix] = list(map(_prefix, compiled.job.outputs))
    return compiled.kept[Prefix]


@deep_recursion()
def counting(compiled: Compiled, classical: bool) -> Batch:
    """Per axiom: the admitted tuples; with `classical`, those that refute `forall` or witness `exists`."""
    if classical not in compiled.kept:
        job, outputs = compiled.job, []
        read = classical_reader(job.shared.lifter)
        # Only a job of its own can solve the classical twins of recursive defs.
        twins = classical and job.fixpoints
        for prefix in map(_prefix, job.classical.outputs) if twins else _prefixes(compiled):
            body = read(prefix.body) if classical else TRUE
            decides = Not(body) if classical and prefix.kind == "forall" else body
            outputs.append(Output("tuples", Count(prefix.variables, (prefix.guard, decides)), prefix.label))
        compiled.kept[classical] = Batch(outputs, alike="grouped")
    return compiled.kept[classical]


def _counts(call: Call, classical: bool) -> list[int]:
    batch, counts = counting(call.compiled, classical), [0] * len(call.compiled.axioms)
    program = call.program(batch)
    for section, found in zip(program.sections, call.run(batch, program=program), strict=True):
        each = found.tolist() if getattr(found, "ndim", 0) else [found] * len(section.members)
        for at, count in zip(section.members, each, strict=True):
            counts[at] = int(count)
    return counts


def admitted(call: Call) -> dict[str, int]:
    return dict(zip(call.compiled.positions, _counts(call, classical=False), strict=True))


def _searched(compiled: Compiled, crisp_only: bool) -> tuple[list[int], Batch]:
    """The axioms whose worst tuples a plan can find, and their largest shortfalls."""
    if ("worst", crisp_only) not in compiled.kept:
        found = {
            at: Output("worst", Quantifier("forall", p.variables, p.guard, p.body, None, None), p.label)
            for at, p in enumerate(_prefixes(compiled))
            if p.kind == "forall" and p.variables and (p.body.crisp or not crisp_only)
        }
        compiled.kept["worst", crisp_only] = list(found), worst_batch(list(found.values()))
    return compiled.kept["worst", crisp_only]


def _worst(call: Call, wanted: int) -> dict[int, tuple[Violation, ...]]:
    positions, batch = _searched(call.compiled, isinstance(call.semantics, Probability))
    prefixes, found = _prefixes(call.compiled), {}
    for at, tuples in worst_tuples(call, batch, wanted):
        variables = written(prefixes[positions[at]].variables)
        found[positions[at]] = tuple(
            Violation(
                {v.name: v.sort.member(position) for v, position in zip(variables, row, strict=True)},
                math.exp(-shortfall) if call.semantics.logarithmic else 1 - shortfall,
            )
            for shortfall, row in tuples
        )
    return found


def _least_probable(call: Call, output: Output, wanted: int) -> tuple[Violation, ...]:
    """Under `probability` the tuples are the examples, which only the first `forall` lists."""
    node = output.node
    if not (isinstance(node, Quantifier) and node.variables):
        return ()
    tuples, logs = examples(call, node.variables, node.guard, node.body, output.label, torch.float32)
    variables = written(node.variables)
    if variables != node.variables:  # a tuple may be drawn twice
        tuples, places = tuples[:, : len(variables)].unique(dim=0, return_inverse=True)
        logs = logs.new_empty(len(tuples)).index_copy(0, places, logs)
    logs, rows = logs.topk(min(wanted, len(logs)), largest=False)
    return tuple(
        Violation(
            {v.name: v.sort.member(member - v.sort.low) for v, member in zip(variables, row, strict=True)},
            math.exp(log),
        )
        for log, row in zip(logs.tolist(), tuples[rows].tolist(), strict=True)
        if log < 0
    )


@deep_recursion()
@collector_paused()
def findings(call: Call, truths: Sequence[float], values: Sequence[float], worst: int) -> dict[str, Finding]:
    compiled = call.compiled
    if compiled.job.fixpoints:
        derive_crisp(call, compiled.job.classical)
    counts, decisive = _counts(call, classical=False), _counts(call, classical=True)
    violations = _worst(call, worst) if worst else {}
    found = {}
    for at, (output, prefix) in enumerate(zip(compiled.job.outputs, _prefixes(compiled), strict=True)):
        tuples, universal = counts[at], prefix.kind == "forall"
        share = (tuples - decisive[at] if universal else decisive[at]) / tuples if tuples else None
        if (
            universal
            and tuples
            and worst
            and isinstance(call.semantics, Probability)
            and not output.node.crisp
        ):
            with suppress(TooLargeError):
                violations[at] = _least_probable(call, output, worst)
        found[output.name] = Finding(truths[at], values[at], tuples, share, violations.get(at, ()))
    return found
