"""One pred a class makes many small tables of one shape. One reduction shows that they are all sound."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.waiting import transforming
from nesy.logic.symbols import Symbol
from nesy.planner.situation import Form
from nesy.runtime.call import Call
from nesy.runtime.tables import Table, encoding_of
from nesy.runtime.validation import FINITE, MILD_CELLS, MILD_RANGE, TRUTH_RANGE, all_within


def store_piled(call: Call, symbols: list[Symbol]) -> list[Symbol]:
    """Stores the tables that it finds sound, and gives the other symbols, to be checked one by one."""
    groundings, many = call.inputs.groundings, call.options.costs.many
    if len(symbols) < many or not call.checking.may_wait or transforming():
        return symbols
    piles: dict[tuple[Any, ...], dict[Symbol, Tensor]] = defaultdict(dict)
    for symbol in symbols:
        if symbol.kind == "pred" and (grounding := groundings.get(symbol.name)):
            tensor = grounding.source
            piles[grounding.wrapper, tensor.dtype, tensor.device, symbol.arguments][symbol] = tensor
    for (wrapper, dtype, device, sorts), pile in piles.items():
        small = 0 < math.prod(call.sizes(sorts)) <= MILD_CELLS
        if len(pile) >= many and small and dtype.is_floating_point and device == call.inputs.device:
            _store_if_sound(call, pile, Form(encoding_of(next(iter(pile)), wrapper)))
    return [symbol for symbol in symbols if symbol not in call.tables]


def _store_if_sound(call: Call, pile: dict[Symbol, Tensor], form: Form) -> None:
    with torch.no_grad():
        copies = torch.stack(list(pile.values()))
        extremes = torch.stack(copies.reshape(len(pile), -1).aminmax(dim=1)).cpu()
    if all_within(extremes, *TRUTH_RANGE.get(form.encoding, FINITE)):
        mild = all_within(extremes, *MILD_RANGE[form.encoding])
        call.saturated |= not mild
        for (symbol, tensor), seen in zip(pile.items(), zip(*extremes.tolist(), strict=True), strict=True):
            call.tables[symbol] = Table(form, tensor, mild=mild, seen=seen)
        call.snapshot.keep_all(pile, copies)
