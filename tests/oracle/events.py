"""Sets of worlds, each listed in full as a table with one axis for every coin or die that it concerns."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from tests.oracle.numbers import Dual, Unstable, derived, mp

MOST_WORLDS = 1 << 20


class TooManyWorlds(Unstable):
    """The oracle has no answer."""


@dataclass(eq=False)
class Throw:
    """A coin, whose sides are false and true, or a die."""

    chances: list  # of each side
    sources: list  # for each side, a `Dual` and the derivative of the side's chance by it
    serial: int = field(default_factory=itertools.count().__next__)

    @classmethod
    def of_truths(cls, truths):
        return cls([x.value for x in truths], [(x, 1) for x in truths])

    @classmethod
    def of_logarithms(cls, logs):
        chances = [mp.exp(x.value) for x in logs]
        return cls(chances, list(zip(logs, chances, strict=True)))

    def falls(self, side):
        return Event((self,), np.arange(len(self.chances)) == side)


@dataclass(eq=False)
class Event:
    throws: tuple  # by serial number
    table: np.ndarray  # whether it holds in each world, or a count

    @classmethod
    def certain(cls, value):
        return cls((), np.array(value))

    def combined(self, function, other):
        throws = tuple(sorted({*self.throws, *other.throws}, key=lambda throw: throw.serial))
        if math.prod(len(throw.chances) for throw in throws) > MOST_WORLDS:
            raise TooManyWorlds
        return Event(throws, np.asarray(function(self._over(throws), other._over(throws))))

    def _over(self, throws):
        return self.table.reshape([len(throw.chances) if throw in self.throws else 1 for throw in throws])

    def __and__(self, other):
        return self.combined(np.logical_and, other)

    def __or__(self, other):
        return self.combined(np.logical_or, other)

    def __invert__(self):
        return Event(self.throws, np.asarray(~self.table))

    def same(self, other):
        return bool(self.combined(np.equal, other).table.all())

    def given(self, throw, side):
        if throw not in self.throws:
            return self
        rest = tuple(other for other in self.throws if other is not throw)
        return Event(rest, np.asarray(self.table.take(side, self.throws.index(throw))))

    def weigh(self, fold=mp.fsum, known=None):
        """The sum, or with `max` the largest, of the chances of its worlds."""
        known = {} if known is None else known
        if not self.throws or not self.table.any():
            return mp.mpf(bool(self.table.any()))
        key, first = (self.throws, self.table.tobytes()), self.throws[0]
        if key not in known:
            sides = enumerate(first.chances)
            known[key] = fold([each * self.given(first, side).weigh(fold, known) for side, each in sides])
        return known[key]

    def chance(self):
        return self._with_slopes(lambda total: (total, 1))

    def log_chance(self):
        return self._with_slopes(lambda total: (mp.log(total), 1 / total if total else 0))

    def _with_slopes(self, function):
        """The chance is linear in that of each side. `function` gives a value of it, and its derivative."""
        known = {}
        value, slope = function(self.weigh(known=known))
        parts = [
            (source, scale * slope * self.given(throw, side).weigh(known=known))
            for throw in self.throws
            for side, (source, scale) in enumerate(throw.sources)
            if source.slopes
        ]
        return derived(value, *parts) if slope else Dual(value)
