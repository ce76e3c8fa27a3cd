"""Everything that a checked `.kb` file declares, includes and all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from nesy.logic.groups import groups
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Formula, Setting, Term, Var


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    parameters: tuple[Var, ...] | None  # None if one is not of a sort, so that it cannot be queried
    body: (
        Formula | Term | None
    )  # expanded; None with `parameters`, and for a learned count, which has no value
    diagonals: tuple[tuple[Sort, Sort], ...]  # sorts that a `diag` in it needs to be of one size
    place: str  # file:line:column


@dataclass(frozen=True, eq=False)
class Axiom:
    name: str
    formula: Formula
    weight: Setting
    diagonals: tuple[tuple[Sort, Sort], ...]
    text: str  # the formula as written, without comments
    place: str
    silenced: bool = False  # by `# nesy: ignore`


@dataclass(frozen=True, eq=False)
class Declarations:
    """Each mapping is by name, in the order written."""

    sorts: Mapping[str, Sort]
    params: Mapping[str, float]
    symbols: Mapping[str, Symbol]
    definitions: Mapping[str, Definition]
    axioms: Mapping[str, Axiom]

    def __getstate__(self) -> tuple[Any, ...]:
        # With each group ahead of its users, pickle's stack stays as shallow as one body.
        return groups(*(each.body for each in self.definitions.values() if each.body)), vars(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(state[1])


class Knowledge(Protocol):
    """What a theory needs of a knowledge base."""

    name: str
    declarations: Declarations

    @property
    def text(self) -> str: ...
