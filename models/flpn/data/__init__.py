"""Read images and the attributes that describe their classes."""

from nesy.extras import require_extra

try:
    from flpn.data.creatures import Creatures, draw_creatures
    from flpn.data.dataset import Dataset
    from flpn.data.images import find_images, open_image
    from flpn.data.layouts import read_dataset
    from flpn.data.tables import ClassTable, read_classes
except ModuleNotFoundError:
    require_extra("flpn", "flpn")
    raise

__all__ = [
    "ClassTable",
    "Creatures",
    "Dataset",
    "draw_creatures",
    "find_images",
    "open_image",
    "read_classes",
    "read_dataset",
]
