"""The syntax tree: what was written, brackets and all. Names and literals are the tokens themselves."""

from dataclasses import dataclass
from typing import TypeAlias, dataclass_transform

from nesy.language.source import Span
from nesy.language.tokens import Token


@dataclass_transform(eq_default=False)
def node(cls: type) -> type:
    return dataclass(eq=False, repr=False)(cls)


@node
class Compound(Span):
    """A formula or a term with parts. Only the checker tells the two apart."""

    depth: int  # levels of nesting


Expression: TypeAlias = Token | Compound


@node
class Group(Compound):
    inner: Expression


@node
class Call(Compound):
    name: Token
    arguments: list[Expression]


@node
class Prefix(Compound):
    operator: Token  # not, or unary minus
    operand: Expression


@node
class Infix(Compound):
    """A run of operators of one precedence."""

    operators: list[Token]
    operands: list[Expression]


class Connective(Infix): ...


class Comparison(Infix): ...


class Arithmetic(Infix): ...


@node
class Ranging(Span):
    """`x, y in Image`"""

    names: list[Token]
    sort: Token


@node
class Naming(Span):
    """`c = label(x)`"""

    name: Token
    term: Expression


@node
class Diagonal(Span):
    rangings: list[Ranging]


Binder: TypeAlias = Ranging | Naming | Diagonal
Pair: TypeAlias = tuple[Token, Token]  # an option and its value, or a parameter and its type


@node
class Binding(Compound):
    keyword: Token
    binders: list[Binder]
    guard: Expression | None
    body: Expression


@node
class Quantified(Binding):
    options: list[Pair]


class Total(Binding):
    """Its keyword is the name `count`, `sum` or `mean`."""


def bound_names(binder: Binder) -> list[Token]:
    if isinstance(binder, Diagonal):
        return [name for ranging in binder.rangings for name in ranging.names]
    return binder.names if isinstance(binder, Ranging) else [binder.name]


def bare(written: Expression) -> Expression:
    """Without the brackets around it."""
    while isinstance(written, Group):
        written = written.inner
    return written


Key: TypeAlias = Token | list[Token]


@node
class Entry(Span):
    """`(a, b): 2`"""

    key: Key
    value: Token


Row: TypeAlias = Key | Entry


@node
class Table(Span):
    rows: list[Row]


@node
class Range(Span):
    low: Token
    high: Token


@node
class Statement(Span):
    keyword: str
    name: Token

    @property
    def silenced(self) -> bool:
        """A comment covers its whole statement, because `nesy fmt` may break the line that it ends."""
        return bool(self.source.silencers) and not self.source.silencers.isdisjoint(self.lines)


class Include(Statement):
    """Its name is the quoted file."""


class Broken(Statement):
    """Did not parse. It is kept so that the uses of its name are not errors too."""


@node
class SortStatement(Statement):
    value: Table | Range | None


@node
class ParamStatement(Statement):
    value: Token


@node
class SymbolStatement(Statement):
    arguments: list[Token]
    result: Token | None
    value: Table | None


@node
class DefStatement(Statement):
    parameters: list[Pair]
    body: Expression


@node
class AxiomStatement(Statement):
    options: list[Pair]
    body: Expression
