"""One step's forward pass: images in, the knowledge base's loss out."""

from collections.abc import Mapping
from typing import NoReturn

from torch import Generator, nn

import nesy
from flpn.errors import FlpnError
from flpn.knowledge import Knowledge
from flpn.model.network import Network, Percept
from flpn.training.feed import Batch
from flpn.training.groundings import Classes, Step


class Objective(nn.Module):
    """Each process looks at its own images; quantifiers then range over those of all processes."""

    def __init__(
        self, network: Network, knowledge: Knowledge, classes: Classes, params: Mapping[str, float]
    ) -> None:
        super().__init__()
        self.config, self.network = network.config, network
        self.knowledge, self.classes, self.params = knowledge, classes, params
        self.theory = knowledge.kb.compile(self.config.semantics, only=knowledge.axioms)

    def forward(self, batch: Batch, generator: Generator) -> nesy.Result:
        step = self._step(batch, generator)
        groundings = step.groundings(self.knowledge.needs) | self._sizes(step) | dict(self.params)
        try:
            result = self.theory(**groundings)
        except nesy.GroundingError:
            # A truth that is NaN is refused before any axiom is evaluated, but the axiom is the better clue.
            unchecked = self.knowledge.kb.compile(
                self.theory.semantics, only=self.theory.axioms, validate=False
            )
            if not step.is_finite() and not (result := unchecked(**groundings)).loss.isfinite():
                _stop(result)
            raise
        if not result.loss.isfinite():
            _stop(result)
        if not result.loss.requires_grad:
            raise FlpnError(f"{self.knowledge.kb.name}: no axiom uses a pred, so there is nothing to learn.")
        return result

    def _step(self, batch: Batch, generator: Generator) -> Step:
        network, device = self.network, self.network.device
        labels = batch.labels.to(device)  # first, as the copy would otherwise wait for the backbone
        own = network.perceive(batch.labelled.inputs)
        images = Percept(*(nesy.gather(part[: batch.labelled.size]) for part in own))
        step = Step(self.config, network, self.classes, generator, images, labels)
        if batch.unlabelled is not None and batch.neighbours is not None:
            embedding = network.perceive(batch.unlabelled.inputs, attend=False).embedding
            step.unlabelled = nesy.gather(embedding[: batch.unlabelled.size])
            step.neighbours = batch.neighbours.to(device)
        return step

    def _sizes(self, step: Step) -> dict[str, int]:
        sizes = {
            "Image": len(step.labels),
            "Unlabelled": 0 if step.unlabelled is None else len(step.unlabelled),
        }
        return {sort: size for sort, size in sizes.items() if sort in self.knowledge.kb.sorts}


def _stop(result: nesy.Result) -> NoReturn:
    faulty = ", ".join(f"`{name}`" for name, value in result.value.items() if not value.isfinite())
    raise FlpnError(
        f"The loss is {result.loss.item()}, because of the axiom {faulty}. "
        "Finished epochs are kept. A lower learning rate may help."
    ) from None
