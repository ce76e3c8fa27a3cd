"""Texts, places in them, and the faults found there."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

from nesy.errors import Diagnostic, KBError
from nesy.language import limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

SILENCER = re.compile(r"#\s*nesy:\s*ignore\b")
LONGEST = 1000  # characters of a message, which may quote names of any length
TOO_LARGE = f"the text is larger than the limit of {limits.TEXT_SIZE >> 20} MiB"
TOO_LARGE_REMEDY = "Declare large tables without facts, and give them as data."


class Source:
    """A text, with the name that messages give it and the folder in which its includes are sought."""

    def __init__(self, text: str, name: str, folder: Path, path: Path | None = None) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.name = name
        self.folder = folder
        self.path = path
        self.origins: dict[int, str] = {}  # of a text joined from others: the places that offsets had there

    @classmethod
    def read(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            return cls.decode(file, str(path), path)

    @classmethod
    def decode(cls, file: BinaryIO, name: str, path: Path | None = None) -> "Source":
        content, folder = file.read(limits.TEXT_SIZE + 1), path.parent if path else Path()
        if len(content) > limits.TEXT_SIZE:
            raise file_error(name, TOO_LARGE, TOO_LARGE_REMEDY)
        try:
            return cls(content.decode(), name, folder, path and path.resolve())
        except UnicodeDecodeError as error:
            readable = cls(content[: error.start].decode(), name, folder)
            end = Span(readable, len(readable.text), len(readable.text))
            raise KBError([end.diagnostic("the file is not UTF-8 text", "Save it as UTF-8.")]) from None

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        """Where each line starts, and where one more would."""
        return list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    @cached_property
    def silencers(self) -> set[int]:
        """The lines that end in `# nesy: ignore`."""
        return {self.position(match.start())[0] for match in SILENCER.finditer(self.text)}

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        return self._lines[number - 1]


@dataclass(eq=False, slots=True, repr=False)
class Span:
    """A stretch of a source. Tokens and the nodes of the syntax tree are spans."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def lines(self) -> range:
        return range(self.line, self.source.position(self.end)[0] + 1)

    @property
    def place(self) -> str:
        line, column = self.source.position(self.start)
        return self.source.origins.get(self.start, f"{self.source.name}:{line}:{column}")

    @property
    def cited(self) -> str:
        """Its text as a message quotes it."""
        text = " ".join(self.source.text[self.start : min(self.end, self.start + 200)].split())
        if text.startswith('"') and text.endswith('"') and len(text) <= 50:
            return text
        return f"`{text}`" if len(text) <= 50 else f"`{text[:46]} ...`"

    def seen_from(self, other: "Span") -> str:
        """Where this is, for a reader who is at `other`."""
        return f"on line {self.line}" if self.source is other.source else f"at {self.place}"

    def diagnostic(
        self, message: str, remedy: str = "", severity: Literal["error", "warning"] = "error"
    ) -> Diagnostic:
        line, column = self.source.position(self.start)
        text = self.source.line(line)
        length = min(self.end - self.start, len(text) - column + 1)
        message, remedy = (words[:LONGEST] + " ..." * (len(words) > LONGEST) for words in (message, remedy))
        return Diagnostic(self.source.name, line, column, length, text, message, remedy, severity)

    def fault(self, message: str, remedy: str = "") -> "Fault":
        return Fault(self.diagnostic(message, remedy))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.cited} at {self.place}>"


def file_error(name: str, message: str, remedy: str = "") -> KBError:
    """An error in a file as a whole."""
    return KBError([Diagnostic(name, 0, 0, 0, "", message, remedy)])


class Fault(Exception):
    """Abandons a piece of text. It has no diagnostic where the cause is already reported."""

    def __init__(self, diagnostic: Diagnostic | None = None) -> None:
        self.diagnostic = diagnostic


class GiveUp(Exception):
    """Abandons the whole text, whose faults so far are reported."""


class Faults:
    """Collects faults, so that one pass finds them all."""

    def __init__(self) -> None:
        self.found: dict[Diagnostic, None] = {}

    def add(self, fault: Fault) -> None:
        if fault.diagnostic:
            self.found[fault.diagnostic] = None
        if len(self.found) >= limits.ERRORS:
            raise GiveUp

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Records a fault in the block, and carries on after it."""
        try:
            yield
        except Fault as fault:
            self.add(fault)

    def each(self, check: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """`check` of every item. All are tried before a fault in one abandons the whole."""
        outcomes, sound = [], True
        for item in items:
            try:
                outcomes.append(check(item))
            except Fault as fault:
                self.add(fault)
                sound = False
        if not sound:
            raise Fault
        return outcomes
