"""Format 1 of a run: the names of its files, and what the JSON ones hold."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from flpn import files
from flpn.config import Config
from flpn.errors import FlpnError
from flpn.model.network import Blend, Shape

FORMAT = 1
BEGUN = "run.json"
KNOWLEDGE = "knowledge.kb"
LOG = "log.json"
MODEL = "model.json"
CLASSES = "classes.json"
TRAINED = "trained.json"
WEIGHTS = "weights.safetensors"
METRICS = "metrics.json"  # written last, so it marks a finished run


class Record(BaseModel):
    @classmethod
    def read(cls, path: Path) -> Self:
        content = files.read_json(path)
        if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
            raise FlpnError(f"{path}: this run has format {content['format']}, not {FORMAT}. Upgrade nesy.")
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            raise FlpnError(
                f"{path}: `{'.'.join(map(str, first['loc']))}` is damaged. {first['msg']}."
            ) from None


class Begun(Record):
    """What is known before any work, and must be the same when a run is resumed."""

    format: int = FORMAT
    config: Config
    options: dict[str, Any]  # the settings that the user gave
    data: str
    fingerprints: dict[str, str]
    axioms: tuple[str, ...]
    versions: dict[str, str]


class Model(Record):
    shape: Shape
    blend: Blend
    gamma: float
    params: dict[str, float]


class Classes(Record):
    names: tuple[str, ...]
    seen: tuple[bool, ...]
    attribute_names: tuple[str, ...]
    attributes: list[list[float]]


class Trained(Record):
    images: list[str]  # by the digests of their contents


def trained_images(run: Path) -> frozenset[str]:
    """The file is optional in format 1."""
    return frozenset(Trained.read(run / TRAINED).images if (run / TRAINED).exists() else ())
