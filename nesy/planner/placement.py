"""In which frame a node is computed: the outermost one where that is no more work."""

from nesy.logic.tree import Atom, Node, Not, Var
from nesy.planner.axes import expected, most
from nesy.planner.context import Context
from nesy.planner.costs import BYTES_PER_CELL, MATMUL_SPEEDUP, is_mapped, joins_outward, width
from nesy.planner.frames import Branch, Chunk, Frame


def better_outside(context: Context, node: Node, frame: Frame, parent: Frame) -> bool:
    if isinstance(frame, Branch):
        both_arms = context.is_leaf(node, frame) and not frame.masked.issubset(frame.axes(node))
        return isinstance(node, Var) or node in parent.values or both_arms
    if not frame.changes(node):
        return True
    if type(frame) is Frame:
        return False
    if isinstance(node, Var) or node in parent.values:
        return True
    outer, leaf = parent.axes(node), context.is_leaf(node, parent)
    roomy = context.situation.memory // (16 * BYTES_PER_CELL)
    cells = min(most(outer), context.tuples(node.free)) if joins_outward(context, node) else most(outer)
    if not leaf and cells * width(context, parent, node) > roomy:
        return False
    if isinstance(frame, Chunk):
        if _is_streamed(context, node.operand if isinstance(node, Not) else node, frame, parent):
            return False
        return len(outer) < len(frame.slices) or leaf or most(outer) <= context.chunk_cells
    inner = expected(frame.axes(node)) * max(1, width(context, frame, node) / MATMUL_SPEEDUP)
    return expected(outer) <= (2 if leaf else 1) * inner or joins_outward(context, node)


def _is_streamed(context: Context, node: Node, chunk: Chunk, parent: Frame) -> bool:
    """Whether it is a pred whose table is so large that it is best transformed a slice at a time."""
    return (
        isinstance(node, Atom)
        and not node.crisp
        and context.forms[node.symbol].encoding not in ("softmax", "ready")
        and is_mapped(context, most(parent.axes(node)))
        and context.is_leaf(node, parent)
        and set(chunk.slices.values()) <= set(chunk.axes(node))  # or chunks would repeat the work
    )
