"""Symbols that no call grounds: a plan makes their tables itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Constant, Term, Var
from nesy.normal.nodes import Tabulated


@dataclass(frozen=True, eq=False, repr=False)
class Column(Symbol):
    """A func that lists constants."""

    values: Sequence[float] = ()  # row by row


@dataclass(frozen=True, eq=False, repr=False)
class Pile(Symbol):
    """Tables of one shape and form. Its first argument chooses among them."""

    members: tuple[Symbol, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Stack(Symbol):
    """Values of formulas, end to end along its first argument. A part's last variables are the other
    arguments, and those before them are flattened. A number is one row of padding."""

    parts: list[Tabulated | float] = field(default_factory=list)


def counter(name: str, size: int) -> Var:
    return Var(name, Sort(name.capitalize(), range(size)))


def column(name: str, values: Sequence[float], like: Constant, index: tuple[Var, ...]) -> Term:
    """A term of the type of `like`, with one of `values` for each tuple of `index`."""
    if len(set(values)) == 1:
        return Constant(values[0], like.type)
    return Apply(Column("func", name, tuple(v.sort for v in index), like.type, values=values), index)
