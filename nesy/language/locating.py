"""Finds a `.kb` file by its path, or among the bundled files."""

from os import PathLike, fspath
from pathlib import Path

import nesy_kb
from nesy.errors import did_you_mean
from nesy.language.source import file_error

BUNDLED = Path(nesy_kb.__file__).parent


def locate(name: str | PathLike[str]) -> Path:
    """The file of that name, or else the bundled file of that bare name."""
    if "\n" in fspath(name):
        raise file_error("<text>", "this is a text, not the name of a file", "Give it to `nesy.parse`.")
    path = Path(name)
    if path.exists() and not path.is_dir():
        return path
    if found := bundled(fspath(name)):
        return found
    if not path.is_dir():
        raise file_error(fspath(name), "there is no such file", suggestion(path))
    if inside := min(path.glob("*.kb"), default=None):
        raise file_error(fspath(name), "this is a folder, not a file", f"Name a file, such as `{inside}`.")
    raise file_error(fspath(name), "this folder has no .kb file", suggestion(path))


def bundled(name: str) -> Path | None:
    return next((path for path in BUNDLED.glob("*.kb") if name in (path.name, path.stem)), None)


def suggestion(missing: Path) -> str:
    """The nearest name beside a missing file, or else among the bundled ones."""
    names = sorted(file.stem for file in BUNDLED.glob("*.kb"))
    remedy = did_you_mean(missing.stem, names, f"The bundled files are {', '.join(names)}.")
    if missing.parent == BUNDLED:
        return remedy
    return did_you_mean(f"{missing.stem}.kb", (file.name for file in missing.parent.glob("*.kb")), remedy)
