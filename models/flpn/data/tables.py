"""Read the table of attributes and the lists of names."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flpn.data.names import Names


@dataclass(frozen=True, eq=False)
class ClassTable:
    class_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    values: NDArray[np.float32]  # [classes, attributes]


def read_classes(path: str | Path, attribute_names: Sequence[str] | None = None) -> ClassTable:
    """A class a row, an attribute a column. Given `attribute_names`, the columns come in that order."""
    header, *rows = csv.reader(Path(path).read_text().splitlines())
    values = np.array([row[1:] for row in rows], dtype=np.float32)
    columns = Names(header[1:], "a column")
    names = tuple(attribute_names or header[1:])
    return ClassTable(tuple(row[0] for row in rows), names, values[:, [columns.find(n, path) for n in names]])


def read_list(path: Path) -> dict[str, str]:
    """Each entry, with its place for messages."""
    lines = enumerate(path.read_text().splitlines(), start=1)
    return {line.strip(): f"{path}:{number}" for number, line in lines if line.strip()}
