"""The only code of ours that Dynamo traces. Importing it loads the compiler, so that is left until then."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
import torch._dynamo
from torch import Tensor, nn

from nesy.result import Result
from nesy.runtime.groundings import Grounding
from nesy.tracing import stages
from nesy.tracing.caller import Caller
from nesy.tracing.keys import find
from nesy.tracing.obstacles import obstacle
from nesy.tracing.recipe import Entry, Recipe
from nesy.tracing.result import TracedResult
from nesy.tracing.settings import at

advance = torch.compiler.allow_in_graph(stages.advance)


@torch.compiler.disable
def _outside(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def outside(reason: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Breaks the graph. With `fullgraph=True` the error gives the reason."""
    torch._dynamo.graph_break(msg=f"nesy runs this outside the graph, because {reason}.")
    return _outside(function, *arguments)


@torch.compiler.assume_constant_result
def _prepared(
    theory_key: str, training: bool, entries: tuple[Any, ...], casts: tuple[Any, ...]
) -> tuple[Any, ...]:
    """A new recipe's key, its obstacle, the axioms, and where its semantics has tensors and constants.

    Dynamo compiles again when an argument changes, as `training` does for a `sample`."""
    theory = find(theory_key)
    recipe = Recipe(theory, [Entry(*entry) for entry in entries], dict(casts))
    theory._recipes.append(recipe)
    return recipe.key, obstacle(recipe), theory.axioms, recipe.settings.tensors, recipe.settings.constants


def _weights(source: Any) -> tuple[torch.dtype, torch.device] | None:
    if isinstance(source, nn.Module):
        for weight in source.parameters():
            return weight.dtype, weight.device
    return None


def traced_call(theory: Caller, groundings: Mapping[str, Any]) -> Result:
    if torch._C._are_functorch_transforms_active():
        return outside("it is called inside `torch.func`", theory._evaluate, groundings)
    entries, sources, values = [], [], []
    for name, given in {**theory.groundings.given(), **groundings}.items():
        wrapper, source = (given.wrapper, given.source) if isinstance(given, Grounding) else (None, given)
        if isinstance(source, np.ndarray):
            source = torch.as_tensor(source)
        is_value = isinstance(source, (Tensor, int, float))
        if not (is_value or callable(source)):
            return outside(
                f"`{name}` is given as no tensor, number or callable", theory._evaluate, groundings
            )
        entries.append((name, wrapper, not is_value, _weights(source)))
        sources.append(source)
        values += [source] if is_value else []
    casts = tuple(
        [(name, dtype) for name, dtype in theory.groundings.casts.items() if name not in groundings]
    )
    key, reason, axioms, tensors, constants = _prepared(theory._key, theory.training, tuple(entries), casts)
    semantics = theory._semantics
    for path, constant in constants:  # Dynamo compiles again when a comparison changes
        if at(semantics, path) != constant:
            reason = "its semantics is changed inside the compiled function"
    if reason:
        return outside(reason, theory._evaluate, groundings)
    values += [at(semantics, path) for path in tensors]
    sign, *rest = advance(key, *values)
    while len(sign):
        values.append(sources[len(sign) - 1](*rest))
        sign, *rest = advance(key, *values)
    return TracedResult(theory, key, axioms, values, *rest)
