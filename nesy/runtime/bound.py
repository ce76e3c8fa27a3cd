"""The groundings that a theory keeps for every call."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from nesy.kernels.basics import has_float64
from nesy.runtime.groundings import Grounding, Wrapper


class Bound(nn.Module):
    """Data is no buffer: DDP would overwrite it with the first process's, and a cast would round it."""

    def __init__(self) -> None:
        super().__init__()
        self.wrappers: dict[str, Wrapper | None] = {}
        self.others: dict[str, Any] = {}
        self.own_types: dict[str, torch.dtype] = {}  # of the tensors of data, as they were bound
        self.casts: dict[str, torch.dtype] = {}  # the type asked for, where it would round them

    def put(self, name: str, given: Any) -> None:
        grounding = given if isinstance(given, Grounding) else Grounding(None, given)
        self.wrappers[name], key, source = grounding.wrapper, _key(name), grounding.source
        stores: dict[type, dict[str, Any]] = {
            nn.Module: self._modules,
            nn.Parameter: self._parameters,
            object: self.others,
        }
        for store in stores.values():
            store.pop(key, None)
        next(store for kind, store in stores.items() if isinstance(source, kind))[key] = source
        self.own_types.pop(name, None)
        self.casts.pop(name, None)
        if key in self.others and isinstance(source, Tensor):
            self.own_types[name] = source.dtype

    def given(self) -> dict[str, Any]:
        sources = self._modules | self._parameters | self.others
        found = ((name, wrapper, sources[_key(name)]) for name, wrapper in self.wrappers.items())
        return {name: Grounding(wrapper, source) if wrapper else source for name, wrapper, source in found}

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Behind `to`, `cuda`, `half` and the like. Data moves and widens, but never loses a digit."""
        for name, own in self.own_types.items():
            data = self.others[_key(name)]
            asked = _converted(fn, data.new_empty(0, dtype=self.casts.pop(name, data.dtype)))
            wanted = asked.dtype if own.is_floating_point else own
            kept = torch.promote_types(own, wanted)
            if kept is not wanted:
                self.casts[name] = wanted
            if kept is not torch.float64 or has_float64(asked.device):  # or else each call converts it
                self.others[_key(name)] = data.to(asked.device, kept)
        return super()._apply(fn, recurse)


def _converted(convert: Callable[[Tensor], Tensor], empty: Tensor) -> Tensor:
    """A device without float64 refuses even an empty tensor of it."""
    single = convert(empty.float())
    return convert(empty) if has_float64(single.device) else single


_ATTRIBUTES = frozenset(dir(Bound()))


def _key(name: str) -> str:
    """A symbol may be called `training`, but a submodule may not."""
    return f"{name}'" if name in _ATTRIBUTES else name
