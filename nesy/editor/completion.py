"""The names that may be typed at a place. The statement there seldom parses, so this reads its tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

from nesy.editor.navigation import BUILTIN_HELP, summary
from nesy.language import syntax
from nesy.language.analysis import Analysis
from nesy.language.quantifiers import BOUNDS, OPTIONS
from nesy.language.signature import NUMERICS
from nesy.language.tokens import Token, scan
from nesy.logic.spelling import KEYWORDS, STATEMENTS, quote
from nesy.logic.symbols import Sort

BEFORE_FORMULA = {"axiom": ":", "def": "="}
BEFORE_NAMING = ("(", ",", "forall", "exists")


@dataclass(frozen=True)
class Completion:
    text: str
    kind: str  # a statement's keyword, or member, variable, builtin or keyword
    detail: str = ""


def completions(analysis: Analysis, offset: int) -> list[Completion]:
    """The likeliest first."""
    starts = (each.start for each in analysis.library.statements if each.source is analysis.source)
    statement_start = max((start for start in starts if start < offset), default=0)
    tokens = list(scan(analysis.source, statement_start, offset))
    if tokens and tokens[-1].end == offset and tokens[-1].kind == "comment":
        return []
    if tokens and tokens[-1].end == offset and tokens[-1].text.isidentifier():
        tokens.pop()  # the word being typed
    tokens = [token for token in tokens if token.kind != "comment"]
    found: dict[str, Completion] = {}
    for candidate in _candidates(analysis, tokens):
        found.setdefault(candidate.text, candidate)
    return list(found.values())


def _candidates(analysis: Analysis, tokens: list[Token]) -> Iterator[Completion]:
    keyword = tokens[0].kind if tokens else ""
    sorts = _declared(analysis, "sort")
    if tokens and tokens[-1].kind == "in":
        yield from sorts
    elif _in_quantifier_options(tokens):
        if tokens[-1].kind == "=":
            yield from _declared(analysis, "param")
        else:
            yield from (Completion(name, "keyword", BOUNDS[name][1]) for name in OPTIONS)
    elif any(token.kind == BEFORE_FORMULA.get(keyword) for token in tokens):
        yield from (Completion(name, "variable") for name in _variables(tokens))
        expected = _expected_sort(analysis, tokens)
        yield from _members(analysis, [expected] if expected else list(analysis.signature.positions))
        yield from _declared(analysis, "pred", "rel", "func", "def", "param")
        yield from (Completion(name, "builtin", text) for name, text in BUILTIN_HELP.items())
        yield from (Completion(word, "keyword") for word in KEYWORDS)
        yield from sorts
    elif any(token.kind == "{" for token in tokens) and tokens[-1].kind != "}":
        yield from _members(analysis, list(analysis.signature.positions))
    else:
        if tokens and tokens[-1].kind in ("(", ",", ":"):
            yield from [*sorts, *(Completion(name, "sort") for name in NUMERICS)]
        if keyword == "axiom":
            yield from _declared(analysis, "param")
        yield from (Completion(word, "keyword") for word in STATEMENTS)


def _in_quantifier_options(tokens: list[Token]) -> bool:
    last = max((index for index, token in enumerate(tokens) if token.kind in ("[", "]")), default=0)
    return last > 0 and tokens[last].kind == "[" and tokens[last - 1].kind in ("forall", "exists")


def _declared(analysis: Analysis, *keywords: str) -> list[Completion]:
    statements = analysis.signature.statements.items()
    return [
        Completion(name, each.keyword, summary(each)) for name, each in statements if each.keyword in keywords
    ]


def _members(analysis: Analysis, sorts: list[Sort]) -> Iterator[Completion]:
    for sort in sorts:
        names = analysis.signature.positions.get(sort, ())
        yield from (Completion(quote(name), "member", sort.name) for name in names)


def _variables(tokens: list[Token]) -> Iterator[str]:
    """The names that the statement's binders and parameters have brought in so far."""
    listed: list[str] = []
    for index, token in enumerate(tokens[2:], start=2):
        if token.kind == "name":
            listed = [*listed, token.value] if tokens[index - 1].kind == "," else [token.value]
        elif token.kind == "in" or (token.kind in ("=", ":") and tokens[index - 2].kind in BEFORE_NAMING):
            yield from listed[-1:] if token.kind != "in" else listed
        if token.kind not in ("name", ",") or tokens[index - 1].kind == "in":
            listed = []


def _expected_sort(analysis: Analysis, tokens: list[Token]) -> Sort | None:
    """The sort of the argument that is being typed."""
    depth = commas = 0
    for index in reversed(range(1, len(tokens))):
        kind = tokens[index].kind
        depth += (kind == ")") - (kind == "(")
        commas += kind == "," and depth == 0
        if depth < 0:
            statement = analysis.signature.statements.get(tokens[index - 1].value)
            types = statement.arguments if isinstance(statement, syntax.SymbolStatement) else []
            if isinstance(statement, syntax.DefStatement):
                types = [type for _, type in statement.parameters]
            return analysis.signature.sorts.get(types[commas].value) if commas < len(types) else None
    return None
