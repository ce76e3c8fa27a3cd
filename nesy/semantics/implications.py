"""The usual fuzzy implications, for `Product(implication="goguen")` and the like."""

from collections.abc import Callable

import torch
from torch import Tensor


def reichenbach(a: Tensor, b: Tensor) -> Tensor:
    return 1 - a + a * b


def goguen(a: Tensor, b: Tensor) -> Tensor:
    # The floor keeps the gradient 1/a, which has no bound, inside float32.
    return torch.where(a <= b, 1.0, b / a.clamp(min=1e-30))


def godel(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(a <= b, 1.0, b)


def kleene_dienes(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(1 - a, b)


def lukasiewicz(a: Tensor, b: Tensor) -> Tensor:
    return (1 - a + b).clamp(max=1)


IMPLICATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    function.__name__: function for function in (reichenbach, goguen, godel, kleene_dienes, lukasiewicz)
}
RESIDUAL_ONLY = ("goguen", "godel")  # not `not a or b` for any `or`, and without contraposition
