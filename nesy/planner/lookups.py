"""Reading tables: functions, relations, and predicates in either polarity and either space."""

from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Constant, Term, Var
from nesy.planner.code import quoted
from nesy.planner.context import Context
from nesy.planner.frames import Branch, Chunk, Frame, Value, expected, most, ordered
from nesy.planner.situation import holds_floats

# By encoding: the truth, its complement, and their logarithms.
LITERALS = {
    "truth": ("{0}", "1 - {0}", "log({0}, {1}.dtype)", "log(1 - {0})"),
    "sigmoid": ("sigmoid({0})", "sigmoid(-{0})", "logsigmoid({0})", "logsigmoid(-{0})"),
    "log_truth": ("{0}.exp()", "-{0}.expm1()", "{0}", "log(-{0}.expm1(), {1}.dtype)"),
    "softmax": (
        "{0}.softmax(-1)",
        "softmax_complement({0})",
        "{0}.log_softmax(-1)",
        "log_softmax_complement({0})",
    ),
}
GIVEN_AS = {"sigmoid": "_logits", "softmax": "_logits", "log_truth": "_logs"}  # ends the table's name
SLICE_SHARE = 16  # a slice that reads one cell in so many repays transforming the whole table


def ready_name(symbol: Symbol, negated: bool, gradient: bool) -> str:
    """An exported plan is given each literal, whatever the grounding that it came from."""
    if not gradient:
        return f"truth of {symbol.name}"
    return f"not {symbol.name}" if negated else symbol.name


def as_tensor(value: Value, frame: Frame) -> Value:
    return frame.let(f"scalar({value.code}, device)", "number") if value.number else value


def position(context: Context, term: Term, sort: Sort, frame: Frame) -> Value:
    """Where along its sort a member stands."""
    if isinstance(term, Constant):
        return Value(str(int(term.value) - sort.low), number=True)
    if isinstance(term, Var) and frame.axis[term].kind == "sort":
        axis = frame.axis[term]
        return Value(
            context.root.block.let(f"torch.arange({axis.size}, device=device)", term.name),
            (axis,),
            counts_up=True,
        )
    member = context.value(term, frame)
    if member.number:
        return Value(f"{member.code} - {sort.low}" if sort.low else member.code, number=True)
    return frame.pointwise(f"{{}} - {sort.low}", "position", member) if sort.low else member


def positions(context: Context, node: Atom | Apply, frame: Frame) -> list[Value]:
    pairs = zip(node.arguments, node.symbol.sorts, strict=True)
    return [position(context, term, sort, frame) for term, sort in pairs]


def _raw(context: Context, symbol: Symbol, gradient: bool) -> str:
    text = context.table(symbol) + (".values" if context.forms[symbol].keyed else "")
    floats = holds_floats(symbol)
    if floats and not gradient:
        text += ".detach()"
    return context.root.block.let(text, symbol.name, gradient=floats and gradient)


def _search(frame: Frame, tuples: str, method: str, keys: list[Value], hint: str) -> Value:
    holes = ", ".join("{}" for _ in keys)
    table = frame.block.let(tuples, hint, gradient=False)
    return frame.pointwise(f"{table}.{method}({holes})", hint, *(as_tensor(key, frame) for key in keys))


def _at_constants(context: Context, table: str, symbol: Symbol, places: list[Value], frame: Frame) -> str:
    """Backward fills a table of zeros for each slice, but only one for all the slices of an `unbind`."""
    constant = [dim for dim, place in enumerate(places) if place.number]
    if not constant:
        return table
    whole = frame.block is context.root.block and not context.forms[symbol].keyed
    if len(constant) == 1 and whole and table in context.code.with_gradient:
        dim = constant[0]
        used, members = context.constants[symbol, dim], context.bound(symbol.sorts[dim])
        small = context.costs.small
        # Each slice would cost a table or a call; `unbind` costs an eighth of a call per member.
        if used > 2 and used * max(context.table_cells(symbol), small) > members * small / 8:
            slices = frame.block.let(f"{table}.unbind({dim})", "slices", named=True, gradient=False)
            return frame.block.let(f"{slices}[{places[dim].code}]", context.code.stem(table), gradient=True)
    index = ", ".join(place.code if place.number else ":" for place in places)
    return frame.block.let(f"{table}[{index}]", context.code.stem(table))


def _is_cut_up(context: Context, node: Atom | Apply, frame: Frame) -> bool:
    """A chunk reads its slice of a large table. A gather from the whole would fill a whole gradient."""
    if not (isinstance(frame, Chunk | Branch) and frame.parent) or frame.outside_chunks() is frame:
        return False
    return context.table_cells(node.symbol) > context.chunk_cells and context.is_leaf(node, frame.parent)


def lookup(context: Context, table: str, node: Atom | Apply, frame: Frame) -> Value:
    """A view of the table where the arguments are variables and constants, otherwise a gather."""
    symbol, hint = node.symbol, context.code.stem(table)
    if frame.parent and _is_cut_up(context, node, frame):
        return frame.pull(lookup(context, table, node, frame.parent), hint)
    places = positions(context, node, frame)
    if keyed := context.forms[symbol].keyed:
        places[:keyed] = [_search(frame, context.table(symbol) + ".tuples", "find", places[:keyed], "row")]
    empty = not all(context.sizes[sort] for sort in symbol.sorts)
    spanned = [axis for place in places for axis in place.axes]
    whole = [place.counts_up and spanned.count(place.axes[0]) == 1 and not empty for place in places]
    if empty:
        table = frame.block.let(f"never_empty({table})", symbol.name)
    table = _at_constants(context, table, symbol, places, frame)
    dims = [(place, is_whole) for place, is_whole in zip(places, whole, strict=True) if not place.number]
    picked = [dim for dim, (_, is_whole) in enumerate(dims) if not is_whole]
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
            text = "shrink({}, {}, {})" if index.ascending and not empty else "{}.index_select({}, {})"
            table = frame.block.let(text.format(table, dim, index.code), hint)
        return Value(table, tuple(place.axes[0] for place, _ in dims))
    if picked != list(range(len(picked))):
        table += f".movedim({tuple(picked)}, {tuple(range(len(picked)))})"
    axes = ordered(axis for index in indices for axis in index.axes)
    arguments = ", ".join(frame.broadcast(index, axes) for index in indices)
    return frame.let(f"pick({table}, {arguments})", hint, (*axes, *kept))


def _one_per_row(context: Context, node: Atom, frame: Frame) -> Value | None:
    """The last argument's position, if the atom reads one cell of each row, as `p(x, label(x))` does."""
    *rows, column = positions(context, node, frame)
    regular = not context.forms[node.symbol].keyed and context.sizes[node.symbol.sorts[-1]]
    whole_rows = rows and all(row.counts_up for row in rows)
    return column if regular and whole_rows and column.axes == tuple(row.axes[0] for row in rows) else None


def function(context: Context, node: Apply, frame: Frame) -> Value:
    return lookup(context, _raw(context, node.symbol, context.term_gradients), node, frame)


def relation(context: Context, node: Atom, frame: Frame) -> Value:
    if context.is_sparse(node):
        return _search(
            frame, context.table(node.symbol), "holds", positions(context, node, frame), node.symbol.name
        )
    return lookup(context, _raw(context, node.symbol, False), node, frame)


def literal(
    context: Context, node: Atom, frame: Frame, *, negated: bool, logarithm: bool, gradient: bool = True
) -> Value:
    """Transforms the table or what is read from it, whichever is smaller."""
    symbol, root = node.symbol, frame.outside_chunks().block
    encoding = context.forms[symbol].encoding
    if encoding == "ready":
        name = ready_name(symbol, negated, gradient)
        return lookup(
            context, root.let(f"tables[{quoted(name)}]", name, named=True, gradient=gradient), node, frame
        )
    raw = _raw(context, symbol, gradient)
    cells = context.table_cells(symbol)
    given = symbol.name + GIVEN_AS.get(encoding, "")
    # A comparison sees a truth in the type that it was given in: widened, 0.3 would exceed 0.3.
    table = root.let(f"in_type({raw}, dtype)" if gradient else f"at_least_single({raw})", given)
    context.largest = max(context.largest, cells or context.costs.precise + 1)
    hint = ("log_" if logarithm else "") + ("not_" if negated else "") + symbol.name
    text = LITERALS[encoding][2 * logarithm + negated]
    if encoding == "softmax" and negated:
        table = root.let(
            LITERALS[encoding][2 * logarithm].format(table), hint.replace("not_", ""), named=True
        )
        if not logarithm and (column := _one_per_row(context, node, frame)):
            return frame.let(f"softmax_rest({table}, {column.code})", hint, column.axes)
    axes = frame.axes(node)
    sliced = all(isinstance(argument, Var | Constant) for argument in node.arguments)
    repaid = SLICE_SHARE * most(axes) if sliced and all(a.kind == "sort" for a in axes) else expected(axes)
    if encoding == "softmax" or cells <= max(context.costs.small, repaid):
        return lookup(context, root.let(text.format(table, raw), hint, named=True), node, frame)
    read = lookup(context, table, node, frame)
    return frame.let(text.format(read.code, raw), hint, read.axes)
