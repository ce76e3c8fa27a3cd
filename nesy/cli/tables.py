"""Shows a learned pred in a terminal."""

import torch
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from torch import Tensor

from nesy.errors import printable
from nesy.logic.symbols import Symbol

MOST_ROWS = 30


def truth_table(pred: Symbol, truths: Tensor) -> RenderableType:
    """Every tuple of a small table, and the truest of a large one."""
    flat = truths.flatten()
    holding, note = int((flat >= 0.5).sum()), ""
    shown = torch.arange(len(flat))
    if len(flat) > MOST_ROWS:
        count = min(MOST_ROWS, max(holding, 5))
        shown = flat.topk(count).indices.sort().values
        note = f"; the {count} truest are shown, and --out saves all"
    sorts = pred.sorts
    table = Table(*(sort.name for sort in sorts), "truth", "", box=None, padding=(0, 0, 0, 2))
    for index in shown:
        positions = torch.unravel_index(index, truths.shape) if sorts else ()
        members = (Text(printable(str(s.member(int(i))))) for s, i in zip(sorts, positions, strict=True))
        truth = float(flat[index])
        table.add_row(*members, f"{truth:.2f}", "#" * round(10 * truth), style="" if truth >= 0.5 else "dim")
    title = Text.assemble((pred.declaration, "bold"), f" holds for {holding:,} of {len(flat):,}{note}")
    return Group(title, table, "")
