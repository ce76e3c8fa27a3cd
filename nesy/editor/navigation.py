"""What an editor asks about a place in a text: where its name is declared, and what it means."""

from nesy.language import syntax
from nesy.language.analysis import Analysis
from nesy.language.source import Span
from nesy.language.tokens import Token, plain_text, scan

HOVER_LENGTH = 400
BUILTIN_HELP = {
    "abs": "abs(a): the absolute value of a number",
    "min": "min(a, b, ...): the least of some numbers",
    "max": "max(a, b, ...): the greatest of some numbers",
    "cos": "cos(u, v): the cosine of two vectors, and 0 if one is zero",
    "dist": "dist(u, v): the Euclidean distance of two vectors",
    "size": "size(Sort): the number of members of a sort",
    "count": "count(x in Sort where guard: formula): how many tuples satisfy the formula. "
    "If that is fuzzy, the count stands alone on one side of a comparison, which trains",
    "sum": "sum(x in Sort where guard: term): the sum of a number over the tuples, and 0 if there are none",
    "mean": "mean(x in Sort where guard: term): the mean of a number over the tuples",
    "if": "if(condition, a, b): the term a where the crisp condition holds, and b elsewhere",
    "soft": "soft(a <= b, width): a comparison of numbers that is fuzzy, and so trains",
}


def name_at(analysis: Analysis, offset: int) -> Token | None:
    """The name or quoted name that the cursor is in, or just after."""
    source = analysis.source
    line = source.position(offset)[0]
    tokens = scan(source, source.line_starts[line - 1], source.line_starts[line] - 1)
    return next((t for t in tokens if t.kind in ("name", "string") and t.start <= offset <= t.end), None)


def declaration_of(analysis: Analysis, name: Token) -> Span | None:
    signature = analysis.signature
    for use, declaration in signature.references.items():
        for candidate in (use, declaration):
            if _same(candidate, name):
                return declaration
    for statement in analysis.library.statements:
        if _same(statement.name, name):
            included = analysis.library.targets.get(statement)
            return Span(included, 0, 0) if included else statement.name
    # In a table, or in a statement that does not parse, only the spelling can tell.
    if homes := signature.homes.get(name.value):
        return signature.member_tokens[homes[0]][signature.positions[homes[0]][name.value]]
    return signature.statements[name.value].name if name.value in signature.statements else None


def describe(analysis: Analysis, name: Token) -> tuple[str, str] | None:
    """The declaration of a name as `.kb` text, and the comment on it."""
    declaration = declaration_of(analysis, name)
    if declaration is None:
        return (name.value, BUILTIN_HELP[name.value]) if name.value in BUILTIN_HELP else None
    if isinstance(declaration, Token) and (binder := analysis.checker.quantifiers.binders.get(declaration)):
        return plain_text(binder), ""
    for statement in analysis.library.statements:
        if statement.source is declaration.source and statement.start < declaration.start < statement.end:
            if declaration is statement.name:
                return summary(statement), _comment_above(statement)
            if isinstance(statement, syntax.SortStatement):
                return declaration.text, f"A member of {statement.name.value}."
            for parameter, type in getattr(statement, "parameters", ()):
                if parameter is declaration:
                    return f"{parameter.text}: {type.text}", ""
    return None


def summary(statement: syntax.Statement) -> str:
    end = min(statement.end, statement.start + HOVER_LENGTH)
    return plain_text(Span(statement.source, statement.start, end)) + " ..." * (end < statement.end)


def _comment_above(statement: syntax.Statement) -> str:
    lines: list[str] = []
    for number in reversed(range(1, statement.line)):
        line = statement.source.line(number).strip()
        if not line.startswith("#"):
            break
        lines.insert(0, line.lstrip("# "))
    return " ".join(lines)


def _same(first: Span, second: Span) -> bool:
    return first.source is second.source and first.start == second.start
