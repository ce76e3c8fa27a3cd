"""Compiled axioms as a PyTorch module."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn

from nesy.analysis.sampling import Sampling
from nesy.errors import NesyError, did_you_mean
from nesy.kernels.waiting import transforming
from nesy.logic.declarations import Knowledge
from nesy.planner.situation import Costs
from nesy.posterior import Posterior
from nesy.probability.outputs import evaluate
from nesy.reporting.explanation import Explanation, explain
from nesy.reporting.export import module_text
from nesy.reporting.tiers import explain_tiers
from nesy.result import Result, query
from nesy.runtime.bound import Bound
from nesy.runtime.call import Call, Options
from nesy.runtime.compiled import Compiled
from nesy.runtime.evaluation import evaluate_prepared
from nesy.runtime.inputs import Inputs
from nesy.runtime.preparing import prepare
from nesy.runtime.routines import Glance
from nesy.runtime.transforms import explaining_transforms
from nesy.semantics import Probability, Semantics, find_semantics
from nesy.tracing.keys import key_for

T = TypeVar("T")


def _chosen(kb: Knowledge, only: Iterable[str] | None, without: Iterable[str] | None) -> list[str]:
    kept, dropped = (
        [names] if isinstance(names, str) else list(names)
        for names in (kb.declarations.axioms if only is None else only, without or ())
    )
    known = kb.declarations.axioms
    for name in (*kept, *dropped):
        if name not in known:
            hint = did_you_mean(name, known, f"The axioms are: {', '.join(known)}.")
            raise ValueError(f"there is no axiom `{name}`. {hint}")
    chosen = set(kept).difference(dropped)
    return [name for name in known if name in chosen]


def _uncompiled(method: str, run: Callable[..., T], *arguments: Any) -> T:
    if torch.compiler.is_dynamo_compiling():
        from nesy.tracing.dynamo import outside

        return outside(f"only a call of a theory is compiled, not its `{method}`", run, *arguments)
    return run(*arguments)


class Theory(nn.Module):
    """Call it with this step's groundings and params, and get a `Result`. Get one from `kb.compile()`."""

    def __init__(
        self,
        kb: Knowledge,
        semantics: str | Semantics = "product",
        *,
        only: Iterable[str] | None = None,
        without: Iterable[str] | None = None,
        validate: bool = True,
        memory: int | None = None,
    ) -> None:
        super().__init__()
        if memory is not None and (isinstance(memory, str) or not 1 <= memory < math.inf):
            raise ValueError(f"`memory` is a positive number of bytes, but is {memory!r}")
        self.kb = kb
        self.axioms = tuple(_chosen(kb, only, without))
        self.groundings = Bound()
        self.semantics = semantics
        self._options = Options(validate, memory and int(memory), Costs())
        self._compiled = Compiled(kb.declarations, [kb.declarations.axioms[name] for name in self.axioms])
        self._key = key_for(self)  # compiled graphs know the theory by it
        self._recipes: list[object] = []  # and need these

    @property
    def semantics(self) -> Semantics:
        """Setting it is cheap: a new p or α needs no new plan."""
        return self._semantics

    @semantics.setter
    def semantics(self, given: str | Semantics) -> None:
        semantics = find_semantics(given)
        self._modules.pop("_semantics", None)
        self._semantics = semantics

    def __setattr__(self, name: str, value: Any) -> None:
        """`nn.Module` would take a semantics that is a module past the property."""
        (object.__setattr__ if name == "semantics" else nn.Module.__setattr__)(self, name, value)

    @property
    def costs(self) -> Costs:
        """The planner's thresholds. Tests lower them, to reach every rule with tiny tables."""
        return self._options.costs

    @costs.setter
    def costs(self, costs: Costs) -> None:
        self._options = replace(self._options, costs=costs)
        self._key = key_for(self)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_recipes": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_key": key_for(self), "_recipes": []})

    @property
    def needs(self) -> tuple[str, ...]:
        """The funcs, rels and preds that the compiled axioms use."""
        original = self._compiled.shared.lifter.original
        return tuple(dict.fromkeys(original(symbol).name for symbol in self._compiled.job.symbols))

    def bind(self, /, **groundings: Any) -> Self:
        """Groundings and params for every later call. Modules and parameters become the theory's own."""
        for name, given in groundings.items():
            Inputs(self.kb.declarations, {name: given})  # raises, before anything is bound
        for name, given in groundings.items():
            self.groundings.put(name, given)
        return self

    def __call__(self, /, **groundings: Any) -> Result:
        if "self" in groundings:  # a fine name for a symbol, but no keyword for a module's call
            groundings["self'"] = groundings.pop("self")
        return super().__call__(**groundings)

    def forward(self, /, **groundings: Any) -> Result:
        if "self'" in groundings:
            groundings["self"] = groundings.pop("self'")
        if torch.compiler.is_dynamo_compiling():
            from nesy.tracing.dynamo import traced_call

            return traced_call(self, groundings)
        return self._evaluate(groundings)

    def _evaluate(self, groundings: Mapping[str, Any]) -> Result:
        compiled = self._sampled()
        if transforming():
            with explaining_transforms(call := self._call(groundings, compiled), compiled.job):
                return self._result(call)
        if isinstance(self._semantics, Probability):
            return self._result(self._call(groundings, compiled))
        glance = Glance(compiled, self._given(groundings), self._semantics, self._options)
        if prepared := glance.prepared_call():
            return Result(prepared, evaluate_prepared(prepared, compiled.job))
        result = self._result(call := self._call(groundings, compiled))
        glance.remember(call)
        return result

    def _result(self, call: Call) -> Result:
        job = call.compiled.job
        if isinstance(call.semantics, Probability):
            return Result(call, evaluate(call, job))
        prepare(call, job)
        return Result(call, evaluate_prepared(call, job))

    def _sampled(self) -> Compiled:
        """The axioms as a call evaluates them now."""
        if not self.training:
            return self._compiled
        exact = isinstance(self._semantics, Probability)
        return self._compiled.with_sampling(Sampling.EXAMPLES if exact else Sampling.ALL)

    def _given(self, groundings: Mapping[str, Any]) -> Mapping[str, Any]:
        bound: Any = self._modules["groundings"]
        return {**bound.given(), **groundings} if bound.wrappers else groundings

    def _call(self, groundings: Mapping[str, Any], compiled: Compiled | None = None) -> Call:
        call = Call(compiled or self._compiled, self._given(groundings), self._semantics, self._options)
        bound: Any = self._modules["groundings"]
        if bound.casts:
            call.inputs.casts = {name: dtype for name, dtype in bound.casts.items() if name not in groundings}
        return call

    def query(self, name: str, /, **groundings: Any) -> Tensor:
        """As `Result.query`, without evaluating the axioms."""
        return _uncompiled("query", self._query, name, groundings)

    def _query(self, name: str, groundings: Mapping[str, Any]) -> Tensor:
        return query(self._call(groundings, self._sampled()), name, value=False)

    def condition(self, /, **groundings: Any) -> Posterior:
        """The worlds in which every compiled axiom holds, whatever the theory's semantics is."""
        return _uncompiled("condition", lambda: Posterior(self._call(groundings)))

    def explain(self, /, **groundings: Any) -> Explanation:
        """The plan. It needs no data: sizes, or groundings, only make it the plan for those."""
        if isinstance(self._semantics, Probability):
            return explain_tiers(self._call(groundings))
        return explain(self._call(groundings, self._sampled()))

    def to_python(self, /, **sizes: Any) -> str:
        """The text of a module that holds the plan's code, and evaluates the axioms with it."""
        if isinstance(self._semantics, Probability):
            remedy = "`explain` shows how each axiom is computed."
            raise NesyError(
                f"`probability` has no module to export, as its circuits depend on the data. {remedy}"
            )
        return module_text(self.kb, self._call(sizes))

    def extra_repr(self) -> str:
        return f"{self.kb.name}: {', '.join(self.axioms)}; {self._semantics!r}"
