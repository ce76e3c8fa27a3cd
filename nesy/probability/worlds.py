"""A pred's table in one world: the best one, or a sample."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from nesy.circuits.worlds import Waits
from nesy.logic.symbols import Symbol
from nesy.probability.leaves import Chances, Read

Marks = Sequence[tuple[Read, Tensor]]  # which leaves of each read hold


def waits_of(generator: torch.Generator | None) -> Waits:
    def draw(like: Tensor) -> Tensor:
        device = like.device if generator is None else generator.device
        waits = torch.empty_like(like, device=device).exponential_(generator=generator)
        return waits.clamp_(min=torch.finfo(like.dtype).tiny).to(like.device)

    return draw


def table_in_world(symbol: Symbol, chances: Chances, marks: Marks, waits: Waits | None) -> Tensor:
    """A coin or die with no marked face follows its own chances. What has no truth is false."""
    die, scores = chances.source.is_die(symbol), chances.whole(symbol, True)
    if not die:
        scores = torch.stack([chances.whole(symbol, False), scores], -1)
    scores = (scores - waits(scores).log() if waits else scores.clone()).contiguous()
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
