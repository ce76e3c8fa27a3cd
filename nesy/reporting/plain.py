"""The terminal rendering of an object as a string, so that each layout is written once."""

import io
from typing import Any

WIDTH = 120


def as_plain_text(renderable: Any) -> str:
    from rich.console import Console

    text = io.StringIO()
    Console(file=text, width=WIDTH, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
