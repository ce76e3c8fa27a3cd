"""How a semantics learns: where its gradients vanish, explode, or reach only one operand."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nesy.semantics import Semantics, find_semantics
from nesy.testing.operators import value_of
from nesy.testing.statements import EXISTS, FORALL

OPERATORS = {"and": "a and b", "or": "a or b", "->": "a -> b", "forall": FORALL, "exists": EXISTS}
MEMBERS = 4
SAMPLES = 20_000
FLAT = 1e-6
STEEP = 1e3
EDGES = (0, 1e-9, 1e-8, 0.5, 1 - 1e-8, 1 - 1e-9, 1)


@dataclass(frozen=True)
class Learning:
    """The gradient of an operator's value by its operands' truths. Shares are of uniform random truths."""

    vanishes: float  # the share where no operand has a gradient
    stuck_at: list[float] | None  # the least true of those
    one_operand: float  # the share where exactly one has
    steepest: float  # the largest found near 0 and 1; infinite for one that is NaN
    explodes_at: list[float] | None  # the truths there, if it is above `STEEP`
    explodes_by_logits: bool  # whether that is so behind a sigmoid too


def diagnose(semantics: str | Semantics | type[Semantics]) -> dict[str, Learning]:
    """By operator: `and`, `or`, `->`, and `forall` and `exists` over four tuples."""
    found = find_semantics(semantics)
    return {name: _learning(text, found) for name, text in OPERATORS.items()}


def _learning(text: str, semantics: Semantics) -> Learning:
    width = MEMBERS if "p(x)" in text else 2
    uniform = torch.rand(SAMPLES, width, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    values, slopes = _slopes(text, semantics, uniform)
    reached = (slopes > FLAT).sum(1)
    flat = reached == 0

    edges = torch.cartesian_prod(*[uniform.new_tensor(EDGES)] * width)
    _, slopes = _slopes(text, semantics, edges)
    if semantics.logarithmic:
        slopes = slopes.masked_fill(edges.frac() == 0, 0)  # a theory gives the logarithm of 0 no gradient
    steepest = slopes.nan_to_num(torch.inf, posinf=torch.inf).amax(1)
    return Learning(
        vanishes=flat.double().mean().item(),
        stuck_at=uniform[flat][values[flat].argmin()].round(decimals=2).tolist() if flat.any() else None,
        one_operand=(reached == 1).double().mean().item(),
        steepest=steepest.max().item(),
        explodes_at=edges[steepest.argmax()].tolist() if steepest.max() > STEEP else None,
        explodes_by_logits=not (slopes * edges * (1 - edges) <= STEEP).all(),
    )


@torch.enable_grad()
def _slopes(text: str, semantics: Semantics, rows: Tensor) -> tuple[Tensor, Tensor]:
    rows = rows.clone().requires_grad_()
    values = value_of(text, semantics, {"a": rows[:, :1], "b": rows[:, 1:2], "p": rows})
    slopes = torch.autograd.grad(values.sum(), rows)[0] if values.requires_grad else torch.zeros_like(rows)
    return values.detach(), slopes.abs()
