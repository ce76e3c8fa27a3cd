"""Write the creatures as a data set in the own-data layout."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from flpn.data.creatures.drawing import draw_creature
from flpn.data.creatures.kinds import FAMILY_OF, PARTS, PARTS_OF, UNSEEN
from flpn.errors import FlpnError


@dataclass(frozen=True, eq=False)
class Creatures:
    """A drawn data set, with the true place of every attribute in every image."""

    folder: Path
    places: dict[Path, NDArray[np.uint8]]  # per pixel, the index of the attribute that it shows

    def mask(self, image: Path, attribute: str) -> NDArray[np.bool_]:
        """The pixels of `image` that show `attribute`, as [height, width]."""
        return self.places[image] == PARTS.index(attribute)


def draw_creatures(folder: str | Path, seed: int = 0, *, images_per_kind: int = 40) -> Creatures:
    """Fill a new folder with 30 kinds of creature, 6 of them unseen, whose parts are their attributes.

    The kinds are fixed. `seed` decides each creature's colours, size, place and pose.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FlpnError(
            f"{folder}: this already exists. Give a new or empty folder to draw the creatures in."
        )
    places = {}
    for kind, parts in PARTS_OF.items():
        (folder / "images" / kind).mkdir(parents=True)
        for number in range(1, images_per_kind + 1):
            path = folder / "images" / kind / f"{number:03}.png"
            picture, places[path] = draw_creature(parts, Random(f"{seed}/{kind}/{number}"))
            picture.save(path, compress_level=1)
    (folder / "unseen.txt").write_text("\n".join(UNSEEN) + "\n")
    (folder / "creatures.kb").write_text(_knowledge_base())
    # Last, so that an interrupted drawing is not taken for a data set.
    (folder / "attributes.csv").write_text(_attribute_table())
    return Creatures(folder, places)


def _attribute_table() -> str:
    rows = [[kind, *(str(int(part in parts)) for part in PARTS)] for kind, parts in PARTS_OF.items()]
    return "".join(",".join(row) + "\n" for row in [["class", *PARTS], *rows])


def _knowledge_base() -> str:
    families = ", ".join(dict.fromkeys(FAMILY_OF.values()))
    kinds = "".join(f"    {kind},\n" for kind in FAMILY_OF)
    table = "".join(f"    {kind}: {family},\n" for kind, family in FAMILY_OF.items())
    return (
        'include "flpn.kb"\n\n'
        f"sort Class = {{\n{kinds}}}\n\n"
        f"sort Macro = {{{families}}}\n\n"
        f"func macro(Class): Macro = {{\n{table}}}\n"
    )
