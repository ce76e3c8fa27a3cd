"""`flpn demo`: creatures whose parts are their attributes, so that every claim can be checked."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from flpn import files
from flpn.config import CONFIGS
from flpn.data import Creatures, draw_creatures
from flpn.progress import say
from flpn.runs import Run
from flpn.training.api import train


class Demo:
    """What a run does with the images of the unseen kinds."""

    def __init__(self, run: Run, creatures: Creatures) -> None:
        self.run = run
        self.images = {
            kind: sorted((creatures.folder / "images" / run.class_names[kind]).iterdir())
            for kind in np.flatnonzero(~run.seen)
        }
        hits, shares = zip(*self._point(creatures), strict=True)
        self.pointing, self.pointing_by_chance = np.mean(hits), np.mean(shares)

    def _point(self, creatures: Creatures) -> Iterator[tuple[bool, float]]:
        """For each part of each image: whether its map's peak touches it, and the share of cells that do."""
        for kind, images in self.images.items():
            for image, maps in zip(images, self.run.attend(images).maps, strict=True):
                for part in np.flatnonzero(self.run.attributes[kind]):
                    mask, side = creatures.mask(image, self.run.attribute_names[part]), maps.shape[-1]
                    touched = mask.reshape(side, len(mask) // side, side, -1).any((1, 3))
                    yield touched.flat[maps[part].argmax()], touched.mean()

    def findings(self) -> Iterator[str]:
        yield f"\nKinds that training never saw, named among all {len(self.run.seen)}:"
        for kind, images in self.images.items():
            name = self.run.class_names[kind]
            right = [found.guesses[0] for found in self.run.predict(images) if found.name == name]
            reasons = Counter(attribute for guess in right for attribute in guess.attributes).most_common(3)
            because = ", by its " * bool(reasons) + ", ".join(attribute for attribute, _ in reasons)
            yield f"  {name}: {len(right)} of {len(images)}{because}"
        yield (
            f"Attention peaks on the right part in {self.pointing:.0%} of cases; "
            f"a random cell would in {self.pointing_by_chance:.0%}."
        )


@contextmanager
def run_demo(out: Path | None, images_per_kind: int = 40, **settings: Any) -> Iterator[Demo]:
    """Without `out`, the data and the run are removed afterwards."""
    with TemporaryDirectory(prefix="flpn-demo-") as scratch:
        folder = out or Path(scratch)
        with files.writing(folder):
            creatures = draw_creatures(folder / "creatures", images_per_kind=images_per_kind)
        say("Drew the creatures. Training on the seen kinds.")
        yield Demo(
            train(creatures.folder, folder / "run", config=CONFIGS / "demo.toml", **settings), creatures
        )
