"""Turning a connective into source by calling it on stand-ins, so that it is written once."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}


class _Source:
    def __init__(self, text: str, atomic: bool = True) -> None:
        self.text, self.atomic = text, atomic

    def __repr__(self) -> str:
        return self.text if self.atomic else f"({self.text})"

    def __getattr__(self, name: str) -> "_Source":
        return _Source(f"{self!r}.{name}")

    def __neg__(self) -> "_Source":
        return _Source(f"-{self!r}", atomic=False)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> "_Source":
        name = function.__name__
        texts = [argument.text if isinstance(argument, _Source) else repr(argument) for argument in args]
        texts += [f"{key}={value!r}" for key, value in (kwargs or {}).items()]
        module = "torch." if getattr(torch, name, None) is function else ""
        return _Source(f"{module}{name}({', '.join(texts)})")


for _name, _sign in OPERATORS.items():
    setattr(_Source, f"__{_name}__", lambda a, b, sign=_sign: _Source(f"{a!r} {sign} {b!r}", atomic=False))
    setattr(_Source, f"__r{_name}__", lambda a, b, sign=_sign: _Source(f"{b!r} {sign} {a!r}", atomic=False))


@cache
def template(method: Callable[..., Any], name: str, operands: int) -> str:
    """The source of a call of a semantics' method, with `{0}`, `{1}`… for its operands."""
    holes = [f"{{{at}}}" for at in range(operands)]
    if not getattr(method, "inlined", False):
        return f"semantics.{name}({', '.join(holes)})"
    return method(_Source("semantics"), *map(_Source, holes)).text
