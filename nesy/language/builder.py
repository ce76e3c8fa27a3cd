"""Builds the syntax tree as the parser reduces: one function for each named rule of grammar.lark.

Each gets all the parts of its rule, punctuation included, with None for each part left out.
"""

from typing import Any

from nesy.language import limits, syntax
from nesy.language.source import Fault, Source, Span
from nesy.language.syntax import Expression
from nesy.language.tokens import Token

Parts = list[Any]


def too_deep(span: Span, when: str = "") -> Fault:
    return span.fault(
        f"the nesting is deeper than the limit of {limits.NESTING}{when}",
        "Flatten the formula, or split it into several axioms.",
    )


def _extent(parts: Parts) -> tuple[Source, int, int]:
    last = next(part for part in reversed(parts) if isinstance(part, Span))
    return parts[0].source, parts[0].start, last.end


def _depth(expression: Expression) -> int:
    return expression.depth if isinstance(expression, syntax.Compound) else 0


def _compound(parts: Parts, depth: int) -> tuple[Source, int, int, int]:
    if depth > limits.NESTING:
        raise too_deep(parts[0])
    return parts[0].source, parts[0].start, parts[-1].end, depth


def _operation(parts: Parts, operands: Parts) -> tuple[Source, int, int, int]:
    """An operator and the brackets round its operand are one level together."""
    inner = (operand.inner if isinstance(operand, syntax.Group) else operand for operand in operands)
    return _compound(parts, 1 + max(map(_depth, inner), default=0))


def include(parts: Parts) -> syntax.Include:
    return syntax.Include(*_extent(parts), "include", parts[1])


def sort(parts: Parts) -> syntax.SortStatement:
    return syntax.SortStatement(*_extent(parts), "sort", parts[1], parts[-1])


def param(parts: Parts) -> syntax.ParamStatement:
    return syntax.ParamStatement(*_extent(parts), "param", parts[1], parts[-1])


def func(parts: Parts) -> syntax.SymbolStatement:
    _, name, types, _, result, _, table = parts
    return syntax.SymbolStatement(*_extent(parts), "func", name, _inside(types), result, table)


def relation(parts: Parts) -> syntax.SymbolStatement:
    keyword, name, types, _, table = parts
    extent = _extent([keyword, name, *(types or ()), table])
    return syntax.SymbolStatement(*extent, keyword.kind, name, _inside(types), None, table)


def definition(parts: Parts) -> syntax.DefStatement:
    _, name, parameters, _, body = parts
    return syntax.DefStatement(*_extent(parts), "def", name, _inside(parameters), body)


def axiom(parts: Parts) -> syntax.AxiomStatement:
    _, name, options, _, body = parts
    return syntax.AxiomStatement(*_extent(parts), "axiom", name, _inside(options), body)


def enclosed(parts: Parts) -> Parts:
    return parts


def _inside(parts: Parts | None) -> Parts:
    """The items of a list in brackets, with commas between."""
    return parts[1:-1:2] if parts else []


def parameter(parts: Parts) -> syntax.Pair:
    return parts[0], parts[2]


option = parameter
cells = _inside


def interval(parts: Parts) -> syntax.Range:
    return syntax.Range(*_extent(parts), parts[0], parts[2])


def table(parts: Parts) -> syntax.Table:
    return syntax.Table(*_extent(parts), _inside(parts))


def entry(parts: Parts) -> syntax.Entry:
    key, _, value = parts
    first = key[0] if isinstance(key, list) else key
    return syntax.Entry(value.source, first.start, value.end, key, value)


def negative(parts: Parts) -> Token:
    return Token(*_extent(parts), "number", -parts[1].value)


def connective(parts: Parts) -> syntax.Connective:
    return syntax.Connective(*_operation(parts, parts[::2]), parts[1::2], parts[::2])


def comparison(parts: Parts) -> syntax.Comparison:
    return syntax.Comparison(*_operation(parts, parts[::2]), parts[1::2], parts[::2])


def arithmetic(parts: Parts) -> syntax.Arithmetic:
    return syntax.Arithmetic(*_operation(parts, parts[::2]), parts[1::2], parts[::2])


def prefix(parts: Parts) -> syntax.Prefix:
    return syntax.Prefix(*_operation(parts, parts[1:]), *parts)


def group(parts: Parts) -> syntax.Group:
    return syntax.Group(*_compound(parts, 1 + _depth(parts[1])), parts[1])


def call(parts: Parts) -> syntax.Call:
    arguments = _inside(parts[1:])
    flat = all(isinstance(argument, Token) for argument in arguments)
    return syntax.Call(*(_compound(parts, 0) if flat else _operation(parts, arguments)), parts[0], arguments)


def quantified(parts: Parts) -> syntax.Quantified:
    keyword, options, binders, _, guard, _, body = parts
    extent = _operation(parts, [*_named_terms(binders), guard, body])
    return syntax.Quantified(*extent, keyword, binders, guard, body, _inside(options))


def total(parts: Parts) -> syntax.Total:
    name, _, binders, _, guard, _, body, _ = parts
    return syntax.Total(*_operation(parts, [*_named_terms(binders), guard, body]), name, binders, guard, body)


def _named_terms(binders: Parts) -> Parts:
    return [binder.term for binder in binders if isinstance(binder, syntax.Naming)]


def binders(parts: Parts) -> Parts:
    return parts[::2]


def ranging(parts: Parts) -> syntax.Ranging:
    return syntax.Ranging(*_extent(parts), parts[:-2:2], parts[-1])


def naming(parts: Parts) -> syntax.Naming:
    return syntax.Naming(*_extent(parts), parts[0], parts[2])


def diagonal(parts: Parts) -> syntax.Diagonal:
    return syntax.Diagonal(*_extent(parts), _inside(parts[1:]))
