"""`flpn demo`: creatures whose parts are their attributes, so that every claim can be checked."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flpn.config import CONFIGS
from flpn.data import Creatures, draw_creatures
from flpn.progress import say
from flpn.runs import Run
from flpn.training.api import train


@contextmanager
def run_demo(out: Path | None) -> Iterator[tuple[Run, list[str]]]:
    """The trained run, and what it shows. Without `out`, its files are removed afterwards."""
    with TemporaryDirectory(prefix="flpn-demo-") as scratch:
        folder = out or Path(scratch)
        creatures = draw_creatures(folder / "creatures")
        say("Drew the creatures. Training on the seen kinds.")
        run = train(folder / "creatures", folder / "run", config=CONFIGS / "demo.toml")
        test = run.evaluate()
        unseen = [
            (image, label)
            for image, label in zip(test.images, test.labels, strict=True)
            if not run.seen[label]
        ]
        found, chance = pointing_game(run, creatures, unseen)
        findings = [
            *_naming(run, unseen),
            f"Chance is {1 / len(run.seen):.0%} among all kinds, and {1 / (~run.seen).sum():.0%} for T1.",
            f"Attention peaks on the right part in {found:.0%} of cases, and a random cell in {chance:.0%}.",
        ]
        yield run, findings


def _naming(run: Run, labelled: list[tuple[Path, int]]) -> Iterator[str]:
    yield "\nKinds that training never saw, named among all kinds:"
    for kind in np.flatnonzero(~run.seen):
        name = run.class_names[kind]
        best = [
            found.guesses[0] for found in run.predict(image for image, label in labelled if label == kind)
        ]
        right = [guess for guess in best if guess.name == name]
        reasons = Counter(attribute for guess in right for attribute in guess.attributes).most_common(3)
        because = ", by its " * bool(reasons) + ", ".join(attribute for attribute, _ in reasons)
        yield f"  {name}: {len(right)} of {len(best)}{because}"


def pointing_game(run: Run, creatures: Creatures, labelled: list[tuple[Path, int]]) -> tuple[float, float]:
    """How often the peak of a present part's map touches that part, and how often any cell does."""
    maps = run.attend(image for image, _ in labelled).maps
    side = maps.shape[-1]
    hits, shares = [], []
    for (image, label), own in zip(labelled, maps, strict=True):
        for part in np.flatnonzero(run.attributes[label]):
            mask = creatures.mask(image, run.attribute_names[part])
            touched = mask.reshape(side, len(mask) // side, side, -1).any((1, 3))
            hits.append(touched.flat[own[part].argmax()])
            shares.append(touched.mean())
    return float(np.mean(hits)), float(np.mean(shares))
