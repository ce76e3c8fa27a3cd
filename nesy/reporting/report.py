"""A report, and how it looks in a terminal, in a notebook and as JSON."""

import html
import io
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nesy.errors import printable

HEADINGS = ("axiom", "truth", "tuples", "classically true", "worst tuples")


@dataclass(frozen=True)
class Violation:
    members: Mapping[str, str | int]  # by variable
    truth: float

    def __str__(self) -> str:
        members = ", ".join(f"{variable} = {member}" for variable, member in self.members.items())
        return printable(f"{members}: {self.truth:.3f}")


@dataclass(frozen=True)
class Finding:
    """One axiom. Its tuples are those of its outermost quantifiers."""

    truth: float
    value: float
    admitted: int
    classically_true: float | None  # the share of admitted tuples; None without any
    worst: tuple[Violation, ...]

    @property
    def idle(self) -> bool:
        return self.admitted == 0


@dataclass(frozen=True, repr=False)
class Report:
    semantics: str
    loss: float
    sat: float
    axioms: Mapping[str, Finding]

    def to_json(self) -> dict[str, Any]:
        axioms = {name: asdict(finding) | {"idle": finding.idle} for name, finding in self.axioms.items()}
        return {"semantics": self.semantics, "loss": self.loss, "sat": self.sat, "axioms": axioms}

    @property
    def _caption(self) -> str:
        return f"loss {self.loss:.4f}, sat {self.sat:.4f} under {self.semantics}"

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (name, "idle", "0", "", "its guard admits nothing")
            if found.classically_true is None
            else (
                name,
                f"{found.truth:.4f}",
                f"{found.admitted:,}" if found.admitted < 1e15 else f"{found.admitted:.3e}",
                # Rounded down, so that 100% means every tuple.
                f"{math.floor(found.classically_true * 1000 + 1e-9) / 10:.1f}%",
                "\n".join(map(str, found.worst)),
            )
            for name, found in self.axioms.items()
        ]

    def __rich__(self) -> Any:
        from rich import box
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        columns = (
            Column(h, justify="right" if 0 < at < 4 else "left", overflow="fold", no_wrap=at == 0)
            for at, h in enumerate(HEADINGS)
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in self._rows():
            table.add_row(*map(Text, row))
        return Group(table, Text(self._caption))

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            texts = (html.escape(cell).replace("\n", "<br>") for cell in cells)
            return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

        rows = row(HEADINGS, "th") + "".join(row(cells, "td") for cells in self._rows())
        return f"<table><caption>{html.escape(self._caption)}</caption>{rows}</table>"

    def __repr__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        Console(file=text, width=120, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
