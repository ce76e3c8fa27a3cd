"""Follows the includes of a text."""

from collections.abc import Callable
from pathlib import Path

from nesy.errors import KBError
from nesy.language import limits, syntax
from nesy.language.locating import bundled, suggestion
from nesy.language.parser import parse
from nesy.language.source import TOO_LARGE, TOO_LARGE_REMEDY, Fault, Faults, GiveUp, Source, Span

Reader = Callable[[Path], Source]


class Library:
    """A text with all that it includes."""

    def __init__(self, faults: Faults, read: Reader = Source.read) -> None:
        self.faults, self.read = faults, read
        self.statements: list[syntax.Statement] = []  # each file's in the place of its first include
        self.included: dict[Source, list[Source]] = {}  # in the order opened
        self.targets: dict[syntax.Statement, Source] = {}  # of each include
        self.complete = True  # else an unknown name may be declared in the file that is missing
        self.size = 0  # characters
        self._by_path: dict[Path | None, Source] = {}
        self._base: Source | None = None

    def extend(self, base: Source, source: Source) -> None:
        """Adds `source` as if it included `base`, in place of its own includes."""
        self.add(base)
        self._base = base
        self.add(source)
        self.included[source].append(base)

    def add(self, source: Source, depth: int = 0) -> None:
        self._by_path[source.path] = source
        self.included[source] = []
        self.size += len(source.text)
        if self.size > limits.TEXT_SIZE:
            self.faults.add(Span(source, 0, 0).fault(TOO_LARGE, TOO_LARGE_REMEDY))
            raise GiveUp
        for statement in parse(source, self.faults):
            self.statements.append(statement)
            if isinstance(statement, syntax.Include):
                try:
                    self.targets[statement] = self._include(statement, depth + 1)
                    self.included[source].append(self.targets[statement])
                except Fault as fault:
                    self.faults.add(fault)
            if statement.keyword in ("include", "import") and statement not in self.targets:
                self.complete = False

    def _include(self, statement: syntax.Include, depth: int) -> Source:
        if self._base:
            return self._base
        name = statement.name
        try:
            path = _included_file(statement)
            if path.resolve() not in self._by_path:
                if depth > limits.INCLUDE_DEPTH:
                    message = f"includes are nested deeper than the limit of {limits.INCLUDE_DEPTH}"
                    raise name.fault(message, "Include the files side by side.")
                self.add(self.read(path), depth)
            return self._by_path[path.resolve()]
        except KBError as error:
            raise Fault(error.diagnostics[0]) from None
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise name.fault(f"cannot read {name.cited}: {cause}", "Check the file's name.") from None

    def way_to(self, file: str, source: Source) -> Span:
        """The include in `source` that leads to a file, or else its start."""
        for statement, target in self.targets.items():
            if statement.source is source and any(each.name == file for each in self.reach(target)):
                return statement.name
        return Span(source, 0, 0)

    def reach(self, source: Source) -> set[Source]:
        """The source, and all that it includes at any depth."""
        reached, pending = {source}, [source]
        while pending:
            new = set(self.included[pending.pop()]) - reached
            reached |= new
            pending += new
        return reached


def _included_file(statement: syntax.Include) -> Path:
    name, source = statement.name, statement.source
    beside = source.folder / name.value
    if beside.resolve() == source.path:  # a file that includes its own name extends the bundled one
        return bundled(name.value) or beside
    if path := beside if beside.is_file() else bundled(name.value):
        return path
    raise name.fault(f"cannot find {name.cited} to include", suggestion(beside))
