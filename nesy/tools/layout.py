"""Breaks text into lines: a group stays on one line if it fits, and otherwise breaks at all its breaks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

INDENT = 4
Kind = Literal["text", "open", "close", "break", "fill", "if broken", "comment", "end comment"]


@dataclass(slots=True)
class _Piece:
    kind: Kind
    text: str = ""  # as it shows in a group on one line
    indent: int = 0
    reach: int = 0  # the index of an opening's close, or of where the item after a fill ends


class Layout:
    def __init__(self, width: int) -> None:
        self.width = width
        self._pieces: list[_Piece] = []
        self._indent = 0
        self._fills: list[_Piece | None] = [None]  # the last one in each open group

    def text(self, text: str) -> None:
        self._add("text", text)

    def line_break(self, otherwise: str = "") -> None:
        self._add("break", otherwise)

    def fill_break(self, otherwise: str = "") -> None:
        """Breaks only if the text up to the group's next fill does not fit."""
        self._end_item()
        self._fills[-1] = self._add("fill", otherwise)

    def _end_item(self) -> None:
        if fill := self._fills[-1]:
            fill.reach = len(self._pieces)

    def if_broken(self, text: str) -> None:
        self._add("if broken", text)

    def comment(self, text: str, own_line: bool) -> None:
        """Ends its line, and so breaks the groups around it."""
        self._add("comment" if own_line else "end comment", text)

    @contextmanager
    def indented(self, columns: int = INDENT) -> Iterator[None]:
        self._indent += columns
        yield
        self._indent -= columns

    @contextmanager
    def group(self) -> Iterator[None]:
        opening = self._add("open")
        self._fills.append(None)
        yield
        self._end_item()
        self._fills.pop()
        opening.reach = len(self._pieces)
        self._add("close")

    def _add(self, kind: Kind, text: str = "") -> _Piece:
        self._pieces.append(_Piece(kind, text, self._indent))
        return self._pieces[-1]

    def lines(self) -> list[str]:
        pieces = self._pieces
        widths = (0 if piece.kind.endswith("comment") else len(piece.text) for piece in pieces)
        starts = list(accumulate(widths, initial=0))  # of each piece, were all on one line
        comments_before = list(accumulate((piece.kind.endswith("comment") for piece in pieces), initial=0))
        next_break = starts[:]  # where the first break from each piece on starts
        for index in reversed(range(len(pieces))):
            if pieces[index].kind not in ("break", "fill"):
                next_break[index] = next_break[index + 1]
        page, broken = _Page(), [True]
        for index, piece in enumerate(pieces):
            # Where, on that one line, the page's current line would be full.
            limit = self.width - len(page.line or " " * piece.indent) + starts[index]
            match piece.kind:
                case "open":
                    has_comment = comments_before[piece.reach] > comments_before[index]
                    broken.append(broken[-1] and (has_comment or next_break[piece.reach] > limit))
                case "close":
                    broken.pop()
                case "break" if broken[-1]:
                    page.end_line()
                case "fill" if broken[-1] and next_break[piece.reach] > limit:
                    page.end_line()
                case "if broken" if not broken[-1]:
                    pass
                case "comment" | "end comment":
                    if piece.kind == "comment":
                        page.end_line()
                    page.write("  " + piece.text, piece.indent)
                    page.end_line()
                case _:
                    page.write(piece.text, piece.indent)
        page.end_line()
        return page.lines


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.line = ""

    def write(self, text: str, indent: int) -> None:
        if self.line:
            self.line += text
        elif text.strip(" "):
            self.line = " " * indent + text.lstrip(" ")

    def end_line(self) -> None:
        if self.line:
            self.lines.append(self.line)
        self.line = ""
