"""One layout for `.kb` text. It moves only white space, and the comma that may end a table."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from nesy.collector import collector_paused
from nesy.errors import KBError
from nesy.language import syntax
from nesy.language.habits import starts_line
from nesy.language.parser import parse
from nesy.language.source import Faults, GiveUp, Source
from nesy.language.tokens import Token, scan
from nesy.recursion import deep_recursion
from nesy.tools.layout import INDENT, Layout

WIDTH = 88
ENDS_OPERAND = ("name", "number", "string", ")", "true", "false")


@deep_recursion()
@collector_paused()
def format_source(source: Source) -> str:
    """The text in the standard layout. It must parse, but its names and types need not be sound."""
    faults = Faults()
    with suppress(GiveUp):
        statements = parse(source, faults)
    if faults.found:
        raise KBError(faults.found)
    return _Printer(source).file(statements)


class _Printer:
    """Copies tokens in order. The syntax tree only says where lines may break."""

    def __init__(self, source: Source) -> None:
        self.source = source
        tokens = list(scan(source))
        self.comments = deque(token for token in tokens if token.kind == "comment")
        self.tokens = deque(token for token in tokens if token.kind != "comment")
        self.layout = Layout(WIDTH)
        self.last = Token(source, 0, 0, "", None)
        self.joined = True  # whether the next token follows with no space
        self.lines: list[str] = []

    def file(self, statements: list[syntax.Statement]) -> str:
        end = 0
        for statement in statements:
            self._gap(end, statement.start)
            self.layout, self.joined = Layout(WIDTH), True
            self._statement(statement)
            self.lines += self.layout.lines()
            end = statement.end
        self._gap(end, len(self.source.text))
        return "\n".join(self.lines).rstrip("\n") + "\n" if self.lines else ""

    def _gap(self, start: int, end: int) -> None:
        """The comments between two statements, and one empty line for each run of them."""
        while self.comments and self.comments[0].start < end:
            comment = self.comments.popleft()
            if self.lines and "\n" not in self.source.text[start : comment.start]:
                self.lines[-1] += "  " + comment.value
            else:
                self._empty_line(start, comment.start)
                self.lines.append(comment.value)
            start = comment.end
        self._empty_line(start, end)

    def _empty_line(self, start: int, end: int) -> None:
        if self.lines and self.source.text.count("\n", start, end) > 1:
            self.lines.append("")

    def _statement(self, statement: syntax.Statement) -> None:
        self._copy()
        if isinstance(statement, syntax.DefStatement | syntax.AxiomStatement):
            with self.layout.indented():
                self._copy_to(statement.body.start)
            # An axiom's formula always has a line of its own; a definition's only if it needs one.
            with self.layout.group() if statement.keyword == "def" else nullcontext(), self.layout.indented():
                self._break()
                self._expression(statement.body)
        elif isinstance(table := getattr(statement, "value", None), syntax.Table):
            with self.layout.indented():
                self._copy_to(table.start)
            self._table(table)
        else:
            with self.layout.indented():
                self._copy_to(statement.end)

    def _table(self, table: syntax.Table) -> None:
        with self._bracketed():
            with self.layout.group():
                for index, row in enumerate(table.rows):
                    if index:
                        self._copy()
                        self._break(fill=True)
                    self._copy_to((row[-1] if isinstance(row, list) else row).end)
                    if isinstance(row, list):
                        self._copy()
            if table.rows:
                self.layout.if_broken(",")
                if self.tokens[0].kind == ",":
                    self.tokens.popleft()

    def _expression(self, written: syntax.Expression, in_run: bool = False) -> None:
        match written:
            case syntax.Group():
                with self._bracketed():
                    self._expression(written.inner)
            case syntax.Call(arguments=arguments) if not all(isinstance(each, Token) for each in arguments):
                self._copy()
                with self._bracketed():
                    for index, argument in enumerate(arguments):
                        if index:
                            self._copy()
                            self._break()
                        self._expression(argument)
            case syntax.Prefix():
                self._copy()
                self._expression(written.operand)
            case syntax.Infix():
                with self.layout.group(), self.layout.indented(INDENT * in_run):
                    with self.layout.indented(-INDENT * in_run):
                        self._expression(written.operands[0], in_run=True)
                    for operand in written.operands[1:]:
                        self._break(fill=isinstance(written, syntax.Arithmetic))
                        self._copy()
                        self._expression(operand, in_run=True)
            case syntax.Quantified():
                self._binding(written)
            case syntax.Total():
                self._copy()
                with self._bracketed():
                    self._binding(written)
            case _:
                self._copy_to(written.end)

    def _binding(self, written: syntax.Binding) -> None:
        """A quantifier, or what stands in the brackets of a total."""
        has_keyword = isinstance(written, syntax.Quantified)
        with self.layout.group():
            with self.layout.group():
                if has_keyword:
                    self._copy()
                with self.layout.group(), self.layout.indented(len("forall ") * has_keyword):
                    for index, binder in enumerate(written.binders):
                        if index:
                            self._copy()
                            self._break(fill=True)
                        self._binder(binder)
                if written.guard:
                    self._break()
                    self._copy()
                    with self.layout.indented(len("where ")):
                        self._expression(written.guard)
                self._copy()
            with self.layout.indented():
                self._break()
                self._expression(written.body)

    def _binder(self, binder: syntax.Binder) -> None:
        if isinstance(binder, syntax.Naming):
            self._copy_to(binder.term.start)
            self._expression(binder.term)
        for name in binder.names[1:] if isinstance(binder, syntax.Ranging) else ():
            self._copy_to(name.start)
            self._break(fill=True)
        self._copy_to(binder.end)

    @contextmanager
    def _bracketed(self) -> Iterator[None]:
        with self.layout.group():
            self._copy()
            with self.layout.indented():
                self._break()
                yield
                self._comments()
            self._break()
            self._copy()

    def _break(self, fill: bool = False) -> None:
        self._comments()
        (self.layout.fill_break if fill else self.layout.line_break)(self._space())
        self.joined = True

    def _comments(self) -> None:
        """Copies the comments before the next token."""
        while self.comments and self.comments[0].start < self.tokens[0].start:
            comment = self.comments.popleft()
            self.layout.comment(comment.value, own_line=starts_line(comment))

    def _copy_to(self, end: int) -> None:
        while self.tokens and self.tokens[0].start < end:
            self._copy()

    def _copy(self) -> None:
        self._comments()
        self.layout.text(self._space() + self.tokens[0].text)
        token = self.tokens.popleft()
        unary = token.kind == "-" and self.last.kind not in ENDS_OPERAND
        self.joined = unary or token.text in ("(", "[", "{", "¬", "..")
        self.last = token

    def _space(self) -> str:
        """What goes before the next token."""
        kind, last = self.tokens[0].kind, self.last
        if self.joined or kind in (",", ":", ")", "]", "}") or (kind == ".." and not last.text.endswith(".")):
            return ""
        applied = (kind == "(" and last.kind in ("name", "diag")) or (kind == "[" and last.kind != "name")
        return "" if applied else " "
