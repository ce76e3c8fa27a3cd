"""Shows a learned pred in a terminal."""

import torch
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from torch import Tensor

from nesy.errors import printable
from nesy.logic.symbols import Symbol

MOST_ROWS = 30


def truth_table(pred: Symbol, truths: Tensor, undecided: Tensor) -> RenderableType:
    """Every tuple of a small table, and the truest of a large one."""
    flat = truths.masked_fill(undecided, -1).flatten()
    holding, left = int((flat >= 0.5).sum()), int(undecided.sum())
    note = f"; no axiom moved {left:,}" if left else ""
    shown = torch.arange(len(flat))
    if len(flat) > MOST_ROWS:
        count = min(MOST_ROWS, max(holding, 5))
        shown = flat.topk(count).indices.sort().values
        note += f"; the {count} truest are shown, and --out saves all"
    sorts = pred.sorts
    table = Table(*(sort.name for sort in sorts), "truth", "", box=None, padding=(0, 0, 0, 2))
    for index in shown:
        positions = torch.unravel_index(index, truths.shape) if sorts else ()
        members = (Text(printable(str(s.member(int(i))))) for s, i in zip(sorts, positions, strict=True))
        truth = float(flat[index])
        cells = ("?", "undecided") if truth < 0 else (f"{truth:.2f}", "#" * round(10 * truth))
        table.add_row(*members, *cells, style="" if truth >= 0.5 else "dim")
    title = Text.assemble((pred.declaration, "bold"), f" holds for {holding:,} of {len(flat):,}{note}")
    return Group(title, table, "")
