"""Learns a table for each pred that the data leaves open."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

import nesy
from nesy.data.groundings import Data
from nesy.errors import GroundingError, TooLargeError
from nesy.knowledge import KnowledgeBase
from nesy.logic.polarity import unopposed
from nesy.logic.symbols import Sort, Symbol
from nesy.result import Result
from nesy.semantics import Semantics

CELL_LIMIT = 10**8
LEARNING_RATE = 0.1
BETAS = (0.9, 0.9)  # a longer memory of the first, large gradients would stall the steps that break a tie
START_SPREAD = 0.1  # of the logits: truths start near 0.5, but apart, or symmetric axioms could not move them
LOSS_ROUNDING = 1e-6
LEAST_MOVE = 1e-3  # of a logit; a single step of Adam is far longer


class Fit:
    """One logit for each tuple of each open pred, trained by Adam on the theory's loss."""

    def __init__(
        self, kb: KnowledgeBase, semantics: Semantics, groundings: Data, *, steps: int, seed: int
    ) -> None:
        self.theory, self.groundings = kb.compile(semantics), groundings
        preds = (symbol for symbol in kb.symbols.values() if symbol.kind == "pred")
        learned = [pred for pred in preds if pred.name in self.theory.needs and pred.name not in groundings]
        if not learned:
            raise GroundingError("there is nothing to learn: no axiom uses a pred that has no grounding.")
        formulas = [axiom.formula for axiom in kb.declarations.axioms.values()]
        rising = unopposed(formulas, [pred for pred in learned if pred.arguments])
        self.unopposed = [pred.name for pred in learned if pred in rising]  # no axiom lowers these
        self._seed = seed
        torch.manual_seed(seed)  # for quantifiers with `sample`
        generator = torch.Generator().manual_seed(seed)
        self.logits: dict[str, Tensor] = {}
        for pred in learned:
            noise = torch.randn(table_shape(pred, groundings.sizes), generator=generator)
            self.logits[pred.name] = (START_SPREAD * noise).requires_grad_()
        self._starts = {name: logits.detach().clone() for name, logits in self.logits.items()}
        # The loss is a mean over tuples, so in a large table each gradient is far below Adam's usual epsilon.
        self.optimizer = torch.optim.Adam(self.logits.values(), LEARNING_RATE, betas=BETAS, eps=1e-15)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, steps)

    def evaluate(self) -> Result:
        learned = {name: nesy.sigmoid(logits) for name, logits in self.logits.items()}
        return self.theory(**self.groundings, **learned)

    def step(self) -> None:
        self.optimizer.zero_grad()
        loss = self.evaluate().loss
        if loss.requires_grad:
            loss.backward()
        self.optimizer.step()
        self.schedule.step()

    @torch.no_grad()
    def finish(self) -> dict[str, Tensor]:
        """Per pred, the cells that nothing moved. Their random starts become 0.5, unless the loss objects."""
        unmoved = {name: (x - self._starts[name]).abs() < LEAST_MOVE for name, x in self.logits.items()}
        if any(cells.any() for cells in unmoved.values()):
            loss, fitted = self._loss_of_one_draw(), self.logits
            self.logits = {name: logits.masked_fill(unmoved[name], 0) for name, logits in fitted.items()}
            if self._loss_of_one_draw() > loss + LOSS_ROUNDING:
                self.logits = fitted
        return unmoved

    def _loss_of_one_draw(self) -> Tensor:
        torch.manual_seed(self._seed)
        return self.evaluate().loss

    def tables(self) -> dict[str, Tensor]:
        """The truths learned so far."""
        return {name: logits.detach().sigmoid() for name, logits in self.logits.items()}


def table_shape(pred: Symbol, sizes: Mapping[str, int]) -> list[int]:
    shape = []
    for sort in pred.arguments:
        if not isinstance(sort, Sort):
            raise GroundingError(f"`{pred.declaration}` takes numbers, so it has no table to learn.")
        if sort.members is None and sort.name not in sizes:
            raise GroundingError(
                f"`{pred.declaration}` needs the size of {sort.name}. "
                f'List its members in the file, or give data such as {{"{sort.name}": 10}}.'
            )
        shape.append(sizes[sort.name] if sort.members is None else len(sort.members))
    if math.prod(shape) > CELL_LIMIT:
        raise TooLargeError(
            f"`{pred.declaration}` would be a table of shape {shape}, and the limit is {CELL_LIMIT:,} cells. "
            "Ground it with a network, from Python."
        )
    return shape
