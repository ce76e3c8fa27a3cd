"""A knowledge base as a LaTeX page that needs only the standard fonts and amsmath."""

import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from nesy.language import syntax
from nesy.language.analysis import Analysis
from nesy.language.names import is_builtin
from nesy.language.signature import NUMERICS
from nesy.language.source import Source, Span
from nesy.language.tokens import BUILTINS, Token, scan

MOST_MEMBERS = 12
SIGNS = {
    "forall": r"\forall", "exists": r"\exists", "in": r"\in", "where": r"\mid",
    "and": r"\land", "or": r"\lor", "not": r"\lnot", "true": r"\top", "false": r"\bot",
    "->": r"\rightarrow", "<->": r"\leftrightarrow", "==": "=", "=": ":=", "!=": r"\neq", "<=": r"\leq",
    ">=": r"\geq", "*": r"\cdot", "//": r"\mathbin{\mathrm{div}}", "%": r"\bmod", ",": r",\allowbreak",
    ":": r"\colon\allowbreak", "diag": r"\operatorname{diag}",
}  # fmt: skip
TOTALS = {"count": r"\#", "sum": r"\sum"}
ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u", "\u0307": ".",
    "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def to_latex(text: str) -> str:
    """The page for a sound text that has no includes."""
    analysis = Analysis(Source(text, "<text>", Path()))
    lines = [r"\documentclass{article}", r"\usepackage{amsmath}", r"\begin{document}", r"\raggedright"]
    for heading, keywords in (
        ("Symbols", ("sort", "param", "func", "rel", "pred")),
        ("Definitions", ("def",)),
        ("Axioms", ("axiom",)),
    ):
        items = [_item(each, analysis) for each in analysis.library.statements if each.keyword in keywords]
        if items:
            lines += ["", rf"\section*{{{heading}}}", r"\begin{description}", *items, r"\end{description}"]
    if not analysis.library.statements:
        lines.append(r"\null")
    return "\n".join([*lines, "", r"\end{document}", ""])


def _item(statement: syntax.Statement, analysis: Analysis) -> str:
    def math(span: Span) -> str:
        return " ".join(_math(span, analysis))

    label, formula = statement.keyword, math(statement.name)
    match statement:
        case syntax.AxiomStatement(name=name, options=options, body=body):
            label = escape(name.value) + "".join(f" (weight ${math(value)}$)" for _, value in options)
            formula = math(body)
        case syntax.DefStatement(name=name):
            label = "recursive def" if analysis.checker.expander.cycles.group(name.value) else label
            formula = math(Span(name.source, name.start, statement.end))
        case syntax.ParamStatement(value=value):
            formula += f" = {math(value)}"
        case syntax.SortStatement(value=syntax.Range(low=low, high=high)):
            formula += rf" = \{{ {math(low)}, \dots, {math(high)} \}}"
        case syntax.SortStatement(value=syntax.Table(rows=rows)):
            members = [_member(row) for row in rows[:MOST_MEMBERS] if isinstance(row, Token)]
            listing = r",\allowbreak ".join(members + [r"\dots"] * (len(rows) > MOST_MEMBERS))
            formula += rf" = \{{ {listing} \}}"
        case syntax.SymbolStatement(arguments=arguments, result=result):
            target = math(result) if result else {"rel": r"\{0, 1\}", "pred": "[0, 1]"}[statement.keyword]
            domain = r" \times ".join(map(math, arguments))
            formula += rf" \colon {domain} \to {target}" if arguments else rf" \in {target}"
    line = rf"\item[{{{label}}}] ${formula}$"
    return textwrap.fill(line, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _math(span: Span, analysis: Analysis) -> Iterator[str]:
    in_options = False
    tokens = [token for token in scan(span.source, span.start, span.end) if token.kind != "comment"]
    for token, following in zip_longest(tokens, [token.kind for token in tokens[1:]]):
        match token.kind:
            case "[" | "]":
                in_options = token.kind == "["
                yield "_{" if in_options else r"}\,"
            case "=" if in_options:
                yield "="
            case "name" if in_options and token.value == "alpha":
                yield r"\alpha"
            case "name" if following == "(" and token.value in BUILTINS:
                builtin = is_builtin(analysis.signature, token, token.value)
                yield (builtin and TOTALS.get(token.value)) or rf"\textrm{{{token.value}}}"
            case "name":
                yield _name(token, analysis)
            case "string":
                yield _member(token)
            case "number":
                mantissa, _, exponent = repr(token.value).partition("e")
                yield rf"({mantissa} \times 10^{{{int(exponent)}}})" if exponent else mantissa
            case kind:
                yield SIGNS.get(kind, kind)


def _name(token: Token, analysis: Analysis) -> str:
    name, signature = token.value, analysis.signature
    if name in signature.statements or name in NUMERICS:
        return rf"\textrm{{{escape(name)}}}"
    if name in signature.homes:
        return _member(token)
    return name if len(name) == 1 and name.isascii() and name.isalpha() else rf"\textit{{{escape(name)}}}"


def _member(token: Token) -> str:
    return rf"\textsf{{{escape(token.value)}}}"


def escape(text: str) -> str:
    """Text that LaTeX prints and does not obey. What its standard fonts lack is shown by code point."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character.isascii() and character.isprintable():
        if character.isalnum() or character in "+.,:;()/=*@":
            return character
        known = {" ": "~", "_": r"\_", "-": "-{}"}
        return known.get(character) or rf"\texttt{{\char{ord(character)}}}"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{base}}}"
    if character in LETTERS:
        return rf"\{LETTERS[character]}{{}}"
    if character in GREEK:
        letter = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return rf"\ensuremath{{\{letter.capitalize() if character.isupper() else letter.lower()}}}"
    return rf"\texttt{{[U+{ord(character):04X}]}}"
