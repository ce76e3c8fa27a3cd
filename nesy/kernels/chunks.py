"""Running a function over slices of its axes, in the memory of one slice."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from nesy.errors import TooLargeError
from nesy.kernels.waiting import Untraceable, Waiting, transforming, waiting_now

Axes = tuple[int | None, ...]  # per dim of a tensor: the chunked axis that it lies along, if any
Steps = Sequence[tuple[int, int]]  # per chunked axis: its size, and that of a chunk
Inputs = Sequence[tuple[Any, Axes]]


def _chunks(steps: Steps) -> Iterator[list[slice]]:
    for starts in itertools.product(*(range(0, max(size, 1), step) for size, step in steps)):
        yield [slice(at, min(at + step, size)) for at, (size, step) in zip(starts, steps, strict=True)]


def _index(axes: Axes, cuts: Sequence[slice]) -> Any:
    index = tuple(slice(None) if axis is None else cuts[axis] for axis in axes)
    return index[0] if len(index) == 1 else index


def _sliced(inputs: Inputs, cuts: Sequence[slice]) -> list[Any]:
    return [x[_index(axes, cuts)] if axes else x for x, axes in inputs]


def _lengths(cuts: Sequence[slice]) -> list[int]:
    return [cut.stop - cut.start for cut in cuts]


class _Finding(TorchFunctionMode):
    """Notes the learnable tensors that a function has of its own, as a semantics may."""

    def __init__(self) -> None:
        super().__init__()
        self.found: dict[int, Tensor] = {}
        self.made: dict[int, Tensor] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        for seen, tensors in ((self.found, (args, kwargs)), (self.made, result)):
            for x in tree_leaves(tensors):
                known = id(x) in self.made or id(x) in self.found
                if isinstance(x, Tensor) and x.requires_grad and not known:  # a view does, even here
                    seen[id(x)] = x
        return result


class _Swapping(TorchFunctionMode):
    """Gives those tensors stand-ins, so that one which comes from another is not differentiated twice."""

    def __init__(self, stand_ins: dict[int, Tensor]) -> None:
        super().__init__()
        self.swap = partial(tree_map_only, Tensor, lambda x: stand_ins.get(id(x), x))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return function(*self.swap(args), **self.swap(kwargs or {}))


@dataclass(frozen=True)
class _Loop:
    body: Callable[..., Tensor]
    steps: Steps
    output: Axes
    along: Sequence[Axes]  # of each input: first those that are given whole, then those in slices
    whole: int
    waiting: Waiting  # backward runs outside the call

    def run(self, cuts: Sequence[slice], inputs: Sequence[Any]) -> Tensor:
        return self.waiting.run(self.body, *inputs[: self.whole], *_lengths(cuts), *inputs[self.whole :])

    def places(self) -> Iterator[tuple[list[slice], tuple[Any, ...]]]:
        """Each chunk with its place in the result."""
        parts: dict[tuple[int, ...], int] = {}
        for cuts in _chunks(self.steps):
            starts = tuple(cut.start for at, cut in enumerate(cuts) if at not in self.output)
            part = parts.setdefault(starts, len(parts))
            yield cuts, (part, *(slice(None) if axis is None else cuts[axis] for axis in self.output))

    def filled(self, inputs: Inputs, around_first: AbstractContextManager[Any]) -> Tensor:
        places = self.places()
        cuts, place = next(places)
        with around_first:
            part = self.run(cuts, _sliced(inputs, cuts))
        result = self._empty(part)
        result[place] = part
        for cuts, place in places:
            result[place] = self.run(cuts, _sliced(inputs, cuts))
        return result

    def _empty(self, part: Tensor) -> Tensor:
        parts = math.prod(
            -(-size // step) for at, (size, step) in enumerate(self.steps) if at not in self.output
        )
        outer = (n if a is None else self.steps[a][0] for a, n in zip(self.output, part.shape, strict=False))
        return part.new_empty(parts, *outer, *part.shape[len(self.output) :])


class _Recomputed(torch.autograd.Function):
    """Gives a finished result its gradient. `given` has the inputs, then the body's own tensors."""

    @staticmethod
    def forward(ctx: Any, loop: _Loop, result: Tensor, *given: Any) -> Tensor:
        ctx.loop, ctx.own = loop, given[len(loop.along) :]
        ctx.others = [None if isinstance(x, Tensor) else x for x in given]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in given))
        return result.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        loop, again = ctx.loop, torch.is_grad_enabled()  # a second derivative keeps every chunk
        given = [other if x is None else x for x, other in zip(ctx.saved_tensors, ctx.others, strict=True)]
        inputs = list(itertools.zip_longest(given, loop.along, fillvalue=()))
        sums = {at: torch.zeros_like(x) for at, x in enumerate(given) if ctx.needs_input_grad[at + 2]}
        for cuts, place in loop.places():
            slices = _sliced(inputs, cuts)
            for at in sums:
                slices[at] = slices[at].view_as(slices[at]) if again else slices[at].detach().requires_grad_()
            run = partial(loop.run, cuts, slices[: len(loop.along)])
            with torch.enable_grad(), torch.autocast(grad.device.type, enabled=False):
                if ctx.own:
                    with _Swapping(dict(zip(map(id, ctx.own), slices[len(loop.along) :], strict=True))):
                        part = run()
                else:
                    part = run()
            if part.requires_grad:
                # An autograd Function in the body is given the tensor itself, not its stand-in.
                wanted = [(at, slices[at]) for at in sums]
                wanted += [] if again else enumerate(ctx.own, len(loop.along))
                grads = torch.autograd.grad(
                    part, [x for _, x in wanted], grad[place], allow_unused=True, create_graph=again
                )
                for (at, _), part_grad in zip(wanted, grads, strict=True):
                    if part_grad is not None:
                        sums[at][_index(inputs[at][1], cuts)] += part_grad
        return None, None, *(sums.get(at) for at in range(len(given)))


def in_chunks(body: Callable[..., Tensor], steps: Steps, output: Axes, inputs: Inputs) -> Tensor:
    """Calls `body(*chunk sizes, *sliced inputs)` for each chunk, and again in backward.

    What the body needs whole it gets as a `functools.partial`. The result has one more dim, first, for the
    chunks of the axes that the output lacks.
    """
    if all(size <= step for size, step in steps) or any(size == 0 for size, _ in steps):
        return body(*(size for size, _ in steps), *(x for x, _ in inputs))[None]
    function, whole = (body.func, body.args) if isinstance(body, partial) else (body, ())
    given, along = zip(*((x, ()) for x in whole), *inputs, strict=True) if whole or inputs else ((), ())
    loop, finding = _Loop(function, steps, output, along, len(whole), waiting_now()), _Finding()
    if loop.waiting is Waiting.TRACED:
        raise Untraceable  # a graph would hold a copy of the body for each chunk
    if transforming():  # `torch.func` always prepares for a second derivative, which keeps every chunk
        return loop.filled(list(zip(given, along, strict=True)), nullcontext())
    plain = [(x.detach() if isinstance(x, Tensor) else x, axes) for x, axes in zip(given, along, strict=True)]
    with torch.no_grad():
        result = loop.filled(plain, finding)
    return _Recomputed.apply(loop, result, *given, *finding.found.values())


def listed_in_chunks(
    body: Callable[..., Sequence[Tensor]], steps: Steps, inputs: Inputs, limit: int, what: str
) -> tuple[Tensor, ...]:
    """As `in_chunks`, for a body that gives columns. They are joined end to end."""
    parts, rows = [], 0
    for cuts in _chunks(steps):
        parts.append(body(*_lengths(cuts), *_sliced(inputs, cuts)))
        rows += len(parts[-1][0]) if parts[-1] else 0
        refuse_above(limit, rows, what)
    return concatenated(parts)


def concatenated(parts: Sequence[Sequence[Tensor]]) -> tuple[Tensor, ...]:
    return tuple(parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True)))


def refuse_above(limit: float, tuples: int, what: str) -> None:
    if tuples > limit:
        raise TooLargeError(
            f"{what} needs {tuples:,} tuples evaluated one by one, and the limit is {limit:.0e}. "
            "Pass smaller batches, or put a sparse relation (`nesy.tuples`) in its guard, after `where`. "
            "Over tensors, a clause under `product` needs no such step. `explain` shows the plan."
        )
