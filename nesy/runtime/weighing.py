"""The loss: one number from the axioms' weights and from what their plan gives."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nesy.errors import GroundingError
from nesy.kernels.basics import in_type, widest
from nesy.kernels.lasting import lasting
from nesy.kernels.numbers import nonzero, scalar
from nesy.kernels.pooling import Pending, is_sound, of_scalar, pooled, taken
from nesy.kernels.waiting import traced
from nesy.logic.declarations import Axiom
from nesy.logic.tree import Formula, Not, Param
from nesy.normal.normalizer import Normalizer
from nesy.recursion import deep_recursion
from nesy.semantics import Log, MeanOfLogs, PowerMean, Semantics

USUAL_LOSSES = Semantics.loss, Log.loss


def axiom_form(formula: Formula, normalizer: Normalizer) -> Formula:
    """An axiom or its complement, whichever needs no last subtraction to round away a small value."""
    normal = normalizer.positive(formula)
    if normalizer.logarithmic or formula.crisp:
        return normal
    complement = normalizer.complement(normal)
    return normal if isinstance(complement, Not) else complement


class Weighing:
    def __init__(self, axioms: Sequence[Axiom], formulas: Sequence[Any]) -> None:
        self._formulas, self._flags = formulas, cache(self._complements)
        self._masks: dict[tuple[Normalizer, torch.device], Tensor] = {}
        weights = [axiom.weight for axiom in axioms]
        self._weights: list[Any] = [w.name if isinstance(w, Param) else w.value for w in weights]
        self._users = {a.weight.name: a.name for a in reversed(axioms) if isinstance(a.weight, Param)}
        self._equal = len(set(self._weights)) == 1 and not self._users and self._weights[0] != 0
        places = {name: at for at, name in enumerate(self._users, 1)}
        rows = [(0, places[w.name]) if isinstance(w, Param) else (w.value, 0) for w in weights]
        self._table = torch.tensor(rows, dtype=torch.float64, device="cpu")  # a constant, or which param
        self._latest: tuple[Hashable, Tensor] | None = None

    @deep_recursion()
    def _complements(self, normalizer: Normalizer) -> tuple[list[bool], set[bool]]:
        flags = [axiom_form(f, normalizer) is not normalizer.positive(f) for f in self._formulas]
        return flags, set(flags)

    def complemented(self, normalizer: Normalizer) -> list[bool]:
        """Per axiom, whether its plan gives 1 − truth."""
        return self._flags(normalizer)[0]

    def turned(
        self, normalizer: Normalizer, outputs: list[Any], complemented: bool, turn: Callable[[Tensor], Tensor]
    ) -> list[Any]:
        """The plan's outputs, with `turn` applied to the axioms that are `complemented`, or to the others."""
        flags, occurring = self._flags(normalizer)
        if complemented not in occurring:
            return outputs
        if len(outputs) > 1 or len(occurring) == 1:
            pairs = zip(outputs, flags, strict=False)
            return [turn(taken(x)) if flag is complemented else x for x, flag in pairs]
        (vector,) = outputs
        key = normalizer, vector.device
        if key not in self._masks:
            with lasting():
                self._masks[key] = torch.tensor(flags, device=vector.device)
        return [torch.where(self._masks[key] == complemented, turn(vector), vector)]

    def given(self, params: Mapping[str, float]) -> dict[str, float]:
        for name, axiom in self._users.items():
            # A compiled graph checks one that has become a tensor.
            if not isinstance(params[name], Tensor) and not 0 <= params[name] < torch.inf:
                raise GroundingError(
                    f"the param `{name}` is the weight of axiom `{axiom}`, "
                    f"so it must be finite and not negative, but is {params[name]}."
                )
        return {name: params[name] for name in self._users}

    def loss(
        self,
        semantics: Semantics,
        normalizer: Normalizer,
        outputs: list[Any],
        params: Mapping[str, float],
        dtype: torch.dtype,
    ) -> Tensor:
        """`outputs` are the plan's: one for each axiom, or one vector of them all."""
        given, usual = self.given(params) if self._users else {}, type(semantics).loss in USUAL_LOSSES
        if not semantics.logarithmic:
            outputs = self.turned(normalizer, outputs, False, semantics.shortfall)
        if isinstance(outputs[0], Tensor) and outputs[0].ndim:
            if usual:
                return in_type(self._of_vector(semantics, outputs[0], given), dtype)
            outputs = [*outputs[0].unbind()]
        weights = [given.get(each, each) for each in self._weights] if given else self._weights
        pools = usual and Pending in map(type, outputs)
        if pools and (loss := _pooled(semantics, outputs, weights, dtype)) is not None:
            return loss
        return in_type(semantics.loss([*map(taken, outputs)], weights), dtype)

    def _of_vector(self, semantics: Semantics, vector: Tensor, given: Mapping[str, Any]) -> Tensor:
        mean = MeanOfLogs() if semantics.logarithmic else PowerMean(semantics.p_sat)
        if self._equal:
            loss = mean.mean_of(vector, (0,), len(self._weights))
        else:
            loss = mean.mean(mean.fold(mean.repeat(mean.lift(vector), self._shares(given, vector)), (0,)), 1)
        return -loss if semantics.logarithmic else loss

    def _shares(self, given: Mapping[str, Any], like: Tensor) -> Tensor:
        if traced():
            return self._new_shares(given, like)
        key, latest = (like.device, like.dtype, *given.values()), self._latest
        if latest is None or latest[0] != key:
            with lasting():
                latest = self._latest = key, self._new_shares(given, like)
        return latest[1]

    def _new_shares(self, given: Mapping[str, Any], like: Tensor) -> Tensor:
        fixed, which = self._table.to(like.device, widest(like)).T
        chosen = torch.stack([scalar(weight + 0.0, like.device) for weight in (0, *given.values())])
        weights = fixed + chosen[which.long()]
        return (weights / nonzero(weights.sum())).to(like.dtype)


def _pooled(
    semantics: Semantics, means: Sequence[Any], weights: Sequence[float], dtype: torch.dtype
) -> Tensor | None:
    """None if the semantics has another mean, or has to take care of an extreme."""
    p, whole = (1, -sum(weights)) if semantics.logarithmic else (2, sum(weights))
    if not whole or (p == 2 and (isinstance(semantics.p_sat, Tensor) or semantics.p_sat != 2)):
        return None
    if len(means) == 1 and means[0].p == p:  # it is known to be sound
        return pooled(means, [weights[0] / whole], dtype)
    parts = [x if isinstance(x, Pending) and x.p == p else of_scalar(p, taken(x)) for x in means]
    loss = pooled(parts, [weight / whole for weight in weights], dtype)
    return loss if is_sound(p, loss.item() ** p) else None
