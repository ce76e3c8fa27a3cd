"""The unlabelled images of transductive training, and who neighbours whom."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import normalize

from flpn.training.samplers import draw

CHUNK = 1024


class Pool:
    def __init__(self, images: Tensor, embeddings: Tensor, neighbours: int) -> None:
        self.images = images
        unit = normalize(embeddings)
        nearest = []
        for start in range(0, len(unit), CHUNK):
            similarity = unit[start : start + CHUNK] @ unit.T
            similarity.diagonal(start).fill_(-torch.inf)
            nearest.append(similarity.topk(min(neighbours, len(unit) - 1)).indices.cpu())
        self.nearest = torch.cat(nearest)

    def sample(self, size: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """`size` images and their neighbours, and the pairs [n, 2] of positions among them."""
        anchors = draw(torch.arange(len(self.images)), size, generator)
        chosen, places = torch.cat([anchors[:, None], self.nearest[anchors]], 1).unique(return_inverse=True)
        pairs = torch.stack([places[:, :1].expand_as(places[:, 1:]), places[:, 1:]], 2)
        return self.images[chosen], pairs.flatten(0, 1)
