"""Reading tables: functions, relations, and predicates in either polarity and either space."""

from collections.abc import Callable, Sequence

from nesy.kernels.basics import in_type
from nesy.kernels.indexing import never_empty, pick, select, shrink
from nesy.kernels.literals import (
    both_sigmoids,
    complement_of_logs,
    log,
    log_one_minus,
    log_one_minus_exp,
    log_sigmoid,
    log_softmax_complement,
    sigmoid,
    softmax_complement,
    softmax_rest,
)
from nesy.kernels.numbers import at_least_single
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Constant, Node, Not, Term, Var
from nesy.normal.tables import Stack
from nesy.planner.axes import Value, expected, most, ordered, pointwise
from nesy.planner.context import Context
from nesy.planner.frames import Branch, Chunk, Frame, counting_up
from nesy.planner.ops import ALL, DTYPE, TABLES, Op, build, call
from nesy.planner.situation import holds_floats

Transform = Callable[[Op, Op], Op]  # of cells, and of the table as it was given

# By encoding: the truth, its complement, and their logarithms. A softmax's complements start from those.
LITERALS: dict[str, tuple[Transform, ...]] = {
    "truth": (
        lambda x, _: x,
        lambda x, _: 1 - x,
        lambda x, given: call(log, x, given.dtype),
        lambda x, _: call(log_one_minus, x),
    ),
    "sigmoid": (
        lambda x, _: call(sigmoid, x),
        lambda x, _: call(sigmoid, -x),
        lambda x, _: call(log_sigmoid, x),
        lambda x, _: call(log_sigmoid, -x),
    ),
    "log_truth": (
        lambda x, _: x.exp(),
        lambda x, _: call(complement_of_logs, x),
        lambda x, _: x,
        lambda x, given: call(log_one_minus_exp, x, given.dtype),
    ),
    "softmax": (
        lambda x, _: x.softmax(-1),
        lambda x, _: call(softmax_complement, x),
        lambda x, _: x.log_softmax(-1),
        lambda x, _: call(log_softmax_complement, x),
    ),
}
BOTH_SIGMOIDS: tuple[Transform, ...] = (
    lambda x, _: call(both_sigmoids, x).named("both")[0],
    lambda x, _: call(both_sigmoids, x).named("both")[1],
)
GIVEN_AS = {"sigmoid": "_logits", "softmax": "_logits", "log_truth": "_logs"}  # ends the table's name
SLICE_SHARE = 16  # a slice that reads one cell in so many repays transforming the whole table


def ready_name(symbol: Symbol, negated: bool, as_term: bool) -> str:
    """An exported plan is given each literal, whatever the grounding that it came from."""
    return f"truth of {symbol.name}" if as_term else "not " * negated + symbol.name


def shifted(value: Value, by: int, hint: str) -> Value:
    if not by:
        return value
    return Value(build("+" if by > 0 else "-", value.op, abs(by)).named(hint), value.axes, value.number)


def position(context: Context, term: Term, sort: Sort, frame: Frame) -> Value:
    """Where along its sort a member stands."""
    if isinstance(term, Constant):
        return Value(int(term.value) - sort.low, number=True)
    if isinstance(term, Var) and frame.axis[term].kind == "sort":
        return Value(counting_up(frame.axis[term]), (frame.axis[term],), counts_up=True)
    return shifted(context.value(term, frame), -sort.low, "position")


def positions(context: Context, node: Atom | Apply, frame: Frame) -> list[Value]:
    pairs = zip(node.arguments, node.symbol.sorts, strict=True)
    return [position(context, term, sort, frame) for term, sort in pairs]


def _raw(context: Context, symbol: Symbol, gradient: bool) -> Op:
    table = context.table(symbol).values if context.forms[symbol].keyed else context.table(symbol)
    return (table.detach() if holds_floats(symbol) and not gradient else table).named(symbol.name)


def _at_constants(context: Context, table: Op, symbol: Symbol, places: list[Value]) -> Op:
    """Backward fills a table of zeros for each slice, but only one for all the slices of an `unbind`."""
    constant = [dim for dim, place in enumerate(places) if place.number]
    if not constant:
        return table
    if len(constant) == 1 and symbol.kind == "pred" and not context.forms[symbol].keyed:
        dim, small = constant[0], context.costs.small
        used, members = context.constants[symbol, dim], context.bound(symbol.sorts[dim])
        # Each slice would cost a table or a call; `unbind` costs an eighth of a call per member.
        if used > 2 and used * max(context.table_cells(symbol), small) > members * small / 8:
            return table.unbind(dim).named("slices", True)[places[dim].op].named(table.hint)
    return table[tuple(place.op if place.number else ALL for place in places)].named(table.hint)


def _is_cut_up(context: Context, node: Atom | Apply, frame: Frame) -> bool:
    """A chunk reads its slice of a large table. A gather from the whole would fill a whole gradient."""
    if not (isinstance(frame, Chunk | Branch) and frame.parent and frame.inside(Chunk)):
        return False
    return context.table_cells(node.symbol) > context.chunk_cells and context.is_leaf(node, frame.parent)


def lookup(context: Context, table: Op, node: Atom | Apply, frame: Frame) -> Value:
    """A view of the table where the arguments are variables and constants, otherwise a gather."""
    symbol, hint = node.symbol, table.hint
    if frame.parent and _is_cut_up(context, node, frame):
        return frame.pull(lookup(context, table, node, frame.parent))
    places = positions(context, node, frame)
    if keyed := context.forms[symbol].keyed:
        keys = (place.tensor for place in places[:keyed])
        places[:keyed] = [pointwise(context.table(symbol).tuples.find, "row", *keys)]
    empty = not all(context.sizes[sort] for sort in symbol.sorts)
    spanned = [axis for place in places for axis in place.axes]
    whole = [place.counts_up and spanned.count(place.axes[0]) == 1 and not empty for place in places]
    table = _at_constants(context, call(never_empty, table).named(hint) if empty else table, symbol, places)
    dims = [(place, is_whole) for place, is_whole in zip(places, whole, strict=True) if not place.number]
    picked = tuple(dim for dim, (_, is_whole) in enumerate(dims) if not is_whole)
    kept = [place.axes[0] for place, is_whole in dims if is_whole]
    if not picked:
        return Value(table, tuple(kept))
    indices = [dims[dim][0] for dim in picked]
    separate = all(len(index.axes) == 1 and spanned.count(index.axes[0]) == 1 for index in indices)
    if len(indices) == len(indices[0].axes) == 1 or (
        separate and 0 < context.table_cells(symbol) <= most(spanned)
    ):
        for dim in sorted(picked, key=lambda dim: dims[dim][0].axes[0].expected):
            index = dims[dim][0]
            kernel = shrink if index.ascending and not empty else select
            table = call(kernel, table, dim, index.op).named(hint)
        return Value(table, tuple(place.axes[0] for place, _ in dims))
    if picked != (leading := tuple(range(len(picked)))):
        table = table.movedim(picked, leading)
    axes = ordered(axis for index in indices for axis in index.axes)
    return Value(call(pick, table, *(index.broadcast(axes) for index in indices)).named(hint), (*axes, *kept))


def _one_per_row(context: Context, node: Atom, frame: Frame) -> Value | None:
    """The last argument's position, if the atom reads one cell of each row, as `p(x, label(x))` does."""
    *rows, column = positions(context, node, frame)
    regular = not context.forms[node.symbol].keyed and context.sizes[node.symbol.sorts[-1]]
    whole_rows = rows and all(row.counts_up for row in rows)
    return column if regular and whole_rows and column.axes == tuple(row.axes[0] for row in rows) else None


def in_both_signs(parts: Sequence[Node]) -> set[Atom | Symbol]:
    """The atoms, and the preds, whose truths and falsities are both needed."""
    signs: tuple[set[Atom | Symbol], ...] = set(), set()
    for part in parts:
        for child in () if part.crisp else part.children:
            if isinstance(child, Atom):
                signs[isinstance(part, Not)].update((child, child.symbol))
    return signs[0] & signs[1]


def function(context: Context, node: Apply, frame: Frame) -> Value:
    return lookup(context, _raw(context, node.symbol, context.term_gradients), node, frame)


def relation(context: Context, node: Atom, frame: Frame) -> Value:
    if context.is_sparse(node):
        keys = (place.tensor for place in positions(context, node, frame))
        return pointwise(context.table(node.symbol).holds, node.symbol.name, *keys)
    return lookup(context, _raw(context, node.symbol, False), node, frame)


def literal(
    context: Context,
    node: Atom,
    frame: Frame,
    *,
    negated: bool,
    logarithm: bool,
    as_term: bool = False,
    then: Callable[[Op], Op] = lambda cells: cells,
) -> Value:
    """Transforms the table or what is read from it, whichever is smaller."""
    symbol, encoding = node.symbol, context.forms[node.symbol].encoding
    if isinstance(symbol, Stack):  # it holds values already
        read = lookup(context, context.table(symbol), node, frame)
        return Value(then((1 - read.op).named("complement") if negated else read.op), read.axes)
    if encoding == "ready":
        name = ready_name(symbol, negated, as_term)
        return lookup(context, then(TABLES[name].named(name, True)), node, frame)
    raw, cells = _raw(context, symbol, context.term_gradients or not as_term), context.table_cells(symbol)
    # A comparison sees a truth in the type that it was given in: widened, 0.3 would exceed 0.3.
    table = call(at_least_single, raw) if as_term else call(in_type, raw, DTYPE)
    table.named(symbol.name + GIVEN_AS.get(encoding, ""))
    context.largest = max(context.largest, cells or context.costs.precise + 1)
    space = "log_" if logarithm else ""
    hint, transform = space + "not_" * negated + symbol.name, LITERALS[encoding][2 * logarithm + negated]
    if encoding == "softmax" and negated:
        table = LITERALS[encoding][2 * logarithm](table, raw).named(space + symbol.name, True)
        if not logarithm and (column := _one_per_row(context, node, frame)):
            return Value(call(softmax_rest, table, column.op).named(hint), column.axes)
    axes = frame.axes(node)
    sliced = all(isinstance(argument, Var | Constant) for argument in node.arguments)
    repaid = SLICE_SHARE * most(axes) if sliced and all(a.kind == "sort" for a in axes) else expected(axes)
    whole = encoding == "softmax" or cells <= max(context.costs.small, repaid)
    if encoding == "sigmoid" and not logarithm and (symbol if whole else node) in context.both_signs:
        transform = BOTH_SIGMOIDS[negated]
    if whole:
        return lookup(context, then(transform(table, raw).named(hint, True)), node, frame)
    read = lookup(context, table, node, frame)
    return Value(then(transform(read.op, raw).named(hint)), read.axes)
