"""Under `product`, a long conjunction can be so nearly false that its gradient trains nothing."""

import warnings
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from nesy.errors import NoGradientWarning
from nesy.kernels.waiting import transforming
from nesy.logic.declarations import Axiom
from nesy.logic.symbols import Symbol
from nesy.runtime.tables import Table
from nesy.semantics import Product, Semantics

TINY = 1e-6  # a truth, and the sum of its gradient. Adam's epsilon is not far below.
MOST_TRIED = 8  # axioms in one call, each with a backward pass of its own


class Vanishing:
    """It looks at the 1st, 2nd, 4th, 8th… call that trains, so a long run pays nothing for it."""

    def __init__(self, axioms: Sequence[Axiom]) -> None:
        self._axioms, self._calls = axioms, 0
        self._settled = {at for at, axiom in enumerate(axioms) if axiom.silenced or axiom.formula.crisp}

    def is_due(self, semantics: Semantics) -> bool:
        self._calls += 1
        return self._calls.bit_count() == 1 and isinstance(semantics, Product) and not transforming()

    def watch(
        self, tables: Mapping[Symbol, Table], truths: Tensor, outputs: Callable[[], list[Tensor]]
    ) -> None:
        """`outputs` gives the plan's: one for each axiom, or one vector for all."""
        tiny = [] if truths.is_meta else (truths < TINY).nonzero()[:, 0].tolist()
        values = [table.values for symbol, table in tables.items() if symbol.kind != "rel"]
        learned = [table for table in values if table.requires_grad]
        for at in [at for at in tiny if at not in self._settled][:MOST_TRIED]:
            output = outputs()[0] if outputs()[0].ndim else outputs()[at]
            if learned and output.requires_grad and _slope(output, at, learned) < TINY:
                self._settled.add(at)
                warnings.warn(_message(self._axioms[at]), NoGradientWarning, stacklevel=1)


def _slope(output: Tensor, at: int, learned: Sequence[Tensor]) -> float:
    chosen = torch.zeros_like(output)
    chosen.view(-1)[at if output.ndim else 0] = 1
    found = torch.autograd.grad(output, learned, chosen, retain_graph=True, allow_unused=True)
    return sum(gradient.abs().sum().item() for gradient in found if gradient is not None)


def _message(axiom: Axiom) -> str:
    return (
        f"axiom `{axiom.name}` at {axiom.place} has a truth below {TINY:g} under `product`, and a gradient "
        "too small to train. Compile with the semantics `log` or `probability`, whose gradients do not "
        "shrink with the truth. If the axiom is meant to be false, end its line with `# nesy: ignore`."
    )
