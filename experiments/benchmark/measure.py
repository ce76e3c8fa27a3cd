"""Time and memory of one case at one size."""

import multiprocessing
import resource
import statistics
import sys
import time
from dataclasses import dataclass

import psutil
import torch

from experiments.benchmark import flpn_axioms, many, recursion, sampling, shapes, targets, totals
from experiments.benchmark.case import Step, contenders

CASES = {
    case.name: case
    for module in (flpn_axioms, targets, shapes, totals, recursion, sampling, many)
    for case in module.CASES
}
ROUNDS = 5
ROUND_SECONDS = 0.1
SLOW_SECONDS = 3


@dataclass(frozen=True)
class Measurement:
    case: str
    size: int
    seconds: dict[str, float]  # by contender
    added_bytes: dict[str, int]


def _timed(step: Step) -> tuple[float, float]:
    start = time.perf_counter()
    loss = step().item()
    return time.perf_counter() - start, loss


def seconds(name: str, size: int, device: str, compiled: bool = False) -> dict[str, float]:
    """Medians, after a check that the losses are equal. Contenders take turns, so that drift hits all."""
    steps = contenders(CASES[name], size, device, compiled=compiled)
    for step in steps.values() if compiled else ():
        step()
    first = {contender: _timed(step) for contender, step in steps.items()}
    for contender, (_, loss) in first.items():
        if not abs(loss - first["nesy"][1]) <= 1e-4 * max(1, abs(loss)):
            raise AssertionError(f"{name} at {size}: nesy gives {first['nesy'][1]}, {contender} gives {loss}")
    times: dict[str, list[float]] = {contender: [] for contender in steps}
    for _ in range(ROUNDS if max(took for took, _ in first.values()) < SLOW_SECONDS else 1):
        for contender, step in steps.items():
            end = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < end:
                times[contender].append(_timed(step)[0])
    return {contender: statistics.median(taken) for contender, taken in times.items()}


def _added_bytes(name: str, size: int, contender: str) -> int:
    step = contenders(CASES[name], size)[contender]
    before = psutil.Process().memory_info().rss
    step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return max(peak - before, 0)


def added_bytes(name: str, size: int, contender: str, device: str) -> int:
    """The peak during one step, above what the data takes. On a CPU each is a process of its own."""
    if device != "cpu":
        step = contenders(CASES[name], size, device)[contender]
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with context.Pool(1) as pool:
        return pool.apply(_added_bytes, (name, size, contender))


def measure(name: str, size: int, device: str) -> Measurement:
    times = seconds(name, size, device)
    return Measurement(name, size, times, {who: added_bytes(name, size, who, device) for who in times})
