"""Listing a mask's tuples inside a compiled graph, which learns their number only when it runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

_library = torch.library.Library("nesy", "FRAGMENT")
_library.define("admitted(Tensor mask) -> Tensor", tags=torch.Tag.cudagraph_unsafe)
_library.impl("admitted", lambda mask: mask.nonzero().T.contiguous(), "CompositeExplicitAutograd")
_library.impl("admitted", torch.library.fallthrough_kernel, "Autograd")


def _without_values(mask: Tensor) -> Tensor:
    rows = mask.fake_mode.shape_env.create_unbacked_symint()  # type: ignore[attr-defined]
    torch._check(rows >= 0)
    torch._check(rows <= mask.numel())
    return mask.new_empty((mask.ndim, rows), dtype=torch.int64)


torch.library.register_fake("nesy::admitted", _without_values)


def admitted(mask: Tensor) -> Tensor:
    """`mask.nonzero()`, which the compiler refuses under its default settings."""
    if isinstance(cells := mask.numel(), int) and not cells:
        return mask.new_zeros((0, mask.ndim), dtype=torch.int64)
    return torch.ops.nesy.admitted(mask).T


@contextmanager
def own_sizes() -> Iterator[None]:
    """Such a number never leaves the call, so only a pass that records operations needs to know of it."""
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    sizes = getattr(torch._guards.active_fake_mode(), "shape_env", None)
    with sizes.ignore_fresh_unbacked_symbols() if sizes and not get_proxy_mode() else nullcontext():
        yield
