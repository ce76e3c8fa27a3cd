"""A setting that changes over epochs."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Schedule:
    """From `start`, by `step` every `every` epochs, as far as `stop`. Epochs count from 0.

    p = nesy.Schedule(2, step=2, every=4, stop=6)
    theory.semantics = nesy.Product(p_forall=p(epoch), p_exists=p(epoch))
    """

    start: float
    _: KW_ONLY
    step: float = 0
    every: int = 1
    stop: float | None = None

    def __post_init__(self) -> None:
        if self.every < 1:
            raise ValueError(f"`every` must be at least 1, but is {self.every}")
        if self.stop is not None and (self.stop - self.start) * self.step < 0:
            raise ValueError(f"steps of {self.step} from {self.start} lead away from {self.stop}")

    def __call__(self, epoch: int) -> float:
        value = self.start + self.step * (epoch // self.every)
        if self.stop is None or not self.step:
            return value
        return min(value, self.stop) if self.step > 0 else max(value, self.stop)
