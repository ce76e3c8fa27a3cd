"""Find the image that a written path means, though it was written on another machine."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from flpn.data.names import loose


def path_parts(written: str) -> tuple[str, ...]:
    """Splits at either kind of slash, single or doubled."""
    return tuple(part for part in re.split(r"[/\\]", written.strip()) if part not in ("", "."))


class ImageIndex:
    """The images below a folder, by every ending of their paths."""

    def __init__(self, root: Path, images: Iterable[Path]) -> None:
        self._ending_in: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for image in images:
            parts = tuple(map(loose, image.parts[len(root.parts) :]))
            for start in range(len(parts)):
                self._ending_in[parts[start:]].append(image)

    def closest(self, parts: tuple[str, ...]) -> tuple[int, list[Path]]:
        """How long an ending some images share with `parts`, and which do. Exact spelling breaks ties."""
        spelt = tuple(map(loose, parts))
        for start in range(len(parts)):
            if images := self._ending_in.get(spelt[start:]):
                length = len(parts) - start
                return length, [image for image in images if image.parts[-length:] == parts[start:]] or images
        return 0, []
