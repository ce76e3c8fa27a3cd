"""One atom for many literals: it reads a stack of them, at positions that a column lists."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from nesy.batching.literals import Literal
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Atom, Cast, Constant, Formula, Term, Var, fresh
from nesy.normal.nodes import Tabulated
from nesy.normal.tables import Pile, Stack, column, counter
from nesy.planner.situation import Situation

WHOLE_SHARE = 4  # reading one row in so many repays stacking the whole table
Cell = tuple[int, ...]  # the constant arguments of an atom


def new_stack(crisp: bool, variables: Sequence[Var]) -> Stack:
    name = "conditions" if crisp else "literals"
    return Stack("rel" if crisp else "pred", name, (Sort(name), *(v.sort for v in variables)))


def stack_atom(stack: Stack, rows: Sequence[int], index: tuple[Var, ...], free: Sequence[Var]) -> Atom:
    return Atom(stack, (column("rows", rows, Constant(0, stack.arguments[0]), index), *free))


class Stacker:
    """All literals over the same sorts share a stack, so that each table is transformed once."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._stacks: dict[Hashable, Stack] = {}
        self._heights: dict[Stack, int] = defaultdict(int)
        self._starts: dict[Hashable, int] = {}  # of whole tables and of padding, in their stack
        self._piles: dict[Symbol, tuple[Pile, int]] = {}
        alike = defaultdict(list)
        for symbol, form in situation.forms.items():
            if symbol.kind != "func" and not form.keyed and form.encoding not in ("tuples", "ready"):
                alike[symbol.kind, symbol.arguments, form].append(symbol)
        for (kind, sorts, _), symbols in alike.items():
            if len(symbols) > 1 and self._cells(symbols[0].sorts) <= situation.costs.batched:
                which = Sort(kind.capitalize(), range(len(symbols)))
                pile = Pile(kind, f"{kind}s", (which, *sorts), members=tuple(symbols))
                self._piles |= {symbol: (pile, at) for at, symbol in enumerate(symbols)}

    def _cells(self, sorts: Sequence[Sort]) -> int:
        return math.prod(self._situation.sizes[sort] for sort in sorts)

    def __call__(self, literals: Sequence[Literal | None], index: tuple[Var, ...], pad: float) -> Formula:
        """A formula that is each of the literals in turn, over the first one's variables. None is `pad`."""
        first = literals[0]
        assert first
        distinct = {literal.node: literal for literal in literals if literal}
        piles = self._piles if len({literal.atom.symbol for literal in distinct.values()}) > 1 else {}
        blocks: dict[tuple[Symbol, Hashable], dict[Any, Cell]] = defaultdict(dict)
        for node, literal in distinct.items():
            symbol, *at = piles.get(literal.atom.symbol) or (literal.atom.symbol,)
            blocks[symbol, literal.pattern][node] = (*at, *literal.members)
        if len(blocks) == 1 and all(literals):
            (((symbol, _), cells),) = blocks.items()
            return _listed(first, symbol, [cells[each.node] for each in literals if each], index)
        key = first.node.crisp, *(variable.sort for variable in first.free)
        stack = self._stacks.setdefault(key, new_stack(first.node.crisp, first.free))
        rows: dict[Any, int] = {}
        for (symbol, _), cells in blocks.items():
            rows |= self._rows(stack, distinct[next(iter(cells))], symbol, cells)
        blank = -1 if all(literals) else self._start(stack, (stack, pad), pad, 1)
        return stack_atom(stack, [rows[each.node] if each else blank for each in literals], index, first.free)

    def _start(self, stack: Stack, key: Hashable, part: Tabulated | float, height: int) -> int:
        if key not in self._starts:
            self._starts[key] = self._heights[stack]
            self._heights[stack] += height
            stack.parts.append(part)
        return self._starts[key]

    def _rows(self, stack: Stack, like: Literal, symbol: Symbol, cells: dict[Any, Cell]) -> dict[Any, int]:
        """Where the stack has these literals, which differ only in their cells."""
        given = _constants(like, symbol)
        key, types = (symbol, like.pattern), (term.type for term in given if isinstance(term, Constant))
        sorts = [each for each in types if isinstance(each, Sort) and each.members is not None]
        sizes = [len(sort.members or ()) for sort in sorts]
        height, small = math.prod(sizes), self._situation.costs.small
        repaid = height <= WHOLE_SHARE * len(cells) or height * self._cells(stack.sorts[1:]) <= small
        keyed = not isinstance(symbol, Pile) and self._situation.forms[symbol].keyed
        if len(sorts) < len(given) or keyed or not (repaid or key in self._starts):
            row = counter("row", len(cells))
            part = Tabulated((row, *like.free), _listed(like, symbol, [*cells.values()], (row,)))
            return {node: at for at, node in enumerate(cells, self._start(stack, part, part, len(cells)))}
        members = [fresh(Var(f"member{at}", sort), set(like.free)) for at, sort in enumerate(sorts)]
        whole = Tabulated((*members, *like.free), _at(like, symbol, members))
        start = self._start(stack, key, whole, height)
        steps = [(math.prod(sizes[at + 1 :]), member.sort.low) for at, member in enumerate(members)]
        return {
            node: start
            + sum([(member - low) * step for member, (step, low) in zip(cell, steps, strict=True)])
            for node, cell in cells.items()
        }


def _constants(like: Literal, symbol: Symbol) -> list[Term]:
    """The arguments of its atom that are no variables, after the one that chooses from a pile."""
    which = [Constant(0, symbol.arguments[0])] if isinstance(symbol, Pile) else []
    return [*which, *(term for term in like.atom.arguments if not isinstance(term, Var))]


def _at(like: Literal, symbol: Symbol, members: Sequence[Term]) -> Any:
    left = iter(members)
    which = [next(left)] if isinstance(symbol, Pile) else []
    arguments = (term if isinstance(term, Var) else next(left) for term in like.atom.arguments)
    return like.about(Atom(symbol, (*which, *arguments)))


def _listed(like: Literal, symbol: Symbol, cells: Sequence[Cell], index: tuple[Var, ...]) -> Any:
    def members(term: Any, values: Sequence[int]) -> Term:
        if isinstance(term, Cast):
            return Cast(members(term.term, values), term.sort)
        return column("members", values, term, index)

    return _at(like, symbol, list(map(members, _constants(like, symbol), zip(*cells, strict=True))))
