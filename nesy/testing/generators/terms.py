"""Random terms, atoms and comparisons, as text. Each choice lists its simplest option first."""

from collections.abc import Callable

from nesy.testing.generators.vocabulary import MEMBERS, NAMED, OPEN, RANGES, Vocabulary, applied, chance

Scope = tuple[tuple[str, str], ...]  # each variable and its sort, innermost last

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# Reals are multiples of 1/8, so that their sums and products are exact. All else is compared with
# thresholds that it does not come near, and rounding decides no comparison.
THRESHOLDS = ("0.3137", "0.6871")


class Terms:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.random, self.vocabulary = vocabulary.random, vocabulary

    def chance(self, percent: int) -> bool:
        return chance(self.random, percent)

    def one_of(self, *options: tuple[int, Callable[[], str]]) -> str:
        """Each option comes with its weight."""
        return self.random.choice([option for weight, option in options for _ in range(weight)])()

    def variables(self, scope: Scope, most: int) -> Scope:
        """Some of the scope, with a leaning to the innermost."""
        count = self.random.choice((1, 2, 2, 2, 3)[: 1 if most == 1 else most + 2]) if scope else 0
        if count <= len(scope) and not self.chance(10):
            pool = list(scope[-count - 1 :] if self.chance(50) else scope)
            return tuple(pool.pop(self.random.randrange(len(pool))) for _ in range(count))
        return tuple(self.random.choice(scope) for _ in range(count if self.chance(30) else min(count, 1)))

    def use(self, kind: str, arguments: Scope, result: str = "") -> str:
        name = self.vocabulary.symbol(kind, [sort for _, sort in arguments], result)
        return applied(name, [text for text, _ in arguments])

    def member(self, sort: str, scope: Scope) -> str:
        """A term of `sort` that is rarely a plain variable."""
        if sort in MEMBERS and (not scope or self.chance(25)):
            return self.vocabulary.member(sort)
        inner = self.variables(scope, 2 if self.chance(20) else 1)
        if self.chance(15):
            inner = ((self.use("func", inner, NAMED), NAMED),)
        return self.use("func", inner, sort)

    def arguments(self, scope: Scope) -> Scope:
        chosen = []
        for name, sort in self.variables(scope, 3):
            if self.chance(12):
                sort = self.random.choice((NAMED, NAMED, "D", sort))
                name = self.member(sort, scope)
            elif sort in OPEN and self.chance(3):
                name = f"({name} + 1) % size({sort})"
            chosen.append((name, sort))
        return tuple(chosen)

    def integer(self, scope: Scope, depth: int = 1) -> str:
        numbers = [name for name, sort in scope if sort != NAMED]

        def inner() -> str:
            return self.integer(scope, depth - 1)

        return self.one_of(
            (6 * bool(numbers), lambda: self.random.choice(numbers)),
            (2, lambda: str(self.random.randrange(4))),
            (3, lambda: self.use("func", self.variables(scope, 1), "Int")),
            (1, lambda: self.vocabulary.param("k")),
            (depth, lambda: self.use("func", ((self.number(scope, 0), "Int"),), "Int")),
            (1, lambda: f"size({self.vocabulary.sort(self.random.choice(OPEN))})"),
            (3 * depth, lambda: f"({inner()} {self.random.choice('+-*')} {inner()})"),
            (depth, lambda: f"({inner()} {self.random.choice(('//', '%'))} {self.random.choice((2, -3))})"),
            (depth, lambda: self.random.choice(("abs({})", "-{}", "min({}, 1)")).format(inner())),
        )

    def number(self, scope: Scope, depth: int = 1) -> str:
        """An integer that compares with a member of any sort of integers."""
        text = self.integer(scope, depth)
        return f"{text} + 0" if text in dict(scope) else text

    def real(self, scope: Scope, depth: int = 1) -> str:
        def inner() -> str:
            return self.real(scope, depth - 1)

        return self.one_of(
            (8, lambda: self.use("func", self.variables(scope, 2), "Real")),
            (1, lambda: self.vocabulary.param("th")),
            (1, lambda: self.number(scope, 0)),
            (2 * depth, lambda: f"({inner()} {self.random.choice('+-*')} {inner()})"),
            (depth, lambda: self.random.choice(("abs({})", "-{}", "{} / 2")).format(inner())),
            (depth, lambda: f"{self.random.choice(('min', 'max'))}({inner()}, {inner()})"),
            (depth, lambda: self.use("func", ((inner(), "Real"),), "Real")),
        )

    def key(self, variable: tuple[str, str]) -> str:
        """A number that depends on just this variable."""
        name, sort = variable
        if sort != NAMED and not self.chance(50):
            return f"{name} + {self.random.randrange(2)}"
        return self.use("func", (variable,), self.random.choice(("Int", "Real")))

    def measure(self, scope: Scope) -> str:
        a, b = (self.use("func", self.variables(scope, 1), "Vector") for _ in range(2))
        form = self.random.choice(("cos({}, {})", "dist({}, {}) / 2", "cos({0} + {1}, 2 * {1})"))
        return form.format(a, b)

    def atom(self, scope: Scope) -> str:
        if not self.chance(7):
            return self.use("pred", self.arguments(scope))
        first = self.measure(scope) if self.chance(30) else self.real(scope)
        second = self.variables(scope, 1) if self.chance(30) else ((self.real(scope), "Real"),)
        return self.use("pred", ((first, "Real"), *second))

    def equality(self, scope: Scope) -> str:
        """Often one that determines a variable."""
        at = self.random.randrange(len(scope))
        (name, sort), others = scope[at], scope[:at] + scope[at + 1 :]
        alike = [other for other, its in others if its == sort]
        sides = [name, self.random.choice(alike) if alike and self.chance(40) else self.member(sort, others)]
        if sort != NAMED and self.chance(25):
            sides[1] = self.number(others)
        return (" != " if self.chance(20) else " == ").join(sides[:: self.random.choice((1, -1))])

    def linear(self, scope: Scope, outer: Scope) -> str:
        """A sum, checksum or window of the variables in `scope`, against a term of those in `outer`."""
        weights = ("+ ", "+ ", "+ 3 * ", "- ", "+ 2 * ", "+ 9 * ", "- 4 * ")
        terms = " ".join(self.random.choice(weights) + name for name, _ in scope).removeprefix("+ ")
        if self.chance(25):
            terms = (
                f"({terms}{self.random.choice(('', ' + 1', ' - 5'))}) % {self.random.choice((3, 2, 5, -3))}"
            )
        elif self.chance(25):
            middle, width = self.number(outer, 0), self.random.choice((0, 1, 2, 4))
            windows = (
                f"abs({terms} - ({middle})) <= {width}",
                f"{middle} < {terms} and {terms} <= {middle} + {width}",
            )
            return self.random.choice(windows)
        sides = (terms, self.number(outer, 0))[:: self.random.choice((1, -1))]
        return f" {self.random.choice(('==',) * 5 + COMPARISONS)} ".join(sides)

    def test(self, scope: Scope) -> str:
        """A crisp atom."""
        operator = self.random.choice(COMPARISONS)

        def against_threshold(term: str) -> str:
            return f"{term} {self.random.choice('<>')} {self.random.choice(THRESHOLDS)}"

        return self.one_of(
            (14, lambda: self.use("rel", self.arguments(scope))),
            (7 * bool(scope), lambda: self.equality(scope)),
            (3, lambda: f"{self.integer(scope)} {operator} {self.number(scope)}"),
            (2, lambda: f"{self.real(scope)} {operator} {self.real(scope)}"),
            (1, lambda: f"{self.member(NAMED, scope)} == {self.member(NAMED, scope)}"),
            (1, lambda: against_threshold(self.measure(scope))),
            (1, lambda: self.use("rel", ((self.real(scope, 0), "Real"), *self.variables(scope, 1)))),
            (1, lambda: against_threshold(self.use("pred", self.arguments(scope)))),
            (1, lambda: self.random.choice(("true", "false"))),
        )

    def protected(self, scope: Scope) -> tuple[str, str]:
        """A guard, and an atom that would be an error without it."""
        name, sort = self.random.choice(scope)
        rest = self.variables(scope, 1) if self.chance(50) else ()
        if sort in OPEN and self.chance(60):
            return f"{name} + 1 < size({sort})", self.use("pred", ((f"{name} + 1", sort), *rest))
        if sort in RANGES and self.chance(60):
            return f"{name} > {RANGES[sort][0]}", self.use("pred", ((f"{name} - 1", sort), *rest))
        number = self.use("func", ((name, sort),), "Int")
        if self.chance(50):
            return f"{number} != 0", f"6 // {number} > 2"
        return f"{number} >= 0 and {number} < 3", self.use("pred", (*rest, (number, "D")))
