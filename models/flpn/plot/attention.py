"""Attention maps, laid over the images."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image

from flpn.plot.pictures import image_address
from flpn.plot.sampling import class_marks, sample_images
from flpn.runs import Run
from flpn.scores import Evaluation

IMAGES = 6
MAPS_PER_IMAGE = 4
SIDE = 160  # pixels


@dataclass(frozen=True)
class Example:
    actual: str
    predicted: str
    picture: str
    maps: dict[str, str]  # by attribute


def attention_examples(run: Run, evaluation: Evaluation) -> list[Example]:
    """Random images, of unseen classes if any, each with the attributes that mark its class most."""
    only_seen = bool(evaluation.seen[evaluation.labels].all())
    chosen = sample_images(evaluation, only_seen, classes=IMAGES, per_class=IMAGES)[:IMAGES]
    paths = [evaluation.images[index] for index in chosen]
    marks, predictions = class_marks(run, evaluation), evaluation.predictions()
    examples = []
    for index, path, maps in zip(chosen, paths, run.attend(paths).maps, strict=True):
        label = evaluation.labels[index]
        picture = run.view(path).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
        strongest = np.argsort(-marks[label], kind="stable")[:MAPS_PER_IMAGE]
        overlays = {
            run.attribute_names[attribute]: image_address(_overlay(picture, maps[attribute]))
            for attribute in strongest
            if marks[label, attribute] > 0
        }
        names = evaluation.class_names[label], evaluation.class_names[predictions[index]]
        examples.append(Example(*names, image_address(picture), overlays))
    return examples


def _overlay(picture: Image.Image, grid: np.ndarray) -> Image.Image:
    # From the median up: a gate is a map's maximum, so nothing trains the depth of its troughs.
    stretched = (grid - np.median(grid)) / max(grid.max() - np.median(grid), 1e-9)
    heat = Image.fromarray(stretched.astype(np.float32)).resize(picture.size, Image.Resampling.BICUBIC)
    colours = colormaps["inferno"](np.asarray(heat).clip(0, 1), bytes=True)[..., :3]
    return Image.blend(picture.convert("L").convert("RGB"), Image.fromarray(colours), 0.6)
