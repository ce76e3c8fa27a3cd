"""A decoded image as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent."""

import numpy as np
from PIL import ExifTags, Image
from PIL.Image import Transpose

TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
DEPTHS = (1, 8, 10, 12, 16)  # bits
UNSIGNED = (1,)  # a TIFF's sample format


def upright_rgb(image: Image.Image) -> Image.Image:
    turn = _turn(image)
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}  # or it would be turned again when it is opened again
    return image if turn is None else image.transpose(turn)


def _turn(image: Image.Image) -> Transpose | None:
    """Pillow's `exif_transpose` also writes every other tag back, and fails on any that is odd."""
    try:
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged tags fail in many ways, and viewers ignore them.
        return None


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255. A file's type seldom says how many of its bits are in use."""
    stored = np.asarray(image)
    tags = getattr(image, "tag_v2", None)
    if image.mode == "I" and tags is not None and tags.get(ExifTags.Base.SampleFormat, UNSIGNED) == UNSIGNED:
        stored = stored.view(np.uint32)  # Pillow reads them as signed
    pixels = stored.astype(np.float64)
    finite = pixels[np.isfinite(pixels)]
    black = finite.min(initial=0)
    span = finite.max(initial=0) - black
    whites = [2**bits - 1 for bits in (DEPTHS if image.mode.startswith("I") else DEPTHS[:1])]
    white = next((white for white in whites if white >= span), span)
    shades = np.nan_to_num(((pixels - black) * (255 / white)).clip(0, 255))
    return Image.fromarray(shades.round().astype(np.uint8))
