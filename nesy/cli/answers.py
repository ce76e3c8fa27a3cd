"""Prints whole tables of preds and defs, for people or as JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from nesy.errors import printable
from nesy.knowledge import KnowledgeBase
from nesy.logic.groups import walk_with_bodies
from nesy.logic.symbols import Sort, Type
from nesy.logic.tree import Apply, Atom, Formula, Node, Term, type_of
from nesy.runtime.compiled import whole_table


def symbols_read(kb: KnowledgeBase, queries: Iterable[str]) -> list[str]:
    """The funcs, rels and preds that these queries need."""
    definitions, queries = kb.declarations.definitions, list(queries)
    bodies = (definitions[name].body for name in queries if name in definitions)
    parts = walk_with_bodies(*(body for body in bodies if body is not None))
    names = [*queries, *(part.symbol.name for part in parts if isinstance(part, Atom | Apply))]
    return [name for name in dict.fromkeys(names) if name in kb.symbols]


def print_tables(kb: KnowledgeBase, key: str, tables: Mapping[str, Tensor], as_json: bool) -> None:
    if as_json:
        print(json.dumps({key: {name: table.tolist() for name, table in tables.items()}}))
    else:
        print("\n\n".join("\n".join(_lines(name, *_meaning(kb, name), t)) for name, t in tables.items()))


def _meaning(kb: KnowledgeBase, name: str) -> tuple[Sequence[Sort], Node]:
    """The sorts of its arguments, and what it is at those."""
    if (definition := kb.declarations.definitions.get(name)) and definition.body:
        return [parameter.sort for parameter in definition.parameters or ()], definition.body
    return kb.symbols[name].sorts, whole_table(kb.symbols[name]).node


def _lines(name: str, sorts: Sequence[Sort], node: Node, table: Tensor) -> Iterator[str]:
    """Of true and false, the tuples that hold. Of anything else, every tuple."""
    crisp = table.dtype is torch.bool or (isinstance(node, Formula) and node.crisp)
    table, type = table.bool() if crisp else table, type_of(node) if isinstance(node, Term) else None
    if not sorts:
        yield f"{name}: {_shown(table.tolist(), type)}"
        return
    title, shape = f"{name}({', '.join(sort.name for sort in sorts)})", table.shape[: len(sorts)]
    yield f"{title} holds for {int(table.sum()):,} of {table.numel():,}" if crisp else title
    names = list(map(_members, sorts, shape))
    listed = table if crisp else torch.ones(shape, dtype=torch.bool)
    for positions, cell in zip(listed.nonzero().tolist(), table[listed].tolist(), strict=True):
        members = (own[position] for own, position in zip(names, positions, strict=True))
        yield "  ".join(["", *members, "" if crisp else _shown(cell, type)]).rstrip()


def _members(sort: Sort, size: int) -> list[str]:
    names = [printable(str(sort.member(position))) for position in range(size)]
    width = max(map(len, names), default=0)
    return [name.ljust(width) for name in names]


def _shown(cell: Any, type: Type | None) -> str:
    if isinstance(cell, list):
        return " ".join(_shown(number, None) for number in cell)
    if isinstance(type, Sort):
        return printable(str(type.member(cell - type.low)))
    return f"{cell:.4g}" if isinstance(cell, float) else json.dumps(cell)
