"""Sorts, types and the symbols that a knowledge base declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Literal


class Numeric(Enum):
    INT = "Int"
    REAL = "Real"
    VECTOR = "Vector"


FLOATS = (Numeric.REAL, Numeric.VECTOR)


@dataclass(frozen=True, eq=False)
class Sort:
    """A finite axis. A member is coded as an integer: itself in a range, otherwise its position."""

    name: str
    members: tuple[str, ...] | range | None = None  # None: an open sort
    place: str = ""  # file:line:column of the declaration

    @property
    def named(self) -> bool:
        return isinstance(self.members, tuple)

    @property
    def low(self) -> int:
        """The code of the first member."""
        return self.members.start if isinstance(self.members, range) else 0

    def member(self, position: int) -> str | int:
        return position if self.members is None else self.members[position]


Type = Sort | Numeric


def type_name(type: Type) -> str:
    return type.name if isinstance(type, Sort) else type.value


@dataclass(eq=False, repr=False)
class Recursion:
    """A group of defs that use each other. They are all crisp, or none is."""

    # Each member's parameters (`Var`s) and expanded body (a `Formula`), in the order written.
    bodies: Mapping["Symbol", tuple[tuple[Any, ...], Any]] = field(default_factory=dict)
    diagonals: tuple[tuple[Sort, Sort], ...] = ()  # sorts that a `diag` in them needs to be of one size


@dataclass(frozen=True, eq=False)
class Symbol:
    """A `func`, `rel` or `pred`. A recursive def is a rel if it is crisp, and otherwise a pred."""

    kind: Literal["func", "rel", "pred"]
    name: str
    arguments: tuple[Type, ...]
    result: Type | None = None  # of a func
    # The file's table, from coded arguments to a coded member or a number (True for a fact).
    table: Mapping[tuple[int, ...], float] | None = None
    place: str = ""
    recursion: Recursion | None = None  # of a recursive def, which has no grounding

    def __reduce__(self) -> tuple[Any, ...]:
        # The group comes last, because its atoms need the rest of this symbol as they are built.
        fields = (self.kind, self.name, self.arguments, self.result, self.table, self.place)
        return Symbol, fields, {"recursion": self.recursion}

    @cached_property
    def sorts(self) -> tuple[Sort, ...]:
        """The arguments that are sorts: all of them, if it can be a table."""
        return tuple(argument for argument in self.arguments if isinstance(argument, Sort))

    @property
    def declaration(self) -> str:
        arguments = f"({', '.join(map(type_name, self.arguments))})" if self.arguments else ""
        result = f": {type_name(self.result)}" if self.result else ""
        return f"{self.kind} {self.name}{arguments}{result}"
