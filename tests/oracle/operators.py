"""The operators and built-ins of terms. A value is an int, a `Dual`, or a list of them for a vector."""

import itertools
import operator

from tests.oracle.numbers import derived, dual, kink, largest, length, log_complement, mp, smallest
from tests.oracle.world import Fault

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"/": operator.truediv, "//": operator.floordiv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


def arithmetic(sign, a, b):
    if isinstance(a, list) or isinstance(b, list):
        columns = (x if isinstance(x, list) else itertools.repeat(x) for x in (a, b))
        return [arithmetic(sign, *pair) for pair in zip(*columns, strict=False)]
    if sign in ("/", "//", "%") and float(b) == 0:
        raise Fault("division by zero")
    if isinstance(a, int) and isinstance(b, int) and sign != "/":
        if not -(2**63) <= (whole := OPERATORS[sign](a, b)) < 2**63:
            raise Fault("overflow")
        return whole
    if mp.isnan((real := OPERATORS[sign](dual(a), dual(b))).value):
        raise Fault("infinities give NaN")
    return real


def compare(sign, a, b):
    return OPERATORS[sign](dual(a).value, dual(b).value)


def builtin(name, values):
    whole = all(isinstance(value, int) for value in values)
    match name, *values:
        case "neg", x:
            return arithmetic("*", x, -1)
        case "abs", x:
            return abs(x) if whole else largest(x, -x)
        case "min", *_:
            return min(values) if whole else smallest(*values)
        case "max", *_:
            return max(values) if whole else largest(*values)
        case "dist", a, b:
            return length(arithmetic("-", a, b))
        case "cos", a, b:
            scale = length(a) * length(b)
            return sum(arithmetic("*", a, b)) / scale if scale.value else kink(0, *a, *b)


def soft(sign, a, b, width):
    """The logarithms of the falsity and the truth of a soft comparison."""
    if not dual(width).value > 0:
        raise Fault("a width is not above 0")
    gap = arithmetic("/", arithmetic("-", dual(b), a), width)
    if sign in ("==", "!="):
        logs = log_complement(-gap * gap), -gap * gap
    else:
        logs = _log_sigmoid(-gap), _log_sigmoid(gap)
    return logs if sign in ("==", "<", "<=") else logs[::-1]


def _log_sigmoid(x):
    return derived(-mp.log1p(mp.exp(-x.value)), (x, 1 / (1 + mp.exp(x.value))))
