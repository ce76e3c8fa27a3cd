"""The table of semantics in the manual, line by line."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.oracle.numbers import (
    TIE,
    Dual,
    Unstable,
    exp,
    kink,
    largest,
    log_mean_exp,
    mp,
    power_mean,
    smallest,
    undefined,
)

LEAST_FLOAT32 = 2.0**-126  # with all its digits


def complement(a):
    return 1 - a


CONNECTIVES = {
    "product": (lambda a, b: a * b, lambda a, b: a + b - a * b),
    "lukasiewicz": (lambda a, b: largest(0, a + b - 1), lambda a, b: smallest(1, a + b)),
    "godel": (smallest, largest),
}


def goguen(a, b):
    if a.slopes and max(a.value, b.value) < 0.01:
        raise Unstable
    return smallest(1, b / a) if a.value > TIE else Dual(1)


def godel(a, b):
    if abs(a.value - b.value) < TIE and (a.slopes or b.slopes or a.value != b.value) and a is not b:
        if b.value < 1 - TIE:
            raise Unstable
        return kink(1, a, b)
    return Dual(1) if a.value <= b.value else b


IMPLICATIONS = {
    "reichenbach": lambda a, b: 1 - a + a * b,
    "goguen": goguen,
    "godel": godel,
    "kleene_dienes": lambda a, b: largest(1 - a, b),
    "lukasiewicz": lambda a, b: smallest(1, 1 - a + b),
}

AGGREGATORS = {
    "pmean": power_mean,
    "mean": lambda numbers, p: power_mean(numbers, 1),
    "min": lambda falsities, p: largest(*falsities),
    "max": lambda truths, p: largest(*truths),
}


@dataclass
class Fuzzy:
    """A semantics on truths. `forall` is given as a mean of falsities."""

    conjunction: Callable
    disjunction: Callable
    negation: Callable = complement
    implication: Callable | None = None
    forall: Callable = power_mean
    exists: Callable = power_mean
    p_forall: float = 2
    p_exists: float = 2
    p_sat: float = 2
    blur: float = TIE  # rounding decides the gradient of a mean below this
    t_norm: bool = True  # whether it declares the laws of one

    @property
    def skips(self):
        """Whether a network over pairs is spared the tuples that a crisp operand decides."""
        return self.t_norm and self.negation is complement and not self.implication

    def constant(self, holds):
        return Dual(holds)

    def truth(self, value):
        return value

    def implies(self, a, b):
        return self.implication(a, b) if self.implication else self.disjunction(self.negation(a), b)

    def quantify(self, kind, truths, p, alpha):
        if not truths:
            return Dual(kind == "forall")
        if kind == "forall":
            return 1 - self._mean(self.forall, [1 - truth for truth in truths], p or self.p_forall)
        mean = self._mean(self.exists, truths, p or self.p_exists)
        # The complement of a mean just below 1 is all rounding, whatever the operators.
        return kink(mean.value, *truths) if 1 - TIE < mean.value < 1 else mean

    def loss(self, values, weights):
        return self._mean(power_mean, [1 - value for value in values], self.p_sat, weights)

    def _mean(self, aggregator, numbers, *settings):
        mean = aggregator(numbers, *settings)
        return kink(mean.value, *numbers) if mean.value < self.blur else mean


@dataclass
class Logarithmic:
    alpha: float = 2
    t_norm = skips = True

    def constant(self, holds):
        return Dual(0 if holds else -mp.inf)

    def truth(self, value):
        return exp(value) + undefined(value)

    def conjunction(self, a, b):
        return a + b

    def quantify(self, kind, logs, p, alpha):
        if kind == "forall":
            return sum(map(self.floored, logs)) / len(logs) if logs else Dual(0)
        return log_mean_exp(logs, alpha or self.alpha)

    @staticmethod
    def floored(value):
        return Dual(-100) if value.value == -mp.inf else value

    def loss(self, values, weights):
        return -sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)


class Probabilistic(Logarithmic):
    """A value is the logarithm of the chance of the worlds in which a formula holds."""


def meaning_of(name, implication=None, forall=None, exists=None, **settings):
    """From the name and the arguments of a built-in semantics."""
    if name == "probability":
        return Probabilistic()
    if name == "log":
        return Logarithmic(**settings)
    usual = "max" if name == "godel" else "pmean"
    return Fuzzy(
        *CONNECTIVES[name],
        implication=IMPLICATIONS.get(implication),
        forall=AGGREGATORS[forall or usual],
        exists=AGGREGATORS[exists or usual],
        blur=LEAST_FLOAT32 if name == "product" and not (implication or forall or exists) else TIE,
        **settings,
    )
