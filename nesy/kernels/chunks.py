"""Running a function over slices of its axes, in the memory of one slice."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nesy.errors import TooLargeError

Axes = tuple[int | None, ...]  # per dim of a tensor: the chunked axis that it lies along, if any


@dataclass(frozen=True)
class _Loop:
    body: Callable[..., Tensor]
    steps: Sequence[tuple[int, int]]
    output: Axes
    along: Sequence[Axes]

    @property
    def parts(self) -> list[int]:
        """How many chunks there are along each axis that the output lacks."""
        return [1 if i in self.output else -(-size // step) for i, (size, step) in enumerate(self.steps)]

    def chunks(self) -> Iterator[tuple[list[int], list[tuple[slice, ...]], tuple[Any, ...]]]:
        """Per chunk: its sizes, the slice of each input, and its place in the result."""
        for starts in itertools.product(*(range(0, size, step) for size, step in self.steps)):
            cuts = [
                slice(at, min(at + step, size)) for at, (size, step) in zip(starts, self.steps, strict=True)
            ]
            part = 0
            for at, (_, step), parts in zip(starts, self.steps, self.parts, strict=True):
                part = part * parts + (at // step if parts > 1 else 0)
            *inputs, output = (
                tuple(slice(None) if axis is None else cuts[axis] for axis in axes)
                for axes in (*self.along, self.output)
            )
            yield [cut.stop - cut.start for cut in cuts], inputs, (*output, part)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loop: _Loop, *inputs: Tensor) -> Tensor:
        ctx.loop = loop
        ctx.save_for_backward(*inputs)
        result = None
        for sizes, cuts, place in loop.chunks():
            part = loop.body(*sizes, *(x[cut] if cut else x for x, cut in zip(inputs, cuts, strict=True)))
            if result is None:
                shape = [
                    n if a is None else loop.steps[a][0] for a, n in zip(loop.output, part.shape, strict=True)
                ]
                result = part.new_empty(*shape, math.prod(loop.parts))
            result[place] = part
        assert result is not None
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, again = ctx.saved_tensors, torch.is_grad_enabled()  # a second derivative keeps every chunk
        sums = {i: torch.zeros_like(x) for i, x in enumerate(inputs) if ctx.needs_input_grad[i + 1]}
        for sizes, cuts, place in ctx.loop.chunks():
            slices = [
                x[cut].view_as(x[cut]) if again else x.detach()[cut].requires_grad_(i in sums)
                for i, (x, cut) in enumerate(zip(inputs, cuts, strict=True))
            ]
            with torch.enable_grad(), torch.autocast(grad.device.type, enabled=False):
                part = ctx.loop.body(*sizes, *slices)
            if part.requires_grad:
                wanted = [slices[i] for i in sums]
                grads = torch.autograd.grad(part, wanted, grad[place], allow_unused=True, create_graph=again)
                for i, part_grad in zip(sums, grads, strict=True):
                    if part_grad is not None:
                        sums[i][cuts[i]] += part_grad
        return None, *(sums.get(i) for i in range(len(inputs)))


def in_chunks(
    body: Callable[..., Tensor],
    steps: Sequence[tuple[int, int]],
    output: Axes,
    inputs: Sequence[tuple[Tensor, Axes]],
) -> Tensor:
    """Calls `body(*chunk sizes, *sliced inputs)` for each chunk, and again in backward.

    `steps` gives each chunked axis as (size, chunk size). The result has one more dim, last, for the
    chunks of the axes that the output lacks.
    """
    tensors = [tensor for tensor, _ in inputs]
    if all(size <= step for size, step in steps) or any(size == 0 for size, _ in steps):
        return body(*(size for size, _ in steps), *tensors)[..., None]
    return _Recomputed.apply(_Loop(body, steps, output, [axes for _, axes in inputs]), *tensors)


def refuse_above(limit: float, tuples: int, what: str) -> None:
    if tuples > limit:
        raise TooLargeError(
            f"{what} needs {tuples:,} tuples evaluated one by one, and the limit is {limit:.0e}. "
            "Pass smaller batches, or put a sparse relation (`nesy.tuples`) in its guard, after `where`. "
            "Over tensors, a clause under `product` needs no such step. `explain` shows the plan."
        )
