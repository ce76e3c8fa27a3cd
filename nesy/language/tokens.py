"""The words of the language, and a scanner that accepts any text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nesy.language import limits
from nesy.language.source import Source, Span
from nesy.logic.spelling import KEYWORDS, unquote

TOTALS = ("count", "sum", "mean")
BUILTINS = ("abs", "min", "max", "cos", "dist", "size", *TOTALS, "if", "soft")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
OPERATORS = ("<->", "->", *COMPARISONS, "+", "-", "*", "/", "//", "%", "=", "..")
PUNCTUATION = tuple("()[]{},:")
SYMBOLS = {
    "∀": "forall", "∃": "exists", "∈": "in", "↔": "<->", "→": "->", "∨": "or",
    "∧": "and", "¬": "not", "≠": "!=", "≤": "<=", "≥": ">=",
}  # fmt: skip
# Operators of other languages, each with our spelling.
FOREIGN = {
    "&&": "and", "&": "and", "/\\": "and", "||": "or", "|": "or", "\\/": "or",
    "!": "not", "~": "not", "\\+": "not", "=>": "->", "==>": "->", "-->": "->", "⇒": "->", "⟹": "->",
    "<=>": "<->", "<==>": "<->", "<-->": "<->", "⇔": "<->", "⟺": "<->", "<>": "!=", "!==": "!=",
    "~=": "!=", "===": "==", "=<": "<=", ":=": "=", "...": "..", "…": "..", "×": "*", "÷": "/",
    "−": "-", "–": "-",
}  # fmt: skip

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
NUMBER = rf"(?:{_DIGITS}(?:\.(?!\.)[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
STRING = r'"(?:[^"\\\n]|\\.)*+"'

_KINDS = {word: word for word in (*KEYWORDS, *OPERATORS, *PUNCTUATION)} | SYMBOLS
_SIGNS = sorted((sign for sign in (*_KINDS, *FOREIGN) if not sign.isalpha()), key=len, reverse=True)
_NON_ASCII_SIGNS = "".join(sign for sign in _SIGNS if not sign.isascii())
_TOKEN = re.compile(
    rf"""[\s\ufeff]*+(?:
        (?P<word>(?![0-9])(?:[A-Za-z0-9_]++|[^\s\x00-\x7f\ufeff{_NON_ASCII_SIGNS}])++)
      | (?P<number>{NUMBER})
      | (?P<comment>\#.*)
      | (?P<string>{STRING})
      | (?P<stray>".*|'[^'\n]*+'|\*\*|/\*|<-(?=\s++[^\W\d])|:-(?=\s))
      | (?P<sign>{"|".join(map(re.escape, _SIGNS))}|.)
      | \Z
    )""",
    re.VERBOSE,
)


@dataclass(eq=False, slots=True, repr=False)
class Token(Span):
    """`kind` is name, number, string, comment, foreign, stray, or the ASCII spelling of the token."""

    kind: str
    value: Any  # a name in normal form, a number, or a string without its quotes and escapes
    type: str = ""  # the grammar's name for the kind, set by the parser


def scan(source: Source, start: int = 0, end: int | None = None) -> Iterator[Token]:
    """The tokens of a text, comments too. What the language has no word for is a `stray`."""
    text = source.text
    meanings: dict[str, tuple[str, Any]] = {}
    for match in _TOKEN.finditer(text, start, len(text) if end is None else end):
        if group := match.lastgroup:
            spelling = match[group]
            meaning = meanings.get(spelling)
            if meaning is None:
                meaning = meanings[spelling] = _meaning(group, spelling)
            yield Token(source, match.start(group), match.end(), *meaning)


def _meaning(group: str, spelling: str) -> tuple[str, Any]:
    if spelling in _KINDS:
        return _KINDS[spelling], spelling
    if spelling in FOREIGN:
        return "foreign", spelling
    try:
        match group:
            case "word" if spelling.isidentifier():
                # As Python does, or the name could not be a keyword argument.
                name = unicodedata.normalize("NFKC", spelling)
                return _KINDS.get(name, "name"), name
            case "number":
                return group, _number(spelling)
            case "string":
                return group, unquote(spelling)
            case "comment":
                return group, spelling.rstrip()
    except (KeyError, ValueError):
        pass
    return "stray", spelling


def _number(spelling: str) -> float:
    whole = spelling.replace("_", "").isdigit()
    value = int(spelling) if whole else float(spelling)
    if value == float("inf") or (whole and value > limits.INTEGER):
        raise ValueError(spelling)
    return value


def plain_text(span: Span) -> str:
    """The text of a span on one line, without comments."""
    pieces, last = [], span.start
    for token in scan(span.source, span.start, span.end):
        if token.kind != "comment":
            pieces.append(" " * (token.start > last) + token.text)
            last = token.end
    return "".join(pieces)
