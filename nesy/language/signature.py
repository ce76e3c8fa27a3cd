"""Checks the sorts, params and symbols that a text declares, with their tables."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TypeGuard

from nesy.errors import did_you_mean, nearest
from nesy.language import limits, syntax
from nesy.language.source import Fault, Faults, Span
from nesy.language.tokens import Token
from nesy.logic.spelling import quote
from nesy.logic.symbols import Numeric, Sort, Symbol, Type, type_name
from nesy.wording import article, counted, listing

NUMERICS = {numeric.value: numeric for numeric in Numeric}
FOREIGN_TYPES = {"float": "Real", "double": "Real", "number": "Real", "integer": "Int", "tensor": "Vector"}


def a_type(type: Type) -> str:
    return article(type_name(type))


class Signature:
    """What each declared name stands for. A name whose statement is faulty stands for nothing."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.statements: Mapping[str, syntax.Statement] = {}
        self.complete = False  # whether every included file was read
        self.sorts: dict[str, Sort] = {}
        self.params: dict[str, float] = {}
        self.symbols: dict[str, Symbol] = {}
        self.positions: dict[Sort, dict[str, int]] = {}  # of named members
        self.member_tokens: dict[Sort, list[Token]] = {}
        self.references: dict[Token, Token] = {}  # from each use outside a table to its declaration

    def declare(self, statements: Mapping[str, syntax.Statement], complete: bool) -> None:
        self.statements, self.complete = statements, complete
        for name, statement in self.statements.items():
            with self.faults.collecting():
                if isinstance(statement, syntax.SortStatement):
                    self.sorts[name] = self._sort(statement)
                elif isinstance(statement, syntax.ParamStatement):
                    self.params[name] = statement.value.value
        for name, statement in self.statements.items():
            if isinstance(statement, syntax.SymbolStatement):
                with self.faults.collecting():
                    self.symbols[name] = self._symbol(statement)

    @cached_property
    def homes(self) -> dict[str, list[Sort]]:
        """The sorts that have a member of each name."""
        homes: dict[str, list[Sort]] = {}
        for sort, positions in self.positions.items():
            for name in positions:
                homes.setdefault(name, []).append(sort)
        return homes

    @cached_property
    def members_known(self) -> bool:
        """Whether every sort is sound, so that a name that is in none is a fault of its own."""
        sorts = (name for name, statement in self.statements.items() if statement.keyword == "sort")
        return self.complete and all(name in self.sorts for name in sorts)

    def has_member(self, type: Type | None, name: str) -> TypeGuard[Sort]:
        return isinstance(type, Sort) and name in self.positions.get(type, ())

    def lookup(self, name: Token) -> syntax.Statement | None:
        statement = self.statements.get(name.value)
        if statement:
            self.references[name] = statement.name
        if isinstance(statement, syntax.Broken):
            raise Fault
        return statement

    def unknown(self, name: Token, what: str, known: Iterable[str], remedy: str) -> Fault:
        if not self.complete:
            return Fault()
        return name.fault(f"unknown {what} {name.cited}", did_you_mean(name.value, known, remedy))

    def misplaced(self, name: Token, wanted: str, remedy: str = "") -> Fault:
        statement = self.statements[name.value]
        return name.fault(
            f"{name.cited} is {article(statement.keyword)}, but {wanted} is expected here",
            f"{remedy} {name.cited} is declared {statement.seen_from(name)}.".strip(),
        )

    def sort(self, name: Token, also: Iterable[str] = ()) -> Sort:
        if name.value in NUMERICS:
            raise name.fault(f"{name.cited} is not a sort", "Declare a range, as in `sort Digit = 0..9`.")
        statement = self.lookup(name)
        if statement is None:
            remedy = f"Declare it: `sort {name.text}`."
            raise self.unknown(name, "sort", [*self.sorts, *also], remedy)
        if statement.keyword != "sort":
            raise self.misplaced(name, "a sort")
        if name.value not in self.sorts:
            raise Fault
        return self.sorts[name.value]

    def type(self, name: Token) -> Type:
        if name.value in NUMERICS:
            return NUMERICS[name.value]
        if name.value not in self.statements and self.complete:
            if ours := FOREIGN_TYPES.get(name.value.lower()):
                raise name.fault(f"unknown type {name.cited}", f"Write `{ours}`.")
            if name.value.lower() in ("bool", "boolean"):
                raise name.fault(f"unknown type {name.cited}", "Declare a `rel` for what is true or false.")
        return self.sort(name, also=NUMERICS)

    def code(self, literal: Token, type: Type) -> float:
        """The number that stands for a member or a number written out."""
        if isinstance(type, Sort) and type.named:
            position = self.positions[type].get(literal.value)
            if position is None:
                raise self.no_member(literal, type)
            return position
        if literal.kind != "number" or (type is not Numeric.REAL and isinstance(literal.value, float)):
            raise literal.fault(f"{literal.cited} is not {a_type(type)}", _written_as(type))
        if isinstance(type, Sort) and not contains(type, literal.value):
            raise outside(literal, type)
        return float(literal.value) if type is Numeric.REAL else literal.value

    def no_member(self, literal: Token, sort: Sort) -> Fault:
        members = list(self.positions[sort])
        near = nearest(str(literal.value), members)
        remedy = f"Its members are: {listing(members) or 'none'}."
        remedy = remedy if near is None else f"Did you mean `{quote(near)}`?"
        return literal.fault(f"{literal.cited} is not a member of {sort.name}", remedy)

    def _sort(self, statement: syntax.SortStatement) -> Sort:
        name, value = statement.name, statement.value
        if name.value in NUMERICS:
            raise name.fault(f"{name.cited} is a built-in type", "Give the sort another name.")
        if not isinstance(value, syntax.Table):
            return Sort(name.value, _range(value) if value else None, name.place)
        members: dict[str, Token] = {}
        for row in value.rows:
            if not isinstance(row, Token) or row.kind == "number":
                raise _span(row).fault(
                    "a sort's members must be names",
                    'Write integers as a range, as in `sort Digit = 0..9`, or quote them: `"1"`.',
                )
            if members.setdefault(row.value, row) is not row:
                self.faults.add(row.fault(f"{row.cited} is listed twice in {name.value}", "Remove one."))
        sort = Sort(name.value, tuple(members), name.place)
        self.positions[sort] = {member: position for position, member in enumerate(members)}
        self.member_tokens[sort] = list(members.values())
        return sort

    def _symbol(self, statement: syntax.SymbolStatement) -> Symbol:
        written = [*statement.arguments, statement.result] if statement.result else statement.arguments
        types = self.faults.each(self.type, written)
        arguments, result = tuple(types[: len(statement.arguments)]), types[-1] if statement.result else None
        table = None
        with self.faults.collecting():
            table = statement.value and self._table(statement, statement.value, arguments, result)
        kind, name = statement.keyword, statement.name
        return Symbol(kind, name.value, arguments, result, table, name.place)  # type: ignore[arg-type]

    def _table(
        self, symbol: syntax.Statement, table: syntax.Table, arguments: tuple[Type, ...], result: Type | None
    ) -> dict[tuple[int, ...], float]:
        name = symbol.name.cited
        if symbol.keyword == "pred":
            raise table.fault("a pred is learned, so it has no facts", f"Declare {name} as a `rel`.")
        if not arguments or result is Numeric.VECTOR or not all(isinstance(a, Sort) for a in arguments):
            message = f"{name} cannot have a table, which goes from members of sorts to members or numbers"
            raise table.fault(message, "Give it as data.")
        cells: dict[tuple, float] = {}
        for row in table.rows:
            try:
                key, value = self._row(row, symbol, arguments, result)
                if cells.setdefault(key, value) != value:
                    raise _span(row).fault(f"{name} already has another value here", "Remove one of the two.")
            except Fault as fault:
                self.faults.add(fault)
        return cells

    def _row(
        self, row: syntax.Row, symbol: syntax.Statement, arguments: tuple[Type, ...], result: Type | None
    ) -> tuple[tuple, float]:
        """The coded arguments and value."""
        if isinstance(row, syntax.Entry) != (result is not None):
            form = "`{argument: value}`" if result else "`{a, b}` or `{(a, b), (b, c)}`"
            message = f"this is not a row of the {symbol.keyword} {symbol.name.cited}"
            raise _span(row).fault(message, f"Write its table as {form}.")
        key = row.key if isinstance(row, syntax.Entry) else row
        members = key if isinstance(key, list) else [key]
        if len(members) != len(arguments):
            takes = counted(len(arguments), "argument")
            message = f"{symbol.name.cited} takes {takes}, but this row has {len(members)}"
            raise _span(key).fault(message, f"Write ({', '.join(map(type_name, arguments))}).")
        value = self.code(row.value, result) if result and isinstance(row, syntax.Entry) else True
        return tuple(map(self.code, members, arguments)), value


def contains(sort: Sort, number: float) -> bool:
    """Whether an integer is in a range, or may be in an open sort."""
    return number >= 0 if sort.members is None else number in sort.members


def outside(literal: Span, sort: Sort) -> Fault:
    return literal.fault(f"{literal.cited} is outside {sort.name}", _written_as(sort))


def _written_as(type: Type) -> str:
    if not isinstance(type, Sort):
        return "Write a number." if type is Numeric.REAL else "Write a whole number, without a point."
    if type.members is None:
        return f"{type.name} is open, so its members are 0, 1, 2 and so on. To name them, list them."
    return f"Its members are {type.low} to {type.member(-1)}."


def _range(written: syntax.Range) -> range:
    low, high = written.low.value, written.high.value
    if isinstance(low, float) or isinstance(high, float):
        raise written.fault("the ends of a range must be whole numbers", "Write them without a point.")
    if low > high:
        raise written.fault("this range is empty", f"Write the lower end first: `{high}..{low}`.")
    if high - low >= limits.RANGE_SIZE:
        message = f"this range has more members than the limit of {limits.RANGE_SIZE:,}"
        raise written.fault(message, "For a number that no quantifier runs over, use the type `Int`.")
    return range(low, high + 1)


def _span(row: syntax.Row) -> Span:
    return Span(row[0].source, row[0].start, row[-1].end) if isinstance(row, list) else row
