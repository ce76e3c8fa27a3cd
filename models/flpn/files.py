"""Writing files so that a kill or a full disk leaves the old one whole, and naming what they hold."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs
import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from flpn.errors import ReadError, WriteError


def cache_folder() -> Path:
    return Path(os.environ.get("FLPN_CACHE") or platformdirs.user_cache_path("flpn"))


def digest(content: bytes | str) -> str:
    """A short name for some content."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:32]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        other = "set FLPN_CACHE to another" if path.is_relative_to(cache_folder()) else "choose another"
        raise WriteError(
            f"{path}: cannot write it: {cause}. Free some space there if the disk is full, or {other} place."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write to, which takes the place of `path` once it is whole and on the disk."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder also holds the writer's own temporary files, so that they can be cleared after a kill.
        with TemporaryDirectory(".partial", f".{path.name}.", path.parent) as folder:
            partial = Path(folder, path.name)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)


def remove_partial_files(folder: Path) -> None:
    """Clears what a killed writer left. The caller holds the folder's lock."""
    for path in folder.glob(".*.partial"):
        shutil.rmtree(path, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> None:
    with replacing(path) as partial:
        plain = _unshared({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors would shut out the rest of the user's group
        safetensors.torch.save_file(plain, partial, notes)
        partial.chmod(usual_mode)


def _unshared(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses a weight that has two names."""
    uses = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    return {name: x.clone() if uses[x.untyped_storage().data_ptr()] > 1 else x for name, x in tensors.items()}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise ReadError(f"{path}: cannot read it: {str(error).rstrip('.')}.") from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The file's tensors, mapped into memory, and its notes."""
    with reading(path), safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
