"""Tuples of members as Python lists, for the grounder to loop over."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch

from nesy.circuits.limits import Exhausted
from nesy.logic.tree import Bool, Constant, Formula, Node, Var
from nesy.probability.source import Examples, Source


class Listing(NamedTuple):
    variables: tuple[Var, ...]
    rows: list[tuple[int, ...]]

    def projected(self, variables: Sequence[Var]) -> list[tuple[int, ...]]:
        places = [self.variables.index(variable) for variable in variables]
        return [tuple([row[place] for place in places]) for row in self.rows]

    def examples(self, source: Source) -> Examples:
        rows = torch.tensor(self.rows, dtype=torch.int64, device=source.device)
        columns = rows.view(len(self.rows), len(self.variables)).T.contiguous()
        return Examples(dict(zip(self.variables, columns, strict=True)), len(self.rows))

    def values(self, source: Source, nodes: Iterable[Node]) -> dict[Node, list[Any]]:
        """Each term's member, or each crisp formula's truth, in each row."""
        found: dict[Node, list[Any]] = {}
        computed: dict[Node, None] = {}
        for node in nodes:
            if isinstance(node, Constant | Bool):
                found[node] = [int(node.value)] * len(self.rows)
            elif isinstance(node, Var):
                found[node] = [member for (member,) in self.projected([node])]
            else:
                computed[node] = None
        tensors = source.at(computed, self.examples(source)) if computed else []
        return found | {node: tensor.tolist() for node, tensor in zip(computed, tensors, strict=True)}

    def extended(
        self, source: Source, variables: tuple[Var, ...], guard: Sequence[Formula], most: int
    ) -> tuple[list[int], "Listing"]:
        """Each row with each admitted tuple of more variables, and the row that it came from."""
        spans = [range(v.sort.low, v.sort.low + source.size(v.sort)) for v in variables]
        found = source.admitted(variables, guard, self.examples(source)) if guard else None
        if (found.size if found else len(self.rows) * math.prod(map(len, spans))) > most:
            raise Exhausted(f"more than {most:,} tuples of one quantifier")
        if found:
            rows = list(zip(*(column.tolist() for column in found.columns.values()), strict=True))
        else:
            rows = list(product(range(len(self.rows)), *spans))
        longer = [self.rows[row[0]] + row[1:] for row in rows]
        return [row[0] for row in rows], Listing(self.variables + variables, longer)


CLOSED = Listing((), [()])  # the one tuple of no variables
