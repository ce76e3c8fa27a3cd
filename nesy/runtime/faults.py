"""Deciding whether a job reads anything wrong, and naming the tuple if it does."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from nesy.errors import GroundingError, printable
from nesy.kernels.joins import SparseTable
from nesy.logic.printing import show
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Cast, Constant, Formula, Node, Term, Var, substitute
from nesy.planner.nodes import Some, Table, all_of
from nesy.planner.program import Output
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.preparing import prepare
from nesy.runtime.tables import extent

EXCLUDE = "A guard (`where …`) can exclude such a tuple."
RANGES = {
    "truth": "a truth lies in [0, 1] (for logits, use `nesy.sigmoid` or `nesy.softmax`)",
    "log_truth": "a log truth is at most 0",
}


def evaluate(
    call: Call, job: Job, run: Callable[[Batch, torch.dtype], list[Tensor]] | None = None
) -> list[Tensor]:
    """The job's outputs, formulas in the semantics' space. Without validation, one that reads
    something wrong is NaN."""
    prepare(call, job)
    spoiled, dtype = _check(call, job), call.result_type(job)
    outputs = (run or call.run)(job.batch, dtype)
    for at, output in enumerate(outputs):
        if output.dtype == torch.bool:
            output = output.to(dtype).log() if call.semantics.logarithmic else output.to(dtype)
        if at in spoiled and output.is_floating_point():
            output = output * torch.where(spoiled[at], torch.nan, 1.0)
        outputs[at] = output
    return outputs


def _check(call: Call, job: Job) -> dict[int, Tensor]:
    if not call.faulty and not job.may_fail:
        return {}
    suspects, batch = job.check(call.faulty.intersection(job.symbols))
    # A check that reads no table, as of `t + 1` behind a guard, passes again for the same sizes and params.
    passed = None if batch.symbols else (*call.inputs.sizes.items(), *call.inputs.params.values())
    if not suspects or (passed is not None and passed == job.passed):
        return {}
    flags = dict(zip(suspects, call.run(batch), strict=True))
    if not call.options.validate:
        return flags
    for at, flag in flags.items():
        if flag:
            raise _diagnosis(call, job, at)
    job.passed = passed
    return {}


def _value(call: Call, node: Node) -> Any:
    return call.run(Batch([Output("value", node, "the search for a wrong tuple")]))[0]


def _witness(call: Call, variables: Sequence[Var], conjuncts: Sequence[Formula]) -> dict[Var, Term] | None:
    """The first tuple that satisfies the conjuncts, found one variable at a time."""
    if not _value(call, Some(tuple(variables), call.normalizer.conjuncts(*conjuncts))):
        return None
    members: dict[Var, Term] = {}
    for at, variable in enumerate(variables):
        rest = call.normalizer.conjuncts(substitute(all_of(conjuncts), members))
        found = _value(call, Table((variable,), Some(tuple(variables[at + 1 :]), rest)))
        members[variable] = Constant(int(found.nonzero()[0]) + variable.sort.low, variable.sort)
    return members


@deep_recursion()
def _diagnosis(call: Call, job: Job, at: int) -> GroundingError:
    faults = job.shared.faults(call.faulty)
    for read in job.reads[at]:
        guards = faults.relaxed(read.scope.earlier + read.scope.later)
        for fault in faults.own(read.node):
            members = _witness(call, read.scope.variables, (*guards, fault))
            if members is not None:
                values = ", ".join(
                    f"{variable.name} = {show(member)}" for variable, member in members.items()
                )
                where = f"in {job.outputs[at].label}" + f", at {printable(values)}" * bool(values)
                return _error(call, read.node, members, where)
    raise AssertionError("a fault was flagged, but no read has one")


def _error(call: Call, node: Node, members: Mapping[Var, Term], where: str) -> GroundingError:
    match node:
        case Cast(term, sort):
            value = int(_value(call, substitute(term, members)))
            return GroundingError(
                f"`{show(term)}` is {value} {where}, but {extent(sort, call.size(sort))}. {EXCLUDE}"
            )
        case Atom(symbol, arguments) | Apply(symbol, arguments):
            cell = tuple(int(_value(call, substitute(term, members))) for term in arguments)
            at = f" at ({', '.join(map(show, map(Constant, cell, symbol.sorts)))})" * bool(cell)
            problem = _wrong_cell(call, symbol, cell, printable(at))
            return wrong(call.shared.lifter.original(symbol), f"{problem} It is read {where}.")
    return GroundingError(f"`{show(node)}` divides by zero {where}. {EXCLUDE}")


def _wrong_cell(call: Call, symbol: Symbol, members: tuple[int, ...], at: str) -> str:
    if symbol.name not in call.inputs.groundings and symbol.table is not None and members not in symbol.table:
        return f"has no entry{at} in its table."
    table = call.tables[symbol]
    given, keyed = table.given, table.form.keyed
    cell = [member - sort.low for member, sort in zip(members, symbol.sorts, strict=True)]
    if isinstance(given, SparseTable):
        cell[:keyed] = [int(given.tuples.find(*torch.tensor(cell[:keyed], device=call.inputs.device)))]
    value = (given.values if keyed else given)[tuple(cell)].item()
    if isinstance(symbol.result, Sort):
        return (
            f"is {value}{at}, but {extent(symbol.result, call.inputs.known_size(symbol.result))}. {EXCLUDE}"
        )
    if table.form.encoding == "softmax":
        return f"has no softmax{at}: that row of logits holds NaN or +inf, or only -inf."
    return f"is NaN{at}." if math.isnan(value) else f"is {value:.9g}{at}, but {RANGES[table.form.encoding]}."
