"""What stops a compilation that would not end."""

import time
from dataclasses import dataclass, field

SECONDS = 10.0
BYTES_PER_ITEM = 256  # of a gate, a term or a table's entry, as Python objects
BYTES_PER_DECISION = 96  # of a diagram's node, with its share of the hash tables and the cache


class Exhausted(Exception):
    """The work passed a limit, which the message names."""


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.process_time()


@dataclass(frozen=True)
class Budget:
    """Its seconds run from when it is made. A busy machine does not use them up."""

    memory: int
    seconds: float = SECONDS
    started: tuple[float, float] = field(default_factory=_clocks)

    @property
    def items(self) -> int:
        return max(self.memory // BYTES_PER_ITEM, 1 << 12)

    @property
    def decisions(self) -> int:
        return max(self.memory // BYTES_PER_DECISION, 1 << 12)

    @property
    def left(self) -> float:
        return self.seconds - min(now - then for now, then in zip(_clocks(), self.started, strict=True))

    def check(self, items: float = 0) -> None:
        if items > self.items:
            raise Exhausted(f"more than the memory budget of {self.memory / 2**20:,.3g} MiB")
        if time.monotonic() - self.started[0] > self.seconds and self.left < 0:
            raise Exhausted(f"more than {self.seconds:g} seconds")
