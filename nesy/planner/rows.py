"""Listing the tuples that a guard admits, for the networks that are to see only those."""

from nesy.logic.symbols import Numeric
from nesy.logic.tree import Formula, substitute, type_of
from nesy.planner import joining, lookups
from nesy.planner.code import listed
from nesy.planner.context import Context
from nesy.planner.equations import solution
from nesy.planner.frames import Frame
from nesy.planner.gathering import admitted_rows, conjuncts_over
from nesy.planner.nodes import Rows, Some, all_of

MASK_CELLS_PER_ROW = 8  # a mask may be this many times the longest list of rows


def _solved(context: Context, node: Rows) -> Rows:
    for conjunct in node.conjuncts:
        if found := solution(conjunct, node.variables, context.situation.fractional):
            variable, value, in_sort = found
            conjuncts = tuple(substitute(c, {variable: value}) for c in node.conjuncts if c is not conjunct)
            terms = tuple(substitute(term, {variable: value}) for term in node.terms)
            widens = any(len(new.free) > len(old.free) for new, old in zip(terms, node.terms, strict=True))
            if not widens and len(value.free) < 2:
                variables = tuple(other for other in node.variables if other is not variable)
                return _solved(context, Rows(variables, conjuncts + in_sort, terms))
    return node


def _joined(
    context: Context, frame: Frame, conjuncts: tuple[Formula, ...]
) -> tuple[Frame, tuple[Formula, ...]]:
    while atom := joining.joinable(context, frame, conjuncts):
        rest = tuple(conjunct for conjunct in conjuncts if conjunct is not atom)
        if rewritten := joining.entangled(atom, frame):
            frame, conjuncts = context.bind(frame, rewritten[0]), rewritten[1] + rest
        else:
            frame, complete = joining.joined(context, frame, atom)
            conjuncts = rest if complete else conjuncts
    return frame, conjuncts


def rows(context: Context, node: Rows) -> str:
    """Source for the columns. Variables that no term needs are only asked to exist."""
    node = _solved(context, node)
    kept = frozenset().union(*(term.free for term in node.terms))
    if len(kept) > 1:  # a mask over these could be far larger than the join
        joins = [conjunct.free for conjunct in node.conjuncts if context.is_sparse(conjunct)]
        while linked := [free for free in joins if free & kept and free - kept]:
            kept = kept.union(*linked)
    conjuncts = tuple(conjunct for conjunct in node.conjuncts if conjunct.free <= kept)
    if hidden := tuple(variable for variable in node.variables if variable not in kept):
        conjuncts += (Some(hidden, tuple(c for c in node.conjuncts if c not in conjuncts)),)
    frame = context.bind(context.root, tuple(variable for variable in node.variables if variable in kept))
    frame, conjuncts = _joined(context, frame, conjuncts)
    for axis in frame.axes(*conjuncts):
        if own := conjuncts_over(frame, conjuncts, [axis]):
            context.refuse_above(frame, [axis], context.most_rows * MASK_CELLS_PER_ROW)
            mask = context.value(all_of(own), frame)
            frame = admitted_rows(frame, frame.let(frame.expanded(mask, [axis]), "mask", [axis]))
            conjuncts = tuple(conjunct for conjunct in conjuncts if conjunct not in own)
    axes = frame.axes(*conjuncts, *node.terms)
    context.refuse_above(frame, axes, context.most_rows * (MASK_CELLS_PER_ROW if conjuncts else 1))
    chosen = ""
    if conjuncts and axes:
        mask = frame.let(frame.expanded(context.value(all_of(conjuncts), frame), axes), "mask", axes)
        frame = admitted_rows(frame, mask)
        axes = (frame.rows,)
    elif len(axes) > 1:
        frame = joining.flattened(frame, axes)
        axes = (frame.rows,)
    elif not axes:
        chosen = f"[{context.value(all_of(conjuncts), frame).code}]"  # a 0-d mask gives one row or none
    columns = (
        frame.expanded(
            lookups.as_tensor(context.value(term, frame), frame), axes, type_of(term) is Numeric.VECTOR
        )
        for term in node.terms
    )
    return listed(column + chosen for column in columns)
