"""Tries the smallest model of every timm family as flpn's backbone, with random weights.

python -m experiments.backbones [FAMILY_OR_MODEL ...]

Each is fine-tuned for one step, saved and loaded. It must then predict finite scores, and its
embedding must be timm's own. The exit status is 1 if one neither works nor is refused before any work.
"""

import os
import shutil
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import timm
import torch
import typer

import flpn
from flpn.data import draw_creatures

SIZES = (64, 224)  # tried in turn, before the model's own
LEAST_WORK = {"weights": "random", "finetune": True, "epochs": 1, "optimizer": "sgd", "hidden": 8}


def parameters(name: str) -> float:
    try:
        with torch.device("meta"):
            return sum(weight.numel() for weight in timm.create_model(name, num_classes=0).parameters())
    except (NotImplementedError, RuntimeError):  # it computes while it is built
        return float("inf")


def smallest(family: str) -> str:
    """timm's `test_` models are passed over: they are too shallow to show a family's troubles."""
    names = [name for name in timm.list_models(module=family) if not name.startswith("test_")]
    return min(names, key=parameters) if names else family


def two_images(folder: Path) -> Path:
    """Two classes of one image each leave no folds, and so one fit of one step."""
    drawn = draw_creatures(folder / "drawn", images_per_kind=1).folder
    header, *rows = (drawn / "attributes.csv").read_text().splitlines()[:3]
    for row in rows:
        kind = row.partition(",")[0]
        shutil.copytree(drawn / "images" / kind, folder / "data/images" / kind)
    (folder / "data/attributes.csv").write_text("\n".join([header, *rows]))
    return folder / "data"


def attempt(name: str, size: int, data: Path, out: Path) -> None:
    flpn.train(data, out, backbone=name, image_size=size, quiet=True, **LEAST_WORK)
    run = flpn.load(out)
    scores = [guess.score for found in run.predict(data / "images") for guess in found.guesses]
    assert len(scores) == 4 and torch.tensor(scores).isfinite().all(), f"the scores are {scores}"
    backbone = run.network.backbone
    pixels = torch.randint(256, (1, 3, size, size), generator=torch.Generator().manual_seed(0)).byte()
    own = backbone.network((pixels.to(backbone.device) - backbone.mean) / backbone.deviation)
    assert (backbone(pixels).embedding - own).norm() <= 1e-2 * own.norm(), "the embedding is not timm's"


def outcome(name: str, data: Path) -> str:
    own_size = (timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).input_size[-1]
    for size in dict.fromkeys([*SIZES, own_size]):
        with TemporaryDirectory() as scratch:
            cache, out = Path(scratch, "cache"), Path(scratch, "run")
            os.environ["FLPN_CACHE"] = str(cache)
            try:
                attempt(name, size, data, out)
            except Exception as error:
                if not isinstance(error, flpn.FlpnError) or cache.exists() or out.exists():
                    return f"FAILS at {size}: {type(error).__name__}: {str(error)[:200]}"
                refusal = f"refused: {error}"
            else:
                return f"works at {size}"
    return refusal


def main(only: Annotated[list[str] | None, typer.Argument(metavar="[FAMILY_OR_MODEL]...")] = None) -> None:
    warnings.simplefilter("ignore")
    print(f"timm {timm.__version__}, torch {torch.__version__}")
    failed = False
    with TemporaryDirectory() as scratch:
        data = two_images(Path(scratch))
        for family in only or timm.list_modules():
            name = smallest(family)
            result = outcome(name, data)
            failed |= result.startswith("FAILS")
            print(f"{family:28} {name:42} {result}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    typer.run(main)
