"""Numbers that carry their derivatives by the cells of the given tables.

A derivative is NaN where it does not exist, or where rounding would decide it.
"""

import math

from mpmath import MPContext

mp = MPContext()
mp.dps = 120  # 1 − softmax of logits ±100 is 1e-87

ZERO = 1e-100
TIE = 1e-5
CANCELLED = 1e-14


class Unstable(Exception):
    """The value jumps within rounding of these inputs, or is drawn at random, so no answer is wrong."""


class Dual:
    def __init__(self, value, slopes=None, bulk=None):
        self.value = mp.mpf(value)
        self.slopes = slopes or {}  # by (table, position)
        self.bulk = bulk or {}  # what each slope would be if none of its terms cancelled

    def __add__(self, other):
        other = dual(other)
        return derived(self.value + other.value, (self, 1), (other, 1))

    def __sub__(self, other):
        other = dual(other)
        return derived(self.value - other.value, (self, 1), (other, -1))

    def __mul__(self, other):
        other = dual(other)
        return derived(self.value * other.value, (self, other.value), (other, self.value))

    def __truediv__(self, other):
        other = dual(other)
        ratio = self.value / other.value
        return derived(ratio, (self, 1 / other.value), (other, -ratio / other.value))

    def __floordiv__(self, other):
        return Dual(mp.floor(self.value / dual(other).value))

    def __mod__(self, other):
        return self - self // other * other

    def __neg__(self):
        return derived(-self.value, (self, -1))

    def __rsub__(self, other):
        return dual(other) - self

    def __rtruediv__(self, other):
        return dual(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __float__(self):
        return float(self.value)


def dual(number):
    return number if isinstance(number, Dual) else Dual(number)


def derived(value, *parts):
    """The chain rule. A part is an operand, with the derivative of `value` by it."""
    slopes, bulk = {}, {}
    for operand, partial in parts:
        if operand.slopes and (factor := float(partial)):
            for cell, slope in operand.slopes.items():
                slopes[cell] = slopes.get(cell, 0.0) + factor * slope
                bulk[cell] = bulk.get(cell, 0.0) + abs(factor) * operand.bulk.get(cell, 0.0)
    return Dual(value, slopes, bulk)


def kink(value, *operands):
    """A value with no derivative by whatever moves the operands."""
    cells = (
        cell
        for x in operands
        for cell, slope in x.slopes.items()
        if not abs(slope) <= CANCELLED * x.bulk.get(cell, 0.0)
    )
    return Dual(value, dict.fromkeys(cells, math.nan)) + noise(*((x, 1) for x in operands))


def noise(*parts):
    """0, with the bulk of operands whose slopes only rounding lets through. A part is as for `derived`."""
    bulk = derived(0, *parts).bulk
    return Dual(0, dict.fromkeys(bulk, 0.0), bulk)


def largest(*numbers):
    numbers = [dual(number) for number in numbers]
    best = max(numbers, key=lambda x: x.value)
    rivals = [
        x - best for x in numbers if x is not best and (best.value == x.value or best.value - x.value < TIE)
    ]
    return best + kink(0, *rivals)


def smallest(*numbers):
    return -largest(*(-dual(number) for number in numbers))


def exp(x):
    value = mp.exp(x.value)
    return derived(value, (x, value))


def log(x):
    return derived(mp.log(x.value), (x, 1 / x.value)) if x.value else kink(-mp.inf, x)


def undefined(*logs):
    """0, with no derivative by the cells that make any of these −∞. A logarithm has lost those."""
    cells = (c for x in logs if x.value == -mp.inf for c, slope in x.slopes.items() if math.isnan(slope))
    return Dual(0, dict.fromkeys(cells, math.nan))


def log_complement(x):
    """log(1 − exp x)"""
    if not x.value:
        return kink(-mp.inf, x)
    rest = -mp.expm1(x.value)
    value = mp.log(rest) if rest < 0.5 else mp.log1p(-mp.exp(x.value))
    return derived(value, (x, -mp.exp(x.value) / rest)) + undefined(x)


def log_sum(*logs):
    """log Σ exp x"""
    powers = [mp.exp(x.value) for x in logs]
    total = mp.fsum(powers)
    shares = [(x, power / total) for x, power in zip(logs, powers, strict=True) if power]
    return derived(mp.log(total), *shares) + undefined(*logs)


def length(vector):
    value = mp.sqrt(mp.fsum(x.value**2 for x in vector))
    return derived(value, *((x, x.value / value) for x in vector)) if value else kink(0, *vector)


def power_mean(numbers, p, weights=None):
    weights = weights or [1] * len(numbers)
    pairs = [(x, mp.mpf(weight) / sum(weights)) for x, weight in zip(numbers, weights, strict=True) if weight]
    value = mp.fsum(share * abs(x.value) ** p for x, share in pairs) ** (1 / mp.mpf(p))
    if value < ZERO:
        return kink(value, *(x for x, _ in pairs))
    mean = derived(value, *((x, share * abs(x.value / value) ** (p - 1)) for x, share in pairs if x.slopes))
    return mean + noise(*((x, share / max(value, TIE)) for x, share in pairs if not x.value))


def log_mean_exp(logs, alpha):
    powers = [mp.exp(alpha * x.value) for x in logs]
    total = mp.fsum(powers)
    if not total:
        return kink(-mp.inf, *logs)
    mean = derived(
        mp.log(total / len(logs)) / alpha,
        *((x, power / total) for x, power in zip(logs, powers, strict=True)),
    )
    # t^α is flat at t = 0 only if α > 1.
    return mean + kink(0, *(x for x in logs if x.value == -mp.inf and alpha <= 1))
