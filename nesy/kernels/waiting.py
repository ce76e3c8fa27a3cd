"""Whether Python may look at a tensor's values. Validation, the planner and the kernels all ask here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

transforming = torch._C._are_functorch_transforms_active  # whether inside `torch.func.grad`, `vmap`, …


class Waiting(Enum):
    FREE = "a CPU: kernels look at values to take shortcuts"
    RARE = "a device: validation waits for it, and so does a plan that saves much work by it"
    AVOIDED = "a device, without validation: only what has no other plan waits"
    MAPPED = "inside `vmap`: a tensor has many values at once"
    TRACED = "inside `torch.compile`: a tensor has no values yet"

    def __init__(self, _: str) -> None:
        self.may_wait = self._name_ in ("FREE", "RARE")  # to see that a table is sound, or to choose a plan
        self.can_read = self._name_ not in ("MAPPED", "TRACED")

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Calls a function whose kernels follow this policy."""
        if _current.get() is self:
            return function(*arguments)
        with self.followed():
            return function(*arguments)

    @contextmanager
    def followed(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


class Untraceable(Exception):
    """Work that a compiled graph holds as one operation, which runs as it would outside."""


_FREE, _TRACED = Waiting.FREE, Waiting.TRACED
_current = ContextVar("waiting", default=_FREE)
waiting_now = _current.get


def waiting_for(on_cpu: bool, validate: bool) -> Waiting:
    """The policy of a call that starts now."""
    if waiting_now() is _TRACED:
        return _TRACED
    if transforming() and any(
        level.key() == torch._C._functorch.TransformType.Vmap
        for level in torch._C._functorch.get_interpreter_stack()
    ):
        return Waiting.MAPPED
    return _FREE if on_cpu else Waiting.RARE if validate else Waiting.AVOIDED


def cheap_to_read(tensor: Tensor) -> bool:
    return tensor.is_cpu and waiting_now() is _FREE


def traced() -> bool:
    return waiting_now() is _TRACED
