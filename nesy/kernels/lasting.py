"""Tensors that outlive a call, such as a file's tables. They are plain, whatever mode the call is in."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from nesy.kernels.waiting import Waiting, traced, transforming


@contextmanager
def untraced() -> Iterator[None]:
    """Operations run at once and on real values, as they would outside `torch.compile` and `torch.func`."""
    with ExitStack() as stack:
        if transforming():
            stack.enter_context(torch._C._DisableFuncTorch())
        if traced():
            stack.enter_context(_disable_current_modes())
            stack.enter_context(Waiting.RARE.followed())
        yield


@contextmanager
def lasting() -> Iterator[None]:
    """Around the making of tensors that are kept for later calls."""
    with untraced(), torch.inference_mode(False):
        yield


def constant(tensor: Tensor) -> Tensor:
    """While a graph is traced, a tensor with real values has to become a part of it."""
    real = type(tensor) is Tensor and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    if real and not tensor.requires_grad and torch._guards.active_fake_mode():
        return torch.ops.aten.lift_fresh_copy.default(tensor)
    return tensor


class Constants(TorchFunctionMode):
    """Applies `constant` to the operands of every operation."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "") not in ("__get__", "tolist", "item", "lift_fresh_copy.default"):
            args, kwargs = tree_map_only(Tensor, constant, (args, kwargs))
        return function(*args, **(kwargs or {}))
