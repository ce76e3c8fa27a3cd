"""`flpn.train`: check everything, claim the run's folder, and run the experiment."""

from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs

from flpn import progress
from flpn.config import Config, read_options, resolve
from flpn.corpus import Corpus, read_data
from flpn.data import Dataset
from flpn.errors import FlpnError
from flpn.knowledge import assemble
from flpn.runs import Run, load
from flpn.training.experiment import Experiment
from flpn.training.folder import RunFolder
from flpn.vision.weights import create_backbone
from nesy.extras import require_extra


def train(
    data: str | Path,
    out: str | Path,
    *,
    config: str | Path | None = None,
    resume: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train on the folder `data`, and keep the run in the new folder `out`.

    `settings` are fields of `flpn.Config`, and win over those in the TOML file `config`:

        run = flpn.train("birds", "runs/birds", semantics="log", without=["simil"])
    """
    parallel = DistributedDataParallelKwargs(find_unused_parameters=True)
    on_cpu = not torch.accelerator.is_available()  # unless told, accelerate joins no processes on a CPU
    # Only the backbone runs in reduced precision, and the network sees to that itself.
    accelerator = Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[parallel])
    folder = RunFolder(Path(out), writes=accelerator.is_main_process)
    with progress.showing(accelerator.is_main_process and not quiet):
        options = folder.earlier_options(resume) | read_options(Path(config) if config else None, settings)
        chosen = resolve(options)
        if chosen.tensorboard:
            require_extra("tensorboard", "--tensorboard")
        dataset = read_data(Path(data), chosen)
        _check_data(dataset, chosen)
        _describe(dataset)
        knowledge = assemble(chosen, dataset)
        backbone = create_backbone(chosen).to(accelerator.device) if dataset.images is not None else None
        corpus = Corpus(dataset, chosen, backbone)

        accelerator.wait_for_everyone()  # all have seen the folder as it was
        with folder.claimed(options, corpus, knowledge, resume):
            accelerator.wait_for_everyone()
            if not folder.is_finished:
                Experiment(corpus, knowledge, accelerator, folder).run()
            accelerator.wait_for_everyone()
    return load(out)


def _check_data(dataset: Dataset, config: Config) -> None:
    if dataset.seen.sum() < 2:
        raise FlpnError(f"{dataset.root}: training needs at least two classes with images.")
    if config.transductive:
        if dataset.seen.all():
            raise FlpnError(f"{dataset.root}: --transductive needs unseen classes, and every class is seen.")
        if len(dataset.unlabelled or dataset.test_unseen) < 2:
            raise FlpnError(
                f"{dataset.root}: --transductive needs images of the unseen classes. Put them in unlabelled/."
            )
    if config.finetune and dataset.images is None:
        progress.say("The data has features and no images, so there is no backbone to fine-tune.")


def _describe(dataset: Dataset) -> None:
    seen, classes = int(dataset.seen.sum()), len(dataset.seen)
    progress.say(
        f"Read {seen:,} seen and {classes - seen:,} unseen classes, with {len(dataset.attribute_names):,} "
        f"attributes. Images: {len(dataset.train):,} to train on, {len(dataset.test_seen):,} to test seen "
        f"classes and {len(dataset.test_unseen):,} to test unseen ones."
    )
    if not len(dataset.test_unseen):
        progress.say("T1, U and H need images of unseen classes. unseen.txt sets such classes aside.")
