"""What work costs. Time is counted in operations on one cell, forward and backward; memory in tensors."""

from collections.abc import Sequence
from typing import NamedTuple

from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import Numeric
from nesy.logic.tree import Apply, Atom, Compare, Constant, Node, Term, Total, Var, type_of
from nesy.normal.nodes import BINDERS, Aggregate, Run, and_operands
from nesy.normal.support import summands
from nesy.planner.axes import Axis, expected, most
from nesy.planner.context import Context
from nesy.planner.frames import Frame

MATMUL_SPEEDUP = 32
CRISP = 0.1  # a mask has no backward, and a byte a cell
NUMBERS = 0.5  # terms have no backward either, but up to eight bytes a cell
GATHERED, SEARCHED = 4, 30  # a cell that is read by its position, or by a search for its tuple
ROWS_PER_MEMBER = 4  # a guess at a sparse relation's size
BYTES_PER_CELL = 6  # a float32, and a share of the gradients and temporaries that live beside it
FEW_TENSORS = 5  # a body with fewer is quicker whole, however large
RUN_WEIGHT = 2  # tensors with a cell for each operand of a run
STEP_WEIGHT = 6  # tensors per intermediate result of a sum of products, some of them float64


class Work(NamedTuple):
    own: float
    nested: float = 0  # a guess for the quantifiers inside, which get searches of their own


class Tensors(NamedTuple):
    """About `weight` tensors over these axes, to compute these nodes."""

    axes: Sequence[Axis]
    weight: int
    nodes: Sequence[Node] = ()


def calls(context: Context, count: float) -> float:
    return count * context.costs.small / 2


def work(context: Context, frame: Frame, nodes: Sequence[Node]) -> Work:
    """To compute each node over all its axes."""
    own = nested = 0.0
    seen, pending = set(), list(nodes)
    while pending:
        node = pending.pop()
        if node in seen or isinstance(node, Var) or not node.free:
            continue
        seen.add(node)
        axes = frame.axes(node)
        if isinstance(node, BINDERS):
            nested += _quantifier(context, node, axes)
            continue
        pending += node.children
        per_cell: float = max(1, len(node.children) - 1)
        if isinstance(node, Atom | Apply):
            plain = all(isinstance(term, Var | Constant) for term in node.arguments)
            sliced = plain and (len(axes) > 1 or axes[0].kind in ("sort", "slice"))
            per_cell = SEARCHED if not context.table_cells(node.symbol) else 1 if sliced else GATHERED
        if node.crisp:
            per_cell *= NUMBERS if isinstance(node, Term | Compare) else CRISP
        own += expected(axes) * per_cell
    return Work(own, nested)


def _quantifier(context: Context, node: Node, outer: Sequence[Axis]) -> float:
    variables = node.variables  # type: ignore[attr-defined]
    if joins_outward(context, node):
        return ROWS_PER_MEMBER * max([expected(outer), *(context.bound(v.sort) for v in variables)])
    whole = contracts(context, node) and len(outer) > 1
    return 4 * expected(outer) * min(context.tuples(variables), 1e100) / (MATMUL_SPEEDUP if whole else 1)


def joins_outward(context: Context, node: Node) -> bool:
    """A join or a grouping can only bind an outer variable that still runs over its whole sort."""
    guard = context.normalizer.conjuncts(*summands(node)[0]) if isinstance(node, Total) else ()
    return any(
        context.is_sparse(conjunct) or (isinstance(conjunct, Compare) and conjunct.operator == "==")
        for conjunct in getattr(node, "conjuncts", guard) + getattr(node, "support", ())
    )


def contracts(context: Context, node: Node) -> bool:
    """Whether it is likely a matrix product, which is cheap only over whole outer axes."""
    if not isinstance(node, Aggregate) or not context.normalizer.splits[node.aggregation.kind]:
        return False
    pieces = (*node.conjuncts, *node.support, *and_operands(node.body))
    return len(node.free) > 1 and not any(node.free < piece.free for piece in pieces)


def width(context: Context, frame: Frame, node: Node) -> int:
    """Cells per tuple: more than 1 where a vector is built for each, or the operands of a run."""
    axes = frame.axes(node)
    return _operand_cells(context, node) + max(
        (
            max(context.forms[n.symbol].width for n in context.inside(part) if isinstance(n, Apply))
            for part in context.inside(node)
            if isinstance(part, Term)
            and type_of(part) is Numeric.VECTOR
            and part.free <= node.free
            and frame.axes(part) == axes
        ),
        default=1,
    )


def _operand_cells(context: Context, node: Node) -> int:
    runs = [part for part in context.inside(node) if isinstance(part, Run)]
    own = {variable for run in runs for variable in run.variables}
    return RUN_WEIGHT * sum(context.tuples({*run.variables, *(run.free & own)}) for run in runs)


def tensors(context: Context, frame: Frame, nodes: Sequence[Node], more: int = 0) -> Tensors:
    """Those that the nodes make over all their axes."""
    parts = (part for node in nodes for part in context.inside(node))
    count = sum(
        max(1, len(p.children) - 1) for p in parts if not isinstance(p, Var | Constant | Atom | Apply)
    )
    widest = max((width(context, frame, node) for node in nodes), default=0)
    return Tensors(frame.axes(*nodes), 2 + more + count + widest, nodes)


def is_mapped(context: Context, cells: int) -> bool:
    return context.situation.on_cpu and cells >= context.costs.cpu_mapped


def chunk_size(context: Context, weight: int) -> int:
    return max(1, min(context.chunk_cells, context.situation.memory // (2 * weight * BYTES_PER_CELL)))


def fits(context: Context, built: Tensors) -> bool:
    """Whether they may be built whole."""
    (axes, weight, nodes), costs = built, context.costs
    cells = most(axes)
    if cells <= chunk_size(context, weight):
        return True
    if len(axes) == 1 and axes[0].kind == "join" and weight < 64:
        return True  # a join comes in slices of its own
    symbols = {
        part.symbol for node in nodes for part in context.inside(node) if isinstance(part, Atom | Apply)
    }
    like_its_tables = cells <= costs.table_share * max(map(context.table_cells, symbols), default=0)
    floats = not all(node.crisp for node in nodes)
    if like_its_tables and weight < (FEW_TENSORS if floats and is_mapped(context, cells) else 64):
        return True
    if (
        context.situation.on_cpu
        and cells > costs.cpu_whole
        and context.situation.waiting is not Waiting.TRACED
    ):
        return False
    return context.spent + cells * weight * BYTES_PER_CELL <= context.situation.memory


def spend(context: Context, built: Tensors) -> None:
    context.largest = max(context.largest, most(built.axes))
    if not all(node.crisp for node in built.nodes) and all(a.kind in ("sort", "rows") for a in built.axes):
        context.spent += most(built.axes) * built.weight * BYTES_PER_CELL
