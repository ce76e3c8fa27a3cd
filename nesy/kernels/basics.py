"""Types and device facts that the kernels share."""

import torch
from torch import Tensor

Dims = tuple[int, ...]
Number = Tensor | float


def widest(like: Tensor) -> torch.dtype:
    """The most precise float type of a tensor's device."""
    return torch.float32 if like.is_mps else torch.float64


def cheap_to_read(tensor: Tensor) -> bool:
    """Whether Python can look at its values without waiting for a device."""
    return tensor.is_cpu


def in_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`Tensor.to` takes as long as a small product even when it has nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)
