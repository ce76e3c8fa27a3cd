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

    def absorb(self, other: "Effects") -> None:
        self.diagonals |= other.diagonals
        self.bound |= other.bound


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

    def bind_variable(self, name: Token, sort: Sort) -> Var:
        variable = fresh(Var(name.value, sort), self.taken)
        self.taken.add(variable)
        self.effects.bound.add(name.value)
        self.bind(name, variable)
        return variable
