"""Data files as groundings. Importing this package does not import torch."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from nesy.data.groundings import Data
    from nesy.knowledge import KnowledgeBase

__all__ = ["read_data"]


def read_data(path: str | PathLike[str], kb: KnowledgeBase, dtype: torch.dtype | None = None) -> Data:
    """The groundings in a JSON, `.npz` or safetensors file, or a folder of CSV files.

        result = theory(**read_data("facts/", kb))

    Real numbers get `dtype`, by default torch's. Raises a `NesyError` that names the faulty place.
    """
    from nesy.data.groundings import read_groundings

    return read_groundings(Path(path), kb.declarations, dtype)
