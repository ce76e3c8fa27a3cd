"""The part of a data set that a run may be scored on."""

from dataclasses import replace

import numpy as np

from flpn.corpus import Corpus
from flpn.data.dataset import Indices
from flpn.errors import FlpnError
from flpn.progress import say
from flpn.runs.records import Begun, Trained


def held_out(corpus: Corpus, begun: Begun, trained: Trained) -> Corpus:
    """The test images, but for those that trained the run: added or renamed files shift the split."""
    data = corpus.dataset
    indices = np.concatenate([data.test_seen, data.test_unseen])
    test = _part(corpus, indices)
    if data.is_benchmark and corpus.split_fingerprints().items() <= begun.fingerprints.items():
        fresh = np.arange(len(indices))  # its protocol decides
    else:
        keys, pictures = set(trained.images), set(trained.pictures or ())
        if trained.pictures is None:  # An older run does not list them all, so the data's own stand in.
            pictures = set(_part(corpus, data.train).pictures)
        pairs = zip(test.keys, test.pictures, strict=True)
        fresh = np.flatnonzero([key not in keys and picture not in pictures for key, picture in pairs])
    if not len(fresh):
        raise FlpnError(
            f"{data.root}: this data has no test images, or none that the run was not trained on."
        )
    if known := len(indices) - len(fresh):
        say(f"The run was trained on {known:,} of the test images or their copies, so they are left out.")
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
