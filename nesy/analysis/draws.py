"""Quantifiers with `sample` as ordinary ones, over tuples that each call draws.

`forall[sample = n] x, y where G: F` becomes `forall x, y, d where x == x_of(d) and y == y_of(d): F`, where
d runs over the rows of a list. If G mentions outer variables, each of their tuples has rows of its own.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import TRUE, Apply, Atom, Compare, Constant, Formula, Quantifier, Setting, Var
from nesy.normal.nodes import all_of


class ListSort(Sort):
    """Its members are the rows of a list that a call makes."""


ONE = ListSort("one", range(1))  # for an argument, so that even no outer variables have a tuple


@dataclass(frozen=True, eq=False)
class Listed:
    """Tuples of some variables, as a func of the row for each."""

    row: Var
    columns: Mapping[Var, Apply]

    @classmethod
    def of(cls, name: str, variables: Iterable[Var]) -> "Listed":
        row = Var(name, ListSort(name))
        funcs = {v: Symbol("func", f"{v.name} of {name}", (row.sort,), v.sort) for v in variables}
        return cls(row, {variable: Apply(func, (row,)) for variable, func in funcs.items()})


def written(variables: Iterable[Var]) -> tuple[Var, ...]:
    """Those that stand in the text."""
    return tuple(variable for variable in variables if not isinstance(variable.sort, ListSort))


@dataclass(frozen=True, eq=False)
class Draw:
    size: Setting
    source: Quantifier  # whether the guard admits any tuple
    outer: tuple[Var, ...]  # that the guard mentions
    request: Atom  # holds for the outer tuples that have been drawn for. It is read like a callable.
    rows: Listed
    owner: Atom  # the outer tuple of each row

    @classmethod
    def of(cls, name: str, variables: tuple[Var, ...], guard: Formula, size: Setting) -> "Draw":
        outer = tuple(sorted(guard.free.difference(variables), key=lambda variable: variable.name))
        sorts, rows = tuple(variable.sort for variable in outer), Listed.of(name, variables)
        request = Atom(Symbol("rel", name, (ONE, *sorts)), (Constant(0, ONE), *outer))
        owner = Atom(Symbol("rel", f"owner of {name}", (*sorts, rows.row.sort)), (*outer, rows.row))
        return cls(
            size, Quantifier("exists", variables, guard, TRUE, None, None), outer, request, rows, owner
        )

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        return self.request.symbol, self.owner.symbol, *(term.symbol for term in self.rows.columns.values())

    def applied(self, node: Quantifier) -> Any:
        """The quantifier over the drawn tuples."""
        equalities = [Compare("==", variable, member) for variable, member in self.rows.columns.items()]
        guard = all_of([self.owner, *equalities] if self.outer else equalities)
        return Quantifier(node.kind, (*node.variables, self.rows.row), guard, node.body, node.p, node.alpha)
