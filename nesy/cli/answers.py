"""Prints whole tables of preds and defs, for people or as JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from torch import Tensor

from nesy.errors import printable
from nesy.knowledge import KnowledgeBase
from nesy.logic.groups import walk_with_bodies
from nesy.logic.symbols import Sort
from nesy.logic.tree import Apply, Atom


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
        print("\n\n".join("\n".join(_lines(name, _sorts(kb, name), t)) for name, t in tables.items()))


def _sorts(kb: KnowledgeBase, name: str) -> Sequence[Sort]:
    if definition := kb.declarations.definitions.get(name):
        return [parameter.sort for parameter in definition.parameters or ()]
    return kb.symbols[name].sorts


def _lines(name: str, sorts: Sequence[Sort], table: Tensor) -> Iterator[str]:
    """Of true and false, the tuples that hold. Of numbers, every tuple."""
    cells = table.flatten().tolist()
    if not sorts:
        yield f"{name}: {_shown(cells[0])}"
        return
    crisp = not table.is_floating_point()
    title = f"{name}({', '.join(sort.name for sort in sorts)})"
    yield f"{title} holds for {sum(cells):,} of {len(cells):,}" if crisp else title
    for members, cell in zip(product(*map(_members, sorts, table.shape)), cells, strict=True):
        if cell or not crisp:
            yield "  ".join(["", *members, "" if crisp else _shown(cell)]).rstrip()


def _members(sort: Sort, size: int) -> list[str]:
    names = [printable(str(sort.member(position))) for position in range(size)]
    width = max(map(len, names), default=0)
    return [name.ljust(width) for name in names]


def _shown(cell: bool | float) -> str:
    return json.dumps(cell) if isinstance(cell, bool) else f"{cell:.4g}"
