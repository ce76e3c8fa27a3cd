"""The logarithms at a circuit's leaves, from the tables of preds."""

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from nesy.circuits.coins import log_sides
from nesy.kernels.basics import in_type, widest
from nesy.kernels.literals import log, log_softmax_complement
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Not
from nesy.probability.source import Source


class Cells(NamedTuple):
    """Where in a flattened table a circuit reads: [slot, instance]."""

    positions: Tensor
    stride: int = 0  # if not 0, the instances are all the table's runs of this length, and read alike

    def of(self, table: Tensor) -> Tensor:
        if self.stride:
            return table.reshape(-1, self.stride).T.index_select(0, self.positions[:, 0])
        return table.reshape(-1).index_select(0, self.positions.view(-1)).view(self.positions.shape)


class Read(NamedTuple):
    """A block of leaves. Each coin gives its false face, and then its true one."""

    symbol: Symbol
    kind: Literal["coins", "faces"]
    cells: Cells


def _sides(encoding: str, given: Tensor, dtype: torch.dtype, dim: int) -> Tensor:
    """The false face and the true one, along a new dim."""
    values = in_type(given, dtype)
    if encoding == "sigmoid":
        return log_sides(values, dim)
    if encoding == "truth":
        return torch.stack([log(1 - values), log(values, given.dtype)], dim)
    return torch.stack([log(-values.expm1(), given.dtype), values], dim)


def _nudged(encoding: str, given: Tensor) -> Tensor:
    """Logits."""
    values, most = given.to(widest(given), copy=True), torch.finfo(given.dtype).max / 1024
    values.register_hook(lambda grad: None if grad is None else grad.clamp(-most, most))  # or it may overflow
    hair = torch.finfo(values.dtype).tiny ** 0.5
    if encoding == "truth":
        return torch.where(values == 0, values + hair, values).log() - (1 - values + hair).log()
    return values - (hair - values.expm1()).log()


class Chances:
    """A call's preds as logarithms. With `peaked`, the best face of each coin and die has 0."""

    def __init__(self, source: Source, dtype: torch.dtype, peaked: bool = False) -> None:
        self.source, self.dtype, self.peaked = source, dtype, peaked
        self._whole: dict[tuple[Symbol, bool], Tensor] = {}
        self.connected: set[Symbol] = set()  # those that a result already depends on

    def exactly(self, symbols: Iterable[Symbol], work: Callable[["Chances"], Tensor]) -> Tensor:
        """The logarithms that `work` computes, with the right gradient by truths of exactly 0 and 1.

        No gradient passes the logarithm of 0. But a probability is linear in each truth, so a hair
        inside the bounds it has the same gradient."""
        source = self.source
        if not torch.is_grad_enabled() or not (bounded := list(filter(source.at_bounds, symbols))):
            return work(self)
        logits = {symbol: _nudged(*source.table(symbol)[:2]) for symbol in bounded}
        wide = logits[bounded[0]].dtype
        near = work(Chances(source.with_logits(logits, wide), wide))
        with torch.no_grad():
            exact = work(Chances(source, self.dtype))
        return exact + torch.where(exact.isfinite(), near - near.detach(), 0.0).to(exact.dtype)

    def nothing(self, symbol: Symbol) -> Tensor:
        """0, as a function of the symbol's table."""
        table = (
            self.whole(symbol, True) if symbol in self.source.forms.texts else self.source.table(symbol)[1]
        )
        self.connected.add(symbol)
        return table.flatten()[:0].sum(dtype=self.dtype)

    def whole(self, symbol: Symbol, holds: bool) -> Tensor:
        """One side of every cell of a table, in its own layout."""
        if (symbol, holds) not in self._whole:
            if symbol in self.source.forms.texts:
                variables, text = self.source.forms.texts[symbol]
                sides = torch.stack(self.source.everywhere([Not(text), text], variables)).to(self.dtype)
            elif (table := self.source.table(symbol))[0] != "softmax":
                sides = _sides(*table[:2], self.dtype, 0)
            else:
                self._whole[symbol, holds] = self._faces(symbol, table[1], holds)
                return self._whole[symbol, holds]
            self._whole[symbol, False], self._whole[symbol, True] = self._scaled(
                sides, -1 if self.source.is_die(symbol) else 0
            )
        return self._whole[symbol, holds]

    def _faces(self, symbol: Symbol, logits: Tensor, holds: bool) -> Tensor:
        if not holds:
            return log_softmax_complement(self.whole(symbol, True))
        logits = in_type(logits, self.dtype)
        return self._scaled(logits, -1) if self.peaked else logits.log_softmax(-1)

    def _scaled(self, logs: Tensor, dim: int) -> Tensor:
        return logs - logs.amax(dim, keepdim=True) if self.peaked and logs.numel() else logs

    def _located(self, read: Read) -> tuple[str, Tensor | None, Cells]:
        """The encoding and values of a pred's table, and the cells among those values."""
        symbol, _, cells = read
        self.connected.add(symbol)
        if symbol in self.source.forms.texts:
            return "text", None, cells
        encoding, values, tuples = self.source.table(symbol)
        if tuples is not None:
            width = math.prod(values.shape[1:])
            rows = tuples.find(*torch.unravel_index(cells.positions // width, tuples.sizes))
            cells = Cells(rows * width + cells.positions % width)
        return encoding, values, cells

    def logits(self, read: Read) -> Tensor | None:
        """Of the coins, if they are given so."""
        encoding, values, cells = self._located(read)
        return in_type(cells.of(values), self.dtype) if values is not None and encoding == "sigmoid" else None

    def read(self, read: Read) -> Tensor:
        encoding, values, cells = self._located(read)
        if read.kind == "faces":
            return cells.of(self.whole(read.symbol, True))
        if values is None or encoding == "softmax":
            sides = torch.stack([cells.of(self.whole(read.symbol, holds)) for holds in (False, True)], 1)
        else:
            sides = self._scaled(_sides(encoding, cells.of(values), self.dtype, 1), 1)
        return sides.flatten(0, 1)
