"""What a report says of each axiom. Every figure is a formula, planned like the axiom itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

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
    Term,
    Truth,
    Var,
    substitute,
)
from nesy.planner.nodes import Count, Table, all_of
from nesy.planner.normal import Normalizer
from nesy.planner.program import Output
from nesy.recursion import deep_recursion
from nesy.reporting.report import Finding, Violation
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled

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
    body: Any = output.node
    kind, variables, guards = getattr(body, "kind", "forall"), (), []
    while isinstance(body, Quantifier) and body.kind == kind:
        variables += body.variables  # type: ignore[assignment]
        guards += [body.guard] * (body.guard is not TRUE)
        body = body.body
    return Prefix(output.label, kind, variables, all_of(guards), body)


def _classical(formula: Formula) -> Formula:
    @cache
    def visit(node: Any) -> Any:
        if isinstance(node, Atom) and not node.crisp:
            return Compare(">=", Truth(node), Constant(0.5, Numeric.REAL))
        return node if node.crisp else node.map(visit)

    return visit(formula)


@deep_recursion()
def _counts(call: Call, compiled: Compiled, classical: bool) -> list[int]:
    """Per axiom: the admitted tuples, or those that classically decide it. Those make a conjunction."""
    if classical not in compiled.extras:
        outputs = []
        for prefix in map(_prefix, compiled.job.outputs):
            decides = (
                _classical(Not(prefix.body) if prefix.kind == "forall" else prefix.body)
                if classical
                else TRUE
            )
            outputs.append(Output("tuples", Count(prefix.variables, (prefix.guard, decides)), prefix.label))
        compiled.extras[classical] = Batch(outputs)
    return [int(count) for count in call.run(compiled.extras[classical])]


def admitted(call: Call, compiled: Compiled) -> dict[str, int]:
    return {
        axiom.name: count
        for axiom, count in zip(compiled.axioms, _counts(call, compiled, False), strict=True)
    }


def _worst_by_first(table: Table, normalizer: Normalizer) -> Table:
    rest: Any = table.node
    return Table(table.variables, normalizer.worst(rest.variables, rest.guard, rest.body))


def _worst(call: Call, prefix: Prefix, wanted: int) -> tuple[Violation, ...]:
    """The k worst tuples start with the k members whose own worst tuples are worst, and so on inward."""
    beam: list[tuple[float, dict[Var, Term]]] = [(0.0, {})]
    for at, variable in enumerate(prefix.variables):
        rest = Quantifier("forall", prefix.variables[at + 1 :], prefix.guard, prefix.body, None, None)
        outputs = [
            Output("worst", Table((variable,), substitute(rest, members)), prefix.label)
            for _, members in beam
        ]
        batch = Batch(outputs, _worst_by_first)
        program = call.program(batch)
        if (
            not outputs
            or sum(step.cells for section in program.sections for step in section.steps) > MOST_SEARCHED_CELLS
        ):
            return ()
        found = [
            (shortfall, members | {variable: Constant(position + variable.sort.low, variable.sort)})
            for (_, members), table in zip(beam, call.run(batch, program=program), strict=True)
            for shortfall, position in zip(
                *(x.tolist() for x in table.topk(min(wanted, len(table)))), strict=True
            )
            if shortfall > 0
        ]
        beam = sorted(found, key=lambda entry: -entry[0])[:wanted]
    return tuple(
        Violation(
            {v.name: v.sort.member(int(member.value) - v.sort.low) for v, member in members.items()},  # type: ignore[attr-defined]
            math.exp(-shortfall) if call.semantics.logarithmic else 1 - shortfall,
        )
        for shortfall, members in beam
        if members
    )


@deep_recursion()
def findings(
    call: Call, compiled: Compiled, truth: Mapping[str, Tensor], value: Mapping[str, Tensor], worst: int
) -> dict[str, Finding]:
    counts: Sequence[tuple[int, int]] = list(
        zip(_counts(call, compiled, False), _counts(call, compiled, True), strict=True)
    )
    found = {}
    for output, (tuples, deciding) in zip(compiled.job.outputs, counts, strict=True):
        prefix = _prefix(output)
        universal = prefix.kind == "forall"
        share = (tuples - deciding if universal else deciding) / tuples if tuples else None
        try:
            violations = _worst(call, prefix, worst) if universal and tuples and worst else ()
        except TooLargeError:
            violations = ()
        found[output.name] = Finding(
            truth[output.name].item(), value[output.name].item(), tuples, share, violations
        )
    return found
