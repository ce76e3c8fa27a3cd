"""Operations as lines of Python. A short value that is used once is written in place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from nesy.codegen.names import Names, literal, needs_import
from nesy.planner.ops import INPUTS, Op

INDENT = "    "
WIDTH = 44
COMPARISON, OR, AND, SUM, PRODUCT, PREFIX, ATOM = range(7)
BINDS = {"|": OR, "&": AND, "+": SUM, "-": SUM} | dict.fromkeys(("*", "/", "//", "%"), PRODUCT)


class Text(NamedTuple):
    code: str
    binds: int = ATOM


class Writer:
    """What the scopes of one function share."""

    def __init__(self, roots: Sequence[Op]) -> None:
        self.uses: Counter[Op] = Counter(roots)
        self.imports: dict[str, Callable[..., Any]] = {}
        self.globals: dict[Op, str] = {}  # the names of tensors of constants
        pending = list(self.uses)
        while pending:
            op = pending.pop()
            functions = [partial] if op.form == "function" else op.parts[:1]
            self.imports |= {f.__name__: f for f in functions if not isinstance(f, Op) and callable(f)}
            # What a function is given needs a name.
            for operand in op.operands * (1 + (op.form == "function")) + op.lazy:
                if operand not in self.uses:
                    pending.append(operand)
                self.uses[operand] += 1
        self.imports = {name: each for name, each in self.imports.items() if needs_import(each)}
        self.names = Names([*self.imports, *(op.hint for op in INPUTS), "torch", "run"])


class Scope:
    """It computes what its roots surely need, unless an outer scope does. So an arm computes its own."""

    def __init__(self, writer: Writer, roots: Iterable[Op], outer: Scope | None = None) -> None:
        self.writer, self.outer = writer, outer
        self.lines: list[str] = []
        self.texts = {op: Text(op.hint) for op in INPUTS}
        self.own: set[Op] = set()
        pending = list(roots)
        while pending:
            op = pending.pop()
            if not self._computes(op):
                self.own.add(op)
                pending += op.operands

    def _computes(self, op: Op) -> bool:
        return op in self.own or (self.outer is not None and self.outer._computes(op))

    def text(self, root: Op, last: bool = False) -> Text:
        """Adds the lines that it needs. The `last` value of a block gets its name from the caller."""
        pending = [root]  # a run of operators may be too long for recursion
        while pending:
            op = pending[-1]
            if op in self.texts:
                pending.pop()
            elif op not in self.own and self.outer:
                self.texts[op] = self.outer.text(op)
            elif missing := [operand for operand in op.operands if operand not in self.texts]:
                pending += reversed(missing)
            else:
                self.texts[op] = self._written(op, last and op is root)
        return self.texts[root]

    def _written(self, op: Op, last: bool) -> Text:
        fresh = self.writer.names.fresh
        if op.form == "check":
            self.lines.append(self._expression("call", op.parts).code)
            return Text("None")
        if op.form == "global":
            if op not in self.writer.globals:
                self.writer.globals[op] = fresh(op.hint.upper())
            return Text(self.writer.globals[op])
        if op.form == "if":
            name = fresh(op.hint)
            first, second = (Scope(self.writer, [arm], self)._block(f"{name} =", arm) for arm in op.lazy)
            self.lines += [f"if {self._part(op.parts[0])}:", *first, "else:", *second]
            return Text(name)
        if op.form == "function":
            *parameters, body = op.lazy
            name, given = fresh("chunk"), list(map(self._part, op.parts))
            names, inner = (
                [fresh(parameter.hint) for parameter in parameters],
                Scope(self.writer, op.lazy, self),
            )
            inner.texts |= zip(parameters, map(Text, names), strict=True)
            block = inner._block("return", body)
            self.lines += [f"def {name}({', '.join(given + names)}):", *block]
            return Text(f"partial({', '.join([name, *given])})" if given else name)
        text = self._expression(op.form, op.parts)
        if self.writer.uses[op] == 1 and (last or not (op.own_line or len(text.code) > WIDTH)):
            return text
        name = fresh(op.hint)
        self.lines.append(f"{name} = {text.code}")
        return Text(name)

    def _block(self, ending: str, result: Op) -> list[str]:
        last = f"{ending} {self.text(result, last=True).code}"
        return [INDENT + line for line in (*self.lines, last)]

    def _expression(self, form: str, parts: Sequence[Any]) -> Text:
        part = self._part
        match form, parts:
            case "call", (function, arguments, keywords):
                return Text(f"{literal(function)}({self._arguments(arguments, keywords)})")
            case "method", (owner, name, arguments, keywords):
                return Text(f"{part(owner, ATOM)}.{name}({self._arguments(arguments, keywords)})")
            case "attribute", (owner, name):
                return Text(f"{part(owner, ATOM)}.{name}")
            case "index", (owner, index):
                return Text(f"{part(owner, ATOM)}[{self._arguments(index)}]")
            case ("after", (_, value)) | ("constant", (value,)):
                return self.texts[value] if isinstance(value, Op) else Text(part(value, ATOM))
            case sign, (operand,):
                return Text(sign + part(operand, ATOM), PREFIX)
        binds, (left, right) = BINDS.get(form, COMPARISON), parts
        return Text(f"{part(left, max(binds, OR))} {form} {part(right, binds + 1)}", binds)

    def _arguments(self, arguments: Sequence[Any], keywords: Sequence[tuple[str, Any]] = ()) -> str:
        return ", ".join([*map(self._part, arguments), *(f"{key}={self._part(v)}" for key, v in keywords)])

    def _part(self, part: Any, binds: int = COMPARISON) -> str:
        if isinstance(part, list):
            return f"[{self._arguments(part)}]"
        if isinstance(part, tuple):
            return f"({self._arguments(part)}{',' * (len(part) == 1)})"
        text = (
            self.texts[part]
            if isinstance(part, Op)
            else Text(code := literal(part), ATOM - code.startswith("-"))
        )
        return text.code if text.binds >= binds else f"({text.code})"
