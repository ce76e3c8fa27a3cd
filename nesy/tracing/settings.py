"""What a semantics holds. Its tensors are inputs of a graph, and the rest must stay as it was compiled."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from types import FunctionType
from typing import Any

from torch import Tensor, nn

from nesy.runtime.weights import weights_of
from nesy.semantics import Semantics

Path = tuple[tuple[bool, Any], ...]  # each step says whether it is an index, and gives that or a name
PLAIN = bool, int, float, str, type(None)
OF_EVERY_MODULE = frozenset(vars(nn.Module())) - {"training"}


def at(holder: Any, path: Path) -> Any:
    for is_index, step in path:
        holder = holder[step] if is_index else getattr(holder, step)
    return holder


def _children(holder: Any) -> dict[tuple[bool, Any], Any]:
    if isinstance(holder, dict | list | tuple):
        pairs = holder.items() if isinstance(holder, dict) else enumerate(holder)
        return {(True, index): child for index, child in pairs if isinstance(index, PLAIN)}
    if callable(holder) and not isinstance(holder, nn.Module):
        return {}
    names = [*getattr(holder, "__dict__", ())]
    if isinstance(holder, nn.Module):
        names = [*(name for name in names if name not in OF_EVERY_MODULE)]
        names += [*holder._parameters, *holder._buffers, *holder._modules]
    for cls in type(holder).__mro__:
        if not cls.__module__.startswith("torch."):
            names += [name for name, x in vars(cls).items() if isinstance(x, int | float | str | Tensor)]
    if isinstance(holder, Semantics):
        names += ["p_forall", "p_exists", "p_sat", "_implication", "_forall", "_exists"]
    return {(False, name): getattr(holder, name) for name in names if not name.startswith("__")}


def _parts(holder: Any, path: Path = (), above: tuple[int, ...] = ()) -> Iterator[tuple[Path, Any]]:
    yield path, holder
    if not isinstance(holder, (Tensor, *PLAIN)) and id(holder) not in above:
        for step, child in _children(holder).items():
            yield from _parts(child, (*path, step), (*above, id(holder)))


class Settings:
    def __init__(self, semantics: Semantics) -> None:
        parts = list(_parts(semantics))
        self.tensors = tuple(path for path, part in parts if isinstance(part, Tensor))
        self.constants = tuple(
            (path, part) for path, part in parts if isinstance(part, (*PLAIN, FunctionType))
        )
        own = {id(part): part for _, part in parts if isinstance(part, Tensor)}
        self._semantics = deepcopy(semantics, dict(own))
        # A copy of the semantics shares these with it, so no graph's input can take their place.
        functions = [part for _, part in parts if callable(part) and not isinstance(part, nn.Module)]
        for cls in {cls for _, part in parts for cls in type(part).__mro__}:
            if not cls.__module__.startswith(("torch.", "nesy.", "builtins")):
                functions += [x for x in vars(cls).values() if isinstance(x, FunctionType | Tensor)]
        self.reaches_others = any(True for function in functions for _ in weights_of(function))

    def semantics(self, tensors: Sequence[Tensor]) -> Semantics:
        """With these in place of its own."""
        if not tensors:
            return self._semantics
        own = (id(at(self._semantics, path)) for path in self.tensors)
        return deepcopy(self._semantics, dict(zip(own, tensors, strict=True)))
