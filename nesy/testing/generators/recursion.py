"""Random recursive defs, as text. They are called `rec0`, `rec1` and so on."""

import itertools
from collections.abc import Callable, Collection

from nesy.testing.generators.forms import Forms
from nesy.testing.generators.shapes import NAMES
from nesy.testing.generators.terms import Scope
from nesy.testing.generators.vocabulary import NAMED, OPEN, Vocabulary, applied

# Each has a use of the group, in a positive place, and another operand.
POSITIVE = (
    "({use} and {other})",
    "({other} and {use})",
    "({use} or {other})",
    "({other} -> {use})",
    "not ({other} or not {use})",
    "(not {use} -> {other})",
    "not ({use} -> {other})",
)


class Recursions(Forms):
    def __init__(self, vocabulary: Vocabulary, forms: Collection[str]) -> None:
        super().__init__(vocabulary, forms)
        self.finished: dict[tuple[bool, tuple[str, ...]], list[str]] = {}  # by crispness and sorts
        self.numbers = itertools.count()

    def recursive(self, scope: Scope, crisp: bool) -> str:
        """A call of a recursive def, which is often a new one."""
        arguments = self.arguments(scope)[:2]
        sorts = tuple(self.vocabulary.sort(sort) for _, sort in arguments)
        if (crisp, sorts) not in self.finished or self.chance(25):
            self.finished[crisp, sorts] = self._group(tuple(zip(NAMES, sorts, strict=False)), crisp)
        return applied(self.random.choice(self.finished[crisp, sorts]), [text for text, _ in arguments])

    def _group(self, parameters: Scope, crisp: bool) -> list[str]:
        names = [f"rec{next(self.numbers)}" for _ in range(self.random.choice((1, 1, 1, 2)))]

        def operand(scope: Scope) -> str:
            return self.crisp(scope) if crisp else self.formula(scope, self.random.choice((0, 0, 0, 1)))

        for name, used in zip(names, reversed(names), strict=True):
            step = self._step(used, parameters, operand, "rel" if crisp else "pred")
            if self.chance(25):
                step = self.random.choice(POSITIVE).format(use=step, other=operand(parameters))
            base = self.use("rel" if crisp or self.chance(25) else "pred", parameters)
            base = operand(parameters) if self.chance(30) else base
            body = self.random.choice(("{1} or {0}", "{1} or {0}", "{0} or {1}", "not {1} -> {0}"))
            if step.startswith("(forall") and self.chance(50):
                body = "{1} and {0}"
            self.vocabulary.definition(
                [f"{x}: {sort}" for x, sort in parameters], body.format(step, base), name
            )
        return names

    def _step(self, used: str, parameters: Scope, operand: Callable[[Scope], str], kind: str) -> str:
        """A positive formula that uses the group at another member of one parameter."""
        if not parameters:
            return self.random.choice(POSITIVE).format(use=used, other=operand(()))
        old, sort = moved = self.random.choice(parameters)
        binder, (new,) = self.binders(parameters, 1, (sort,))
        inner = (*parameters, new)

        def use(term: str, instead_of: str = old) -> str:
            return applied(used, [term if name == instead_of else name for name, _ in parameters])

        def link(kind: str) -> str:
            return self.use(kind, (new, moved)[:: self.random.choice((1, -1))])

        def guard() -> str:
            earlier = f"{new[0]} {'!=' if sort == NAMED else '<'} {old}"
            return self.one_of((3, lambda: link("rel")), (1, lambda: earlier), (1, lambda: self.crisp(inner)))

        def mixed(term: str, scope: Scope) -> str:
            return self.random.choice(POSITIVE).format(use=use(term), other=operand(scope))

        near, others = use(new[0]), [name for name, its in parameters if its == sort and name != old]
        return self.one_of(
            (5, lambda: f"(exists {binder}: {near} and {link(kind)})"),
            (3, lambda: f"(exists {binder} where {guard()}: {mixed(new[0], inner)})"),
            (3, lambda: f"(forall {binder} where {guard()}: {mixed(new[0], inner)})"),
            (1, lambda: f"(forall[p = 3] {binder}: {link(kind)} -> {near})"),
            (1, lambda: f"not (forall {binder}: {near} -> {link(kind)})"),
            (4 * len(others), lambda: f"(exists {binder}: {near} and {use(new[0], others[0])})"),
            (1, lambda: mixed(self.member(sort, parameters), parameters)),
            (3 * ("shield" in self.forms and sort in OPEN), lambda: f"({old} > 0 and {use(f'{old} - 1')})"),
        )
