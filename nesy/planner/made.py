"""The tables that a plan makes itself: columns of constants, piles of tables and stacks of formulas."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from nesy.kernels.lasting import lasting
from nesy.kernels.runs import end_to_end
from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import Apply, Atom, Formula, Node, Var, walk
from nesy.normal.nodes import Output, Tabulated
from nesy.normal.tables import Column, Pile, Stack
from nesy.planner.connectives import truth_of
from nesy.planner.context import Context
from nesy.planner.costs import work
from nesy.planner.ops import DEVICE, DTYPE, Op, call
from nesy.planner.plan import Rule, Section, Step
from nesy.planner.situation import Form


def parts_of(roots: Iterable[Node]) -> list[Node]:
    """Every node under `roots`, after those in the stacks that they read."""
    parts = list(walk(*roots))
    stacks = dict.fromkeys(p.symbol for p in parts if isinstance(p, Atom) and isinstance(p.symbol, Stack))
    stacked = [each for stack in stacks for each in stack.parts if isinstance(each, Tabulated)]
    return parts_of(stacked) + parts if stacked else parts


def declare(context: Context, parts: Iterable[Node]) -> None:
    """Adds the sizes and forms that the situation cannot know."""
    for part in parts:
        if isinstance(part, Var) and part.sort.members is not None:
            context.sizes[part.sort] = len(part.sort.members)
        if not isinstance(part, Atom | Apply) or (symbol := part.symbol) in context.forms:
            continue
        if isinstance(symbol, Pile):
            context.forms[symbol] = context.forms[symbol.members[0]]
            context.sizes[symbol.sorts[0]] = len(symbol.members)
        elif isinstance(symbol, Stack):
            context.forms[symbol] = Form("mask" if symbol.kind == "rel" else "values")
            tables = [each for each in symbol.parts if isinstance(each, Tabulated)]
            heights = (context.tuples(_rows(symbol, table)) for table in tables)
            context.sizes[symbol.sorts[0]] = sum(heights) + len(symbol.parts) - len(tables)
        elif isinstance(symbol, Column):
            context.forms[symbol] = Form("values")


def _rows(stack: Stack, part: Tabulated) -> tuple[Var, ...]:
    return part.variables[: len(part.variables) + 1 - len(stack.sorts)]


def _constants(values: Sequence[float], shape: Sequence[int], dtype: torch.dtype, hint: str) -> Op:
    with lasting():  # backward keeps it
        tensor = torch.tensor(values, dtype=dtype, device="cpu").view(*shape)
    return Op("global", tensor).named(hint).to(DEVICE).named(hint)


def table(context: Context, symbol: Symbol) -> Op:
    if isinstance(symbol, Column):
        dtype = torch.float64 if symbol.result is Numeric.REAL else torch.int64
        return _constants(symbol.values, [*map(context.bound, symbol.sorts)], dtype, symbol.name)
    cells = context.table_cells(symbol)
    if isinstance(symbol, Pile):
        context.steps.append(
            Step(Rule.BATCH, f"{len(symbol.members):,} {symbol.name} in one table", cells, cells)
        )
        return call(torch.stack, [*map(context.table, symbol.members)]).named(symbol.name, True)
    assert isinstance(symbol, Stack)
    tables = [part for part in symbol.parts if isinstance(part, Tabulated)]
    cost = sum(work(context, context.bind(context.root, t.variables), [t.node]).own for t in tables)
    text = f"{context.bound(symbol.sorts[0]):,} {symbol.name} in one table"
    context.steps.append(Step(Rule.BATCH, text, cost + cells, cells))
    return call(torch.cat, [_part(context, symbol, part) for part in symbol.parts]).named(symbol.name, True)


def _part(context: Context, stack: Stack, part: Tabulated | float) -> Op:
    crisp = stack.kind == "rel"
    if not isinstance(part, Tabulated):
        shape = (1, *map(context.size, stack.sorts[1:]))
        return call(torch.full, shape, part, dtype=torch.bool if crisp else DTYPE, device=DEVICE).named(
            "padding"
        )
    frame, rows = context.bind(context.root, part.variables), len(_rows(stack, part))
    formula: Any = part.node
    value = context.value(formula, frame) if crisp else truth_of(context, formula, frame)
    op = value.expanded([frame.axis[variable] for variable in part.variables])
    return (op if rows == 1 else op.flatten(0, rows - 1) if rows else op[None]).named(op.hint)


def joined(context: Context, outputs: Sequence[Output], sections: Sequence[Section]) -> Op:
    """The values of formulas and of their families as one vector, in the order of their members."""
    crisp = [output.node.crisp for output in outputs]
    parts: tuple[list[Op], list[Op]] = [], []
    members: tuple[list[int], list[int]] = [], []
    for output, section, is_crisp in zip(outputs, sections, crisp, strict=True):
        op, is_vector = section.result, not isinstance(output.node, Formula)
        if is_crisp and not all(crisp):
            op = op.to(DTYPE).log() if context.normalizer.logarithmic else op.to(DTYPE)
        parts[is_vector].append(op)
        members[is_vector].extend(output.members)
    values, order = call(end_to_end, *parts).named("values"), members[0] + members[1]
    if order == sorted(order):
        return values
    places = sorted(range(len(order)), key=order.__getitem__)
    return values.index_select(0, _constants(places, [len(order)], torch.int64, "order"))
