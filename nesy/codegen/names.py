"""Identifiers and literals. Users' text reaches generated code only through `Names.fresh` and `quoted`."""

import builtins
import keyword
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import torch


class Names:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._reserved = frozenset({*reserved, *dir(builtins), *keyword.kwlist})
        self._taken = set(self._reserved)
        self._repeats: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        runs = groupby(unicodedata.normalize("NFKC", hint), str.isalnum)
        stem = "_".join("".join(run) for is_word, run in runs if is_word)[:40]
        if not stem.isidentifier():
            stem = "value"
        elif stem in self._reserved:
            stem += "_"
        name = stem
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem] + 1}"
        self._taken.add(name)
        return name


def quoted(text: str) -> str:
    """A string literal with no quote inside it, whatever the text."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'


def needs_import(function: Callable[..., Any]) -> bool:
    return all(getattr(module, function.__name__, None) is not function for module in (torch, builtins))


def literal(constant: Any) -> str:
    if isinstance(constant, str):
        return quoted(constant)
    if callable(constant):
        return "torch." * (getattr(torch, constant.__name__, None) is constant) + constant.__name__
    if isinstance(constant, float) and math.isinf(constant):
        return "-" * (constant < 0) + "torch.inf"
    return ":" if isinstance(constant, slice) else "..." if constant is Ellipsis else repr(constant)
