"""What the calls of one theory keep for their probabilities."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from nesy.analysis.lifting import Lifter
from nesy.circuits.shapes import Store
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom, Node, Param, substitute, walk
from nesy.normal.nodes import Output
from nesy.probability.forms import Forms
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.shared import Shared


class Lasting:
    """What the calls of one theory share."""

    def __init__(self, lifter: Lifter) -> None:
        self.forms, self.store = Forms(lifter), Store()
        self.batch = lru_cache(maxsize=1 << 12)(_batch)
        self.column = cache(
            lambda v, at: Symbol("func", f"{v.name} in {v.sort.name} {at}", (at.sort,), v.sort)
        )
        self.twin = cache(lambda symbol: replace(symbol, name=f"{symbol.name} nudged", table=None))
        self.made: dict[Hashable, Any] = {}


_LASTING: WeakKeyDictionary[Any, Lasting] = WeakKeyDictionary()


@deep_recursion()
def _batch(nodes: tuple[Node, ...], members: Any, twins: Any, label: str) -> tuple[Batch, set[str]]:
    @cache
    def twinned(node: Any) -> Any:
        if node.crisp:
            return node
        return (
            Atom(dict(twins).get(node.symbol, node.symbol), node.arguments)
            if isinstance(node, Atom)
            else node.map(twinned)
        )

    outputs = [
        Output("value", n.map(lambda part: substitute(twinned(part), dict(members))), label) for n in nodes
    ]
    return Batch(outputs), {part.name for part in walk(*nodes) if isinstance(part, Param)}


def lasting_of(shared: Shared) -> Lasting:
    if shared not in _LASTING:
        _LASTING[shared] = Lasting(shared.lifter)
    return _LASTING[shared]
