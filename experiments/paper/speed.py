"""How fast flpn fine-tunes and predicts, on a sample of any data folder.

python -m experiments.paper.speed DATA --backbone resnet18.a1_in1k
"""

import csv
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import numpy as np
import torch
import typer

import flpn
import nesy
from experiments.benchmark.flpn_axioms import IMAGES as BATCH
from experiments.benchmark.flpn_axioms import MACROS
from experiments.paper.plain_loop import PlainLoop, as_groundings
from flpn.config import resolve
from flpn.corpus import Corpus
from flpn.data import Dataset, read_dataset
from flpn.knowledge import assemble
from flpn.processes import Processes, own_device
from flpn.training.fit import Fit
from flpn.training.splits import whole
from flpn.vision.backbone import has_fast_bfloat16
from flpn.vision.pixels import Pixels
from flpn.vision.sources import in_batches
from flpn.vision.weights import create_backbone

Row = tuple[str, str, str]  # what was timed, its figure, and how that compares

REPEATS = 3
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

    rounds = []
    for _ in range(1 + repeats):
        rounds.append([timed(work) for work in contenders])
        if sum(rounds[-1]) > 1:
            note("Seconds this round: " + ", ".join(f"{taken:.2f}" for taken in rounds[-1]))
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def note(message: str) -> None:
    print(time.strftime("%X"), message, file=sys.stderr, flush=True)


def fine_tuning(data: Dataset, count: int, scratch: Path, settings: dict[str, Any]) -> Iterator[Row]:
    note("Preparing to fine-tune.")
    sample, config = write_sample(data, count, scratch / "sample"), resolve(settings | FINE_TUNING)
    processes = Processes(own_device())
    corpus = Corpus(sample, config, create_backbone(config).to(processes.device))
    fit = Fit(corpus, assemble(config, sample), whole(sample), None, processes.device, config)
    epochs = fit.train(processes, scratch)
    log = next(epochs)

    plain = PlainLoop(fit, torch.arange(len(sample.class_names)) % MACROS)
    batches = in_batches(torch.randperm(count, generator=torch.Generator().manual_seed(0)), BATCH)
    labels = [corpus.labels[batch] for batch in batches]
    with torch.no_grad():
        tables = plain.tables(next(fit.source.read(batches[:1])), labels[0])
    theory, groundings = nesy.load("flpn").compile("product"), as_groundings(tables)
    torch.testing.assert_close(theory(**groundings).loss, plain.loss(tables).float(), rtol=1e-3, atol=0)

    note("Timing epochs of the plain loop, and of flpn with its checkpoint.")
    # Both loops keep their decoders from one epoch to the next.
    pixels = fit.source.stream((batch, epoch) for epoch in range(config.epochs) for batch in batches)
    theirs, saving = seconds(lambda: plain.train((next(pixels), y) for y in labels), lambda: next(epochs))
    ours = statistics.median(epoch["seconds"] for epoch in log[1:])  # the plain loop saves nothing either
    yield "Fine-tuning, float32 PyTorch and LTNtorch", f"{count / theirs:,.1f} images/s", ""
    for title, taken in {"flpn": ours, "flpn, with a checkpoint": saving}.items():
        yield f"Fine-tuning, {title}", f"{count / taken:,.1f} images/s", f"{theirs / taken:.2f} times as fast"
    (logic,) = seconds(lambda: theory(**groundings).loss.backward(), repeats=30)
    share = logic * len(batches) / ours
    yield "The logic, forward and backward", f"{1e3 * logic:.1f} ms", f"{share:.2%} of a step"


def untrained_runs(data: Dataset, scratch: Path, settings: dict[str, Any]) -> list[flpn.Run]:
    """A run of each variant. One image a class leaves no folds, and so nothing to search."""
    note("Preparing a run of each variant.")
    sample = write_sample(data, int(data.seen.sum()), scratch / "one-a-class")
    return [
        flpn.train(sample.root, scratch / name, variant=name, epochs=0, quiet=True, **settings)
        for name in ("flpn", "flvn", "proto-ltn")
    ]


def prediction(runs: list[flpn.Run], images: list[Path]) -> Iterator[Row]:
    backbone = runs[0].network.backbone

    @torch.no_grad()
    def bare() -> None:
        batches = in_batches(torch.arange(len(images)), backbone.batch_size)
        for pixels in Pixels(images, backbone).read(batches):
            pixels = pixels.to(backbone.device, memory_format=torch.channels_last)
            backbone.network((pixels - backbone.mean) / backbone.deviation)

    note("Timing the bare backbone, and each run's predictions.")
    floor, *batched = seconds(bare, *(partial(run.predict, images) for run in runs))
    alone = seconds(*(partial(run.predict, images[0]) for run in runs), repeats=10)
    yield f"Decoding and {runs[0].config.backbone}", f"{1e3 * floor / len(images):.2f} ms an image", ""
    for run, many, one in zip(runs, batched, alone, strict=True):
        comparison = f"{many / floor - 1:+.0%}; {1e3 * one:.1f} ms for one image alone"
        yield f"`predict`, {run.path.name}", f"{1e3 * many / len(images):.2f} ms an image", comparison


def main(
    folder: Annotated[Path, typer.Argument(metavar="DATA")],
    backbone: str = "resnet18.a1_in1k",
    weights: Annotated[str, typer.Option(help="A file, or `random`.")] = "pretrained",
    image_size: int = 224,
    steps: Annotated[int | None, typer.Option(help=f"Batches of {BATCH}: 3 on a CPU, else 100.")] = None,
    only: Literal["fine-tuning", "prediction"] | None = None,
    run: Annotated[Path | None, typer.Option(help="Predict with this run, not with untrained ones.")] = None,
) -> None:
    settings = {"backbone": backbone, "weights": weights, "image_size": image_size}
    data, device = read_dataset(folder, features=False), own_device()
    count = BATCH * (steps or (3 if device.type == "cpu" else 100))
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"{count} images on {device}: {hardware}, {'fast' if has_fast_bfloat16(device) else 'no'} bfloat16")

    with TemporaryDirectory() as name:
        scratch, rows = Path(name), []
        os.environ["FLPN_CACHE"] = str(scratch / "cache")
        if only != "prediction":
            rows += fine_tuning(data, count, scratch, settings)
        if only != "fine-tuning":
            runs = [flpn.load(run)] if run else untrained_runs(data, scratch, settings)
            rows += prediction(runs, list(data.images[:count]))
    print("\n| | Measured | |\n|---|---|---|", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")


if __name__ == "__main__":
    typer.run(main)
