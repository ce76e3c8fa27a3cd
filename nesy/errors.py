"""The errors that nesy raises, and the one way in which a fault in a `.kb` text is shown."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

EXCERPT_WIDTH = 100
NAME_WIDTH = 200  # characters of a name that are compared
TAB = "    "


@dataclass(frozen=True)
class Diagnostic:
    """A fault or a warning in a text. Lines and columns count from 1; line 0 is the file."""

    file: str
    line: int
    column: int
    length: int  # characters meant, from the column on; they stay within the line
    source_line: str
    message: str
    remedy: str = ""
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def __str__(self) -> str:
        head = f"{self.place}: {self.severity}: {self.message}"
        return "\n".join(printable(line) for line in (head, *self._excerpt(), self.remedy) if line)

    def _excerpt(self) -> tuple[str, ...]:
        if not self.source_line.strip():
            return ()
        start = self.column - 1
        first = 0 if start < EXCERPT_WIDTH else start - EXCERPT_WIDTH // 2
        last = max(first + EXCERPT_WIDTH, start + EXCERPT_WIDTH // 4)
        before = "... " * (first > 0) + self.source_line[first:start].lstrip()
        rest = self.source_line[start:last] + " ..." * (last < len(self.source_line))
        return TAB + before + rest, TAB + " " * _width(before) + "^" * max(1, _width(rest[: self.length]))


class NesyError(Exception):
    """The input is wrong. The message is complete: show it without a traceback."""


class KBError(NesyError):
    """A `.kb` text is wrong. `diagnostics` holds every fault; the other attributes are the first one's."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        first = self.diagnostics[0]
        self.file, self.line, self.column = first.file, first.line, first.column
        super().__init__("\n\n".join(map(str, self.diagnostics)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.diagnostics,)


class GroundingError(NesyError):
    """The data given for a knowledge base is missing or wrong."""


class TooLargeError(NesyError):
    """No plan can finish the work, so it is not started."""


class ContradictionError(NesyError):
    """No world of positive probability satisfies the axioms."""


class NoGradientWarning(UserWarning):
    """An axiom reads a learned tensor, and cannot train it."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a misspelling of."""
    from rapidfuzz import fuzz, process

    match = process.extractOne(
        name[:NAME_WIDTH], list(known), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=60
    )
    return match[0] if match else None


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that suggests the nearest known name, or `otherwise` if none is near."""
    match = nearest(name, known)
    return otherwise if match is None else f"Did you mean `{match}`?"


def printable(text: str) -> str:
    """`text` on one line, with escapes for the characters that a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace("\t", TAB))


def _width(text: str) -> int:
    """The terminal cells that `text` takes."""
    visible = (c for c in printable(text) if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
