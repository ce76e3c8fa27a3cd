"""The gap that a soft comparison grades."""

import torch
from torch import Tensor


def in_widths(a: Tensor, b: Tensor, width: Tensor, dtype: torch.dtype) -> Tensor:
    """(a − b) / width. A width that is not above 0 is either excluded by a guard, or reported apart."""
    a, b = (x if x.dtype is torch.float64 else x.to(dtype) for x in (a, b))
    gap = a - b
    # An infinite gap has a truth of 0 or 1, and must not make the gradient NaN.
    finite = gap.isfinite()
    scaled = torch.where(finite, gap, 0) / torch.where(width > 0, width, 1)
    return torch.where(finite, scaled, gap.detach().nan_to_num(0, 1e30, -1e30)).to(dtype)
