"""What a backbone makes of one fixed picture. It shows when the same weights have come to mean otherwise."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from flpn.vision.backbone import Backbone, Widths

PREPROCESSING = ("mean", "std", "interpolation", "crop_pct", "crop_mode")
TOLERANCE = 0.1  # far above the rounding of any hardware
NOISE = 1e-4  # a stage that is smaller may hold nothing but rounding
HALF_RANGE = (2.0**-8, 2.0**10)  # of float16, with room for images that are unlike the probe's


@dataclass(frozen=True)
class Probe:
    widths: Widths
    preprocessing: str
    peaks: tuple[float, ...]  # the largest magnitude in each stage, and in the cells
    directions: tuple[float, ...]  # three projections of each of those, as a unit vector

    @classmethod
    def of(cls, backbone: Backbone) -> Self:
        side = backbone.image_size
        picture = (127.5 * (1 + _wave(3 * side * side, 0.1))).byte().view(1, 3, side, side)
        with torch.no_grad(), torch.autocast(backbone.device.type, enabled=False):
            look = backbone.look(picture)
        parts = [part.flatten().cpu().double() for part in (*look.stages, look.cells)]
        return cls(
            look.widths,
            repr([backbone.preprocessing[name] for name in PREPROCESSING]),
            tuple(float(part.abs().max()) for part in parts),
            tuple(
                float(normalize(x, dim=0, eps=NOISE) @ _wave(len(x), pitch))
                for x in parts
                for pitch in (1, 2, 3)
            ),
        )

    def agrees_with(self, other: "Probe") -> bool:
        return (
            (self.widths, self.preprocessing) == (other.widths, other.preprocessing)
            and all(
                math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=NOISE)
                for a, b in zip(self.peaks, other.peaks, strict=True)
            )
            and all(abs(a - b) < TOLERANCE for a, b in zip(self.directions, other.directions, strict=True))
        )

    @property
    def outline(self) -> str:
        """For a key: so coarse that rounding seldom changes it."""
        directions = [round(10 * x) for x in self.directions]
        return repr((self.widths, [f"{max(peak, NOISE):.0e}" for peak in self.peaks], directions))

    @property
    def storage(self) -> torch.dtype:
        """The smaller type that holds these features."""
        least, most = HALF_RANGE
        return torch.float16 if all(least < peak < most for peak in self.peaks) else torch.float32


def _wave(length: int, pitch: float) -> Tensor:
    """Unlike a generator's numbers, it is the same in every release of torch."""
    return (pitch * torch.arange(length, dtype=torch.float64)).cos()
