"""The operation of a graph that makes a call on real values. The compiler cannot see into it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from nesy.errors import GroundingError
from nesy.kernels.waiting import Waiting
from nesy.tracing.gradients import needs_loss_scale
from nesy.tracing.keys import find
from nesy.tracing.recipe import Recipe, Value, Wanted, values_of

_library = torch.library.Library("nesy", "DEF")  # `custom_op` would take three times as long for each call
_library.define(
    "evaluate(str recipe, str numbers, Tensor[] tensors, bool[] learned, int cells, Tensor flow,"
    " Tensor needed) -> Tensor",
    tags=torch.Tag.cudagraph_unsafe,
)


def _packed(values: Sequence[Value]) -> tuple[str, list[Tensor]]:
    numbers = json.dumps([None if isinstance(x, Tensor) else x for x in values])
    return numbers, [x for x in values if isinstance(x, Tensor)]


def _unpacked(numbers: str, tensors: Sequence[Tensor]) -> list[Value]:
    rest = iter(tensors)
    return [next(rest) if number is None else number for number in json.loads(numbers)]


@contextmanager
def _as_outside(recipe: Recipe) -> Iterator[None]:
    """PyTorch turns autograd off inside an operation."""
    keys = torch._C.DispatchKey
    excluded = torch._C._dispatch_tls_local_exclude_set()
    for key in (
        keys.AutogradFunctionality,
        keys.AutogradOther,
        keys.AutogradNestedTensor,
        keys.ADInplaceOrView,
    ):
        excluded = excluded.remove(key)
    try:
        with torch._C._ForceDispatchKeyGuard(torch._C._dispatch_tls_local_include_set(), excluded):
            yield
    except Wanted as wanted:
        raise GroundingError(
            f"`{recipe.entries[wanted.at].name}` has to run on rows that the compiled graph did not compute. "
            "Call the theory outside `torch.compile`."
        ) from None


def _nothing(key: str, numbers: str, tensors: Any, learned: Any, cells: int, flow: Tensor, _: Any) -> Tensor:
    return flow.new_zeros(cells)


def _evaluate(
    key: str,
    numbers: str,
    tensors: list[Tensor],
    learned: list[bool],
    cells: int,
    flow: Tensor,
    needed: Tensor,
) -> Tensor:
    """End to end: the loss, each axiom's value, and the gradients of their sum as weighted by `flow`."""
    if not needed:
        return flow.new_zeros(cells)
    recipe = find(key)
    with _as_outside(recipe), Waiting.FREE.followed(), torch.set_grad_enabled(any(learned)):
        given = [x.detach().requires_grad_(learns) for x, learns in zip(tensors, learned, strict=True)]
        result = recipe.result(recipe.call(_unpacked(numbers, given)))
        outputs, leaves = (
            torch.cat([result.loss[None], values_of(result)]),
            [x for x in given if x.requires_grad],
        )
        grads: Sequence[Tensor | None] = [None] * len(leaves)
        if outputs.requires_grad:
            total = outputs @ flow.to(outputs) if len(flow) > 1 else result.loss
            grads = torch.autograd.grad(total, leaves, allow_unused=True)
    parts = (torch.zeros_like(x) if grad is None else grad for x, grad in zip(leaves, grads, strict=True))
    return torch.cat([part.detach().flatten().to(flow) for part in (outputs, *parts)])


_library.impl("evaluate", _evaluate, "CompositeExplicitAutograd")
_library.impl("evaluate", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("nesy::evaluate", _nothing)


def _in_parts(
    key: str, numbers: str, tensors: Sequence[Tensor], learned: list[bool], flow: Tensor, needed: Tensor
) -> list[Tensor]:
    """The operation gives one tensor, since each more would cost as much as a small kernel."""
    leaves = [x for x, learns in zip(tensors, learned, strict=True) if learns]
    sizes = [1 + len(find(key).compiled.axioms), *(x.numel() for x in leaves)]
    wide = flow.to(reduce(torch.promote_types, (x.dtype for x in leaves), flow.dtype))
    whole = torch.ops.nesy.evaluate(key, numbers, [*tensors], learned, sum(sizes), wide, needed)
    outputs, *grads = whole.split(sizes)
    return [
        outputs.to(flow.dtype),
        *(grad.view(x.shape).to(x) for grad, x in zip(grads, leaves, strict=True)),
    ]


class _Evaluated(torch.autograd.Function):
    """The loss's gradient is taken at once. One that comes through an axiom's value needs a second run."""

    @staticmethod
    def forward(
        ctx: Any, key: str, numbers: str, one: Tensor, needed: Tensor, learned: list[bool], *tensors: Tensor
    ) -> Any:
        outputs, *grads = _in_parts(key, numbers, tensors, learned, one, needed)
        ctx.key, ctx.numbers, ctx.learned, ctx.needed = key, numbers, learned, needed
        ctx.axioms = len(outputs) - 1
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *grads)
        return outputs[0].clone(), outputs[1:].clone()

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor | None, by_values: Tensor | None) -> tuple[Tensor | None, ...]:
        tensors, grads = ctx.saved_tensors[: len(ctx.learned)], ctx.saved_tensors[len(ctx.learned) :]
        found: Iterator[Tensor | None]
        if by_values is None and not needs_loss_scale(grads):
            found = (None if by_loss is None else grad * by_loss.to(grad) for grad in grads)
        else:
            by_values = grads[0].new_zeros(ctx.axioms) if by_values is None else by_values
            flow = torch.cat([by_values.new_zeros(1) if by_loss is None else by_loss[None], by_values])
            found = iter(_in_parts(ctx.key, ctx.numbers, tensors, ctx.learned, flow, ctx.needed)[1:])
        return *[None] * 5, *(next(found) if learns else None for learns in ctx.learned)


def evaluated(
    recipe: Recipe, values: Sequence[Value], dtype: torch.dtype, device: torch.device, needed: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss and the axioms' values, from a call that runs as it would outside the graph. Zeros,
    unless it is `needed`."""
    numbers, tensors = _packed(values)
    learned = [x.requires_grad and torch.is_grad_enabled() for x in tensors]
    return _Evaluated.apply(
        recipe.key, numbers, torch.ones(1, dtype=dtype, device=device), needed, learned, *tensors
    )
