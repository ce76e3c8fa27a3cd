"""Random connectives and quantifiers, as text. Some have the shapes that the planner's rules look for."""

from collections.abc import Callable

from nesy.testing.generators.terms import COMPARISONS, Scope, Terms
from nesy.testing.generators.vocabulary import applied

NAMES = "xyzmnijlabdeh"
MOST_VARIABLES = 4
CONNECTIVES = ("and", "or", "->", "and", "or", "->", "<->")
OPTIONS = ("p = 1, alpha = 1", "p = 3", "alpha = 4", "p = 6, alpha = 0.5", "p = 1.5")


class Shapes(Terms):
    def formula(self, scope: Scope, depth: int) -> str:
        if depth <= 0:
            return self.literal(scope)

        def inner() -> str:
            return self.formula(scope, depth - 1)

        return self.one_of(
            (4, lambda: self.literal(scope)),
            (6, lambda: self.joined(inner)),
            (1, lambda: f"not {inner()}"),
            (2, lambda: self.junction(scope, depth, self.random.choice(("and", "or")))),
            (4 * (len(scope) < MOST_VARIABLES), lambda: f"({self.quantified(scope, depth - 1)})"),
            (1, lambda: self.defined(scope, depth - 1)),
        )

    def literal(self, scope: Scope) -> str:
        atom = self.test(scope) if self.chance(12) else self.atom(scope)
        return f"not {atom}" if self.chance(30) else atom

    def joined(self, operand: Callable[[], str]) -> str:
        connective = self.random.choice(CONNECTIVES)
        count = 3 if connective in ("and", "or") and self.chance(25) else 2
        return f"({f' {connective} '.join(operand() for _ in range(count))})"

    def junction(self, scope: Scope, depth: int, connective: str) -> str:
        """A conjunction or a clause, spelt in one of the ways that people do."""
        parts = [
            self.formula(scope, depth - 1) if self.chance(20) else self.literal(scope)
            for _ in range(self.random.choice((2, 2, 3, 4)))
        ]
        if connective == "or" and self.chance(40):
            return f"({' and '.join(parts[:-1])} -> {parts[-1]})"
        if self.chance(20):
            return f"not ({(' and ' if connective == 'or' else ' or ').join(parts)})"
        return f"({f' {connective} '.join(parts)})"

    def defined(self, scope: Scope, depth: int) -> str:
        """A call of a new def, which is crisp at a depth below 0."""
        arguments = self.arguments(scope)
        parameters = tuple(zip(NAMES, (self.vocabulary.sort(sort) for _, sort in arguments), strict=False))
        body = self.formula(parameters, depth) if depth >= 0 else self.crisp(parameters, 0)
        name = self.vocabulary.definition([f"{name}: {sort}" for name, sort in parameters], body)
        return applied(name, [text for text, _ in arguments])

    def crisp(self, scope: Scope, depth: int = 1) -> str:
        def inner() -> str:
            return self.crisp(scope, depth - 1)

        def quantified() -> str:
            binders, new = self.binders(scope, 1)
            guard = f" where {self.test(scope + new)}" if self.chance(30) else ""
            body = self.crisp(scope + new, depth - self.random.choice((1, 0)))
            return f"({self.random.choice(('exists', 'forall'))} {binders}{guard}: {body})"

        return self.one_of(
            (10, lambda: self.test(scope)),
            (2 * depth, lambda: f"not {inner()}"),
            (2 * depth, lambda: self.joined(inner)),
            (depth, lambda: self.defined(scope, -1)),
            (depth * (len(scope) < MOST_VARIABLES), quantified),
        )

    def binders(self, scope: Scope, count: int, sorts: tuple[str, ...] = ()) -> tuple[str, Scope]:
        names, sorts = [name for name in NAMES if name not in dict(scope)], sorts or self.vocabulary.sorts
        new = tuple((name, self.vocabulary.sort(self.random.choice(sorts))) for name in names[:count])
        return ", ".join(f"{name} in {sort}" for name, sort in new), new

    def quantified(self, scope: Scope, depth: int) -> str:
        kind = self.random.choice(("forall", "exists"))
        shapes = [self.general] * 5 + [self.splitting] * 3
        shapes += [self.summing, self.symmetric, self.joining, self.grouping, self.linking, self.ordering]
        binders, guards, body = self.random.choice(shapes)(scope, depth, kind)
        guard = " and ".join(guards[:: self.random.choice((1, -1))])
        if len(guards) > 1 and self.chance(8):
            guard = f"not ({' or '.join(f'not ({each})' for each in guards)})"
        options = f"[{self.random.choice(OPTIONS)}]" if self.chance(20) else ""
        if self.chance(3):
            options = "[p = {0}, alpha = {0}]".format(self.vocabulary.param("sharp"))
        return f"{kind}{options} {binders}{' where ' if guard else ''}{guard}: {body}"

    def _count(self, scope: Scope, counts: tuple[int, ...]) -> int:
        return max(1, min(self.random.choice(counts), MOST_VARIABLES - len(scope)))

    def _guards(self, scope: Scope) -> list[str]:
        return [self.crisp(scope) for _ in range(self.random.choice((0, 0, 0, 1, 1, 2, 3)))]

    def _fitting(self, kind: str) -> str:
        """Mostly the connective that the quantifier splits over."""
        return "or" if (kind == "forall") != self.chance(25) else "and"

    def general(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        binders, new = self.binders(scope, self._count(scope, (1, 1, 2, 2, 3)))
        if self.chance(8):
            sorts = self.random.choice((("A", "B"), ("C", "E"), ("A", "A"), ("D", "E")))
            names = [name for name in NAMES if name not in dict(scope)]
            new = tuple(zip(names, map(self.vocabulary.sort, sorts), strict=False))
            binders = f"diag({', '.join(f'{name} in {sort}' for name, sort in new)})"
        outer, scope = scope, scope + new
        if self.chance(12) and "c" not in dict(scope):
            if outer and self.chance(20):
                binders, scope = "", outer
            binders += f"{', ' if binders else ''}c = {self.use('func', self.variables(scope, 1), 'C')}"
            scope += (("c", "C"),)
        guards, body = self._guards(scope), self.formula(scope, depth)
        if self.chance(12):
            guard, atom = self.protected(scope)
            guards, body = [*guards, guard], f"{atom} {self.random.choice(('or', 'and'))} {body}"
        return binders, guards, body

    def splitting(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        binders, new = self.binders(scope, self._count(scope, (1, 2, 3, 3)))
        return binders, self._guards(scope + new), self.junction(scope + new, depth, self._fitting(kind))

    def summing(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        binders, new = self.binders(scope, self._count(scope, (2, 3, 4)), ("D", "D", "E", "A"))
        guards = [self.linear(new, scope), *([self.test(new[:1])] if self.chance(20) else [])]
        guards += [self.test(scope)] if scope and self.chance(15) else []
        atoms = [self.use("pred", (*scope[-1:], variable)) for variable in new if not self.chance(10)]
        atoms += [self.literal(scope + new[-1:])] if self.chance(25) else []
        return binders, guards, f" {self._fitting(kind)} ".join(atoms) or self.literal(scope)

    def symmetric(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        sort = self.random.choice(self.vocabulary.sorts)
        binders, ((x, _), (y, _)) = self.binders(scope, 2, (sort,))
        more, rest = self.binders((*scope, (x, sort), (y, sort)), int(not scope and self.chance(60)))
        atom = self.use("pred", (("{0}", sort), *(rest or scope[-1:])))
        place = self.use("func", (("{0}", sort),), "Vector")
        label = self.use("func", (("{0}", sort),), "C")
        guards = (
            f"cos({place.format(x)}, {place.format(y)}) > 0.3137",
            f"{label.format(x)} == {label.format(y)}",
            f"{x} != {y}",
        )
        body = self.random.choice(("{} <-> {}", "not ({} and {})", "{} or {}", "{} -> {}"))
        chosen = [guard for guard in guards if self.chance(45)]
        return f"{binders}, {more}".rstrip(", "), chosen, body.format(atom.format(x), atom.format(y))

    def joining(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        binders, new = self.binders(scope, self._count(scope, (2, 3, 3)))
        path = scope[-1:] + new
        guards = [self.use("rel", path[at : at + 2]) for at in range(max(1, len(path) - 1))]
        if self.chance(40):
            return binders, guards, f" {self._fitting(kind)} ".join(self.literal((end,)) for end in new[::2])
        if self.chance(20):
            guards.append(self.use("rel", (path[-1], path[0])))
        if len(guards) > 1 and self.chance(40):
            guards = [f"({' or '.join(guards)})"]
        elif self.chance(35):
            binder, (middle,) = self.binders(scope + new, 1)
            steps = (self.use("rel", pair) for pair in ((path[0], middle), (middle, path[-1])))
            guards[0] = f"({self.random.choice(('', '', 'not '))}exists {binder}: {' and '.join(steps)})"
        return binders, guards + self._guards(path)[:1], self.formula(scope + new, min(depth, 1))

    def grouping(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        """For each class, a quantifier over its members."""
        binders, outer = self.binders(scope, 1)
        more, inner = self.binders(scope + outer, 1)
        (name, sort), within = outer[0], scope + outer + inner
        guard = " and ".join([f"{self.use('func', inner, sort)} == {name}", *self._guards(within)[:1]])
        head = f"{self.random.choice(('exists', 'forall'))} {more} where {guard}"
        return binders, self._guards(scope + outer)[:1], f"{head}: {self.formula(within, depth - 1)}"

    def ordering(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        """A comparison between two variables, or their keys, which no atom has both of."""
        binders, new = self.binders(scope, 2 if not scope else self._count(scope, (1, 1, 2)))
        *rest, first, second = scope + new
        sides = [self.key(variable) for variable in (first, second)]
        guards = [f" {self.random.choice(COMPARISONS)} ".join(sides), *self._guards((second,))[:1]]
        shared = rest[-1:] if self.chance(50) else []
        atoms = [self.use("pred", (variable, *shared)) for variable in (first, second) if not self.chance(25)]
        return binders, guards, f" {self._fitting(kind)} ".join(atoms) or self.literal((second,))

    def linking(self, scope: Scope, depth: int, kind: str) -> tuple[str, list[str], str]:
        """An inner quantifier of the same kind, whose variable links the outer ones."""
        binders, outer = self.binders(scope, self._count(scope, (3, 2)))
        more, inner = self.binders(scope + outer, 1)
        joint = " or " if kind == "forall" else " and "
        links = joint.join(self.use("pred", (variable, *inner)) for variable in (scope + outer)[-3:])
        guard = f" where {self.test(inner)}" if self.chance(30) else ""
        body = f"{self.literal(scope + outer)}{joint}{kind} {more}{guard}: {links}"
        return binders, self._guards(scope + outer)[:1], body
