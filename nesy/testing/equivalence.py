"""Whether two formulas train alike."""

from typing import Any

import hypothesis
import torch
from torch import Tensor

from nesy.errors import GroundingError
from nesy.knowledge import KnowledgeBase, parse
from nesy.semantics import Semantics
from nesy.testing.generators.groundings import Groundings
from nesy.testing.strategies import groundings
from nesy.theory import Theory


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
    names = [side + "_" * max(map(len, given.axioms), default=0) for side in ("left", "right")]
    kb = parse(f"{given.text}axiom {names[0]}:\n{left}\naxiom {names[1]}:\n{right}\n")
    theories = [kb.compile(semantics, only=[name]) for name in names]

    def difference(case: Groundings) -> str | None:
        ours, theirs = (_outcome(theory, case) for theory in theories)
        if isinstance(ours, GroundingError) and isinstance(theirs, GroundingError):
            hypothesis.reject()  # groundings that neither accepts say nothing
        if isinstance(ours, GroundingError) or isinstance(theirs, GroundingError):
            return f"an error ({ours if isinstance(ours, GroundingError) else theirs})"
        for what, value in ours.items():
            if not torch.allclose(value, theirs[what], rtol=tolerance, atol=tolerance):
                return f"{what}: {_shown(value)} against {_shown(theirs[what])}"
        return None

    settings = hypothesis.settings(max_examples=examples, derandomize=True, database=None, deadline=None)
    try:
        case = hypothesis.find(groundings(kb), lambda case: bool(difference(case)), settings=settings)
    except hypothesis.errors.NoSuchExample:
        return
    used = {name for theory in theories for name in theory.needs}
    tables = [f"  {name} = {t.form} {_shown(t.values)}" for name, t in case.tables.items() if name in used]
    numbers = [f"  {name} = {number}" for name, number in (case.sizes | case.params).items()]
    head = f"`{left}` and `{right}` differ under {theories[0].semantics!r} in {difference(case)}, for"
    raise AssertionError("\n".join([head, *numbers, *tables]))


def _outcome(theory: Theory, case: Groundings) -> dict[str, Tensor] | GroundingError:
    try:
        (value,) = theory(**case.arguments()).value.values()
    except GroundingError as error:
        return error
    leaves = case.leaves
    gradients: Any = map(torch.zeros_like, leaves.values())
    if value.requires_grad:
        gradients = torch.autograd.grad(value, [*leaves.values()], materialize_grads=True)
    return {"value": value} | {f"gradient by `{name}`": g for name, g in zip(leaves, gradients, strict=True)}


def _shown(values: Tensor) -> object:
    return (values.detach().double().round(decimals=6) if values.is_floating_point() else values).tolist()
