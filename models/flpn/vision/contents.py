"""Names for what image files hold: their bytes, and the pictures that those decode to."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib
import PIL

from flpn import files
from flpn.data import open_image
from flpn.errors import FlpnError
from flpn.progress import track
from flpn.vision.pixels import MAX_WORKERS


def image_keys(images: Sequence[Path]) -> list[str]:
    keys = []
    for image in track(images, "Reading images"):
        with files.reading(image):
            keys.append(files.digest(image.read_bytes()))
    return keys


def picture_keys(images: Sequence[Path], keys: Sequence[str]) -> list[str]:
    """Equal for equal pixels, in any format and with any metadata. Each file is decoded only once."""
    folder = files.cache_folder() / f"pictures-1-{PIL.__version__}"
    known: dict[str, str] = {}
    for path in folder.glob("*.json"):
        with suppress(FlpnError):
            known |= files.read_json(path)
    if missing := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
        with ThreadPoolExecutor(min(joblib.cpu_count(), MAX_WORKERS)) as pool:
            pictures = track(pool.map(_picture_key, missing.values()), "Looking for copies", len(missing))
            found = dict(zip(missing, list(pictures), strict=True))
        with suppress(FlpnError):  # it only saves time
            files.write_json(folder / f"{files.digest(' '.join(found))}.json", found)
        known |= found
    return [known[key] for key in keys]


def _picture_key(image: Path) -> str:
    picture = open_image(image)
    return files.digest(repr(picture.size).encode() + picture.tobytes())
