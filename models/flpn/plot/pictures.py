"""Colours, and pictures as addresses that hold their own content."""

import base64
import io

from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image

_PAIRS = [to_hex(colormaps["tab20"](index)) for index in range(20)]
PALETTE = _PAIRS[::2] + _PAIRS[1::2]  # the ten strong colours first


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def image_address(image: Image.Image, kind: str = "jpeg") -> str:
    content = io.BytesIO()
    image.save(content, kind, quality=85)
    return address(content.getvalue(), kind)
