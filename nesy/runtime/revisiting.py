"""Reading a call's tables after it has ended: they are as they were, or the reader is refused.

Learned tables, lists and small NumPy arrays were copied, so they always describe the call. A callable whose
weights or individuals have changed still answers for the rows that it computed. Any other change is refused.

PyTorch counts no writes to memory that NumPy shares, or to a tensor made under `inference_mode`. Those are
noticed if they change an axiom's value, the rows that a callable was given, or the sum or extremes that
validation read. A write through `.data` shows only in the last.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy

import torch
from torch import Tensor

from nesy.errors import GroundingError
from nesy.logic.symbols import Symbol
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.validation import has_other_values
from nesy.runtime.weights import writes_go_unseen
from nesy.wording import listing

CPU_ROUNDINGS, DEVICE_ROUNDINGS = 4, 100  # by which two runs may differ: a device adds in any order
REMEDY = "Ask for reports and queries before a tensor changes, or pass a copy."

Evaluate = Callable[[Call, Job], Sequence[Tensor]]


def finish(call: Call) -> None:
    """Notes the state of whatever the call only borrows."""
    finished = {s.name: call.tables[s].values for s, network in call.networks.items() if network.complete}
    call.snapshot.take(call.inputs, finished)
    call.snapshot.saturated = call.saturated


def revisit(
    call: Call, symbols: Iterable[Symbol], axioms: Job, outputs: Sequence[Tensor], evaluate: Evaluate
) -> None:
    """Before `symbols` are read. `outputs` are what `evaluate` gave for the axioms in the call."""
    call.snapshot.unpile()
    for symbol, table in call.tables.items():
        if symbol.name in call.snapshot.copies:
            table.cells = call.snapshot.as_it_was(symbol.name, table.cells)
    borrowed = [symbol for symbol in symbols if _is_borrowed(call, symbol)]
    for symbol in borrowed:
        kept = call.tables.get(symbol)
        if call.snapshot.changed(symbol.name) or (kept and has_other_values(kept)):
            raise wrong(symbol, f"was changed in place after the call. {REMEDY}")
    # Where PyTorch counts no writes, and validation read too little to tell, the axioms are the witness.
    doubtful = any(writes_go_unseen(call.tables[s].values) for s in borrowed if s in axioms.symbols)
    if doubtful and not _gives_again(call, axioms, outputs, evaluate):
        names = listing([f"`{s.name}`" for s in axioms.symbols if _is_borrowed(call, s)])
        raise GroundingError(f"one of the tensors for {names} was changed in place after the call. {REMEDY}")


def _is_borrowed(call: Call, symbol: Symbol) -> bool:
    """Whether its cells are in memory that the caller can write to."""
    seen, table = call.snapshot.tensors.get(symbol.name), call.tables.get(symbol)
    if seen is None or symbol.name in call.snapshot.copies:
        return False
    return table is None or table.cells is seen[0]


def _gives_again(call: Call, axioms: Job, outputs: Sequence[Tensor], evaluate: Evaluate) -> bool:
    again, roundings = copy(call), CPU_ROUNDINGS if call.on_cpu else DEVICE_ROUNDINGS
    again.saturated, again.tables, again.solutions = call.snapshot.saturated, dict(call.tables), {}
    with torch.no_grad():
        return all(
            torch.allclose(new.to(old), old, roundings * torch.finfo(old.dtype).eps, 0, equal_nan=True)
            for new, old in zip(evaluate(again, axioms), outputs, strict=True)
        )
