"""A report or a query reads the tables after the call, when their tensors may have changed in place."""

from torch import Tensor

from nesy.logic.symbols import Symbol
from nesy.runtime.call import Call
from nesy.runtime.inputs import wrong


def watch(call: Call, symbol: Symbol, tensor: Tensor) -> None:
    """Weights are copied, since an optimiser's step usually comes before the report. Data is not."""
    if not tensor.is_inference():
        copy = tensor.detach().clone() if tensor.requires_grad and tensor.is_leaf else None
        call.watched[symbol] = tensor, tensor._version, copy


def restore(call: Call) -> None:
    for symbol, (tensor, version, copy) in list(call.watched.items()):
        if tensor._version != version:
            if copy is None:
                remedy = "Ask for reports and queries before you reuse a tensor, or pass a copy."
                raise wrong(symbol, f"was changed in place after the call. {remedy}")
            call.tables[symbol].cells = copy
            del call.watched[symbol]
