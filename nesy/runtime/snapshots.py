"""What a call was given, as it was. A report or a query comes later, when that may have changed in place."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from nesy.logic.symbols import Sort, Symbol, Type
from nesy.runtime.inputs import Inputs, wrong
from nesy.runtime.weights import now, version, weights_of, writes_go_unseen, written

Seen = tuple[Tensor, int | None]  # with its version


def _is_weight(tensor: Tensor) -> bool:
    """Or a view of one."""
    return tensor.requires_grad and (tensor.is_leaf or (tensor._base is not None and tensor._base.is_leaf))


class Snapshot:
    """It holds versions, from the call's end on. Only learned tables are copied."""

    time = 0  # while the call runs
    saturated = False  # the call's; a query's tables may change that, and so the float type

    def __init__(self) -> None:
        self.tensors: dict[str, Seen] = {}  # a symbol's table, or a sort's individuals
        self.weights: dict[str, list[Seen]] = {}  # of the callables that a query could run again
        self.copies: dict[str, Tensor] = {}
        self.piles: list[tuple[list[Symbol], Tensor]] = []  # tables that were copied into the rows of one
        self.rows: list[tuple[str, Tensor, Tensor]] = []  # of a sort: positions, and the individuals there

    def take(self, inputs: Inputs, finished: Mapping[str, Tensor]) -> None:
        """`finished` has the tables that callables gave whole, which may be weights or buffers of theirs."""
        self.time = now()
        for name, grounding in inputs.groundings.items():
            source = finished.get(name, grounding.source)
            if callable(source):
                self.weights[name] = [(weight, version(weight)) for weight in weights_of(source)]
            else:
                self.tensors[name] = source, version(source)
        for name, individuals in inputs.individuals.items():
            self.tensors[name] = individuals, version(individuals)

    def keep(self, name: str, tensor: Tensor) -> None:
        """Weights are copied, since an optimiser's step usually comes before the report. Data is not."""
        if _is_weight(tensor):
            self.copies[name] = tensor.detach().clone()

    def unpile(self) -> None:
        """As `keep`, for the tables in piles. It is put off, since most calls give no report."""
        while self.piles:
            symbols, copies = self.piles.pop()
            for symbol, copy in zip(symbols, copies, strict=True):
                if _is_weight(self.tensors[symbol.name][0]):
                    self.copies[symbol.name] = copy

    def note_rows(self, sort: str, individuals: Tensor, positions: Tensor, rows: Tensor) -> None:
        """Where PyTorch counts no writes, the rows that a network was given can show one."""
        if not (self.time or individuals.requires_grad) and writes_go_unseen(individuals):
            self.rows.append((sort, positions, rows))

    def as_it_was(self, name: str, tensor: Tensor) -> Tensor:
        """A learned table itself while it is unchanged, so that a query has its gradient."""
        copy = self.copies[name]
        alike = (tensor.dtype, tensor.device) == (copy.dtype, copy.device)
        same = alike and (copy.is_meta or torch.allclose(tensor, copy, 0, 0, equal_nan=True))
        return tensor if same else copy

    def changed(self, name: str) -> bool:
        return name in self.tensors and written(*self.tensors[name], self.time)

    def check_callable(self, symbol: Symbol, given: Iterable[Type]) -> None:
        """Before it runs on more rows, which must fit those that it gave in the call."""
        if any(written(*seen, self.time) for seen in self.weights.get(symbol.name, ())):
            problem = "has weights that were changed after the call, and the query needs more of its rows"
            raise wrong(symbol, f"{problem}. Query before the optimiser's step, or use `theory.query`.")
        for sort in given:
            if isinstance(sort, Sort) and (self.changed(sort.name) or self._rows_differ(sort.name)):
                problem = f"has individuals that were changed after the call, and `{symbol.name}` needs them"
                raise wrong(sort, f"{problem}. Query before they change, or use `theory.query`.")

    def _rows_differ(self, sort: str) -> bool:
        return any(
            not torch.allclose(self.tensors[sort][0].to(rows)[positions], rows, 0, 0, equal_nan=True)
            for name, positions, rows in self.rows
            if name == sort
        )
