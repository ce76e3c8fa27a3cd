"""A pred's table in one world: the best one, or a sample."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from nesy.logic.symbols import Symbol
from nesy.probability.leaves import Chances, Read

Noise = Callable[[Tensor], Tensor]
Marks = Sequence[tuple[Read, Tensor]]  # which leaves of each read hold


def gumbel(generator: torch.Generator | None) -> Noise:
    """The largest of some logarithms, with this added, is a draw by their chances."""

    def noise(like: Tensor) -> Tensor:
        device = like.device if generator is None else generator.device
        waits = torch.empty_like(like, device=device).exponential_(generator=generator)
        return waits.clamp_(min=torch.finfo(like.dtype).tiny).log_().neg_().to(like.device)

    return noise


def table_in_world(symbol: Symbol, chances: Chances, marks: Marks, noise: Noise | None) -> Tensor:
    """A coin or die with no marked face follows its own chances. What has no truth is false."""
    die, scores = chances.source.is_die(symbol), chances.whole(symbol, True)
    if not die:
        scores = torch.stack([chances.whole(symbol, False), scores], -1)
    scores = (scores + noise(scores) if noise else scores.clone()).contiguous()
    for read, marked in marks:
        if read.symbol is symbol:
            cells = read.cells.positions
            faces = cells if die else torch.stack([2 * cells, 2 * cells + 1], 1)
            scores.view(-1).scatter_add_(
                0, faces.flatten(), torch.where(marked, math.inf, 0).to(scores).flatten()
            )
    if die and scores.numel():
        table = torch.zeros_like(scores, dtype=torch.bool).scatter_(-1, scores.argmax(-1, keepdim=True), True)
    else:
        table = scores.bool() if die else scores[..., 1] > scores[..., 0]
    unknown = chances.source.unknown(symbol)
    return table if unknown is None else table & ~unknown
