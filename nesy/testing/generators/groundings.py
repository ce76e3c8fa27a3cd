"""Random groundings of every kind, for any knowledge base."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch
from torch import Tensor

import nesy
from nesy.knowledge import KnowledgeBase
from nesy.logic.groups import walk_with_bodies
from nesy.logic.symbols import FLOATS, Numeric, Sort, Symbol
from nesy.logic.tree import Apply, Atom
from nesy.testing.generators.vocabulary import chance

SIZES = (1, 2, 2, 3, 3, 3, 4, 4)
VECTOR_WIDTH = 2
EXTREMES = {
    "plain": (0, 1),
    "sigmoid": (-100, -30, 30, 100),
    "softmax": (-100, -30, 30, 100),
    "log_truth": (0, -100, -math.inf),
}


@dataclass
class Table:
    """How one symbol is grounded."""

    form: str  # plain, sigmoid, softmax, log_truth, tuples, or `formula` for a symbol over numbers
    values: Tensor  # one axis per argument, in float64; for `tuples` too, as bools
    behind: str = ""  # `callable` or `classifier`, if one stands for the values


@dataclass
class Groundings:
    """`theory(**groundings.arguments())` is a call. Gradients arrive in `leaves`."""

    kb: KnowledgeBase
    sizes: dict[str, int]
    params: dict[str, float]
    tables: dict[str, Table]
    individuals: set[str]  # the sorts given as tensors
    leaves: dict[str, Tensor] = field(default_factory=dict, repr=False)
    rows: dict[str, list[tuple[int, ...]]] = field(default_factory=dict, repr=False)  # what callables got

    def arguments(self, dtype: torch.dtype = torch.float64) -> dict[str, Any]:
        """Fresh tensors each time."""
        self.leaves, self.rows = {}, {}
        sorts = {
            name: torch.arange(size, dtype=dtype)[:, None] + 0.5 if name in self.individuals else size
            for name, size in self.sizes.items()
        }
        symbols = {name: self._grounding(self.kb.symbols[name], dtype) for name in self.tables}
        return sorts | self.params | symbols

    def _grounding(self, symbol: Symbol, dtype: torch.dtype) -> Any:
        table = self.tables[symbol.name]
        sorts = [each for each in symbol.arguments if isinstance(each, Sort)]
        given: Any = table.values.clone()
        if table.form == "formula":
            return self._formula(symbol, dtype)
        if table.form == "tuples":
            rows = given.nonzero() + torch.tensor([sort.low for sort in sorts])
            return nesy.tuples(torch.cat([rows.flip(0), rows[:1]]))
        if given.is_floating_point():
            given = self.leaves[symbol.name] = given.to(dtype).requires_grad_()
        if table.behind:
            given = self._lookup(symbol.name, sorts, given)
        if table.form == "sigmoid" and table.behind == "classifier":
            return nesy.multilabel(given)
        return given if table.form == "plain" else getattr(nesy, table.form)(given)

    def _positions(self, sort: Sort, given: Tensor) -> Tensor:
        return given[:, 0].long() if sort.name in self.individuals else given - sort.low

    def _lookup(self, name: str, sorts: list[Sort], values: Tensor) -> Callable[..., Tensor]:
        rows = self.rows[name] = []

        def look_up(*given: Tensor) -> Tensor:
            positions = tuple(map(self._positions, sorts, given))
            rows.extend(zip(*(map(int, position) for position in positions), strict=True))
            return values[positions]

        return look_up

    def _formula(self, symbol: Symbol, dtype: torch.dtype) -> Callable[..., Tensor]:
        def number(type: Sort | Numeric, given: Tensor) -> Tensor:
            if isinstance(type, Sort):
                return self._positions(type, given) + type.low
            return given.sum(-1) if type is Numeric.VECTOR else given

        def compute(*given: Tensor) -> Tensor:
            value = of_numbers(symbol, *(x.to(dtype) for x in map(number, symbol.arguments, given)))
            if isinstance(symbol.result, Sort):
                size = len(symbol.result.members or ()) or self.sizes[symbol.result.name]
                return value.long() % size + symbol.result.low
            if symbol.result is Numeric.VECTOR:
                return torch.stack([value + at for at in range(VECTOR_WIDTH)], -1)
            return value.long() if symbol.result is Numeric.INT else value

        return compute


def of_numbers(symbol: Symbol, first: Any, *rest: Any) -> Any:
    """The grounding of a symbol that takes numbers, for which there can be no table."""
    gap = first - sum(rest) / 2 + 1 / 16
    if symbol.kind == "rel":
        return gap > 0
    if symbol.kind == "pred":
        return 1 / (1.25 + gap * gap)
    return gap * 2 if symbol.result in FLOATS else gap // 1 - 1


def random_groundings(
    kb: KnowledgeBase, random: Random, extreme: bool = False, open_sizes: Sequence[int] = SIZES
) -> Groundings:
    """With `extreme`, sorts may be empty, truths 0 and 1, and logits ±100."""
    declarations = kb.declarations
    sizes = _sizes(kb, random, extreme, open_sizes)
    generator = torch.Generator().manual_seed(random.randrange(1 << 16))
    tables = {
        name: _table(symbol, sizes, random, generator, extreme and chance(random, 50))
        for name, symbol in kb.symbols.items()
        if symbol.table is None or (symbol.arguments and chance(random, 10))
    }
    given = {sort.name: size for sort, size in sizes.items() if sort.members is None}
    params = {name: value + 1 for name, value in declarations.params.items() if chance(random, 30)}
    return Groundings(kb, given, params, tables, {name for name in given if chance(random, 30)})


def _sizes(kb: KnowledgeBase, random: Random, extreme: bool, choices: Sequence[int]) -> dict[Sort, int]:
    axioms = kb.declarations.axioms.values()
    used = {n.symbol for n in walk_with_bodies(*(a.formula for a in axioms)) if isinstance(n, Apply | Atom)}
    results = {symbol.result for symbol in used}  # a func into an empty sort would be an error
    sizes = {}
    for sort in kb.declarations.sorts.values():
        empty = extreme and sort not in results and chance(random, 10)
        sizes[sort] = len(sort.members) if sort.members else 0 if empty else random.choice(choices)
    pairs = [pair for axiom in axioms for pair in axiom.diagonals]
    for a, b in pairs * len(pairs):
        closed = [sizes[sort] for sort in (a, b) if sort.members]
        sizes[a] = sizes[b] = closed[0] if closed else max(sizes[a], sizes[b])
    return sizes


def _table(
    symbol: Symbol, sizes: dict[Sort, int], random: Random, generator: torch.Generator, extreme: bool
) -> Table:
    if not all(isinstance(argument, Sort) for argument in symbol.arguments):
        return Table("formula", torch.empty(0))
    shape = [sizes[argument] for argument in symbol.arguments if isinstance(argument, Sort)]
    behind = "callable" if shape and chance(random, 25) else ""

    def integers(low: int, high: int, *more: int) -> Tensor:
        return torch.randint(low, high, (*shape, *more), generator=generator)

    if symbol.kind == "rel":
        holds = integers(0, 100) < random.choice((50, 50, 70, 70, 25, 100, 0))
        return Table("tuples", holds) if shape and chance(random, 45) else Table("plain", holds, behind)
    if isinstance(symbol.result, Sort):
        return Table("plain", integers(0, max(sizes[symbol.result], 1)) + symbol.result.low, behind)
    if symbol.result is Numeric.INT:
        return Table("plain", integers(-1, 5), behind)
    if symbol.result:
        more = (VECTOR_WIDTH,) * (symbol.result is Numeric.VECTOR)
        return Table("plain", integers(-12, 13, *more).double() / 8, behind)

    form = random.choice(("plain", "plain", "sigmoid", "sigmoid", "log_truth", "softmax")[: 5 + bool(shape)])
    values = torch.rand(shape, generator=generator) * 0.9 + 0.05  # float32, so both types hold it exactly
    values = {"plain": values, "log_truth": values.log()}.get(form, values.logit()).double()
    if extreme:
        edges = values.new_tensor(EXTREMES[form])
        values = torch.where(
            integers(0, 100) < random.choice((30, 70, 100)), edges[integers(0, len(edges))], values
        )
    if behind and form in ("softmax", "sigmoid") and (form == "softmax" or chance(random, 50)):
        behind = "classifier" if len(shape) > 1 else ""
    return Table(form, values, behind)
