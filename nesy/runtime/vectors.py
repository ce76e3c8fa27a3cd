"""Vectors that meet must be of one width. PyTorch would raise an error of its own, or broadcast."""

from collections.abc import Iterable, Mapping

from nesy.analysis.lifting import Lifter
from nesy.logic.printing import show
from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import Apply, Arithmetic, Builtin, If, Node, walk
from nesy.recursion import deep_recursion
from nesy.runtime.inputs import wrong


@deep_recursion()
def check_widths(roots: Iterable[Node], widths: Mapping[Symbol, int], lifter: Lifter) -> None:
    """`widths` leaves out the funcs whose width is not known."""
    for node in walk(*roots):
        if not isinstance(node, Arithmetic | Builtin | If):
            continue
        found = {widths[symbol]: lifter.original(symbol) for symbol in _vectors_in(node) if symbol in widths}
        if len(found) > 1:
            (width, symbol), (other_width, other), *_ = found.items()
            problem = f"has vectors of width {width}, but meets `{other.name}`, of width {other_width}"
            raise wrong(symbol, f"{problem}, in `{show(node)}`.")


def _vectors_in(node: Node) -> list[Symbol]:
    """The funcs that its vector operands are made of."""
    symbols = []
    for operand in node.children:
        if isinstance(operand, Apply) and operand.symbol.result is Numeric.VECTOR:
            symbols.append(operand.symbol)
        elif isinstance(operand, Arithmetic | Builtin | If) and operand.type is Numeric.VECTOR:
            symbols += _vectors_in(operand)
    return symbols
