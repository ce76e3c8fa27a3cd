"""Highlighting for Pygments, and so for Sphinx, MkDocs, rich and notebooks."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pygments import token
from pygments.lexer import Lexer

from nesy.language.signature import NUMERICS
from nesy.language.source import Source
from nesy.language.tokens import BUILTINS, PUNCTUATION, Token, scan
from nesy.logic.spelling import KEYWORDS, STATEMENTS

STYLES = {
    **dict.fromkeys(KEYWORDS, token.Keyword),
    **dict.fromkeys(STATEMENTS, token.Keyword.Declaration),
    **dict.fromkeys(("and", "or", "not"), token.Operator.Word),
    **dict.fromkeys(("true", "false"), token.Keyword.Constant),
    **dict.fromkeys(PUNCTUATION, token.Punctuation),
    **dict.fromkeys(("stray", "foreign"), token.Error),
    "comment": token.Comment.Single,
    "string": token.String.Double,
    "number": token.Number,
}
OPENING = re.compile(r"\s*+\(")
STYLES_AFTER = {
    **dict.fromkeys(("func", "rel", "pred", "def"), token.Name.Function),
    **dict.fromkeys(("sort", "in"), token.Name.Class),
    "param": token.Name.Constant,
    "axiom": token.Name.Label,
}


def _name_style(name: Token) -> Any:
    if name.value in BUILTINS and OPENING.match(name.source.text, name.end):
        return token.Name.Builtin
    return token.Keyword.Type if name.value in NUMERICS else token.Name


class KBLexer(Lexer):
    """For nesy's `.kb` files. It runs the parser's own scanner."""

    name = "nesy"
    aliases = ("kb", "nesy")
    filenames = ("*.kb",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        source = Source(text, "<text>", Path())
        end, last = 0, ""
        for each in scan(source):
            if each.start > end:
                yield end, token.Whitespace, source.text[end : each.start]
            if each.kind == "name":
                style = STYLES_AFTER.get(last) or _name_style(each)
            else:
                style = STYLES.get(each.kind, token.Operator)
            yield each.start, style, each.text
            end, last = each.end, each.kind
        if end < len(source.text):
            yield end, token.Whitespace, source.text[end:]
