"""Attribute attention: where in an image each attribute is, and what it looks like there."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class AttributeAttention(nn.Module):
    """One convolution from a backbone's cells to a map for each attribute."""

    mean: Tensor
    scale: Tensor
    resting_gates: Tensor

    def __init__(self, cell_width: int, attributes: int) -> None:
        super().__init__()
        self.convolution = nn.Linear(cell_width, attributes)
        self.register_buffer("resting_gates", torch.zeros(attributes))  # their mean on training images
        self.register_buffer("mean", torch.zeros(cell_width))
        self.register_buffer("scale", torch.ones(cell_width))

    @torch.no_grad()
    def standardise(self, cells: Tensor) -> None:
        """Lets one learning rate suit every backbone, and starts with flat maps."""
        deviation, mean = torch.std_mean(cells.flatten(0, 1).float(), 0, correction=0)
        self.mean.copy_(mean)
        self.scale.copy_(1 / (deviation + 0.1 * deviation.mean() + 1e-8) * min(1, (384 / len(mean)) ** 0.5))
        self.convolution.weight.mul_(0.1)

    def forward(self, cells: Tensor) -> Tensor:
        """[n, cells, cell_width] to maps [n, attributes, cells], before the softmax."""
        weight = self.convolution.weight * self.scale
        return functional.linear(cells, weight, self.convolution.bias - weight @ self.mean).transpose(1, 2)


def coarsen(cells: Tensor, side: int) -> Tensor:
    """Averages neighbouring cells until the grid is at most `side` across; 0 keeps it."""
    across = math.isqrt(cells.shape[1])
    if not 0 < side < across:
        return cells
    grid = cells.unflatten(1, (across, across)).permute(0, 3, 1, 2)
    return functional.avg_pool2d(grid, -(-across // side), ceil_mode=True).flatten(2).transpose(1, 2)


def pool(maps: Tensor, local: Tensor, images: Tensor, attributes: Tensor) -> Tensor:
    """The embedding [pairs, width] of each (image, attribute) pair, and of no other.

    Each image's pairs become the rows of one batched product, since gathering its `local`
    embeddings [n, cells, width] once for each pair would take gigabytes.
    """
    counts = torch.bincount(images, minlength=len(maps))
    order = images.argsort(stable=True)
    slots = torch.empty_like(images)
    slots[order] = (
        torch.arange(len(images), device=images.device) - (counts.cumsum(0) - counts)[images[order]]
    )
    masks = maps.transpose(1, 2).softmax(2)[images, :, attributes] / maps.shape[2]
    padded = masks.new_zeros(len(maps), int(counts.max()), maps.shape[2]).index_put((images, slots), masks)
    return (padded @ local).flatten(0, 1).index_select(0, images * padded.shape[1] + slots)
