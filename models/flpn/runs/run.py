"""A finished run: its records, and its model at work."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from PIL.Image import Image
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from flpn import files
from flpn.corpus import Corpus, read_data
from flpn.data import Dataset, find_images, read_classes
from flpn.errors import FlpnError
from flpn.model.attention import pool
from flpn.model.network import Network
from flpn.runs import records
from flpn.scores import Evaluation, Floats
from flpn.seeds import seeded
from flpn.vision.pixels import Pixels
from flpn.vision.sources import in_batches
from flpn.vision.weights import create_backbone

Images = str | Path | Image | Iterable[str | Path | Image]
REASONS = 3


@dataclass(frozen=True)
class Guess:
    name: str
    score: float  # after calibration
    seen: bool
    attributes: tuple[str, ...]  # those that speak most for it


@dataclass(frozen=True)
class Prediction:
    image: Path | Image
    guesses: tuple[Guess, ...]  # the best first

    @property
    def name(self) -> str:
        return self.guesses[0].name


@dataclass(frozen=True, eq=False)
class Attention:
    maps: Floats  # [n, attributes, height, width], before the softmax
    gates: Floats  # [n, attributes]
    embeddings: Floats  # [n, attributes, width]


def load(path: str | Path) -> "Run":
    """Open a finished run: `flpn.load("runs/birds").predict("photo.jpg")`."""
    return Run(Path(path))


class Run:
    def __init__(self, path: Path) -> None:
        if not (path / records.BEGUN).is_file():
            raise FlpnError(f"{path}: there is no run here.")
        self.path = path
        self._begun = records.Begun.read(path / records.BEGUN)
        if not (path / records.METRICS).is_file():
            raise FlpnError(f"{path}: this run is not finished. Go on with it with `flpn train --resume`.")
        self._model, classes = (
            records.Model.read(path / records.MODEL),
            records.Classes.read(path / records.CLASSES),
        )
        self.config, self.axioms = self._begun.config, self._begun.axioms
        self.gamma, self.params, self.has_attention = (
            self._model.gamma,
            self._model.params,
            self._model.shape.attention,
        )
        self.metrics: dict[str, Any] = files.read_json(path / records.METRICS)
        self.log: list[dict[str, Any]] = files.read_json(path / records.LOG)
        self.class_names, self.attribute_names = classes.names, classes.attribute_names
        self.seen, self.attributes = np.array(classes.seen), np.array(classes.attributes, dtype=np.float32)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.config.variant}, {len(self.class_names)} classes>"

    @cached_property
    def network(self) -> Network:
        shape, path = self._model.shape, self.path / records.WEIGHTS
        backbone = create_backbone(self.config, load_weights=False) if shape.widths.cell else None
        with seeded(self.config.seed):
            network = Network(self.config, shape, backbone)
        try:
            network.load_state_dict(files.read_tensors(path)[0])
        except RuntimeError as error:
            raise FlpnError(f"{path}: these weights do not fit the run's configuration.") from error
        return network.requires_grad_(False).to(PartialState().device)

    def predict(self, images: Images, classes: str | Path | None = None, top: int = 3) -> list[Prediction]:
        """The `top` classes of each image or folder of images. Rows of the CSV file `classes` add classes."""
        rows = dict(zip(self.class_names, self.attributes, strict=True))
        if classes is not None:
            added = read_classes(Path(classes), self.attribute_names)
            rows |= zip(added.class_names, added.values, strict=True)
        names, table, seen = list(rows), np.stack(list(rows.values())), self._were_seen(rows)
        source = self._pixels(images)
        if not source.images:
            return []
        embeddings, gates = self.network.observe(source, torch.arange(len(source.images)), "Predicting")
        scores = self._scores(embeddings, gates, table, seen) - self.gamma * torch.from_numpy(seen)
        best = scores.topk(min(top, len(names)))
        reasons = self._reasons(scores, gates, table, best.indices)
        return [
            Prediction(
                image,
                tuple(
                    Guess(names[c], score, bool(seen[c]), why) for c, score, why in zip(*found, strict=True)
                ),
            )
            for image, *found in zip(
                source.images, best.indices.tolist(), best.values.tolist(), reasons, strict=True
            )
        ]

    def evaluate(self, data: str | Path | None = None) -> Evaluation:
        """Scores the test images of `data`, by default of the folder that the run was trained on."""
        if data is None and not Path(self._begun.data).is_dir():
            raise FlpnError(
                f"{self.path}: its data is no longer in {self._begun.data}. Name the data's folder."
            )
        config = self.config.model_copy(
            update={"features": self.network.backbone is None, "transductive": False}
        )
        dataset = _test_part(read_data(Path(data or self._begun.data), config))
        if set(dataset.attribute_names) != set(self.attribute_names):
            odd = sorted(set(dataset.attribute_names) ^ set(self.attribute_names))
            raise FlpnError(
                f"{dataset.root}: only the data or only the run has the attributes {', '.join(odd[:10])}."
            )
        table = dataset.attributes[:, [dataset.attribute_names.index(name) for name in self.attribute_names]]
        source = Corpus(dataset, config, self.network.backbone).source(cells=bool(self._model.blend.evidence))
        embeddings, gates = self.network.observe(source, torch.arange(len(dataset.labels)))
        seen = self._were_seen(dataset.class_names)
        scores = self._scores(embeddings, gates, table, seen).numpy()
        return Evaluation(
            scores,
            dataset.labels,
            seen,
            self.gamma,
            embeddings.cpu().numpy(),
            dataset.images or (),
            dataset.class_names,
        )

    @torch.no_grad()
    def attend(self, images: Images) -> Attention:
        """Each attribute's map, at the backbone's full resolution."""
        if not self.has_attention:
            raise FlpnError(f"{self.path}: this run has no attribute attention.")
        source, parts = self._pixels(images), []
        for batch in source.read(in_batches(torch.arange(len(source.images)), 8)):
            features = self.network.features(batch)
            _, maps, local = self.network.perceive(features, grid=0)
            square = maps.mT.unflatten(2, (math.isqrt(maps.shape[1]), -1))
            parts.append((square, self.network.perceive(features).gates(), pool(maps, local)))
        return Attention(*(torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True)))

    def view(self, image: str | Path) -> Image:
        """The image as the backbone sees it."""
        return to_pil_image(next(self._pixels(image).read([torch.tensor([0])]))[0])

    def _pixels(self, images: Images) -> Pixels:
        if self.network.backbone is None:
            raise FlpnError(
                f"{self.path}: this run was trained on ready-made features, so it cannot read images."
            )
        found: list[Path | Image] = []
        for given in [images] if isinstance(images, str | Path | Image) else images:
            if isinstance(given, Image):
                found.append(given)
            elif Path(given).is_file():
                found.append(Path(given))
            elif Path(given).is_dir() and (inside := find_images(given)):
                found += inside
            else:
                raise FlpnError(f"{given}: there is no such image, nor a folder with images.")
        return Pixels(found, self.network.backbone)

    def _were_seen(self, names: Iterable[str]) -> np.ndarray:
        seen = {name for name, was_seen in zip(self.class_names, self.seen, strict=True) if was_seen}
        return np.array([name in seen for name in names])

    def _scores(self, embeddings: Tensor, gates: Tensor, table: np.ndarray, seen: np.ndarray) -> Tensor:
        rows, mask = (torch.from_numpy(array).to(embeddings.device) for array in (table, seen))
        return self.network.scores(embeddings, gates, rows, mask, self._model.blend).cpu()

    def _reasons(
        self, scores: Tensor, gates: Tensor, table: np.ndarray, classes: Tensor
    ) -> list[list[tuple[str, ...]]]:
        """The attributes that both the class and the image have more of than is usual.

        Where no axiom taught attention, an image is taken to have the attributes of its likely classes.
        """
        rows = torch.from_numpy(table)
        rows = (rows - rows.mean(0)) / (rows.amax(0) - rows.amin(0)).clamp(min=1e-12)
        if self.network.attention and "attention" in self.axioms:
            shown = (gates - self.network.attention.resting_gates).sigmoid().cpu()
        else:
            shown = (scores.float() * self.config.delta).softmax(1) @ (rows > 0).float()
        support = (shown[:, None] * rows[classes]).topk(min(REASONS, rows.shape[1]))
        return [
            [tuple(self.attribute_names[a] for a in guess if a >= 0) for guess in image]
            for image in support.indices.where(support.values > 0, -1).tolist()
        ]


def _test_part(dataset: Dataset) -> Dataset:
    test = np.concatenate([dataset.test_seen, dataset.test_unseen])
    if not len(test):
        raise FlpnError(f"{dataset.root}: this data has no test images.")
    images = dataset.images and tuple(dataset.images[index] for index in test)
    features = None if dataset.features is None else dataset.features[test]
    return replace(dataset, labels=dataset.labels[test], images=images, features=features)
