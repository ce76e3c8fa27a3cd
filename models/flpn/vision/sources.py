"""Where batches come from: image files, or features that were computed before."""

from torch import Tensor

from flpn.vision.feature_table import FeatureTable
from flpn.vision.pixels import Pixels

Source = Pixels | FeatureTable


def in_batches(indices: Tensor, size: int) -> list[Tensor]:
    return list(indices.split(size)) if len(indices) else []
