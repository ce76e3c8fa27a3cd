"""The forms that a caller switches on by name. One that is off draws no random number."""

from collections.abc import Callable, Collection

from nesy.testing.generators.shapes import CONNECTIVES, MOST_VARIABLES, Shapes
from nesy.testing.generators.terms import Scope
from nesy.testing.generators.vocabulary import Vocabulary

FORMS = frozenset({"total", "if", "soft", "learned count", "recursion", "shield", "sample"})
DEEPEST = 2  # how many of them may stand inside each other


class Forms(Shapes):
    def __init__(self, vocabulary: Vocabulary, forms: Collection[str]) -> None:
        if unknown := set(forms) - FORMS:
            raise ValueError(
                f"there are no forms {sorted(unknown)}. Choose from: {', '.join(sorted(FORMS))}."
            )
        super().__init__(vocabulary)
        self.forms = forms
        self.around: list[str] = []  # the forms that are being written

    def sometimes(self, scope: Scope, *options: tuple[str, int, Callable[[Scope], str]]) -> str:
        """One of the options, or nothing. Each has a form, its chance in percent, and what writes it."""
        for form, percent, write in options:
            has_room = len(self.around) < DEEPEST and len(scope) <= MOST_VARIABLES
            if form in self.forms and has_room and self.chance(percent):
                self.around.append(form)
                text = write(scope)
                self.around.pop()
                return text
        return ""

    def head(self, scope: Scope) -> tuple[str, Scope]:
        """Binders with a guard that is often a join, a group or a window, and the scope inside."""
        binders, new = self.binders(scope, self._count(scope, (1, 1, 1, 2)))
        inner, guards = scope + new, self._guards(scope + new)[:1]
        if self.chance(45):
            pair, (outer, sort) = inner[-2:], inner[0]
            guard = self.one_of(
                (3, lambda: self.use("rel", pair)),
                (2, lambda: f"{self.use('func', new[-1:], sort)} == {outer}"),
                (2, lambda: f"{self.key(pair[0])} <= {self.key(pair[-1])}"),
            )
            guards.append(guard)
        if self.chance(8) and "c" not in dict(inner):
            binders += f", c = {self.use('func', self.variables(inner, 1), 'C')}"
            inner += (("c", "C"),)
        return f"{binders} where {' and '.join(guards)}" if guards else binders, inner

    def fuzzy(self, scope: Scope, depth: int) -> str:
        """A formula that is sure not to be crisp."""
        atom = f"{'not ' * self.chance(25)}{self.atom(scope)}"
        if not self.chance(50):
            return atom
        operands = [atom, self.formula(scope, depth)][:: self.random.choice((1, -1))]
        return f"({f' {self.random.choice(CONNECTIVES)} '.join(operands)})"
