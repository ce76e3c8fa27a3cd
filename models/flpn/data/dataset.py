"""What every data layout is read into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dataset:
    """C classes described by A attributes, and N labelled images or their ready-made features."""

    root: Path
    class_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    attributes: NDArray[np.float32]  # [C, A], on the scale of the file
    seen: NDArray[np.bool_]  # [C]: the classes that have training images
    labels: Indices  # [N]
    train: Indices  # these three index the N images, and share none
    test_seen: Indices
    test_unseen: Indices
    images: tuple[Path, ...] | None = None  # exactly one of images and features is given
    features: NDArray[np.float32] | None = None  # [N, width]
    unlabelled: tuple[Path, ...] = ()
    kb: Path | None = None
