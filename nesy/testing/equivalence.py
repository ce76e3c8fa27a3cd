"""Whether two formulas train alike."""

from typing import Any

import hypothesis
import torch
from torch import Tensor

from nesy.knowledge import KnowledgeBase, parse
from nesy.semantics import Semantics
from nesy.testing.generators.groundings import Groundings
from nesy.testing.strategies import groundings


def check_equivalent(
    declarations: KnowledgeBase | str,
    left: str,
    right: str,
    semantics: str | Semantics = "product",
    *,
    examples: int = 50,
    tolerance: float = 1e-7,
) -> None:
    """Fails, with small groundings, if two closed formulas differ in value or in gradient.

    check_equivalent("pred a pred b", "a -> b", "not b -> not a", "log")
    """
    __tracebackhide__ = True
    given = parse(declarations) if isinstance(declarations, str) else declarations
    names = [f"{side}_{'_' * max(map(len, given.axioms), default=0)}" for side in ("left", "right")]
    kb = parse(f"{given.text}axiom {names[0]}:\n{left}\naxiom {names[1]}:\n{right}\n")
    theory = kb.compile(semantics, only=names)

    def difference(case: Groundings) -> str | None:
        result = theory(**case.arguments())
        ours, theirs = (_outcome(result.value[name], case.leaves) for name in names)
        for what, value in ours.items():
            if not torch.allclose(value, theirs[what], rtol=tolerance, atol=tolerance):
                return f"{what}: {_shown(value)} against {_shown(theirs[what])}"
        return None

    settings = hypothesis.settings(max_examples=examples, derandomize=True, database=None, deadline=None)
    try:
        case = hypothesis.find(groundings(kb), lambda case: bool(difference(case)), settings=settings)
    except hypothesis.errors.NoSuchExample:
        return
    tables = [f"  {name} = {table.form} {_shown(table.values)}" for name, table in case.tables.items()]
    numbers = [f"  {name} = {number}" for name, number in (case.sizes | case.params).items()]
    head = f"`{left}` and `{right}` differ under {theory.semantics!r} in {difference(case)}, for"
    raise AssertionError("\n".join([head, *numbers, *tables]))


def _outcome(value: Tensor, leaves: dict[str, Tensor]) -> dict[str, Tensor]:
    gradients: Any = map(torch.zeros_like, leaves.values())
    if value.requires_grad:
        gradients = torch.autograd.grad(value, [*leaves.values()], retain_graph=True, materialize_grads=True)
    return {"value": value} | {f"gradient by `{name}`": g for name, g in zip(leaves, gradients, strict=True)}


def _shown(values: Tensor) -> object:
    return (values.detach().double().round(decimals=6) if values.is_floating_point() else values).tolist()
