"""Types and device facts that the kernels share."""

import torch
from torch import Tensor

from nesy.kernels.waiting import cheap_to_read, transforming

Dims = tuple[int, ...]
Number = Tensor | float

CPU = torch.device("cpu")
WITHOUT_FLOAT64 = {"mps"}


def has_float64(device: torch.device) -> bool:
    if device.type == "xpu":
        return torch.xpu.get_device_properties(device).has_fp64
    return device.type not in WITHOUT_FLOAT64


def widest(like: Tensor) -> torch.dtype:
    """The most precise float type of a tensor's device."""
    return torch.float64 if like.is_cpu or has_float64(like.device) else torch.float32


def as_numbers(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """A CPU converts bytes three times as fast as bools."""
    return (mask.view(torch.uint8) if cheap_to_read(mask) and not transforming() else mask).to(dtype)


def masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """Of finite numbers. `where` is several times slower than a product."""
    if mask is None:
        return x
    return x * (as_numbers(mask, x.dtype) if cheap_to_read(mask) else mask)


def in_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`Tensor.to` takes as long as a small product even when it has nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)
