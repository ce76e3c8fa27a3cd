"""The gradient of a gather, in a graph for a CPU. Inductor would add it up in atomic steps of one cell."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nesy.kernels.functions import Function
from nesy.kernels.indexing import are_few

ROW_CELLS = 8  # shorter rows do not repay a call


def _added(rows: Tensor, index: Tensor, size: int) -> Tensor:
    if rows.ndim == 2 and are_few(*rows.shape):
        return torch.ops.aten.embedding_dense_backward.default(rows, index, size, -1, False)
    return rows.new_zeros((size, *rows.shape[1:])).index_add_(0, index, rows)


_library = torch.library.Library("nesy", "FRAGMENT")
_library.define("added(Tensor rows, Tensor index, int size) -> Tensor")
_library.impl("added", _added, "CompositeExplicitAutograd")
_library.impl("added", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("nesy::added", lambda rows, _, size: rows.new_empty((size, *rows.shape[1:])))


class _Rows(Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.size = len(table)
        ctx.save_for_backward(index)
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.ops.nesy.added(grad.contiguous(), *ctx.saved_tensors, ctx.size), None


class WholeRows(TorchFunctionMode):
    """Leaves that sum to PyTorch's own kernel, which adds a row at a time."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.index_select and len(args) == 3:
            table, dim, index = args
            fixed = all(isinstance(size, int) for size in table.shape)
            if dim == 0 and table.requires_grad and fixed and table.shape[1:].numel() >= ROW_CELLS:
                return _Rows.apply(table, index)
        return function(*args, **(kwargs or {}))
