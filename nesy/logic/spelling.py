"""How a name is written in `.kb` text: the keywords, and quotes with their escapes."""

import re
import unicodedata

STATEMENTS = ("sort", "param", "func", "rel", "pred", "def", "axiom", "include")
KEYWORDS = (*STATEMENTS, "forall", "exists", "in", "where", "diag", "and", "or", "not", "true", "false")

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = {character: "\\" + letter for letter, character in _ESCAPED.items()}


def quote(name: str) -> str:
    """A member's name as `.kb` text: `zebra` as it is, `"blue+whale"` and `"in"` in quotes."""
    if name.isidentifier() and name not in KEYWORDS and unicodedata.is_normalized("NFKC", name):
        return name
    return '"' + "".join(map(_escape, name)) + '"'


def _escape(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def unquote(quoted: str) -> str:
    """Raises KeyError for an unknown escape."""
    return _ESCAPE.sub(_unescape, quoted[1:-1])


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED[code]
