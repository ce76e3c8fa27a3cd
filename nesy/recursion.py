"""Room on Python's stack for formulas at the nesting limit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

FRAMES = 20_000

_lock = RLock()
_limits: list[int] = []  # what each running walk found, in any thread


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Use as `with deep_recursion():` or `@deep_recursion()` around a walk over a formula.

    All threads share the limit, so the last walk to end puts back what the first one found.
    """
    with _lock:
        _limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_limits[-1], FRAMES))
    try:
        yield
    finally:
        with _lock:
            found = _limits.pop()
            if sys.getrecursionlimit() == FRAMES:  # otherwise the program has set its own
                sys.setrecursionlimit(found)
