"""Choosing and regrouping tuples."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.waiting import cheap_to_read, transforming

FEW_CELLS = 1024
FEW_ROWS, FEW_COLUMNS = 512, 256


def are_few(rows: int, columns: int) -> bool:
    """To add up such rows, `index_add` starts threads and sorts, where an embedding's backward only adds."""
    return rows <= FEW_ROWS and columns <= FEW_COLUMNS


def select(table: Tensor, dim: int, positions: Tensor) -> Tensor:
    """As `index_select`."""
    learned_rows = dim == 0 and table.ndim == 2 and table.requires_grad and cheap_to_read(table)
    if learned_rows and are_few(len(positions), table.shape[1]):
        return torch.embedding(table, positions)
    return table.index_select(dim, positions)


def shrink(x: Tensor, dim: int, kept: Tensor) -> Tensor:
    """`index_select` for an ascending list, which is free when it keeps everything."""
    return x if len(kept) == x.shape[dim] else x.index_select(dim, kept)


def pick(table: Tensor, *positions: Tensor) -> Tensor:
    """`table[positions]`, but for many cells as one `index_select`, whose backward is far faster."""
    flat = flat_position(table.shape[: len(positions)], positions)
    if (
        table.ndim == len(positions) > 1
        and cheap_to_read(table)
        and flat.numel() <= FEW_CELLS
        and not transforming()
    ):
        return table.take(flat)
    rows = table.flatten(0, len(positions) - 1).index_select(0, flat.flatten())
    return rows if flat.ndim == 1 else rows.view((*flat.shape, *rows.shape[1:]))


def flat_position(sizes: Sequence[int], positions: Sequence[Tensor]) -> Tensor:
    flat = positions[0]
    for size, position in zip(sizes[1:], positions[1:], strict=True):
        flat = torch.add(position, flat, alpha=size)
    return flat


def fold_repeated(aggregator: Any, rows: Tensor, times: Tensor) -> Tensor:
    """The total of rows that each stand so many `times`."""
    return aggregator.fold(aggregator.repeat(rows, times), (0,))


def every_tuple(sizes: Sequence[int], device: torch.device) -> tuple[Tensor, ...]:
    ranges = [torch.arange(size, device=device) for size in sizes]
    return tuple(map(torch.flatten, torch.meshgrid(ranges, indexing="ij"))) if ranges else ()


def never_empty(table: Tensor) -> Tensor:
    """A table with a row to read even if a sort is empty. No admitted tuple reads it."""
    if table.numel():
        return table
    return table.new_zeros([max(size, 1) for size in table.shape]) + table.sum().to(table.dtype)
