"""What a call is given, checked against the declarations: tensors, callables, sizes and params."""

import numbers
import sys
from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nesy.errors import GroundingError, did_you_mean
from nesy.kernels.basics import CPU, has_float64
from nesy.logic.declarations import Declarations
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.runtime.groundings import Grounding

COPIED_BYTES = 1 << 16  # up to here, copying an array is as quick as asking whether it can be shared
WRAPPERS = {"pred": ("sigmoid", "softmax", "multilabel", "log_truth"), "rel": ("tuples",), "func": ()}


def wrong(symbol: Symbol | Sort, problem: str) -> GroundingError:
    declaration = symbol.declaration if isinstance(symbol, Symbol) else f"sort {symbol.name}"
    return GroundingError(f"`{symbol.name}` {problem}\nIt is declared as `{declaration}` at {symbol.place}.")


def check_name(name: str, declarations: Declarations) -> None:
    known = [*declarations.symbols, *declarations.sorts, *declarations.params]
    if name not in known:
        hint = "It is a `def`, which needs no grounding." if name in declarations.definitions else ""
        hint = hint or did_you_mean(name, known, f"The names are: {', '.join(known[:30])}.")
        raise GroundingError(f"`{name}` is no sort, param, func, rel or pred of this knowledge base. {hint}")


def to_tensor(symbol: Symbol | Sort, source: Any) -> Tensor:
    """Arrays and lists are taken too."""
    if isinstance(source, np.ndarray):  # PyTorch refuses a reversed array, and warns of a read-only one
        small = source.nbytes <= COPIED_BYTES
        source = source.copy() if small else np.require(source, requirements=["C", "W"])
    try:
        tensor = torch.as_tensor(source)
    except (TypeError, ValueError, RuntimeError) as error:
        remedy = " A named member is given as its position." if "'str'" in str(error) else ""
        raise wrong(symbol, f"needs a tensor, but got a {type(source).__name__} ({error}).{remedy}") from None
    if isinstance(symbol, Symbol) and not hasattr(source, "dtype"):
        if symbol.kind == "pred":
            return torch.as_tensor(source, dtype=torch.get_default_dtype())
        if not tensor.numel():
            return tensor.bool() if symbol.kind == "rel" else tensor.long()
    return tensor


def to_grounding(symbol: Symbol, grounding: Grounding) -> Grounding:
    wrapper, source = grounding.wrapper, grounding.source
    if wrapper and wrapper not in WRAPPERS[symbol.kind]:
        raise wrong(symbol, f"is a {symbol.kind}, which `nesy.{wrapper}` cannot ground.")
    if wrapper in ("softmax", "multilabel") and not (
        symbol.arguments and isinstance(symbol.arguments[-1], Sort)
    ):
        raise wrong(symbol, f"needs a sort as its last argument for `nesy.{wrapper}`.")
    if callable(source) and wrapper != "tuples":
        return grounding
    if symbol.sorts != symbol.arguments:
        raise wrong(symbol, "takes a number or a vector, so it needs a callable, not a table.")
    if isinstance(source, Tensor) and source.layout is not torch.strided:
        raise wrong(
            symbol, "needs a dense tensor. Give a sparse relation as `nesy.tuples`, or use a callable."
        )
    return grounding if isinstance(source, Tensor) else Grounding(wrapper, to_tensor(symbol, source))


def to_param(name: str, given: Any) -> float:
    if isinstance(given, Tensor) and given.numel() == 1:
        if given.requires_grad:
            raise GroundingError(
                f"the param `{name}` has no gradient. To learn it, declare `func {name}: Real`."
            )
        given = given.item()
    if not isinstance(given, numbers.Real) or isinstance(given, bool) or given != given:
        raise GroundingError(f"the param `{name}` needs a number, but got {given!r:.60}.")
    if isinstance(given, int) and abs(given) > sys.float_info.max:
        raise GroundingError(f"the param `{name}` is too large even for a `Real`.")
    return int(given) if isinstance(given, numbers.Integral) else float(given)


class Inputs:
    def __init__(self, declarations: Declarations, given: Mapping[str, Any]) -> None:
        self.groundings: dict[str, Grounding] = {}
        self.individuals: dict[str, Tensor] = {}
        self.casts: Mapping[str, torch.dtype] = {}  # types that the theory was cast to, and its data was not
        self.sizes: dict[str, int] = {}
        self.params = dict(declarations.params)
        self.fractional: frozenset[str] = frozenset()
        self.device = CPU
        self._shown_by: dict[str, str] = {}
        for name, value in given.items():
            if symbol := declarations.symbols.get(name):
                grounding = value if isinstance(value, Grounding) else Grounding(None, value)
                self._add_symbol(symbol, to_grounding(symbol, grounding))
            elif sort := declarations.sorts.get(name):
                self._add_sort(sort, value)
            elif name in self.params:
                self._add_param(name, to_param(name, value))
            else:
                check_name(name, declarations)

    def _add_param(self, name: str, value: float) -> None:
        if isinstance(self.params[name], float):
            value = float(value)
        elif float(value).is_integer() and abs(value) < 1 << 63:
            value = int(value)
        else:
            value = float(value)
            self.fractional |= {name}
        self.params[name] = value

    def _add_sort(self, sort: Sort, value: Any) -> None:
        if not isinstance(value, numbers.Integral) or isinstance(value, bool):
            tensor = value if isinstance(value, Tensor) else to_tensor(sort, value)
            if tensor.ndim:
                self.individuals[sort.name] = tensor
                self._note_device(tensor)
            elif tensor.dtype not in (torch.int32, torch.int64):
                raise wrong(sort, f"needs a size or a tensor of individuals, but got {value!r}.")
            value = len(tensor) if tensor.ndim else tensor
        if int(value) < 0:
            raise wrong(sort, f"cannot have the size {value}.")
        self.note_size(sort, int(value), sort)

    def _add_symbol(self, symbol: Symbol, grounding: Grounding) -> None:
        self.groundings[symbol.name] = grounding
        source = grounding.source
        if not isinstance(source, Tensor):
            if isinstance(source, nn.Module) and (weight := next(source.parameters(), None)) is not None:
                self._note_device(weight)
            return
        self._note_device(source)
        if grounding.wrapper != "tuples":
            vector = symbol.result is Numeric.VECTOR
            if source.ndim != len(symbol.arguments) + vector:
                axes = ", ".join(sort.name for sort in symbol.sorts)
                if vector:
                    axes += ", vector" if axes else "vector"
                listed = symbol.kind == "rel" and source.dtype != torch.bool
                hint = " For a list of tuples, use `nesy.tuples`." if listed else ""
                raise wrong(symbol, f"needs the shape [{axes}], but has {list(source.shape)}.{hint}")
            for sort, size in zip(symbol.sorts, source.shape, strict=False):
                self.note_size(sort, size, symbol)

    def _note_device(self, tensor: Tensor) -> None:
        if self.device is CPU and not tensor.is_cpu:
            self.device = tensor.device

    def note_size(self, sort: Sort, size: int, shown_by: Symbol | Sort) -> None:
        known = self.sizes.setdefault(sort.name, size if sort.members is None else len(sort.members))
        if known != size:
            other = "the file" if sort.members is not None else f"`{self._shown_by[sort.name]}`"
            raise wrong(
                shown_by,
                f"has the length {size} along {sort.name}, but {other} gives that sort {known} members.",
            )
        self._shown_by.setdefault(sort.name, shown_by.name)

    def known_size(self, sort: Sort) -> int | None:
        return self.sizes.get(sort.name) if sort.members is None else len(sort.members)

    def moved(self, tensor: Tensor) -> Tensor:
        """On the call's device, and in float32 if that has no float64."""
        if tensor.device == self.device:
            return tensor
        narrow = tensor.dtype is torch.float64 and not has_float64(self.device)
        return (tensor.float() if narrow else tensor).to(self.device)

    @cached_property
    def float_type(self) -> torch.dtype:
        """That of the networks' weights, else of the tensors given; float32 for half types."""
        if self.device is not CPU and not has_float64(self.device):
            return torch.float32
        sources = [grounding.source for grounding in self.groundings.values()]
        weights: list[Tensor] = [
            p for source in sources if isinstance(source, nn.Module) for p in source.parameters()
        ]
        tensors = weights or [*self.individuals.values(), *(s for s in sources if isinstance(s, Tensor))]
        floats = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
        return reduce(torch.promote_types, floats or [torch.get_default_dtype()], torch.float32)
