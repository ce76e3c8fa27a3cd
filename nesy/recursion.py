"""Room on Python's stack for formulas at the nesting limit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

FRAMES = 20_000


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Use as `with deep_recursion():` or `@deep_recursion()` around a walk over a formula."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
