"""Where batches come from: image files, or features that were computed before."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL.Image import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

from flpn.data import open_image
from flpn.errors import FlpnError
from flpn.vision.backbone import Backbone, Features

MAX_WORKERS = 12


def in_batches(indices: Tensor, size: int) -> list[Tensor]:
    return list(indices.split(size)) if len(indices) else []


class Pixels(Dataset[Tensor | FlpnError]):
    """Image files, decoded in parallel into uint8 batches of shape [n, 3, size, size]."""

    def __init__(self, images: Sequence[Path | Image], backbone: Backbone, min_crop: float = 1.0) -> None:
        self.images = images
        self.on_cpu = backbone.device.type == "cpu"
        self.plain = timm.data.create_transform(**backbone.preprocessing, normalize=False)
        interpolation = InterpolationMode(backbone.preprocessing["interpolation"])
        crop = v2.RandomResizedCrop(backbone.image_size, (min_crop, 1.0), interpolation=interpolation)
        self.augmented = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.PILToTensor()])

    def read(self, batches: Sequence[Tensor], seed: int | None = None) -> Iterator[Tensor]:
        """With a seed, images are cropped and flipped at random, in a way that the seed alone fixes."""
        # A CPU is better spent on the network, which takes far longer than decoding.
        spare = (os.cpu_count() or 1) // 4 if self.on_cpu else (os.cpu_count() or 1) - 1
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=[(batch.tolist(), seed) for batch in batches],
            num_workers=min(spare, MAX_WORKERS, len(batches) // 4),
            pin_memory=not self.on_cpu,
            generator=torch.Generator(),
        )
        for pixels in loader:
            if isinstance(pixels, FlpnError):
                raise pixels
            yield pixels

    def without_cells(self) -> "Pixels":
        return self

    def __getitem__(self, request: tuple[list[int], int | None]) -> Tensor | FlpnError:
        indices, seed = request
        try:
            return torch.stack([self._decode(index, seed) for index in indices])
        except FlpnError as error:
            return error  # Raised in a worker, it would come back wrapped in a traceback.

    def _decode(self, index: int, seed: int | None) -> Tensor:
        given = self.images[index]
        image = given.convert("RGB") if isinstance(given, Image) else open_image(given)
        if seed is None:
            return self.plain(image)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, index))
            return self.augmented(image)


def derive_seed(*numbers: int) -> int:
    """An independent seed for each tuple of numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class FeatureTable:
    """Features that lie in shards. Only the rows that are asked for are read."""

    def __init__(self, shards: Sequence[Features], places: Tensor) -> None:
        self.shards = shards
        self.places = places  # [n, 2]: the shard and row of each image

    @classmethod
    def of_embeddings(cls, embeddings: Tensor) -> "FeatureTable":
        """For data that has no images, and so no cells."""
        rows = torch.arange(len(embeddings))
        features = Features(embeddings, embeddings, embeddings.new_empty(len(rows), 0, 0))
        return cls([features], torch.stack([torch.zeros_like(rows), rows], 1))

    def without_cells(self) -> "FeatureTable":
        return FeatureTable([shard.without_cells() for shard in self.shards], self.places)

    def stage(self, indices: Tensor, columns: slice) -> Tensor:
        """Some columns of `Features.stages`."""
        return _rows([shard.stages[:, columns] for shard in self.shards], self.places[indices])

    def read(self, batches: Sequence[Tensor], seed: int | None = None) -> Iterator[Features]:
        return map(self.take, batches)

    def take(self, indices: Tensor) -> Features:
        return Features(*(_rows(column, self.places[indices]) for column in zip(*self.shards, strict=True)))


def _rows(shards: Sequence[Tensor], places: Tensor) -> Tensor:
    if len(places) <= 2 * len(shards) or shards[0][0].numel() > 2**14:
        return torch.stack([shards[shard][row] for shard, row in places.tolist()])
    # For many short rows, one gather from each shard is far quicker than one copy for each row.
    rows = shards[0].new_empty(len(places), *shards[0].shape[1:])
    for shard in places[:, 0].unique().tolist():
        here = (places[:, 0] == shard).nonzero()[:, 0]
        rows[here] = shards[shard][places[here, 1]]
    return rows


Source = Pixels | FeatureTable
