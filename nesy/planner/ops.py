"""The operations of a plan, as a graph. Python's own syntax builds it: `mask.nonzero()[:, 0]`.

Within one plan equal operations are one object, so nothing is computed twice. Building one has no
effect: only what a result reaches will run.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_BUILT: ContextVar[dict[Hashable, Op]] = ContextVar("built")
ALL = slice(None)


class Op:
    """`parts` holds other operations and Python constants, as its `form` lays them out."""

    __slots__ = ("form", "hint", "lazy", "operands", "own_line", "parameters", "parts")
    __iter__ = None  # indexing would otherwise make it an endless sequence

    def __init__(self, form: str, *parts: Any, lazy: tuple[Op, ...] = ()) -> None:
        self.form, self.parts, self.hint, self.own_line = form, parts, "", False
        self.operands = tuple(_operations(parts))
        self.lazy = lazy  # the arms of an `if`, or the body of a function
        self.parameters: frozenset[Op] = frozenset([self] if form == "parameter" else ())
        for operand in self.operands + (lazy if form == "if" else ()):
            if operand.parameters:
                self.parameters |= operand.parameters

    def named(self, hint: str, own_line: bool = False) -> Op:
        """How it is printed. The first name stays."""
        self.hint, self.own_line = self.hint or hint, self.own_line or own_line
        return self

    def __getattr__(self, name: str) -> Op:
        if name.startswith("__"):
            raise AttributeError(name)
        return build("attribute", self, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Op:
        return build("method", *self.parts, arguments, tuple(keywords.items()))

    def __getitem__(self, index: Any) -> Op:
        return build("index", self, index if isinstance(index, tuple) else (index,))

    def __neg__(self) -> Op:
        return build("-", self)

    def __invert__(self) -> Op:
        return build("~", self)

    def __add__(self, other: Any) -> Op:
        return build("+", self, other)

    def __and__(self, other: Any) -> Op:
        return build("&", self, other)

    def __sub__(self, other: Any) -> Op:
        return build("-", self, other)

    def __rsub__(self, other: Any) -> Op:
        return build("-", other, self)

    def __mul__(self, other: Any) -> Op:
        return build("*", self, other)

    def __rmul__(self, other: Any) -> Op:
        return self if other == 1 else build("*", other, self)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Op:
        """So a connective is written once: called on operations, it gives an operation."""
        return call(function, *args, **(kwargs or {}))


def _operations(parts: Sequence[Any]) -> Iterator[Op]:
    for part in parts:
        if isinstance(part, Op):
            yield part
        elif isinstance(part, tuple | list):
            yield from _operations(part)


def _key(part: Any) -> Hashable:
    if isinstance(part, tuple | list):
        return tuple(map(_key, part))
    return (repr(part),) if isinstance(part, int | float | slice) else part  # 1, 1.0 and True differ


@contextmanager
def new_graph() -> Iterator[None]:
    token = _BUILT.set({})
    try:
        yield
    finally:
        _BUILT.reset(token)


def build(form: str, *parts: Any) -> Op:
    """`form` is an operator's sign, or a kind of Python expression."""
    built, key = _BUILT.get(), (form, *map(_key, parts))
    if key not in built:
        built[key] = Op(form, *parts)
    return built[key]


def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Op:
    return build("call", function, arguments, tuple(keywords.items()))


def either(condition: Op, then: Op, otherwise: Op) -> Op:
    """Only one arm runs."""
    return Op("if", condition, lazy=(then, otherwise))


def parameter(hint: str) -> Op:
    return Op("parameter").named(hint)


def function(parameters: Sequence[Op], body: Op) -> Op:
    """All in the body that needs none of the parameters is computed once, outside, and passed in."""
    outside: dict[Op, None] = {}
    seen, pending = set(), [body]
    while pending:
        op = pending.pop()
        if op not in seen and op.form != "input":
            seen.add(op)
            if op.parameters.isdisjoint(parameters) and op.form not in ("function", "check"):
                outside[op] = None
            else:
                pending += reversed(op.operands + (op.lazy if op.form == "if" else ()))
    return Op("function", *outside, lazy=(*parameters, body))


INPUTS = tuple(
    Op("input").named(name) for name in ["tables", "sizes", "params", "semantics", "dtype", "device"]
)
TABLES, SIZES, PARAMS, SEMANTICS, DTYPE, DEVICE = INPUTS
