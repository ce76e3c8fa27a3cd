"""The result of a call inside a graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from nesy.errors import GroundingError
from nesy.result import Result
from nesy.runtime.revisiting import REMEDY
from nesy.tracing.caller import Caller
from nesy.tracing.keys import find
from nesy.tracing.recipe import Value, Wanted, values_of

FUSED_ROUNDING = 1e-4  # by which a compiled value may differ from that of the call made again


class TracedResult(Result):
    """The graph gives the loss, the sat, and each axiom's value and truth. For anything else the call is
    made again outside it, on the same tensors and with the networks' outputs as they were."""

    def __init__(
        self,
        theory: Caller,
        key: str,
        axioms: Sequence[str],
        given: Sequence[Value],
        loss: Tensor,
        sat: Tensor,
        values: Tensor,
        truths: Tensor,
    ) -> None:
        self._theory, self._key, self._axioms, self._given = theory, key, axioms, given
        self.loss, self._sat, self._axiom_values, self._truths = loss, sat, values, truths
        self._again: Result | None = None

    @property
    def _own_loss(self) -> Tensor:
        return self.loss

    @property
    def sat(self) -> Tensor:
        return self._sat

    @property
    def value(self) -> Mapping[str, Tensor]:
        return dict(zip(self._axioms, self._axiom_values.unbind(), strict=True))

    @property
    def truth(self) -> Mapping[str, Tensor]:
        return dict(zip(self._axioms, self._truths.unbind(), strict=True))

    @property
    def admitted(self) -> Mapping[str, int]:
        return self._ask(lambda result: result.admitted)

    @property
    def rules(self) -> Any:
        return self._ask(lambda result: result.rules)

    def query(self, name: str, *, value: bool = False) -> Tensor:
        return self._ask(lambda result: result.query(name, value=value))

    def why(self, name: str, /, *members: str | int) -> Any:
        return self._ask(lambda result: result.why(name, *members))

    def examples(self, axiom: str) -> Any:
        return self._ask(lambda result: result.examples(axiom))

    def report(self, worst: int = 3) -> Any:
        return self._ask(lambda result: result.report(worst))

    def __reduce__(self) -> Any:
        return copy, (self._ask(lambda result: result),)

    def __copy__(self) -> "TracedResult":
        twin = object.__new__(TracedResult)
        vars(twin).update(vars(self))
        return twin

    @torch.compiler.disable(reason="a compiled call gives only its loss, sat, values and truths")
    def _ask(self, question: Callable[[Result], Any]) -> Any:
        recipe = find(self._key)
        try:
            if self._again is None:
                with torch.enable_grad():
                    again = recipe.result(recipe.call(self._given))
                if not torch.allclose(
                    values_of(again), self._axiom_values, FUSED_ROUNDING, 1e-6, equal_nan=True
                ):
                    raise GroundingError(f"a tensor was changed in place after the compiled call. {REMEDY}")
                self._again = again
            return question(self._again)
        except Wanted as wanted:
            raise GroundingError(
                f"the query needs more of `{recipe.entries[wanted.at].name}` than the call computed. "
                "Use `theory.query`."
            ) from None


def _rebuilt(tensors: Iterable[Tensor], result: TracedResult) -> TracedResult:
    rebuilt = copy(result)
    rebuilt.loss, rebuilt._sat, rebuilt._axiom_values, rebuilt._truths = tensors
    return rebuilt


register_pytree_node(TracedResult, lambda r: ([r.loss, r._sat, r._axiom_values, r._truths], r), _rebuilt)
