"""Settles which statement holds for a name that is declared more than once."""

from collections.abc import Sequence

from nesy.language import syntax
from nesy.language.includes import Library
from nesy.language.source import Fault

Repeatable = syntax.SortStatement | syntax.ParamStatement | syntax.SymbolStatement


def settle(library: Library) -> dict[str, syntax.Statement]:
    """The statement that holds for each declared name. Reports repeats, of axioms too."""
    declared: dict[str, list[syntax.Statement]] = {}
    axioms: dict[str, list[syntax.Statement]] = {}
    for statement in library.statements:
        if statement.keyword != "include":
            space = axioms if statement.keyword == "axiom" else declared
            space.setdefault(statement.name.value, []).append(statement)
    for repeats in axioms.values():
        _prevailing(repeats, library)
    return {name: _prevailing(repeats, library) for name, repeats in declared.items()}


def _prevailing(repeats: Sequence[syntax.Statement], library: Library) -> syntax.Statement:
    if len(repeats) == 1:
        return repeats[0]
    for statement in repeats:
        if isinstance(statement, syntax.Broken):
            return statement
    reach = {source: library.reach(source) for source in {statement.source for statement in repeats}}
    opened = list(library.included)
    # The file that includes most comes first: only it may replace all the others.
    ranked = sorted(repeats, key=lambda each: (-len(reach[each.source]), opened.index(each.source)))
    outer = ranked[0]
    by_file = {outer.source: outer}
    for other in ranked[1:]:
        with library.faults.collecting():
            if by_file.setdefault(other.source, other) is not other:
                raise _repeated(by_file[other.source], other)
            earlier, later = sorted((outer, other), key=repeats.index)
            if other.source not in reach[outer.source] or not _may_replace(outer, other):
                raise _repeated(earlier, later)
            if _signature(outer) != _signature(other):
                raise outer.name.fault(
                    f"{outer.name.cited} is declared with another signature {other.seen_from(outer)}",
                    f"To give it a value, repeat it as `{_signature(other)}`.",
                )
    if isinstance(outer, Repeatable) and outer.value is None:
        valued = [each for each in repeats if isinstance(each, Repeatable) and each.value]
        agreeing = [each for each in valued if _signature(each) == _signature(outer)]
        return _prevailing(agreeing, library) if agreeing else outer
    return outer


def _may_replace(outer: syntax.Statement, inner: syntax.Statement) -> bool:
    return outer.keyword == inner.keyword and outer.keyword in ("sort", "param", "func", "rel")


def _signature(statement: syntax.Statement) -> str:
    text = f"{statement.keyword} {statement.name.value}"
    if isinstance(statement, syntax.SymbolStatement):
        text += f"({', '.join(type.value for type in statement.arguments)})" if statement.arguments else ""
        text += f": {statement.result.value}" if statement.result else ""
    return text


def _repeated(earlier: syntax.Statement, later: syntax.Statement) -> Fault:
    remedy = "Rename or remove one of the two."
    if earlier.keyword == later.keyword == "def":
        remedy += " If they are two cases of one def, join their formulas with `or`."
    if earlier.source is not later.source:
        remedy += " A file may repeat only a sort, param, func or rel of a file that it includes."
    message = f"{later.name.cited} is already declared {earlier.name.seen_from(later)}"
    return later.name.fault(message, remedy)
