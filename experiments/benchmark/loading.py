"""How long a knowledge base takes from text to its first loss."""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import nesy
from experiments.benchmark.many import later_times


def _axioms(count: int) -> tuple[str, dict[str, Any]]:
    pick = random.Random(0).randrange
    bodies = (
        f"forall x in X: on(x, {pick(100)}) and on(x, {pick(100)}) -> on(x, {pick(100)})"
        if at % 2
        else f"forall x, y in X where r(x, y): on(x, {pick(100)}) -> e(x, y) or on(y, {pick(100)})"
        for at in range(count)
    )
    text = "sort X  sort C = 0..99  pred on(X, C)  pred e(X, X)  rel r(X, X)\n"
    text += "\n".join(f"axiom a{at}: {body}" for at, body in enumerate(bodies))
    return text, {"on": torch.rand(64, 100), "e": torch.rand(64, 64), "r": torch.rand(64, 64) < 0.3}


def _facts(count: int) -> tuple[str, dict[str, Any]]:
    pick, members = random.Random(0).randrange, count // 10
    facts = ", ".join(f"(m{pick(members)}, m{pick(members)})" for _ in range(count))
    text = f"""sort N = {{{", ".join(f"m{at}" for at in range(members))}}}  pred p(N)
        rel r(N, N) = {{{facts}}}
        axiom a: forall x, y in N where r(x, y): p(x) -> p(y)"""
    return text, {"p": torch.rand(members)}


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _first_loss(text: str, groundings: dict[str, Any]) -> float:
    return _seconds(lambda: nesy.parse(text).compile()(**groundings))


def loading_times() -> Iterator[tuple[str, float]]:
    for make, what, counts in ((_axioms, "axioms", (10**3, 10**4)), (_facts, "facts", (10**5, 10**6))):
        for count in counts:
            yield f"Parse, check, plan and first call: {count:,} {what}", _first_loss(*make(count))
    yield from later_times()
    command = [str(Path(sys.executable).with_name("nesy")), "check", "awa2"]
    runs = [_seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(9)]
    yield "`nesy check awa2`, as a process", statistics.median(runs)
