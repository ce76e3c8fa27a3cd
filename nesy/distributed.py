"""Quantifiers over the batches of all processes."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, group: Any) -> Tensor:
        counts = [rows.new_zeros(1, dtype=torch.int64) for _ in range(dist.get_world_size(group))]
        dist.all_gather(counts, counts[0] + len(rows), group)
        lengths = [int(count) for count in counts]
        padded = torch.cat([rows, rows.new_zeros(max(lengths) - len(rows), *rows.shape[1:])])
        parts = [torch.empty_like(padded) for _ in lengths]
        dist.all_gather(parts, padded, group)
        ctx.group, ctx.start, ctx.length = group, sum(lengths[: dist.get_rank(group)]), len(rows)
        return torch.cat([part[:length] for part, length in zip(parts, lengths, strict=True)])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        total = grad.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=ctx.group)
        return total.narrow(0, ctx.start, ctx.length), None


def gather(rows: Tensor, group: Any = None) -> Tensor:
    """The rows of every process, in rank order, with gradients. Batches may differ in length.

    Each process then computes the same loss, and DDP's averaged gradient is that of one process
    with the joined batch. In a single process it returns `rows`.

        result = theory(isOfClass=nesy.softmax(nesy.gather(logits)), label=nesy.gather(labels))
    """
    if not (dist.is_available() and dist.is_initialized()) or dist.get_world_size(group) == 1:
        return rows
    return _Gather.apply(rows, group)
