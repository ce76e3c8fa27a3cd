"""The values of axioms and queries under the semantics `probability`."""

from typing import Any

import torch
from torch import Tensor

from nesy.circuits.limits import Budget
from nesy.logic.tree import TRUE, Formula, Var
from nesy.probability.families import families_of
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
        if all(isinstance(output.node, Formula) for output in job.outputs):
            return _axioms(chances, job)
        return [_table(chances, output.node, output.label) for output in job.outputs]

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


def _axioms(chances: Chances, job: Job) -> list[Tensor]:
    source = chances.source
    values: dict[int, Tensor] = {}
    formulas: list[Any] = [output.node for output in job.outputs]
    for family in source.once(tuple(formulas), lambda: families_of(source.forms, formulas)):
        source.add_funcs(family.members)
        question = source.made(Question, source.forms, family.variables, family.guard, family.body)
        with refusing(source, job.outputs[family.axioms[0]].label):
            logs = logs_of(chances, question, source.budget())
        examples = len(logs) // len(family.axioms)
        if family.members:
            means = MeanOfLogs().total(logs.reshape(len(family.axioms), examples), (1,)) / max(examples, 1)
            values.update(zip(family.axioms, means.unbind(), strict=True))
        else:
            values[family.axioms[0]] = MeanOfLogs().total(logs, (0,)) / max(examples, 1)
    return [values[at] for at in range(len(formulas))]


def _table(chances: Chances, table: Any, label: str) -> Tensor:
    """Of a query."""
    if isinstance(table.node, Formula) and not table.node.crisp:
        return table_of(chances, table.variables, table.node, label)
    chances.source.label = label
    return chances.source.everywhere([table.node], table.variables)[0]
