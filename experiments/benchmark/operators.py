"""The baselines' operators: plain broadcast PyTorch, and LTNtorch as an expert would use it."""

import math
from collections.abc import Callable
from typing import Any

import ltn
import torch
from ltn import fuzzy_ops
from torch import Tensor


def _mean(x: Tensor, mask: Tensor | None, dim: Any) -> Tensor:
    if mask is None:
        return x.mean(dim)
    count = mask.expand_as(x).sum(dim) if dim is not None else mask.sum() * (x.numel() / mask.numel())
    return (x * mask).sum(dim) / count.clamp(min=1)


def exists(truths: Tensor, mask: Tensor | None = None, dim: Any = None) -> Tensor:
    return _mean(truths**2, mask, dim).clamp(min=1e-36).sqrt()


def forall(truths: Tensor, mask: Tensor | None = None, dim: Any = None) -> Tensor:
    return 1 - exists(1 - truths, mask, dim)


def either(a: Tensor, b: Tensor) -> Tensor:
    return a + b - a * b


def implies(a: Tensor, b: Tensor) -> Tensor:
    return 1 - a + a * b


def iff(a: Tensor, b: Tensor) -> Tensor:
    return implies(a, b) * implies(b, a)


def loss(*axioms: Tensor) -> Tensor:
    return 1 - (forall(torch.stack(axioms)) if len(axioms) > 1 else axioms[0])


def log_or(a: Tensor, b: Tensor) -> Tensor:
    return (torch.logaddexp(2 * a, 2 * b) - math.log(2)) / 2


def log_forall(logs: Tensor, mask: Tensor | None = None) -> Tensor:
    return _mean(logs, mask, None)


def log_exists(logs: Tensor, mask: Tensor | None, dim: Any) -> Tensor:
    if mask is None:
        return ((2 * logs).logsumexp(dim) - math.log(logs.shape[dim])) / 2
    return ((2 * logs).masked_fill(~mask, -1e30).logsumexp(dim) - mask.sum(dim).clamp(min=1).log()) / 2


Not = ltn.Connective(fuzzy_ops.NotStandard())
And = ltn.Connective(fuzzy_ops.AndProd(stable=False))
Or = ltn.Connective(fuzzy_ops.OrProbSum(stable=False))
Implies = ltn.Connective(fuzzy_ops.ImpliesReichenbach(stable=False))
Iff = ltn.Connective(
    fuzzy_ops.Equiv(fuzzy_ops.AndProd(stable=False), fuzzy_ops.ImpliesReichenbach(stable=False))
)
Forall = ltn.Quantifier(fuzzy_ops.AggregPMeanError(p=2, stable=False), quantifier="f")
Exists = ltn.Quantifier(fuzzy_ops.AggregPMean(p=2, stable=False), quantifier="e")
_SAT = fuzzy_ops.SatAgg(fuzzy_ops.AggregPMeanError(p=2, stable=False))


def ltn_loss(*axioms: Any) -> Tensor:
    return 1 - (_SAT(*axioms) if len(axioms) > 1 else axioms[0].value)


def variables(names: str, members: int | Tensor) -> list[Any]:
    indices = torch.arange(members) if isinstance(members, int) else members
    return [ltn.Variable(name, indices) for name in names.split()]


def cell(table: Tensor) -> Callable[..., Tensor]:
    return lambda *arguments: table[tuple(argument.value[:, 0] for argument in arguments)]


def predicate(table: Tensor) -> Any:
    """A predicate that indexes a table computed beforehand."""
    return ltn.Predicate(func=lambda *columns: table[tuple(column[:, 0] for column in columns)])


def where(mask: Tensor, *over: Any) -> dict[str, Any]:
    return {"cond_vars": list(over), "cond_fn": cell(mask)}
