"""Tokens to statements, by Lark's LALR parser. A faulty statement does not stop the next."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedToken
from lark.lexer import Lexer

from nesy.language import builder, habits, limits, syntax
from nesy.language.source import Fault, Faults, GiveUp, Source
from nesy.language.tokens import FOREIGN, TOTALS, Token, scan
from nesy.logic.spelling import STATEMENTS

GRAMMAR = Path(__file__).with_name("grammar.lark")
# No level of nesting holds more than this on the parser's stack, and runs hold none.
STACK_LIMIT = 25 * limits.NESTING


class _NoLexer(Lexer):
    """The tokens are fed in, so Lark need not build a lexer."""

    def __init__(self, configuration: Any) -> None: ...

    def lex(self, *state: Any) -> Iterator[Any]:
        return iter(())


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and its terminal for each kind of token."""
    # Building the tables takes 0.2 s. They are kept where our bytecode is, so whoever could
    # tamper with them could already change the program.
    tables = Path(cache_from_source(str(GRAMMAR))).with_suffix(".tables")
    with suppress(OSError):
        tables.parent.mkdir(parents=True, exist_ok=True)
    lark = Lark(
        GRAMMAR.read_text(encoding="utf-8"),
        parser="lalr",
        lexer=_NoLexer,
        transformer=builder,
        keep_all_tokens=True,
        cache=str(tables),
    )
    terminals = {terminal.pattern.value: terminal.name for terminal in lark.terminals}
    return lark, terminals | {"name": "NAME", "number": "NUMBER", "string": "STRING", "end": "$END"}


def parse(source: Source, faults: Faults) -> list[syntax.Statement]:
    code = (token for token in scan(source) if token.kind != "comment")
    end = Token(source, len(source.text), len(source.text), "end", None)
    readers: list[_StatementReader] = []
    for token, following in pairwise(chain(code, [end])):
        if not readers or (token.kind in _OPENERS and readers[-1].ends_before(token, following)):
            if readers:
                readers[-1].finish()
            readers.append(_StatementReader(token, following, faults))
        readers[-1].feed(token, following)
    if readers:
        readers[-1].finish()
    return [reader.statement for reader in readers if reader.statement]


_OPENERS = frozenset([*STATEMENTS, "name"])


def _opens_total(token: Token, following: Token) -> bool:
    """Whether a binder follows, or a binder that lacks its sort."""
    if following.kind != "(" or token.kind != "name" or token.value not in TOTALS:
        return False
    kinds = (each.kind for each in scan(token.source, following.end))
    after_names = next((kind for kind in kinds if kind not in ("name", ",", "comment")), "")
    return after_names in ("in", "=", "diag", "where", ":")


class _StatementReader:
    """Parses one statement, and after a fault skips the rest of it."""

    def __init__(self, keyword: Token, name: Token, faults: Faults) -> None:
        lark, self.terminals = _grammar()
        self.parser: Any = lark.parse_interactive()  # None once it is finished or has failed
        self.keyword, self.last, self.faults = keyword, keyword, faults
        self.statement: syntax.Statement | None = None
        if name.kind in ("name", "string"):
            self.statement = syntax.Broken(name.source, keyword.start, name.end, keyword.value, name)

    def ends_before(self, token: Token, following: Token) -> bool:
        """Whether `token` opens the next statement, and is not a keyword misused as a name."""
        if token.kind == "name":
            # Two names in a row are never right: at the start of a line, the first is a misspelt keyword.
            return following.kind == "name" and habits.starts_line(token) and "end" in self.accepted()
        if self.last is self.keyword and not habits.starts_line(token):
            return False
        if following.kind in ("name", "string"):
            return True
        return habits.starts_line(token) and following.kind not in (",", "}", ")")

    def accepted(self) -> set[str]:
        """The kinds of token that may come next."""
        names = self.parser.accepts() if self.parser else ()
        return {kind for kind, terminal in self.terminals.items() if terminal in names}

    def feed(self, token: Token, following: Token) -> None:
        if self.parser is None:
            self.last = token
            return
        if token.kind == "foreign":
            if token.value == "!" and self.last.kind == "exists":
                self.fail(token.fault("there is no `exists!`", habits.EXACTLY_ONE))
                return
            token.kind = FOREIGN[token.value]
            if token.kind in self.accepted():
                self.faults.add(habits.foreign_operator(token, token.kind))
        token.type = self.terminals.get(token.kind, "")
        if _opens_total(token, following) and "TOTAL" in self.parser.choices():
            token.type = "TOTAL"
        state = self.parser.parser_state
        try:
            self.statement = state.feed_token(token, token.kind == "end") or self.statement
        except UnexpectedToken:
            stack = [item for item in state.value_stack if isinstance(item, Token)]
            site = habits.Site(self.keyword, stack, self.last, token, following, self.accepted())
            self.fail(habits.explain(site))
        except Fault as fault:
            self.fail(fault)
        if len(state.state_stack) > STACK_LIMIT:
            self.fail(builder.too_deep(token))
            raise GiveUp
        self.last = token

    def fail(self, fault: Fault) -> None:
        self.parser = None
        self.faults.add(fault)

    def finish(self) -> None:
        end = Token(self.last.source, self.last.end, self.last.end, "end", None)
        self.feed(end, end)
        self.parser = None
