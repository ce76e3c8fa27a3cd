"""How fast flpn fine-tunes and predicts, on a sample of any data folder.

python -m experiments.paper.speed DATA --backbone resnet18.a1_in1k
"""

import argparse
import csv
import os
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

import flpn
import nesy
from experiments.benchmark.flpn_axioms import IMAGES as BATCH
from experiments.benchmark.flpn_axioms import MACROS
from experiments.paper.plain_loop import PlainLoop, as_groundings
from flpn.data import Dataset, read_dataset
from flpn.model.network import has_fast_bfloat16
from flpn.vision.sources import Pixels, in_batches

Row = tuple[str, str, str]  # what was timed, its figure, and how that compares

REPEATS = 3
UNTUNED = {"gamma": 0.7, "folds": 2, "quiet": True}  # a fixed γ spares training on folds
# The paper's six axioms. The weights barely move, so that both loops' guards keep admitting the same tuples.
FINE_TUNING = {
    "finetune": True,
    "start": "random",
    "attention_kb": False,
    "params": {"th_att": 0.0},
    "batch_size": BATCH,
    "epochs": 1 + REPEATS,
    **dict.fromkeys(("learning_rate", "attention_learning_rate", "backbone_learning_rate"), 1e-9),
}


def write_sample(data: Dataset, count: int, folder: Path) -> Dataset:
    """Links `count` training images, spread over the classes, as own data with an arbitrary hierarchy."""
    by_class = [data.train[data.labels[data.train] == label] for label in np.flatnonzero(data.seen)]
    in_turns = [index for turn in zip_longest(*by_class) for index in turn if index is not None]
    for number, index in enumerate(np.resize(in_turns, count)):
        link = folder / "images" / f"c{data.labels[index]}" / f"{number}{data.images[index].suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(data.images[index].resolve())
    names = [f"c{label}" for label in range(len(data.class_names))]
    with (folder / "attributes.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([name, *row] for name, row in zip(names, data.attributes, strict=True))
        csv.writer(file).writerows([["class", *data.attribute_names], *rows])
    (folder / "test_seen.txt").touch()
    macros = [f"m{number}" for number in range(MACROS)]
    table = [f"{name}: {macros[label % MACROS]}" for label, name in enumerate(names)]
    declared = {"sort Class": names, "sort Macro": macros, "func macro(Class): Macro": table}
    statements = [f"{head} = {{{', '.join(entries)}}}" for head, entries in declared.items()]
    (folder / "sample.kb").write_text("\n".join(['include "flpn.kb"', *statements]))
    return read_dataset(folder)


def seconds(*contenders: Callable[[], Any], repeats: int = REPEATS) -> list[float]:
    """Medians after a warm-up. Contenders take turns, so that drift hits them all."""

    def timed(work: Callable[[], Any]) -> float:
        start = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        return time.perf_counter() - start

    rounds = [[timed(work) for work in contenders] for _ in range(1 + repeats)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def fine_tuning(sample: Dataset, out: Path, settings: dict[str, Any]) -> Iterator[Row]:
    run = flpn.train(sample.root, out / "fine-tuned", **settings | FINE_TUNING)
    ours = statistics.median(epoch["seconds"] for epoch in run.log[1:])

    plain = PlainLoop(run, torch.arange(len(run.class_names)) % MACROS)
    source = Pixels(sample.images, plain.network.backbone, run.config.min_crop)
    batches = in_batches(
        torch.randperm(len(sample.labels), generator=torch.Generator().manual_seed(0)), BATCH
    )
    labels = [torch.from_numpy(sample.labels)[batch] for batch in batches]
    with torch.no_grad():
        tables = plain.tables(next(source.read(batches[:1])), labels[0])
    theory, groundings = nesy.load("flpn").compile("product"), as_groundings(tables)
    torch.testing.assert_close(theory(**groundings).loss, plain.loss(tables).float(), rtol=1e-3, atol=0)

    (theirs,) = seconds(lambda: plain.train(zip(source.read(batches, seed=0), labels, strict=True)))
    (logic,) = seconds(lambda: theory(**groundings).loss.backward(), repeats=30)
    count = len(sample.labels)
    yield "Fine-tuning, float32 PyTorch and LTNtorch", f"{count / theirs:,.1f} images/s", ""
    yield "Fine-tuning, flpn", f"{count / ours:,.1f} images/s", f"{theirs / ours:.2f} times as fast"
    yield (
        "The logic, forward and backward",
        f"{1e3 * logic:.1f} ms",
        f"{logic * len(batches) / ours:.1%} of a step",
    )


def prediction(sample: Dataset, out: Path, settings: dict[str, Any]) -> Iterator[Row]:
    variants = ("flpn", "flvn", "proto-ltn")
    runs = [flpn.train(sample.root, out / name, variant=name, epochs=0, **settings) for name in variants]
    backbone, images = runs[0].network.backbone, sample.images

    @torch.no_grad()
    def bare() -> None:
        for pixels in Pixels(images, backbone).read(
            in_batches(torch.arange(len(images)), backbone.batch_size)
        ):
            pixels = pixels.to(backbone.device, memory_format=torch.channels_last)
            backbone.network((pixels - backbone.mean) / backbone.deviation)

    floor, *batched = seconds(bare, *(lambda run=run: run.predict(images) for run in runs))
    alone = seconds(*(lambda run=run: run.predict(images[0]) for run in runs), repeats=10)
    yield "Decoding and the bare backbone", f"{1e3 * floor / len(images):.2f} ms an image", ""
    for name, many, one in zip(variants, batched, alone, strict=True):
        comparison = f"{many / floor - 1:+.0%}; {1e3 * one:.1f} ms for one image alone"
        yield f"`predict`, {name}", f"{1e3 * many / len(images):.2f} ms an image", comparison


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", default="resnet18.a1_in1k")
    parser.add_argument("--weights", default="pretrained", help="a file, or `random`")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--steps", type=int, help=f"batches of {BATCH} an epoch: 3 on a CPU, otherwise 30")
    parser.add_argument("--only", choices=["fine-tuning", "prediction"])
    options = parser.parse_args(arguments)
    settings = UNTUNED | {name: getattr(options, name) for name in ("backbone", "weights", "image_size")}
    device = PartialState().device
    count = BATCH * (options.steps or (3 if device.type == "cpu" else 30))
    hardware = (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else f"{device}, {torch.get_num_threads()} threads"
    )
    precision = "bfloat16" if has_fast_bfloat16(device) else "no fast bfloat16"
    print(f"{options.backbone}, {count} images, {hardware}, {precision}")
    print("\n| | Measured | |\n|---|---|---|")
    with TemporaryDirectory() as scratch:
        os.environ["FLPN_CACHE"] = str(Path(scratch, "cache"))
        sample = write_sample(read_dataset(options.data, features=False), count, Path(scratch, "data"))
        for name, measure in {"fine-tuning": fine_tuning, "prediction": prediction}.items():
            for row in measure(sample, Path(scratch), settings) if options.only in (None, name) else ():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
