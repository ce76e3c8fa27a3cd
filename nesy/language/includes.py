"""Finds files, follows their includes, and settles which statement holds for each name."""

from collections.abc import Callable, Sequence
from os import PathLike, fspath
from pathlib import Path

import nesy_kb
from nesy.errors import KBError, did_you_mean
from nesy.language import limits, syntax
from nesy.language.parser import parse
from nesy.language.source import TOO_LARGE, TOO_LARGE_REMEDY, Fault, Faults, GiveUp, Source, Span, file_error

BUNDLED = Path(nesy_kb.__file__).parent
Reader = Callable[[Path], Source]
Repeatable = syntax.SortStatement | syntax.ParamStatement | syntax.SymbolStatement


def locate(name: str | PathLike[str]) -> Path:
    """The file of that name, or else the bundled file of that bare name."""
    if "\n" in fspath(name):
        raise file_error("<text>", "this is a text, not the name of a file", "Give it to `nesy.parse`.")
    path = Path(name)
    if path.exists() and not path.is_dir():
        return path
    if bundled := _bundled(fspath(name)):
        return bundled
    problem = "this is a folder, not a file" if path.is_dir() else "there is no such file"
    raise file_error(fspath(name), problem, _suggestion(path))


def _bundled(name: str) -> Path | None:
    return next((path for path in BUNDLED.glob("*.kb") if name in (path.name, path.stem)), None)


def _suggestion(path: Path) -> str:
    bundled = sorted(file.stem for file in BUNDLED.glob("*.kb"))
    beside = (file.name for file in path.parent.glob("*.kb"))
    listing = f"The bundled files are {', '.join(bundled)}."
    near = did_you_mean(path.stem, bundled, listing)
    return did_you_mean(path.stem + ".kb", beside, near) if path.parent != BUNDLED else near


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
        beside = statement.source.folder / name.value
        try:
            # A file that includes its own name extends the bundled file of that name.
            itself = beside.resolve() == statement.source.path
            path = beside if beside.is_file() and not itself else _bundled(name.value)
            if path is None and not itself:
                raise name.fault(f"cannot find {name.cited} to include", _suggestion(beside))
            resolved = (path or beside).resolve()
            if resolved not in self._by_path:
                if depth > limits.INCLUDE_DEPTH:
                    message = f"includes are nested deeper than the limit of {limits.INCLUDE_DEPTH}"
                    raise name.fault(message, "Include the files side by side.")
                self.add(self.read(path or beside), depth)
            return self._by_path[resolved]
        except KBError as error:
            raise Fault(error.diagnostics[0]) from None
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise name.fault(f"cannot read {name.cited}: {cause}", "Check the file's name.") from None

    def settle(self) -> dict[str, syntax.Statement]:
        """The statement that holds for each declared name. Reports repeats, of axioms too."""
        declared: dict[str, list[syntax.Statement]] = {}
        axioms: dict[str, list[syntax.Statement]] = {}
        for statement in self.statements:
            if statement.keyword != "include":
                space = axioms if statement.keyword == "axiom" else declared
                space.setdefault(statement.name.value, []).append(statement)
        for repeats in axioms.values():
            self._prevailing(repeats)
        return {name: self._prevailing(repeats) for name, repeats in declared.items()}

    def _prevailing(self, repeats: Sequence[syntax.Statement]) -> syntax.Statement:
        if len(repeats) == 1:
            return repeats[0]
        for statement in repeats:
            if isinstance(statement, syntax.Broken):
                return statement
        reach = {source: self._reach(source) for source in {statement.source for statement in repeats}}
        opened = list(self.included)
        ranked = sorted(repeats, key=lambda each: (-len(reach[each.source]), opened.index(each.source)))
        outer = ranked[0]
        by_file = {outer.source: outer}
        for other in ranked[1:]:
            with self.faults.collecting():
                if by_file.setdefault(other.source, other) is not other:
                    raise _repeated(by_file[other.source], other)
                earlier, later = sorted((outer, other), key=repeats.index)
                if other.source not in reach[outer.source] or not _may_replace(outer, other):
                    raise _repeated(earlier, later)
                if _signature(outer) != _signature(other):
                    raise outer.name.fault(
                        f"{outer.name.cited} is declared with another signature {other.seen_from(outer)}",
                        f"To give it a value, repeat it as `{_signature(other)}`.",
                    )
        if isinstance(outer, Repeatable) and outer.value is None:
            valued = [each for each in repeats if isinstance(each, Repeatable) and each.value]
            agreeing = [each for each in valued if _signature(each) == _signature(outer)]
            return self._prevailing(agreeing) if agreeing else outer
        return outer

    def way_to(self, file: str, source: Source) -> Span:
        """The include in `source` that leads to a file, or else its start."""
        for statement, target in self.targets.items():
            if statement.source is source and any(each.name == file for each in self._reach(target)):
                return statement.name
        return Span(source, 0, 0)

    def _reach(self, source: Source) -> set[Source]:
        reached, pending = {source}, [source]
        while pending:
            new = set(self.included[pending.pop()]) - reached
            reached |= new
            pending += new
        return reached


def _may_replace(outer: syntax.Statement, inner: syntax.Statement) -> bool:
    return outer.keyword == inner.keyword and outer.keyword in ("sort", "param", "func", "rel")


def _signature(statement: syntax.Statement) -> str:
    text = f"{statement.keyword} {statement.name.value}"
    if isinstance(statement, syntax.SymbolStatement):
        text += f"({', '.join(type.value for type in statement.arguments)})" if statement.arguments else ""
        text += f": {statement.result.value}" if statement.result else ""
    return text


def _repeated(earlier: syntax.Statement, later: syntax.Statement) -> Fault:
    remedy = "Rename or remove one of the two."
    if earlier.source is not later.source:
        remedy += " A file may repeat only a sort, param, func or rel of a file that it includes."
    message = f"{later.name.cited} is already declared {earlier.name.seen_from(later)}"
    return later.name.fault(message, remedy)
