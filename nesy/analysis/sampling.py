"""Which quantifiers of a theory draw their tuples."""

from enum import Enum
from functools import cache
from itertools import count
from typing import Any

from nesy.analysis.draws import Draw
from nesy.analysis.lifting import Lifter
from nesy.logic.tree import Node, Quantifier


class Sampling(Enum):
    NONE = "no quantifier"
    EXAMPLES = "the `forall` that an axiom starts with"
    ALL = "every quantifier that has `sample`"


class Sampler:
    """It takes lifted formulas, and tells the lifter of each draw. Equal quantifiers share one."""

    def __init__(self, sampling: Sampling, lifter: Lifter) -> None:
        self.sampling, self._lifter, self._numbers = sampling, lifter, count(1)
        self._within = cache(lambda node: node if node.crisp else self._drawn(node.map(self._within)))

    def __call__(self, root: Node) -> Any:
        if self.sampling is Sampling.ALL:
            return self._within(root)
        first = self.sampling is Sampling.EXAMPLES and isinstance(root, Quantifier) and root.kind == "forall"
        return self._drawn(root) if first else root

    def _drawn(self, node: Node) -> Node:
        if not (isinstance(node, Quantifier) and node.sample and node.variables):
            return node
        draw = Draw.of(f"draw {next(self._numbers)}", node.variables, node.guard, node.sample)
        self._lifter.draws |= dict.fromkeys((draw.rows.row, draw.request.symbol), draw)
        return draw.applied(node)
