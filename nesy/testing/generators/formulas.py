"""Random well-sorted knowledge bases, as text, with the optional forms mixed into all the rest."""

from collections.abc import Collection
from random import Random

from nesy.testing.generators.recursion import Recursions
from nesy.testing.generators.shapes import MOST_VARIABLES
from nesy.testing.generators.terms import Scope
from nesy.testing.generators.totals import Totals
from nesy.testing.generators.vocabulary import Vocabulary

# In each, the guard shields the atom.
SHIELDS = (
    "({guard} -> {atom})",
    "({atom} and {guard})",
    "({atom} or not ({guard}))",
    "not ({guard} and not {atom})",
    "({guard} -> {other} -> {atom})",
    "(({other} <-> {atom}) and not ({other} or not ({guard})))",
    "({other} and {atom} or ({guard} -> {other}))",
)
SAMPLES = ("sample = 1000", "sample = 1000, p = 3")  # more than there are tuples, so that it is exact


class Formulas(Totals, Recursions):
    def literal(self, scope: Scope) -> str:
        text = self.sometimes(
            scope,
            ("learned count", 12, self.learned_count),
            ("soft", 12, self.soft),
            ("recursion", 12, lambda scope: self.recursive(scope, crisp=False)),
            ("shield", 12 * bool(scope), lambda scope: self._shielded(*self.protected(scope), scope, False)),
        )
        return f"{'not ' * self.chance(30)}{text}" if text else super().literal(scope)

    def test(self, scope: Scope) -> str:
        def shielded(scope: Scope) -> str:
            guard, number = self.guarded_integer(scope)
            return self._shielded(guard, f"{number} > 1", scope, True)

        return self.sometimes(
            scope,
            ("total", 12, self.compared_total),
            ("recursion", 8, lambda scope: self.recursive(scope, crisp=True)),
            ("shield", 6, shielded),
        ) or super().test(scope)

    def _shielded(self, guard: str, atom: str, scope: Scope, crisp: bool) -> str:
        other = self.test(scope) if crisp else self.literal(scope)
        return self.random.choice(SHIELDS).format(guard=guard, atom=atom, other=other)

    def protected(self, scope: Scope) -> tuple[str, str]:
        if "total" in self.forms and len(scope) <= MOST_VARIABLES and self.chance(25):
            guard, mean = self.guarded_mean(scope)
            return guard, self.above_threshold(mean)
        return super().protected(scope)

    def member(self, sort: str, scope: Scope) -> str:
        def branch() -> str:
            names = [name for name, its in scope if its == sort]
            return self.random.choice(names) if names and self.chance(50) else self.member(sort, scope)

        text = self.sometimes(scope, ("if", 25, lambda scope: self.conditional(scope, branch)))
        return text or super().member(sort, scope)

    def integer(self, scope: Scope, depth: int = 1) -> str:
        return self.sometimes(
            scope,
            ("total", 6, self.count),
            ("total", 4, lambda scope: self.total(scope, self.integer)),
            ("if", 12, self.conditional_integer),
        ) or super().integer(scope, depth)

    def real(self, scope: Scope, depth: int = 1) -> str:
        return self.sometimes(
            scope,
            ("total", 8, lambda scope: self.total(scope, self.real)),
            ("if", 12, lambda scope: self.conditional(scope, lambda: self.real(scope, 0))),
        ) or super().real(scope, depth)

    def measure(self, scope: Scope) -> str:
        def vector() -> str:
            return self.use("func", self.variables(scope, 1), "Vector")

        chosen = self.sometimes(scope, ("if", 25, lambda scope: self.conditional(scope, vector)))
        return f"cos({chosen}, {vector()})" if chosen else super().measure(scope)

    def quantified(self, scope: Scope, depth: int) -> str:
        if "sample" not in self.forms or "recursion" in self.around or not self.chance(15):
            return super().quantified(scope, depth)
        kind, options = self.random.choice(("forall", "exists")), self.random.choice(SAMPLES)
        head, inner = self.head(scope)
        return f"{kind}[{options}] {head}: {self.fuzzy(inner, depth)}"


def random_knowledge(
    random: Random, axioms: int = 1, depth: int = 2, forms: Collection[str] = (), few_atoms: bool = False
) -> str:
    """The text of a knowledge base whose axioms are called `a0`, `a1` and so on.

    `forms` is any part of `FORMS`. With `few_atoms` there are fewer sorts and preds, so that formulas often
    share an atom, and their worlds can be enumerated.
    """
    formulas, lines = Formulas(Vocabulary(random, few_atoms), forms), []
    for number in range(axioms):
        weight = f" [weight = {random.choice((2, 0.5, 0))}]" if number and formulas.chance(30) else ""
        text = formulas.formula((), depth + 1) if formulas.chance(15) else formulas.quantified((), depth)
        lines.append(f"axiom a{number}{weight}: {text}\n")
    return f"{formulas.vocabulary}{''.join(lines)}"
