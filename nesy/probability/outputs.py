"""The values of axioms and queries under the semantics `probability`."""

from typing import Any

import torch
from torch import Tensor

from nesy.circuits.limits import Budget
from nesy.logic.tree import TRUE, Formula, Node, Quantifier, Var
from nesy.probability.leaves import Chances
from nesy.probability.questions import Question, refusing
from nesy.probability.source import Source
from nesy.runtime import evaluation
from nesy.runtime.call import Call
from nesy.runtime.jobs import Job
from nesy.semantics import MeanOfLogs, Probability


def evaluate(call: Call, job: Job) -> list[Tensor]:
    """The job's outputs, in whatever semantics the call has."""
    if not isinstance(call.semantics, Probability):
        return evaluation.evaluate(call, job)

    def run(_: object, dtype: torch.dtype) -> list[Tensor]:
        chances = _chances(call, dtype)
        return [value_of(chances, output.node, output.label) for output in job.outputs]

    return evaluation.evaluate(call, job, run)


def examples(
    call: Call, variables: tuple[Var, ...], guard: Formula, body: Formula, label: str, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The admitted tuples, [n, variables], and the logarithm of the body's probability at each."""
    chances = _chances(call, dtype)
    source = chances.source
    question = source.made(Question, source.forms, variables, guard, body)
    with refusing(source, label):
        found, logs = question.examples(source), logs_of(chances, question, source.budget())
    nothing = torch.zeros((found.size, 0), dtype=torch.int64, device=source.device)
    return torch.column_stack([nothing, *found.columns.values()]), logs.to(dtype)


def _chances(call: Call, dtype: torch.dtype) -> Chances:
    """A gradient is a difference of flows that may nearly cancel. For small tables float64 is almost free."""
    cells = sum(table.values.numel() for symbol, table in call.tables.items() if symbol.kind == "pred")
    precise = call.options.costs.precise // (1 if call.saturated else 8)
    dtype = torch.float64 if call.on_cpu and cells <= precise else dtype
    return Chances(Source(call, dtype), dtype)


def question_of(source: Source, axiom: Formula) -> Question:
    """An axiom's first `forall` lists its examples. Any other axiom has one."""
    if isinstance(axiom, Quantifier) and axiom.kind == "forall" and not axiom.crisp:
        return source.made(Question, source.forms, axiom.variables, axiom.guard, axiom.body)
    return source.made(Question, source.forms, (), TRUE, axiom)


def logs_of(chances: Chances, question: Question, budget: Budget) -> Tensor:
    """[example]"""
    logs = chances.exactly(question.symbols, lambda chances: question.logs(chances, budget))
    for symbol in question.symbols:
        if symbol not in chances.connected:  # no gradient, but part of the graph, as DDP needs
            logs = logs + chances.nothing(symbol)
    return logs


def table_of(chances: Chances, variables: tuple[Var, ...], formula: Formula, label: str) -> Tensor:
    source = chances.source
    with refusing(source, label):
        logs = logs_of(
            chances, source.made(Question, source.forms, variables, TRUE, formula), source.budget()
        )
    return logs.reshape([source.size(variable.sort) for variable in variables])


def value_of(chances: Chances, node: Node, label: str) -> Tensor:
    """Of an axiom, or of a node with `variables` whose `node` is to be tabulated."""
    if isinstance(node, Formula):
        with refusing(chances.source, label):
            logs = logs_of(chances, question_of(chances.source, node), chances.source.budget())
        return MeanOfLogs().total(logs, (0,)) / max(len(logs), 1)
    table: Any = node
    if isinstance(table.node, Formula) and not table.node.crisp:
        return table_of(chances, table.variables, table.node, label)
    chances.source.label = label
    return chances.source.everywhere([table.node], table.variables)[0]
