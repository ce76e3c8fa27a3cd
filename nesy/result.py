"""What a call of a theory gives."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from nesy.errors import GroundingError
from nesy.examples import Examples, lister_of
from nesy.kernels.pooling import taken
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Formula
from nesy.planner.plan import Rule
from nesy.probability.outputs import evaluate
from nesy.reporting.derivations import Derivation, recursive_symbol, why
from nesy.reporting.findings import admitted, counting, findings
from nesy.reporting.report import Report
from nesy.runtime.call import Call
from nesy.runtime.packing import PackedCall
from nesy.runtime.revisiting import finish, revisit
from nesy.runtime.slices import Slices, numbers
from nesy.runtime.weights import version
from nesy.semantics import Probability
from nesy.semantics.aggregators import MeanOfLogs


def query(call: Call, name: str, value: bool) -> Tensor:
    job = call.compiled.query(name)
    (table,) = evaluate(call, job)
    node, dtype = job.outputs[0].node.children[-1], call.result_type(job)
    if isinstance(node, Formula) and not value:
        table = call.semantics.truth(table)
        if node.crisp and name not in call.compiled.declarations.definitions:
            return table > 0
    kept = dtype if table.is_floating_point() else table.dtype
    return table.to(kept, copy=True, memory_format=torch.contiguous_format)  # never a view of an input


def _for_later() -> AbstractContextManager[Any]:
    """What a result keeps has its gradient, in whatever mode it is first asked for."""
    return torch.inference_mode(False) if torch.is_inference_mode_enabled() else torch.enable_grad()


@dataclass(init=False, repr=False, eq=False)  # DDP looks for the loss among the fields of a dataclass
class Result:
    """`loss` is computed by the call; everything else on first use, from the same forward pass."""

    loss: Tensor

    def __init__(self, call: Call, outputs: list[Any]) -> None:
        compiled = call.compiled
        self._call, self._compiled, self._dtype = call, compiled, call.result_type(compiled.job)
        self._means, self._learns = outputs, torch.is_grad_enabled()
        self._refusal: str | None = None
        loss = self._weighed(outputs)
        # These have no gradient, but are still part of the graph, as DDP needs.
        for symbol in compiled.gradients.only_compared:
            loss = loss + call.tables[symbol].values.flatten()[:0].sum()
        self._give(loss)
        if compiled.gradients.unwarned and self._learns:
            compiled.gradients.warn(call.tables, call.inputs.params)
        if self.loss.requires_grad and call.waiting.may_wait and compiled.vanishing.is_due(call.semantics):
            with torch.no_grad():  # a checkpoint needs every call to save the same tensors
                truths = torch.hstack(self._as_values([*map(taken, outputs)]))
            compiled.vanishing.watch(call.tables, truths, lambda: self._outputs)
        finish(call)

    def _weighed(self, outputs: list[Any]) -> Tensor:
        call, weighing = self._call, self._compiled.weighing
        if not outputs:
            return torch.zeros((), dtype=self._dtype, device=call.inputs.device)
        loss = call.waiting.run(
            weighing.loss, call.semantics, call.normalizer, outputs, call.inputs.params, self._dtype
        )
        return loss.clone() if loss is outputs[0] else loss

    def _give(self, loss: Tensor) -> None:
        self.loss, self._given_loss = loss, (loss, version(loss))

    @property
    def _own_loss(self) -> Tensor:
        """As the call gave it. A training loop may have added to `loss` in place."""
        loss, then = self._given_loss
        return loss if then is not None and version(loss) == then else self._weighed(self._outputs)

    @cached_property
    def _outputs(self) -> list[Tensor]:
        with _for_later(), torch.set_grad_enabled(self._learns):
            return [*map(taken, self._means)]

    @cached_property
    def sat(self) -> Tensor:
        """The truth of all axioms together."""
        with _for_later():
            return self._call.semantics.sat(self._own_loss)

    def _as_values(self, outputs: list[Tensor]) -> list[Tensor]:
        if self._call.semantics.logarithmic:
            return [MeanOfLogs().lift(x) for x in outputs]
        return self._compiled.weighing.turned(self._call.normalizer, outputs, True, lambda x: 1 - x)

    def _by_axiom(self, read: Callable[[Tensor], Tensor]) -> Mapping[str, Tensor]:
        with _for_later():
            values = [read(x.to(self._dtype)) for x in self._as_values(self._outputs)]
        if values and values[0].ndim:
            return Slices(self._compiled.positions, values[0])
        return dict(zip(self._compiled.positions, values, strict=True))

    @cached_property
    def value(self) -> Mapping[str, Tensor]:
        """Per axiom, in the semantics' own space: the logarithm, under `log`."""
        return self._by_axiom(lambda value: value)

    @cached_property
    def truth(self) -> Mapping[str, Tensor]:
        """Per axiom, in [0, 1]."""
        return self._by_axiom(self._call.semantics.truth)

    @cached_property
    def admitted(self) -> Mapping[str, int]:
        """Per axiom, how many tuples its outermost quantifiers range over."""
        self._revisit(counting(self._compiled, classical=False).symbols)
        return admitted(self._call)

    @property
    def rules(self) -> frozenset[Rule]:
        """The planner's rules in this call's plan."""
        if isinstance(self._call.semantics, Probability):
            return frozenset()
        sections = self._call.program(self._compiled.job.batch).sections
        return frozenset().union(*(section.rules for section in sections))

    def query(self, name: str, *, value: bool = False) -> Tensor:
        """A def, pred, func or rel as a tensor over its arguments. With `value`, a formula stays in
        the semantics' own space."""
        self._revisit(self._compiled.query(name).symbols)
        return query(self._call, name, value)

    def why(self, name: str, /, *members: str | int) -> Derivation:
        """A best derivation of a recursive def at these members: `result.why("path", "a", "d")`."""
        symbol = recursive_symbol(self._compiled, name)
        self._revisit(self._compiled.query(name).symbols)
        with torch.no_grad():
            return why(self._call, symbol, members)

    def examples(self, axiom: str) -> Examples:
        """The tuples that an axiom's first `forall` admits or drew, each with the truth of the body."""
        lister = lister_of(self._compiled, axiom)
        self._revisit(self._compiled.job.symbols)
        return lister.examples(self._call, self._dtype, self.value[axiom].isnan())

    def report(self, worst: int = 3) -> Report:
        """Per axiom: truth, tuples admitted, share classically true, and its `worst` tuples."""
        if worst < 0:
            raise ValueError(f"`worst` is how many tuples to list, but is {worst}")
        self._revisit(self._compiled.job.symbols)
        with torch.no_grad():
            axioms = findings(self._call, numbers(self.truth), numbers(self.value), worst)
        return Report(repr(self._call.semantics), self._own_loss.item(), self.sat.item(), axioms)

    def _revisit(self, symbols: Iterable[Symbol]) -> None:
        if self._refusal:
            raise GroundingError(self._refusal)
        revisit(self._call, symbols, self._compiled.job, self._outputs, evaluate)

    def __getstate__(self) -> dict[str, Any]:
        """A result whose data was overwritten still has its loss and truths, and goes on refusing."""
        refusal = None
        try:
            self._revisit(self._compiled.job.symbols)
        except GroundingError as error:
            refusal = str(error)
        return {
            "loss": self._own_loss.detach(),
            "_outputs": [output.detach() for output in self._outputs],
            "_call": PackedCall.of(self._call),
            "_compiled": self._compiled,
            "_dtype": self._dtype,
            "_refusal": refusal,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _call=state["_call"].unpacked(state["_compiled"], state["loss"].device))
        self._give(self.loss)

    def __copy__(self) -> "Result":
        twin = object.__new__(Result)
        vars(twin).update(vars(self))
        return twin

    def __repr__(self) -> str:
        return f"<Result: loss {self._own_loss.item():.4g}, sat {self.sat.item():.4g}>"


def _rebuilt(tensors: Iterable[Tensor], result: Result) -> Result:
    rebuilt = copy(result)
    loss, *rebuilt._outputs = tensors
    rebuilt._give(loss)
    for name in ("sat", "value", "truth"):
        vars(rebuilt).pop(name, None)
    return rebuilt


# With a static graph, DDP replaces the tensors of a module's output by its own.
register_pytree_node(Result, lambda result: ([result.loss, *result._outputs], result), _rebuilt)
