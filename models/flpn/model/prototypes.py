"""The networks that place classes, macroclasses and attributes among the images."""

import torch
from torch import Generator, Tensor, nn


class Prototypes(nn.Module):
    """Two shared layers and three heads. With `hidden` = 0, as in FLVN, the heads are linear maps."""

    def __init__(self, attributes: int, macroclasses: int, hidden: int, width: int, local_width: int) -> None:
        super().__init__()
        layers = (
            [nn.Linear(attributes, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()] if hidden else []
        )
        self.shared = nn.Sequential(*layers)
        self.class_head = nn.Linear(hidden or attributes, width)
        self.macro_head = nn.Linear(hidden or attributes, width)
        self.attribute_head = nn.Linear(hidden or attributes, local_width)
        self.macro_table = nn.Parameter(torch.randn(macroclasses, attributes) / attributes**0.5)

    def of_classes(self, rows: Tensor) -> Tensor:
        return self.class_head(self.shared(rows))

    def of_macroclasses(self) -> Tensor:
        return self.macro_head(self.shared(self.macro_table))

    def of_attributes(self, attributes: Tensor) -> Tensor:
        """The input is those rows of the identity matrix, so the first layer is a look-up."""
        first, *rest = [*self.shared, self.attribute_head]
        assert isinstance(first, nn.Linear)
        return nn.Sequential(*rest)(first.weight.T[attributes] + first.bias)


def mask_attributes(table: Tensor, count: int, weak_only: bool, generator: Generator) -> Tensor:
    """Zeroes `count` random attributes of each class, or fewer where fewer qualify.

    The weak attributes are those that are not zero, and below the class's mean of non-zeros.
    """
    present = table != 0
    mean = table.sum(1, keepdim=True) / present.sum(1, keepdim=True)
    eligible = present & (table < mean) if weak_only else torch.ones_like(present)
    lots = torch.rand(table.shape, generator=generator).to(table.device).where(eligible, 2)
    drawn = lots.topk(min(count, table.shape[1]), largest=False).indices
    return table.masked_fill(torch.zeros_like(eligible).scatter(1, drawn, True) & eligible, 0)
