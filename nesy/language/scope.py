"""What the names bound by quantifiers and definitions stand for."""

from dataclasses import dataclass, field, replace

from nesy.language.tokens import Token
from nesy.logic.symbols import Sort
from nesy.logic.tree import Node, Var, fresh


@dataclass(frozen=True)
class Binding:
    name: Token
    value: Node | None  # None if the binder is faulty


@dataclass
class Effects:
    """What the formula of one axiom or definition does besides having a value."""

    diagonals: dict[tuple[Sort, Sort], None] = field(default_factory=dict)
    bound: set[str] = field(default_factory=set)  # names of its quantifiers' variables, without primes
    sample: Token | None = None  # the first option of that name
    groups_depth: int = 0  # the nesting of the recursive defs that it uses, and of those that they use

    def absorb(self, other: "Effects") -> None:
        self.diagonals |= other.diagonals
        self.bound |= other.bound
        self.sample = self.sample or other.sample
        self.groups_depth = max(self.groups_depth, other.groups_depth)


@dataclass
class Scope:
    bindings: dict[str, Binding] = field(default_factory=dict)
    taken: set[Var] = field(default_factory=set)  # variables around, the hidden ones too
    effects: Effects = field(default_factory=Effects)
    expanding: bool = False  # inside a use of a definition, whose text is already checked

    def inner(self) -> "Scope":
        return replace(self, bindings=dict(self.bindings), taken=set(self.taken))

    def bind(self, name: Token, value: Node | None) -> None:
        self.bindings[name.value] = Binding(name, value)
        # A total in the value may land inside any later binder, which must not have the same variable.
        self.taken.update(value.binders if value else ())

    def bind_variable(self, name: Token, sort: Sort) -> Var:
        variable = fresh(Var(name.value, sort), self.taken)
        self.taken.add(variable)
        self.effects.bound.add(name.value)
        self.bind(name, variable)
        return variable
