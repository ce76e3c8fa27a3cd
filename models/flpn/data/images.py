"""Find image files, and open them as RGB whatever way they were saved."""

import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from flpn.data.rgb import upright_rgb
from flpn.errors import FlpnError

# HEIC and the like are listed although Pillow needs a plugin for them: an error beats skipping a photograph.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
SYSTEM_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir"})

Images = str | Path | Image.Image | Iterable[str | Path | Image.Image]


def is_stray(name: str) -> bool:
    """Whether an operating system or a tool left this file or folder behind."""
    return name.startswith(".") or name in SYSTEM_FOLDERS


def is_image(name: str) -> bool:
    return not is_stray(name) and name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def find_images(folder: str | Path) -> list[Path]:
    """Every image at any depth below `folder`, in the same order on every system."""
    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        here = Path(parent)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_stray(name))
        found += [here / name for name in sorted(files) if is_image(name)]
    return found


def gather_images(given: Images) -> list[Path | Image.Image]:
    """The images that a caller means, with each folder's in its place."""
    found: list[Path | Image.Image] = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if isinstance(each, Image.Image):
            found.append(each)
        elif not isinstance(each, str | os.PathLike):
            raise FlpnError(
                f"An image is a path or a PIL image, not a {type(each).__name__}. "
                "`PIL.Image.fromarray` converts an array."
            )
        elif Path(each).is_file():
            found.append(Path(each))
        elif Path(each).is_dir() and (inside := find_images(each)):
            found += inside
        else:
            raise FlpnError(f"{each}: there is no such image, nor a folder with images.")
    return found


def _refuse(error: OSError) -> None:
    raise FlpnError(f"{error.filename}: cannot list this folder: {error.strerror}") from error


def open_image(given: str | Path | Image.Image, min_side: int | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent.

    With `min_side`, a large JPEG is decoded at a half, a quarter or an eighth of its size, which is quicker.
    """
    try:
        if isinstance(given, Image.Image):
            given.load()
            return upright_rgb(given)
        with Image.open(given) as image:
            if min_side:
                image.draft(None, (min_side, min_side))
            image.load()
            return upright_rgb(image)
    except Image.UnidentifiedImageError as error:
        raise FlpnError(
            f"{given}: this is not an image that Pillow can read. Convert or remove it."
        ) from error
    except Exception as error:  # Pillow's decoders have no one error for a damaged file.
        cause = getattr(error, "strerror", None) or error
        raise FlpnError(f"{given}: cannot read this image: {cause}. Replace or remove it.") from error
