"""The training loop of every variant. Its only loss is that of the knowledge base."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from torch import Generator, Tensor
from torch.optim import SGD, Adam, Optimizer

import nesy
from flpn.config import Config
from flpn.model.network import Network
from flpn.progress import track
from flpn.training import checkpoint, samplers
from flpn.training.checkpoint import Log
from flpn.training.objective import Objective
from flpn.training.pool import Pool
from flpn.vision.sources import Source, derive_seed

MOMENTUM = 0.9


def fit(
    objective: Objective,
    source: Source,
    images: Tensor,
    labels: Tensor,
    pool: Pool | None,
    accelerator: Accelerator,
    saved: Path,
) -> Iterator[Log]:
    """Trains on `images`, going on from the checkpoint `saved`. Yields the log so far, as it grows."""
    config, network = objective.config, objective.network
    optimizer = create_optimizer(config, network)
    log = checkpoint.restore(saved, network, optimizer)
    yield log
    parallel = accelerator.prepare_model(objective)

    for epoch in range(len(log), config.epochs):
        started = time.perf_counter()
        seed = derive_seed(config.seed, epoch)
        generator = Generator().manual_seed(seed)
        objective.theory.semantics = semantics_at(config, epoch)
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * config.decay ** (epoch // config.decay_every)

        batches = draw_batches(config, network, labels, generator)
        shares = [Share(images[batch], accelerator) for batch in batches]
        inputs = source.read([share.images for share in shares], seed)
        unlabelled = (
            pool_batches(config, pool, source, len(batches), accelerator, generator) if pool else repeat(None)
        )
        totals: Counter[Any] = Counter()
        steps = zip(batches, shares, strict=True)
        for batch, share in track(steps, f"Epoch {epoch + 1}/{config.epochs}", len(batches)):
            loss, figures = parallel(next(inputs), share.size, labels[batch], next(unlabelled), generator)
            optimizer.zero_grad()
            accelerator.backward(loss)
            optimizer.step()
            totals.update(figures)

        means = {key: float(total) / len(batches) for key, total in totals.items()}
        log.append(log_entry(epoch + 1, means, objective.theory.axioms, time.perf_counter() - started))
        if accelerator.is_main_process:
            checkpoint.save(saved, network, optimizer, log)
        yield log
    accelerator.free_memory()


def log_entry(epoch: int, means: dict[Any, float], axioms: tuple[str, ...], seconds: float) -> dict[str, Any]:
    by_axiom = {name: {figure: means[figure, name] for figure in ("truth", "admitted")} for name in axioms}
    return {
        "epoch": epoch,
        "loss": means["loss"],
        "sat": means["sat"],
        "seconds": seconds,
        "axioms": by_axiom,
    }


class Share:
    """This process's part of a batch."""

    def __init__(self, images: Tensor, accelerator: Accelerator) -> None:
        own = images.tensor_split(accelerator.num_processes)[accelerator.process_index]
        self.size = len(own)
        # With nothing to do it still runs one image, which is then dropped, to stay in step with the others.
        self.images = own if self.size else images[:1]


def pool_batches(
    config: Config, pool: Pool, source: Source, count: int, accelerator: Accelerator, generator: Generator
) -> Iterator[tuple[Any, int, Tensor]]:
    """For each step: this process's unlabelled images, how many they are, and the pairs of neighbours."""
    samples = [pool.sample(config.pool_batch, generator) for _ in range(count)]
    shares = [Share(images, accelerator) for images, _ in samples]
    inputs = source.without_cells().read([share.images for share in shares])
    return zip(inputs, (share.size for share in shares), (pairs for _, pairs in samples), strict=True)


def draw_batches(config: Config, network: Network, labels: Tensor, generator: Generator) -> list[Tensor]:
    is_vit = network.backbone is not None and network.backbone.has_class_token
    if config.sampler == "episodes":
        return samplers.episode_batches(labels, config.ways, config.shots, generator)
    if config.sampler == "contrast" or (config.sampler == "by-backbone" and is_vit):
        return samplers.contrast_batches(labels, generator)
    return samplers.random_batches(labels, config.batch_size, generator)


def semantics_at(config: Config, epoch: int) -> nesy.Semantics:
    if config.semantics == "log":
        return nesy.Log(alpha=config.alpha)
    if config.semantics == "godel":
        return nesy.Godel()
    stop = max(config.p_start, config.p_stop)
    p = nesy.Schedule(config.p_start, step=config.p_step, every=config.p_every, stop=stop)(epoch)
    kind = nesy.Product if config.semantics == "product" else nesy.Lukasiewicz
    return kind(p_forall=p, p_exists=p)


def create_optimizer(config: Config, network: Network) -> Optimizer:
    rates = [
        (network.prototypes, config.learning_rate),
        (network.attention, config.attention_learning_rate),
        (network.backbone if config.finetune else None, config.backbone_learning_rate),
    ]
    groups = [{"params": part.parameters(), "lr": rate, "initial_lr": rate} for part, rate in rates if part]
    if config.optimizer == "sgd":
        return SGD(groups, momentum=MOMENTUM, weight_decay=config.weight_decay)
    return Adam(groups, weight_decay=config.weight_decay, decoupled_weight_decay=True, fused=True)
