"""A formula under `product` as a sum of products, by a or b = a + (not a)·b. No term is negative."""

import itertools
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from nesy.logic.tree import And, Formula, Or
from nesy.normal.nodes import all_of, any_of

Axis = TypeVar("Axis", bound=Hashable)
Product = tuple[Formula, ...]

MOST_TERMS = 6
TOO_MANY: list[Product] = [()] * (MOST_TERMS + 1)


class Polynomial(Generic[Axis]):
    """A group is a largest set of axes that one operand has. What lies within a group stays one factor."""

    def __init__(
        self,
        formula: Formula,
        axes: Callable[[Formula], tuple[Axis, ...]],
        complement: Callable[[Formula], Formula],
    ) -> None:
        self._formula, self._axes, self._complement = formula, axes, complement
        self._known: dict[Formula, list[Product]] = {}
        parts, seen, spans = [formula], {formula}, {}
        for part in parts:
            if isinstance(part, And | Or) and not part.crisp:
                parts += [operand for operand in part.operands if operand not in seen]
                seen.update(part.operands)
            else:
                spans[axes(part)] = set(axes(part))
        self.groups = [
            span for span, own in spans.items() if not any(own < other for other in spans.values())
        ]

    def by_group(self) -> dict[tuple[Axis, ...], list[Formula | None]]:
        """Each group's factor in each term, or None for 1. Empty unless there are a few terms."""
        terms = self._terms(self._formula)
        return {
            group: [
                all_of(own) if (own := [f for f in term if self._group(f) == group]) else None
                for term in terms
            ]
            for group in self.groups
            if 1 < len(terms) <= MOST_TERMS
        }

    def _group(self, formula: Formula) -> tuple[Axis, ...] | None:
        return next((group for group in self.groups if set(self._axes(formula)) <= set(group)), None)

    def _terms(self, formula: Formula) -> list[Product]:
        if formula not in self._known:
            self._known[formula] = self._of_run(formula) if self._group(formula) is None else [(formula,)]
        return self._known[formula]

    def _of_run(self, run: Formula) -> list[Product]:
        assert isinstance(run, And | Or)
        alike: dict[object, list[Formula]] = {}
        for at, operand in enumerate(run.operands):
            alike.setdefault(self._group(operand) or at, []).append(operand)
        parts = [*map(all_of if isinstance(run, And) else any_of, alike.values())]
        if isinstance(run, Or):  # the first needs no complement, and a crisp one shields those before it
            parts.sort(key=lambda part: (part.crisp, -len(self._terms(self._complement(part)))))
        found = self._terms(parts[0])
        for part in parts[1:]:
            own = self._terms(part) if isinstance(run, Or) else []
            others = self._terms(self._complement(part) if own else part)
            found = [*own, *(a + b for a, b in itertools.product(others, found))]
            if len(found) > MOST_TERMS:
                return TOO_MANY
        return found
