"""The tensors behind a callable, and whether a tensor has been written to. Neither reads a value."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from nesy.kernels.waiting import traced, transforming

DEPTH = 4  # of references that are followed from a function
MOST_ITEMS = 32  # a longer collection is a data set, not a model

now = count(1).__next__
_last_steps: dict[int, int] = {}  # by the id of a weight


def _note_step(optimizer: Optimizer, *_: Any) -> None:
    """A fused optimiser, or one that writes to `.data`, leaves a weight's version as it was."""
    if not torch.compiler.is_compiling():
        time = now()
        for group in optimizer.param_groups:
            _last_steps.update({id(weight): time for weight in group["params"] if weight.grad is not None})


register_optimizer_step_post_hook(_note_step)


def version(tensor: Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


def written(tensor: Tensor, then: int | None, time: int) -> bool:
    """Whether PyTorch has seen a write since `time`, when the tensor had the version `then`."""
    owner = tensor if tensor._base is None else tensor._base
    return version(tensor) != then or _last_steps.get(id(owner), -1) > time


def writes_go_unseen(tensor: Tensor) -> bool:
    """Inference tensors have no version, and memory that NumPy can reach is never resizable."""
    if tensor.is_inference():
        return True
    return (
        tensor.is_cpu
        and not (traced() or transforming())
        and not (tensor.untyped_storage().resizable() or tensor.is_shared())
    )


def weights_of(source: Any, depth: int = DEPTH) -> Iterator[Tensor]:
    """A module's parameters, or those of the modules that a function refers to, and its tensors."""
    if isinstance(source, Tensor):
        yield source
    elif isinstance(source, nn.Module):
        modules = [source]
        for module in modules:  # several times as fast as `parameters()`
            modules += [child for child in module._modules.values() if child is not None]
            yield from [weight for weight in module._parameters.values() if weight is not None]
    elif depth:
        for part in _references(source):
            yield from weights_of(part, depth - 1)


def _references(source: Any) -> Iterable[Any]:
    match source:
        case FunctionType():
            named = (source.__globals__.get(name) for name in source.__code__.co_names)
            cells = (cell.cell_contents for cell in source.__closure__ or () if cell != CellType())
            return *cells, *(source.__defaults__ or ()), *named
        case MethodType():
            return source.__self__, source.__func__
        case partial():
            return source.func, *source.args, *source.keywords.values()
        case ModuleType() | type():
            return ()
        case list() | tuple() | dict() if len(source) <= MOST_ITEMS:
            return tuple(source.values() if isinstance(source, dict) else source)
    return tuple(getattr(source, "__dict__", {}).values())
