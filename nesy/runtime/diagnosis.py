"""The message for a fault: which tuple meets it, and what is wrong there."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from nesy.analysis.faults import Fault, Suspects
from nesy.errors import GroundingError, printable
from nesy.kernels.joins import SparseTable
from nesy.logic.printing import show
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol
from nesy.logic.tree import Apply, Atom, Cast, Constant, Formula, Node, Term, Var, substitute
from nesy.normal.nodes import Output, Some, Tabulated, all_of
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.tables import extent

EXCLUDE = "A guard (`where …`) can exclude such a tuple."
MASK = "If that marks a missing number, say which are known with a `rel`: `where known(x) and …`."
WIDEN = "To compute with a `Real`, start with `1.0 *`."
RANGES = {
    "truth": "a truth lies in [0, 1] (for logits, use `nesy.sigmoid` or `nesy.softmax`)",
    "log_truth": "a log truth is at most 0",
}


@deep_recursion()
def diagnosis(call: Call, job: Job, at: int, suspects: Suspects) -> GroundingError:
    """For an output that is known to meet a fault."""
    faults = job.shared.faults(call.faulty, suspects)
    for read in job.reads[at]:
        guards = faults.relaxed(read.scope.guards)
        for formula, fault in faults.own(read.node).items():
            # A missing number may be harmless here, and the fault lie at another tuple.
            harm = faults.anywhere(read.scope.whole) if fault is Fault.MISSING else formula
            assert harm is not None
            members = _witness(call, read.scope.variables, (*guards, formula, harm))
            if members is not None:
                values = ", ".join(f"{v.name} = {show(member)}" for v, member in members.items())
                where = f"in {job.outputs[at].label}" + (f", at {printable(values)}" if values else "")
                return _error(call, read.node, fault, members, where)
    raise AssertionError("a fault was flagged, but no read has one")


def unproven(job: Job, suspects: Suspects) -> GroundingError:
    """For arithmetic that could go wrong, over too many tuples to find out."""
    label, term = next(
        (output.label, read.node)
        for output, reads in zip(job.outputs, job.reads, strict=True)
        for read in reads
        if read.node in suspects
    )
    return GroundingError(
        f"`{show(term)}` in {label} has operands so large that it may overflow, "
        "and there are too many tuples to check each. An `Int` has 64 bits."
    )


def _value(call: Call, node: Node) -> Any:
    return call.run(Batch([Output("value", node, "the search for a wrong tuple")]))[0]


def _witness(call: Call, variables: Sequence[Var], conjuncts: Sequence[Formula]) -> dict[Var, Term] | None:
    """The first tuple that satisfies the conjuncts, found one variable at a time."""
    if not _value(call, Some(tuple(variables), call.normalizer.conjuncts(*conjuncts))):
        return None
    members: dict[Var, Term] = {}
    for at, variable in enumerate(variables):
        rest = call.normalizer.conjuncts(substitute(all_of(conjuncts), members))
        found = _value(call, Tabulated((variable,), Some(tuple(variables[at + 1 :]), rest)))
        members[variable] = Constant(int(found.nonzero()[0]) + variable.sort.low, variable.sort)
    return members


def _error(call: Call, node: Node, fault: Fault, members: Mapping[Var, Term], where: str) -> GroundingError:
    match node:
        case Cast(term, sort):
            value = int(_value(call, substitute(term, members)))
            return GroundingError(
                f"`{show(term)}` is {value} {where}, but {extent(sort, call.size(sort))}. {EXCLUDE}"
            )
        case Atom(symbol, arguments) | Apply(symbol, arguments):
            cell = tuple(int(_value(call, substitute(term, members))) for term in arguments)
            at = f" at ({', '.join(map(show, map(Constant, cell, symbol.sorts)))})" if cell else ""
            problem = _wrong_cell(call, symbol, cell, printable(at))
            return wrong(call.shared.lifter.original(symbol), f"{problem} It is read {where}.")
    remedy = WIDEN if fault is Fault.OVERFLOW else EXCLUDE
    return GroundingError(f"`{show(node)}` {fault.value} {where}. {remedy}")


def _wrong_cell(call: Call, symbol: Symbol, members: tuple[int, ...], at: str) -> str:
    if symbol.name not in call.inputs.groundings and symbol.table is not None and members not in symbol.table:
        return f"has no entry{at} in its table."
    if symbol.result in FLOATS:
        return f"{'is' if symbol.result is Numeric.REAL else 'holds'} NaN{at}. {MASK}"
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
