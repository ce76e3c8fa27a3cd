"""The paper's three ways to draw an epoch's batches. Each gives positions in `labels`."""

import torch
from torch import Generator, Tensor

from flpn.config import Config

CONTRAST_POSITIVES, CONTRAST_NEGATIVES = 4, 8


def draw(items: Tensor, count: int, generator: Generator) -> Tensor:
    """`count` distinct items, or all where there are fewer."""
    return items[torch.randperm(len(items), generator=generator)[:count]]


def epoch_batches(config: Config, labels: Tensor, is_vit: bool, generator: Generator) -> list[Tensor]:
    if config.sampler == "episodes":
        return episode_batches(labels, config.ways, config.shots, generator)
    if config.sampler == "contrast" or (config.sampler == "by-backbone" and is_vit):
        return contrast_batches(labels, generator)
    return random_batches(labels, config.batch_size, generator)


def members_of_classes(labels: Tensor) -> list[Tensor]:
    return list(labels.argsort(stable=True).split(labels.unique(return_counts=True)[1].tolist()))


def random_batches(labels: Tensor, size: int, generator: Generator) -> list[Tensor]:
    """Every image once."""
    return list(torch.randperm(len(labels), generator=generator).split(size))


def episode_batches(labels: Tensor, ways: int, shots: int, generator: Generator) -> list[Tensor]:
    """`shots` images from each of `ways` classes."""
    classes = members_of_classes(labels)

    def episode() -> Tensor:
        chosen = draw(torch.arange(len(classes)), ways, generator).tolist()
        return torch.cat([draw(classes[index], shots, generator) for index in chosen])

    return [episode() for _ in range(max(1, len(labels) // (ways * shots)))]


def contrast_batches(labels: Tensor, generator: Generator) -> list[Tensor]:
    """Four images of one class, and eight of others."""
    classes = members_of_classes(labels)
    by_class = torch.cat(classes)
    sizes = torch.tensor([len(members) for members in classes])
    starts = sizes.cumsum(0) - sizes

    def contrast(index: int) -> Tensor:
        # Positions among the other classes' images, shifted past this class's own.
        others = torch.randint(len(labels) - len(classes[index]), (CONTRAST_NEGATIVES,), generator=generator)
        negatives = by_class[others + sizes[index] * (others >= starts[index])]
        return torch.cat([draw(classes[index], CONTRAST_POSITIVES, generator), negatives])

    count = max(1, len(labels) // (CONTRAST_POSITIVES + CONTRAST_NEGATIVES))
    return [contrast(index) for index in torch.randint(len(classes), (count,), generator=generator).tolist()]
