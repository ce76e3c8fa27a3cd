"""Python source in the making: each expression is computed once, and unused lines are dropped."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

INDENT = "    "
WIDTH = 72  # a value that is used once is written in place, up to this length
_NAME_OR_STRING = re.compile(r""""[^"]*"|(?<![\w.])[^\W\d]\w*(?![\w=])""")


def names_in(expression: str) -> list[str]:
    return [name for name in _NAME_OR_STRING.findall(expression) if name[0] != '"']


def quoted(text: str) -> str:
    """A string literal with no quote inside it, whatever the text."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'


def listed(items: Iterable[object]) -> str:
    parts = [str(item) for item in items]
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"


@dataclass(eq=False)
class Statement:
    """`targets = text`; or a check, without targets; or `text` as the header of `blocks`."""

    targets: tuple[str, ...]
    text: str
    section: int
    named: bool = True
    blocks: tuple[Block, ...] = ()
    uses: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.uses = [] if self.text.startswith("def ") else names_in(self.text)
        for block in self.blocks:
            self.uses += block.needs * 2  # twice, so that nothing is moved into a block


class Code:
    """What the blocks of one function share."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *dir(builtins), *keyword.kwlist}
        self._repeats: Counter[str] = Counter()
        self._stems: dict[str, str] = {}
        self._reserved = frozenset(self._taken)
        self.with_gradient: set[str] = set()
        self.section = 0

    def name(self, hint: str) -> str:
        stem = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", hint)).strip("_")[:40]
        if not stem.isidentifier():
            stem = "value"
        elif stem in self._reserved:
            stem += "_"
        name = stem
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem] + 1}"
        self._taken.add(name)
        self._stems[name] = stem
        return name

    def stem(self, name: str) -> str:
        return self._stems.get(name, name)

    def renamer(self, first: Iterable[str]) -> Callable[[str], str]:
        """Numbers names afresh, as lines pass through it: most that were handed out are gone by now."""
        fresh = Code(self._reserved)
        names = {name: fresh.name(self._stems[name]) for name in first}

        def rename(found: re.Match[str]) -> str:
            if found[0] in self._stems and found[0] not in names:
                names[found[0]] = fresh.name(self._stems[found[0]])
            return names.get(found[0], found[0])

        return lambda line: _NAME_OR_STRING.sub(rename, line)


class Block:
    def __init__(self, code: Code, parent: Block | None = None) -> None:
        self.code, self.parent = code, parent
        self.statements: list[Statement] = []
        self.parameters: list[str] = []
        self.needs: list[str] = []  # names from outside, once closed
        self._known: dict[str, tuple[str, ...]] = {}

    def let(self, text: str, hint: str, *, named: bool = False, gradient: bool | None = None) -> str:
        """A name for the value of `text`. It has a gradient if anything in it has, unless told."""
        if text.isidentifier():
            return text
        return self.unpack(text, [hint], named=named, gradient=gradient)[0]

    def unpack(
        self, text: str, hints: list[str], *, named: bool = True, gradient: bool | None = None
    ) -> tuple[str, ...]:
        block: Block | None = self
        while block:
            if text in block._known:
                return block._known[text]
            block = block.parent
        names = self._known[text] = tuple(map(self.code.name, hints))
        statement = Statement(names, text, self.code.section, named)
        self.statements.append(statement)
        if gradient is None:
            gradient = not self.code.with_gradient.isdisjoint(statement.uses)
        if gradient:
            self.code.with_gradient.update(names)
        return names

    def add(self, targets: tuple[str, ...], text: str, *blocks: Block) -> None:
        self.statements.append(Statement(targets, text, self.code.section, True, blocks))

    def close(self, last: str, target: str | None = None) -> None:
        """Ends the block with `return last` or `target = last`, and keeps what that needs."""
        self.add((), f"return {last}" if target is None else f"{target} = {last}")
        uses: Counter[str] = Counter()
        live = []
        for statement in reversed(self.statements):
            if not statement.targets or any(name in uses for name in statement.targets):
                live.append(statement)
                uses.update(statement.uses)
        own = {name for statement in live for name in statement.targets} | {*self.parameters, target}
        self.needs = [name for name in uses if name not in own]
        self.statements = _inline(live[::-1], uses)

    def lines(self) -> list[tuple[int, str]]:
        """Each line with its section."""
        lines = []
        for statement in self.statements:
            if statement.blocks:
                for header, block in zip((statement.text, "else:"), statement.blocks, strict=False):
                    texts = (header, *(INDENT + line for _, line in block.lines()))
                    lines += [(statement.section, text) for text in texts]
            else:
                targets = ", ".join(statement.targets) + " = " if statement.targets else ""
                lines.append((statement.section, targets + statement.text))
        return lines


def _inline(statements: list[Statement], uses: Counter[str]) -> list[Statement]:
    waiting: dict[str, Statement] = {}
    moved: set[Statement] = set()
    for statement in statements:
        for name in statement.uses:
            source = waiting.get(name)
            if source is None or source.section != statement.section:
                continue
            only_renames = statement.text.rpartition(" = ")[2] == name
            if only_renames or len(source.text + statement.text) < WIDTH:
                statement.text = _replaced(statement.text, name, source.text)
                moved.add(source)
        if not statement.named and uses[statement.targets[0]] == 1:
            waiting[statement.targets[0]] = statement
    return [statement for statement in statements if statement not in moved]


def _replaced(text: str, name: str, expression: str) -> str:
    start, end = next(found.span() for found in _NAME_OR_STRING.finditer(text) if found[0] == name)
    before, after = text[:start], text[end:]
    alone = text == name or (
        before.endswith(("(", ", ", "[", " = ", "return ")) and after[:1] in ("", ")", ",", "]")
    )
    return before + (expression if alone or _atomic(expression) else f"({expression})") + after


def _atomic(expression: str) -> bool:
    depth = 0
    for character in expression:
        depth += (character in "([") - (character in ")]")
        if depth == 0 and character in " ~-":
            return False
    return not expression[0].isdigit()
