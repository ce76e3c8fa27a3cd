"""Progress bars and notes. They go to standard error, and only where `showing` asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import rich.progress
from rich.console import Console, RenderableType

from nesy.errors import printable

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=True)


@contextmanager
def showing(shown: bool = True) -> Iterator[None]:
    quiet, console.quiet = console.quiet, not shown
    try:
        yield
    finally:
        console.quiet = quiet


def say(*lines: RenderableType) -> None:
    for line in lines:
        if isinstance(line, str):
            console.print(printable(line), soft_wrap=True)
        else:
            console.print(line)


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    if console.quiet or not console.is_terminal:
        return items
    return rich.progress.track(items, title, total, console=console, transient=True)
