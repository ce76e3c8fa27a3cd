"""What a report says of each axiom. Every figure is a formula, planned like the axiom itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nesy.errors import TooLargeError
from nesy.logic.symbols import Numeric
from nesy.logic.tree import (
    TRUE,
    Atom,
    Compare,
    Constant,
    Formula,
    Not,
    Quantifier,
    Truth,
    Var,
    substitute,
)
from nesy.normal.nodes import Count, Output, Tabulated, all_of, and_operands
from nesy.normal.normalizer import Normalizer
from nesy.probability.outputs import examples
from nesy.recursion import deep_recursion
from nesy.reporting.report import Finding, Violation
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.semantics import Probability

MOST_SEARCHED_CELLS = 2e9  # a few seconds; beyond that a report lists no tuples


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
    return Prefix(output.label, kind, tuple(variables), all_of(guards), body)


def _classical(formula: Formula) -> Formula:
    @cache
    def visit(node: Any) -> Any:
        if isinstance(node, Atom) and not node.crisp:
            return Compare(">=", Truth(node), Constant(0.5, Numeric.REAL))
        return node if node.crisp else node.map(visit)

    return visit(formula)


@deep_recursion()
def counting(compiled: Compiled, classical: bool) -> Batch:
    """Per axiom: the admitted tuples; with `classical`, those that refute `forall` or witness `exists`."""
    if classical not in compiled.counts:
        outputs = []
        for prefix in map(_prefix, compiled.job.outputs):
            decides = (
                _classical(Not(prefix.body) if prefix.kind == "forall" else prefix.body)
                if classical
                else TRUE
            )
            outputs.append(Output("tuples", Count(prefix.variables, (prefix.guard, decides)), prefix.label))
        compiled.counts[classical] = Batch(outputs)
    return compiled.counts[classical]


def _counts(call: Call, compiled: Compiled, classical: bool) -> list[int]:
    return [int(count) for count in call.run(counting(compiled, classical))]


def admitted(call: Call, compiled: Compiled) -> dict[str, int]:
    counts = _counts(call, compiled, classical=False)
    return {axiom.name: count for axiom, count in zip(compiled.axioms, counts, strict=True)}


def _worst_by_first(table: Tabulated, normalizer: Normalizer) -> Tabulated:
    rest: Any = table.node
    return Tabulated(table.variables, normalizer.worst(rest.variables, rest.guard, rest.body))


Partial = tuple[float, dict[Var, Constant]]  # the first members of a tuple, and their largest shortfall


def _extended(call: Call, prefix: Prefix, beam: Sequence[Partial], at: int, wanted: int) -> list[Partial]:
    """The worst ways to give the tuples of `beam` one more member; none if that is too much work."""
    variable = prefix.variables[at]
    rest = Quantifier("forall", prefix.variables[at + 1 :], prefix.guard, prefix.body, None, None)
    tables = (Tabulated((variable,), substitute(rest, members)) for _, members in beam)
    batch = Batch([Output("worst", table, prefix.label) for table in tables], _worst_by_first)
    program = call.program(batch)
    if sum(step.cells for section in program.sections for step in section.steps) > MOST_SEARCHED_CELLS:
        return []
    found = []
    for (_, members), table in zip(beam, call.run(batch, program=program), strict=True):
        shortfalls, positions = table.topk(min(wanted, len(table)))
        for shortfall, position in zip(shortfalls.tolist(), positions.tolist(), strict=True):
            if shortfall > 0:
                member = Constant(position + variable.sort.low, variable.sort)
                found.append((shortfall, members | {variable: member}))
    return sorted(found, key=lambda partial: -partial[0])[:wanted]


def _worst(call: Call, prefix: Prefix, wanted: int) -> tuple[Violation, ...]:
    """The k worst tuples start with the k members whose own worst tuples are worst, and so on inward."""
    beam: list[Partial] = [(0.0, {})]
    for at in range(len(prefix.variables)):
        if not (beam := _extended(call, prefix, beam, at, wanted)):
            break
    return tuple(
        Violation(
            {v.name: v.sort.member(int(member.value) - v.sort.low) for v, member in members.items()},
            math.exp(-shortfall) if call.semantics.logarithmic else 1 - shortfall,
        )
        for shortfall, members in beam
        if members
    )


def _least_probable(call: Call, output: Output, wanted: int) -> tuple[Violation, ...]:
    """Under `probability` the tuples are the examples, which only the first `forall` lists."""
    node = output.node
    if not (isinstance(node, Quantifier) and node.variables):
        return ()
    tuples, logs = examples(call, node.variables, node.guard, node.body, output.label, torch.float32)
    logs, rows = logs.topk(min(wanted, len(logs)), largest=False)
    return tuple(
        Violation(
            {
                v.name: v.sort.member(member - v.sort.low)
                for v, member in zip(node.variables, row, strict=True)
            },
            math.exp(log),
        )
        for log, row in zip(logs.tolist(), tuples[rows].tolist(), strict=True)
        if log < 0
    )


@deep_recursion()
def findings(
    call: Call, compiled: Compiled, truth: Mapping[str, Tensor], value: Mapping[str, Tensor], worst: int
) -> dict[str, Finding]:
    counts = zip(
        _counts(call, compiled, classical=False), _counts(call, compiled, classical=True), strict=True
    )
    found = {}
    for output, (tuples, deciding) in zip(compiled.job.outputs, counts, strict=True):
        prefix = _prefix(output)
        universal = prefix.kind == "forall"
        share = (tuples - deciding if universal else deciding) / tuples if tuples else None
        try:
            if not (universal and tuples and worst):
                violations: tuple[Violation, ...] = ()
            elif isinstance(call.semantics, Probability) and not output.node.crisp:
                violations = _least_probable(call, output, worst)
            else:
                violations = _worst(call, prefix, worst)
        except TooLargeError:
            violations = ()
        found[output.name] = Finding(
            truth[output.name].item(), value[output.name].item(), tuples, share, violations
        )
    return found
