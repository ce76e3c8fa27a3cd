"""Running a network over many batches of pixels, with no gradient."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor

Output = TypeVar("Output")

BATCHES_PER_THREAD = 4  # decoded ahead


def infer(
    compute: Callable[[Tensor], Output], batches: Iterable[Tensor], device: torch.device
) -> Iterator[Output]:
    compute, batches = torch.no_grad()(compute), iter(batches)
    if device.type != "cpu":
        yield from map(compute, batches)
        return
    while window := list(islice(batches, BATCHES_PER_THREAD * torch.get_num_threads())):
        yield from _side_by_side(compute, window)


def _side_by_side(compute: Callable[[Tensor], Output], batches: list[Tensor]) -> list[Output]:
    """Cores get through more images with a batch each than by sharing every product."""
    cores = torch.get_num_threads()
    teams = min(cores, len(batches))
    if teams == 1:
        return list(map(compute, batches))
    try:
        with ThreadPoolExecutor(teams, initializer=torch.set_num_threads, initargs=(cores // teams,)) as pool:
            return list(pool.map(compute, batches))
    finally:
        torch.set_num_threads(cores)
