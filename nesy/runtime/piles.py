"""One pred a class makes many small tables of one shape. One reduction shows that they are all sound."""

import math
from collections import defaultdict
from typing import Any

import torch

from nesy.kernels.waiting import transforming
from nesy.logic.symbols import Symbol
from nesy.planner.situation import Form
from nesy.runtime.call import Call
from nesy.runtime.tables import Table, encoding_of
from nesy.runtime.validation import FINITE, MILD_CELLS, MILD_RANGE, TRUTH_RANGE, all_within

Pile = tuple[Form, list[Symbol]]


def piles_of(call: Call, symbols: list[Symbol]) -> list[Pile]:
    groundings, many = call.inputs.groundings, call.options.costs.many
    if len(symbols) < many or not call.checking.may_wait or transforming():
        return []
    alike: dict[tuple[Any, ...], list[Symbol]] = defaultdict(list)
    for symbol in symbols:
        if symbol.kind == "pred" and (grounding := groundings.get(symbol.name)):
            tensor = grounding.source
            alike[grounding.wrapper, tensor.dtype, tensor.device, symbol.arguments].append(symbol)
    return [
        (Form(encoding_of(pile[0], wrapper)), pile)
        for (wrapper, dtype, device, sorts), pile in alike.items()
        if len(pile) >= many and dtype.is_floating_point and device == call.inputs.device
        if 0 < math.prod(call.sizes(sorts)) <= MILD_CELLS
    ]


def store_if_sound(call: Call, form: Form, symbols: list[Symbol]) -> None:
    """Otherwise they have to be checked one by one."""
    groundings = call.inputs.groundings
    tensors = [groundings[symbol.name].source for symbol in symbols]
    with torch.no_grad():
        copies = torch.stack(tensors)
        extremes = torch.stack(copies.reshape(len(symbols), -1).aminmax(dim=1)).cpu()
    if all_within(extremes, *TRUTH_RANGE.get(form.encoding, FINITE)):
        mild = all_within(extremes, *MILD_RANGE[form.encoding])
        call.saturated |= not mild
        for symbol, tensor, least, most in zip(symbols, tensors, *extremes.tolist(), strict=True):
            call.tables[symbol] = Table(form, tensor, mild=mild, seen=(least, most))
        call.snapshot.piles.append((symbols, copies))
