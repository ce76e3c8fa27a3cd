"""Reads JSON, `.npz` and safetensors files into named arrays. Nothing in a file is executed."""

import json
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nesy.data.text import read_text
from nesy.errors import GroundingError, did_you_mean

FORMS = ("sigmoid", "softmax", "log_truth", "tuples")
ARRAY_LIMIT = 4 * 2**30  # bytes of an unpacked archive


@dataclass(frozen=True)
class Entry:
    """What a file gives for one name."""

    name: str
    form: str  # one of FORMS, or empty
    array: NDArray[Any]  # of numbers, or of objects where it has names or gaps
    place: str

    def error(self, problem: str) -> GroundingError:
        return GroundingError(f"{self.place}: `{self.name}` {problem}")


def split_key(key: str, place: object) -> tuple[str, str]:
    """`shows.softmax` as a name and a form."""
    name, _, form = unicodedata.normalize("NFKC", key).strip().partition(".")
    if form and form not in FORMS:
        remedy = did_you_mean(form, FORMS, f"The forms are {', '.join(FORMS)}.")
        raise GroundingError(f"{place}: `{name}` has the unknown form `{form}`. {remedy}")
    return name, form


def read_file(path: Path) -> Iterator[Entry]:
    readers = {".json": _read_json, ".npz": _read_npz, ".safetensors": _read_safetensors}
    path.stat()  # a missing file or folder is named as missing, whatever its extension
    if path.suffix.lower() not in readers:
        raise GroundingError(
            f"{path}: data is a {', '.join(readers)} file, or a folder of CSV files. "
            "Save each table, or each sheet of a workbook, as CSV in one folder, and name that folder."
        )
    return readers[path.suffix.lower()](path)


def _read_json(path: Path) -> Iterator[Entry]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise GroundingError(f"{path}: `{key}` is given twice.")
        return dict(pairs)

    try:
        document = json.loads(read_text(path), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos : error.pos + 20].partition("\n")[0]
        near = f" at `{rest}`" if rest.strip() else ""
        raise GroundingError(
            f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg.lower()}{near}. "
            "JSON has double quotes, no comments, and no comma before a closing bracket."
        ) from None
    except (RecursionError, ValueError):
        raise GroundingError(f"{path}: the JSON is nested too deeply, or has too long a number.") from None
    if not isinstance(document, dict):
        raise GroundingError(f'{path}: the JSON must be one object, from names to data: {{"Image": 4, ...}}.')
    for key, value in document.items():
        if isinstance(value, dict):
            if len(value) != 1:
                forms = ", ".join(f'{{"{form}": ...}}' for form in FORMS)
                raise GroundingError(f"{path}: `{key}` must be a number, a nested list, or one of {forms}.")
            ((form, value),) = value.items()
            key = f"{key}.{form}"
        yield Entry(*split_key(key, path), _array(value, f"{path}: `{key}`"), str(path))


def _array(nested: Any, place: str) -> NDArray[Any]:
    try:
        array = np.array(nested)
    except ValueError:
        raise GroundingError(f"{place} is no table: its lists differ in length or in depth.") from None
    return np.array(nested, dtype=object) if array.dtype.kind == "U" else array


def _read_npz(path: Path) -> Iterator[Entry]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > ARRAY_LIMIT:
                raise GroundingError(f"{path}: it unpacks to more than the limit of {ARRAY_LIMIT >> 30} GiB.")
        with np.load(path, allow_pickle=False) as stored:
            arrays = {key: np.asarray(stored[key]) for key in stored.files}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise GroundingError(f"{path}: this is not an .npz file of plain arrays ({error}).") from None
    for key, array in arrays.items():
        has_names = array.dtype.kind == "U"
        yield Entry(*split_key(key, path), array.astype(object) if has_names else array, str(path))


def _read_safetensors(path: Path) -> Iterator[Entry]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise GroundingError(f"{path}: this is not a safetensors file ({error}).") from None
    for key, tensor in tensors.items():
        narrow = tensor.is_floating_point() and tensor.element_size() < 4  # numpy has no bfloat16
        yield Entry(*split_key(key, path), (tensor.float() if narrow else tensor).numpy(), str(path))
