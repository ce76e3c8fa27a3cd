"""The logarithms at a circuit's leaves, from the tables of preds."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from nesy.kernels.basics import in_type, widest
from nesy.kernels.indexing import pick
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
    """A block of leaves. Coins give the false faces of all slots, and then the true ones."""

    symbol: Symbol
    kind: Literal["coins", "faces"]
    cells: Cells


class _Sides(torch.autograd.Function):
    """The logarithms of both faces from logits, for the cost of one."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> Tensor:
        # The cut keeps exp from underflowing, which is slow, and changes no sum with 1.
        softening = logits.abs().clamp_(max=40).neg_().exp_().add_(1).log_()
        sides = logits.new_empty((2, *logits.shape))
        torch.clamp(logits.neg(), max=0, out=sides[0])
        torch.clamp(logits, max=0, out=sides[1])
        ctx.save_for_backward(logits)
        return sides.sub_(softening)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (logits,) = ctx.saved_tensors
        return torch.addcmul(grad[1] * logits.neg().sigmoid(), grad[0], logits.sigmoid(), value=-1)


def _sides(encoding: str, given: Tensor, dtype: torch.dtype) -> Tensor:
    values = in_type(given, dtype)
    if encoding == "sigmoid":
        return _Sides.apply(values)
    if encoding == "truth":
        return torch.stack([log(1 - values), log(values, given.dtype)])
    return torch.stack([log(-values.expm1(), given.dtype), values])


def _nudged(encoding: str, given: Tensor) -> Tensor:
    """Logits."""
    values = given.to(widest(given))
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
        soft = symbol in self.source.forms.softs
        table = self.whole(symbol, True) if soft else self.source.table(symbol)[1]
        self.connected.add(symbol)
        return table.flatten()[:0].sum(dtype=self.dtype)

    def whole(self, symbol: Symbol, holds: bool) -> Tensor:
        """One side of every cell of a die or a soft comparison, or of any table that is not sparse."""
        if (symbol, holds) not in self._whole:
            if symbol in self.source.forms.softs:
                variables, soft = self.source.forms.softs[symbol]
                sides = torch.stack(self.source.everywhere([Not(soft), soft], variables)).to(self.dtype)
            elif (table := self.source.table(symbol))[0] != "softmax":
                sides = _sides(*table[:2], self.dtype)
            else:
                self._whole[symbol, holds] = self._faces(symbol, table[1], holds)
                return self._whole[symbol, holds]
            self._whole[symbol, False], self._whole[symbol, True] = self._scaled(sides, 0)
        return self._whole[symbol, holds]

    def _faces(self, symbol: Symbol, logits: Tensor, holds: bool) -> Tensor:
        if not holds:
            return log_softmax_complement(self.whole(symbol, True))
        logits = in_type(logits, self.dtype)
        return self._scaled(logits, -1) if self.peaked else logits.log_softmax(-1)

    def _scaled(self, logs: Tensor, dim: int) -> Tensor:
        return logs - logs.amax(dim, keepdim=True) if self.peaked and logs.numel() else logs

    def read(self, read: Read) -> Tensor:
        symbol, kind, cells = read
        self.connected.add(symbol)
        soft = symbol in self.source.forms.softs
        encoding, values, tuples = ("soft", None, None) if soft else self.source.table(symbol)
        if tuples is not None and values is not None:
            width = math.prod(values.shape[1:])
            rows = tuples.find(*torch.unravel_index(cells.positions // width, tuples.sizes))
            cells = Cells(rows * width + cells.positions % width)
        if kind == "faces":
            return cells.of(self.whole(symbol, True))
        if values is None or encoding == "softmax":
            return torch.cat([cells.of(self.whole(symbol, holds)) for holds in (False, True)])
        return self._scaled(_sides(encoding, cells.of(values), self.dtype), 0).flatten(0, 1)

    def leaves(self, reads: Sequence[Read], inputs: Tensor, order: Tensor) -> Tensor:
        """`inputs` says which faces of crisp data hold, and `order` where each leaf is among all blocks."""
        blocks = [self.read(read) for read in reads]
        if len(inputs) or not blocks:
            blocks.append(torch.zeros_like(inputs, dtype=self.dtype).masked_fill_(~inputs, -math.inf))
        return pick(blocks[0] if len(blocks) == 1 else torch.cat(blocks), order)
