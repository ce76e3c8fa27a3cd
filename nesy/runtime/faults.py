"""Deciding whether a job reads anything wrong, and naming the tuple if it does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from nesy.errors import GroundingError, printable
from nesy.kernels.joins import SparseTable
from nesy.logic.printing import show, show_member
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Cast, Constant, Formula, Node, Term, Var, substitute
from nesy.planner.nodes import Some, Table, all_of
from nesy.planner.program import Output
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.tables import extent


def evaluate(
    call: Call, job: Job, run: Callable[[Batch, torch.dtype], list[Tensor]] | None = None
) -> list[Tensor]:
    """The job's outputs, formulas in the semantics' space. Without validation, one that reads
    something wrong is NaN."""
    call.prepare(job)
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
    remedy = "A guard (`where …`) can exclude that tuple."
    match node:
        case Cast(term, sort):
            value = int(_value(call, substitute(term, members)))
            return GroundingError(
                f"`{show(term)}` is {value} {where}, but {extent(sort, call.size(sort))}. {remedy}"
            )
        case Atom(symbol, arguments) | Apply(symbol, arguments):
            sorts: Any = symbol.arguments
            cell = [
                int(_value(call, substitute(t, members))) - s.low
                for t, s in zip(arguments, sorts, strict=True)
            ]
            at = printable(f" at ({', '.join(map(show_member, sorts, cell))})" * bool(cell))
            problem, need = _wrong_cell(call, symbol, cell)
            remedy = "" if "logits, use" in need else f" {remedy}"
            return wrong(
                call.shared.lifter.original(symbol), f"{problem}{at}{need}. It is read {where}.{remedy}"
            )
    return GroundingError(f"`{show(node)}` divides by zero {where}. {remedy}")


def _wrong_cell(call: Call, symbol: Symbol, cell: list[int]) -> tuple[str, str]:
    table = call.tables[symbol]
    given = table.given
    sorts: Any = symbol.arguments
    members = tuple(at + sort.low for at, sort in zip(cell, sorts, strict=True))
    if symbol.name not in call.inputs.groundings and symbol.table is not None and members not in symbol.table:
        return "has no entry", " in its table"
    if isinstance(given, SparseTable):
        keys = torch.tensor(cell[: table.form.keyed], device=call.inputs.device)
        given, cell = given.values, [int(given.tuples.find(*keys)), *cell[table.form.keyed :]]
    value = given[tuple(cell)].item()
    if isinstance(symbol.result, Sort):
        return f"is {value}", f", but {extent(symbol.result, call.inputs.known_size(symbol.result))}"
    if table.form.encoding == "softmax":
        return "has no softmax", ": that row of logits holds NaN or +inf, or only -inf"
    needs = {
        "truth": "a truth lies in [0, 1] (for logits, use `nesy.sigmoid` or `nesy.softmax`)",
        "log_truth": "a log truth is at most 0",
    }
    return ("is NaN", "") if value != value else (f"is {value:.9g}", f", but {needs[table.form.encoding]}")
