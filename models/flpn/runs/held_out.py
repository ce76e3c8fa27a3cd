"""The part of a data set that a run may be scored on."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from flpn.corpus import Corpus
from flpn.data.dataset import Indices
from flpn.errors import FlpnError
from flpn.progress import say


def held_out(corpus: Corpus, trained: Collection[str]) -> Corpus:
    """The test images, but for those that trained the run: added or renamed files shift the split."""
    data = corpus.dataset
    test = _part(corpus, np.concatenate([data.test_seen, data.test_unseen]))
    fresh = np.flatnonzero([key not in trained for key in test.keys])
    if not len(fresh):
        raise FlpnError(
            f"{data.root}: this data has no test images, or none that the run was not trained on."
        )
    if known := len(test.keys) - len(fresh):
        say(f"The run was trained on {known:,} of the test images, so they are left out.")
        rest = _part(test, fresh)
        rest.keys = [test.keys[index] for index in fresh]  # or every file would be read again
        return rest
    return test


def _part(corpus: Corpus, chosen: Indices) -> Corpus:
    data = corpus.dataset
    images = data.images and tuple(data.images[index] for index in chosen)
    features = None if data.features is None else data.features[chosen]
    part = replace(data, labels=data.labels[chosen], images=images, features=features)
    return Corpus(part, corpus.config, corpus.backbone)
