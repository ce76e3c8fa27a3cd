"""Features that were computed before, as a source of batches."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from flpn.vision.backbone import Features

LONG_ROW = 2**14  # numbers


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

    def read(self, batches: Sequence[Tensor]) -> Iterator[Features]:
        return map(self.take, batches)

    def stream(self, requests: Iterable[tuple[Tensor, int | None]]) -> Iterator[Features]:
        """As `Pixels.stream`, but features cannot be cropped, so seeds change nothing."""
        return (self.take(batch) for batch, _ in requests)

    def take(self, indices: Tensor) -> Features:
        return Features(*(_rows(column, self.places[indices]) for column in zip(*self.shards, strict=True)))


def _rows(shards: Sequence[Tensor], places: Tensor) -> Tensor:
    if len(places) <= 2 * len(shards) or shards[0][0].numel() > LONG_ROW:
        return torch.stack([shards[shard][row] for shard, row in places.tolist()])
    # For many short rows, one gather from each shard is far quicker than one copy for each row.
    rows = shards[0].new_empty(len(places), *shards[0].shape[1:])
    for shard in places[:, 0].unique().tolist():
        here = (places[:, 0] == shard).nonzero()[:, 0]
        rows[here] = shards[shard][places[here, 1]]
    return rows
