"""The message for a fault: which tuple meets it, and what is wrong there."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from nesy.analysis.draws import written
from nesy.analysis.faults import Fault, Faults, Suspects
from nesy.analysis.regions import regions
from nesy.errors import GroundingError, printable
from nesy.kernels.joins import SparseTable
from nesy.logic.printing import show
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol
from nesy.logic.tree import (
    TRUE,
    Apply,
    Atom,
    Cast,
    Constant,
    Formula,
    Node,
    Soft,
    Term,
    Total,
    Var,
    substitute,
)
from nesy.normal.nodes import Output, Some, Tabulated, all_of
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job, closed
from nesy.runtime.tables import extent

Members = dict[Var, Term]

EXCLUDE = "A guard (`where …`) can exclude such a tuple."
MASK = "If that marks a missing number, say which are known with a `rel`: `where known(x) and …`."
WIDEN = "To compute with a `Real`, start with `1.0 *`."
WIDEN_TERMS = "To add up `Real`s, start the term after the colon with `1.0 *`."
RANGES = {
    "truth": "a truth lies in [0, 1] (for logits, use `nesy.sigmoid` or `nesy.softmax`)",
    "log_truth": "a log truth is at most 0",
}


@deep_recursion()
def diagnosis(call: Call, job: Job, at: int, suspects: Suspects) -> GroundingError:
    """For an output that is known to meet a fault. It descends to the innermost one."""
    faults, node = job.shared.faults(call.faulty, suspects), closed(job.checked[at].node)
    members: Members = {}
    while found := _faulty_part(call, faults, node, members):
        node, members = found
    values = ", ".join(f"{v.name} = {show(members[v])}" for v in written(members))
    where = f"in {job.checked[at].label}" + (f", at {printable(values)}" if values else "")
    own = faults.own(node).items()
    fault = next(fault for formula, fault in own if _witness(call, (), (formula,), members) is not None)
    return _error(call, node, fault, members, where)


def _faulty_part(call: Call, faults: Faults, node: Node, members: Members) -> tuple[Node, Members] | None:
    for region in regions(node, faults.lifter):
        for part in (*region.guard, *region.parts):
            if fault := faults.anywhere(part):
                inner = _witness(call, region.variables, (fault, *faults.exposed(region)), members)
                if inner is not None:
                    return part, inner
    return None


def unproven(job: Job, suspects: Suspects) -> GroundingError:
    """For arithmetic that could go wrong, over too many tuples to find out."""
    label, term = next(
        (output.label, part)
        for output in job.outputs
        for part in reversed(job.shared.lifter.parts([output.node]))
        if part in suspects
    )
    return GroundingError(
        f"`{show(term)}` in {label} has operands so large that it may overflow, "
        "and there are too many tuples to check each. An `Int` has 64 bits."
    )


def _value(call: Call, node: Node) -> Any:
    return call.run(Batch([Output("value", node, "the search for a wrong tuple")]))[0]


def _witness(
    call: Call, variables: Sequence[Var], conjuncts: Sequence[Formula], outer: Members
) -> Members | None:
    """The first tuple that satisfies the conjuncts, found one variable at a time, after the outer members."""
    members = {variable: member for variable, member in outer.items() if variable not in variables}
    rest = call.normalizer.conjuncts(substitute(all_of(conjuncts), members))
    if not _value(call, Some(tuple(variables), rest)):
        return None
    for at, variable in enumerate(variables):
        rest = call.normalizer.conjuncts(substitute(all_of(conjuncts), members))
        found = _value(call, Tabulated((variable,), Some(tuple(variables[at + 1 :]), rest)))
        members[variable] = Constant(int(found.nonzero()[0]) + variable.sort.low, variable.sort)
    return members


def _error(call: Call, node: Node, fault: Fault, members: Members, where: str) -> GroundingError:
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
        case Total(_, variables, guard) if fault is Fault.EMPTY:
            count = show(Total("count", variables, guard, TRUE, Numeric.INT))
            remedy = f"Rule that out with `{count} > 0 -> …` (in a guard, with `and`), or with an `if`."
            return GroundingError(f"`{show(node)}` {fault.value} {where}. {remedy}")
        case Soft(width=width) if fault is Fault.WIDTH:
            given = float(_value(call, substitute(width, members)))
            return GroundingError(f"`{show(node)}` {fault.value} {where}: `{show(width)}` is {given:.9g}.")
    remedy = EXCLUDE if fault is not Fault.OVERFLOW else WIDEN_TERMS if isinstance(node, Total) else WIDEN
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
