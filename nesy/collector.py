"""A pause in garbage collection, for readers that make millions of objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Use as `with collector_paused():` or `@collector_paused()`."""
    if was_enabled := gc.isenabled():  # or a pause that another thread ends just now would last for good
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
