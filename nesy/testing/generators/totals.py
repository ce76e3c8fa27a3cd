"""Random totals, learned counts, soft comparisons and conditional terms, as text."""

from collections.abc import Callable

from nesy.testing.generators.forms import Forms
from nesy.testing.generators.terms import COMPARISONS, THRESHOLDS, Scope
from nesy.testing.generators.vocabulary import OPEN, applied


class Totals(Forms):
    def count(self, scope: Scope) -> str:
        head, inner = self.head(scope)
        return f"count({head}: {self.crisp(inner)})"

    def total(self, scope: Scope, number: Callable[[Scope], str]) -> str:
        head, inner = self.head(scope)
        return f"sum({head}: {number(inner)})"

    def truth(self, scope: Scope) -> str:
        """A number made of a pred atom."""
        atom = self.use("pred", self.arguments(scope))
        return f"{self.real(scope, 0)} * {atom}" if self.chance(30) else atom

    def _summand(self, scope: Scope) -> str:
        return self.truth(scope) if self.chance(60) else self.real(scope)

    def guarded_mean(self, scope: Scope) -> tuple[str, str]:
        """A guard, and a mean that may divide by zero without it."""
        head, inner = self.head(scope)
        guard = self.random.choice(("count({}: true) > 0", "(exists {}: true)")).format(head)
        return guard, f"mean({head}: {self._summand(inner)})"

    def rounded_total(self, scope: Scope) -> str:
        """A sum of truths, or a mean. Rounding must not decide a comparison with it."""
        binders, new = self.binders(scope, 1, ("C", "D", "E"))  # which are never empty
        return self.one_of(
            (2, lambda: self.total(scope, self.truth)),
            (1, lambda: f"mean({binders}: {self._summand(scope + new)})"),
            (2 * ("if" in self.forms), lambda: "if({}, {}, 0.5)".format(*self.guarded_mean(scope))),
        )

    def compared_total(self, scope: Scope) -> str:
        return self.one_of(
            (3, lambda: self._compared(self.count(scope), scope)),
            (2, lambda: self.above_threshold(self.rounded_total(scope))),
        )

    def above_threshold(self, term: str) -> str:
        return f"{term} > {self.random.choice(THRESHOLDS)}"

    def _compared(self, count: str, scope: Scope) -> str:
        bound = self.one_of(
            (6, lambda: self.random.choice(("1", "1", "2", "0", "1.5", "3"))),
            (3, lambda: self.number(scope)),
            (1, lambda: self.real(scope, 0)),
        )
        return f" {self.random.choice(COMPARISONS)} ".join((count, bound)[:: self.random.choice((1, 1, -1))])

    def learned_count(self, scope: Scope) -> str:
        named = self.chance(15) and "c" not in dict(scope)
        head, inner = self.head(scope)
        count = f"count({head}: {self.fuzzy(inner, self.random.choice((0, 0, 1)))})"
        if named:
            name = self.vocabulary.definition([f"{name}: {sort}" for name, sort in scope], count)
            count = applied(name, [name for name, _ in scope])
        return self._compared(count, scope)

    def soft(self, scope: Scope) -> str:
        def off_the_grid(term: str) -> str:
            """So that the gap is not mere rounding, which `!=` would take the logarithm of."""
            return f"{term} - {self.random.choice(THRESHOLDS)}"

        left = self.one_of(
            (4, lambda: self.real(scope)),
            (3, lambda: off_the_grid(self.truth(scope))),
            (1, lambda: off_the_grid(self.measure(scope))),
            (3 * ("total" in self.forms), lambda: off_the_grid(self.rounded_total(scope))),
        )
        width = self.one_of(
            (4, lambda: self.random.choice(("1", "0.5", "2"))),
            (1, lambda: self.vocabulary.param("th")),
            (1, lambda: f"abs({self.real(scope, 0)}) + 0.5"),
        )
        sides = (left, self.real(scope, 0))[:: self.random.choice((1, -1))]
        return f"soft({f' {self.random.choice(COMPARISONS)} '.join(sides)}, {width})"

    def conditional(self, scope: Scope, branch: Callable[[], str]) -> str:
        return f"if({self.crisp(scope)}, {branch()}, {branch()})"

    def guarded_integer(self, scope: Scope) -> tuple[str, str]:
        """A guard, and an integer that would be an error without it."""
        variable = self.variables(scope, 1)
        if variable and variable[0][1] in OPEN and self.chance(50):
            ((name, sort),) = variable
            return f"{name} > 0", self.use("func", ((f"{name} - 1", sort),), "Int")
        number = self.use("func", variable, "Int")
        return f"{number} != 0", f"6 // {number}"

    def conditional_integer(self, scope: Scope) -> str:
        if not self.chance(50):
            return self.conditional(scope, lambda: self.number(scope, 0))
        forms = ("if({0}, {1}, {2})", "if(not {0}, {2}, {1})")
        return self.random.choice(forms).format(*self.guarded_integer(scope), self.number(scope, 0))
