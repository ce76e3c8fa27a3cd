"""Most calls have tensors of the same shapes and types as the last. They skip all that follows from those."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor

from nesy.kernels.waiting import Waiting
from nesy.runtime.call import Call, Options
from nesy.runtime.compiled import Compiled
from nesy.runtime.groundings import Grounding
from nesy.runtime.piles import piles_of, store_if_sound
from nesy.runtime.preparing import check_for
from nesy.runtime.snapshots import Snapshot
from nesy.runtime.validation import Checking
from nesy.semantics import Semantics

T = TypeVar("T")
MOST_ROUTINES = 64


def _twin(original: T) -> T:
    twin = object.__new__(type(original))  # `copy` takes five times as long
    twin.__dict__ = original.__dict__.copy()
    return twin


class Routine:
    """A call that found nothing wrong, less its tensors."""

    def __init__(self, call: Call) -> None:
        groundings, batch = call.inputs.groundings, call.compiled.job.batch
        self._checks = {
            s: check_for(call, s, t.cells) for s, t in call.tables.items() if s.name in groundings
        }
        self._piles = piles_of(call, [*self._checks])
        self._call = blank = _twin(call)
        blank.inputs, blank.snapshot, blank.spoiled = _twin(call.inputs), Snapshot(), {}
        blank.inputs.groundings, blank.inputs.sizes = {}, {**call.inputs.sizes}
        blank.tables = {symbol: table for symbol, table in call.tables.items() if symbol not in self._checks}
        blank.saturated = any(s.kind == "pred" and not table.mild for s, table in blank.tables.items())
        blank.planned = batch, call.program(batch)

    def call(self, groundings: dict[str, Grounding], params: dict[str, float], semantics: Semantics) -> Call:
        """With its tables, as `prepare` would leave it."""
        call = _twin(self._call)
        call.inputs = inputs = _twin(call.inputs)
        inputs.groundings, inputs.sizes, inputs.params = groundings, {**inputs.sizes}, inputs.params | params
        call.semantics, call.snapshot = semantics, Snapshot()
        call.tables, call.solutions = {**call.tables}, {}
        checks = self._checks
        if self._piles:
            for pile in self._piles:
                store_if_sound(call, *pile)
            checks = {symbol: check for symbol, check in checks.items() if symbol not in call.tables}
        if not call.on_cpu:
            call.checking = Checking(call.options.validate, call.waiting)
            if call.waiting is Waiting.RARE:
                call.checking.read_ahead((check, groundings[s.name].source) for s, check in checks.items())
        for symbol, check in checks.items():
            tensor = groundings[symbol.name].source
            call.store(symbol, check(tensor, call.checking), tensor)
        return call


class Glance:
    """At a call's groundings. Its `key` is None if one is no tensor, and so may be anything."""

    def __init__(
        self, compiled: Compiled, given: Mapping[str, Any], semantics: Semantics, options: Options
    ) -> None:
        self._routines, symbols = compiled.routines, compiled.declarations.symbols
        self._semantics, normalizer = compiled.settled(semantics)
        self._groundings: dict[str, Grounding] = {}
        self._params: dict[str, float] = {}
        self.key: Hashable = None
        looks: list[Any] = [normalizer, options, torch.get_default_dtype()]
        for name, value in given.items():
            if name in symbols:
                grounding = value if type(value) is Grounding else Grounding(None, value)
                self._groundings[name] = grounding
                if not isinstance(tensor := grounding.source, Tensor):
                    return
                looks += name, grounding.wrapper, tensor.shape, tensor.dtype, tensor.device, tensor.layout
            elif type(value) is float and value == value and name in compiled.free_params:
                self._params[name] = value
                looks.append(name)
            elif type(value) in (int, float):
                looks += name, type(value), value
            else:
                return
        self.key = tuple(looks)

    def prepared_call(self) -> Call | None:
        routine = self._routines.get(self.key)
        return routine and routine.call(self._groundings, self._params, self._semantics)

    def remember(self, call: Call) -> None:
        """After it has run. A table that had to be converted or mended leaves no routine."""
        job, groundings = call.compiled.job, call.inputs.groundings
        if self.key is None or job.draws or job.fixpoints or call.faulty or call.suspects:
            return
        if all(
            s.name not in groundings or t.cells is groundings[s.name].source for s, t in call.tables.items()
        ):
            if len(self._routines) >= MOST_ROUTINES:
                self._routines.clear()
            self._routines[self.key] = Routine(call)
