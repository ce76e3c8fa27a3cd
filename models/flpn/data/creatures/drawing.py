"""Draw one creature, and a map of where its parts are.

Shapes are given in the creature's own coordinates: the body is about the unit circle, and y points down.
"""

import colorsys
from collections.abc import Collection, Sequence
from random import Random

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from flpn.data.creatures.kinds import PARTS

SIZE = 64
OVERSAMPLING = 3  # Pillow does not smooth edges, so draw large and shrink
NO_PART = 255
INK = "#2b2540"
SIDES = (-1, 1)

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


class Pen:
    """Puts each shape on the picture and on the map of parts, in one pose."""

    def __init__(self, random: Random, background: str) -> None:
        width = SIZE * OVERSAMPLING
        self.picture = Image.new("RGB", (width, width), background)
        self.places = Image.new("L", (width, width), NO_PART)
        self._on_picture, self._on_places = ImageDraw.Draw(self.picture), ImageDraw.Draw(self.places)
        tilt = random.uniform(-0.25, 0.25)
        turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        stretch = np.diag([random.choice(SIDES) * random.uniform(0.92, 1.08), 1.0])
        self._pose = stretch @ turn * width * random.uniform(0.19, 0.225)
        self._centre = width * np.array([random.uniform(0.42, 0.58), random.uniform(0.44, 0.58)])

    def shape(self, corners: ArrayLike, colour: str, part: str | None = None, outlined: bool = True) -> None:
        points = (np.asarray(corners) @ self._pose + self._centre).ravel().tolist()
        self._on_picture.polygon(points, fill=colour)
        if outlined:
            self._on_picture.line(points + points[:2], fill=INK, width=2, joint="curve")
        self._on_places.polygon(points, fill=PARTS.index(part) if part else NO_PART)

    def pair(self, corners: ArrayLike, colour: str, part: str | None = None, outlined: bool = True) -> None:
        """The shape and its mirror image."""
        for side in SIDES:
            self.shape(np.asarray(corners) * (side, 1), colour, part, outlined)


def draw_creature(parts: Collection[str], random: Random) -> tuple[Image.Image, NDArray[np.uint8]]:
    """The picture, and for each of its pixels the index in `PARTS` of what it shows, or `NO_PART`."""
    pen = Pen(random, background=_colour(random.random(), 0.94, 0.5))
    hue = random.random()
    skin = _colour(hue, random.uniform(0.66, 0.74), random.uniform(0.25, 0.45))
    _draw_limbs(pen, parts, skin)
    _draw_headgear(pen, parts, skin)
    pen.shape(_oval(0, 0, 1, 1.1), skin)
    _draw_coat(pen, parts, random)
    _draw_face(pen, parts, random)
    return pen.picture.reduce(OVERSAMPLING), np.asarray(pen.places)[1::OVERSAMPLING, 1::OVERSAMPLING].copy()


def _draw_limbs(pen: Pen, parts: Collection[str], skin: str) -> None:
    if "tail" in parts:
        pen.shape(
            _curve([(0.5, 0.6), (1.1, 0.95), (1.6, 1.0), (1.6, 1.25), (1, 1.25), (0.3, 0.9)]), skin, "tail"
        )
        pen.shape([(1.35, 0.75), (2.0, 1.05), (1.45, 1.55), (1.5, 1.12)], "#e5383b", "tail")
    if "wings" in parts:
        feathers = [(1.95, -0.6), (1.6, -0.5), (1.75, -0.15), (1.35, -0.2), (1.35, 0.2)]
        pen.pair([(0.7, -0.3), (1.3, -0.95), (1.95, -1.1), *feathers, (0.7, 0.1)], "#58a6ff", "wings")
    if "fins" in parts:
        pen.pair(_curve([(0.6, 0), (1.4, -0.25), (2.0, 0.25), (1.7, 0.7), (0.7, 0.5)]), "#12b886", "fins")
    if "legs" in parts:
        pen.pair([(0.25, 0.8), (0.55, 0.8), (0.55, 1.55), (0.25, 1.55)], skin, "legs")
        pen.pair(_oval(0.5, 1.6, 0.38, 0.2), "#8d5524", "legs")


def _draw_headgear(pen: Pen, parts: Collection[str], skin: str) -> None:
    if "horns" in parts:
        pen.pair([(0.2, -0.95), (0.5, -1.35), (0.6, -1.85), (0.9, -1.3), (0.75, -0.65)], "#ffd43b", "horns")
    if "antennae" in parts:
        pen.pair([(0.18, -1), (0.45, -1.6), (0.53, -1.6), (0.28, -1)], INK, "antennae", outlined=False)
        pen.pair(_oval(0.52, -1.62, 0.24, 0.24), "#9c36f5", "antennae")
    if "ears" in parts:
        pen.pair(_oval(0.68, -1.15, 0.42, 0.48), skin, "ears")
        pen.pair(_oval(0.68, -1.17, 0.27, 0.33), "#ff6fae", "ears", outlined=False)


def _draw_coat(pen: Pen, parts: Collection[str], random: Random) -> None:
    if "stripes" in parts:
        for height in (0.42, 0.72):
            rows = np.array([height, height + 0.15])
            top, bottom = np.sqrt(1 - (rows / 1.1) ** 2)
            band = [(-top, rows[0]), (top, rows[0]), (bottom, rows[1]), (-bottom, rows[1])]
            pen.shape(band, INK, "stripes", outlined=False)
    if "spots" in parts:
        for x, y in [(-0.66, 0.36), (-0.36, 0.74), (0.06, 0.72), (0.46, 0.66), (0.7, 0.28)]:
            radius = random.uniform(0.13, 0.17)
            pen.shape(
                _oval(x, y + random.uniform(-0.04, 0.04), radius, radius), "#fff3a3", "spots", outlined=False
            )


def _draw_face(pen: Pen, parts: Collection[str], random: Random) -> None:
    pen.pair(_oval(0.36, -0.48, 0.24, 0.26), "white")
    glance = random.uniform(-0.08, 0.08)
    for side in SIDES:
        pen.shape(_oval(0.36 * side + glance, -0.45, 0.12, 0.13), INK, outlined=False)
    if "beak" in parts:
        pen.shape([(0, -0.28), (0.42, -0.04), (0, 0.4), (-0.42, -0.04)], "#ff7b00", "beak")
    elif "tusks" in parts:
        pen.shape(_curve([(-0.75, -0.14), (0.75, -0.14), (0.4, 0.24), (-0.4, 0.24)]), "#6b0f2b", "tusks")
        pen.pair([(0.12, -0.1), (0.5, -0.1), (0.36, 0.48)], "white", "tusks")
    else:
        pen.shape(_curve([(-0.42, -0.06), (0, 0.2), (0.42, -0.06), (0, 0.06)]), INK)


def _oval(x: float, y: float, half_width: float, half_height: float) -> NDArray[np.float64]:
    return _CIRCLE * (half_width, half_height) + (x, y)


def _curve(corners: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
    """The closed outline with its corners cut twice (Chaikin's method)."""
    points = np.array(corners, dtype=np.float64)
    for _ in range(2):
        step = np.roll(points, -1, axis=0) - points
        points = np.stack([points + step / 4, points + 3 * step / 4], axis=1).reshape(-1, 2)
    return points


def _colour(hue: float, lightness: float, saturation: float) -> str:
    return "#" + bytes(round(255 * c) for c in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()
