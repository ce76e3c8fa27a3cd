"""A plan as a Python function. Its source is both what `nesy compile` prints and what runs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch

from nesy.codegen.source import INDENT, Scope, Writer
from nesy.planner.ops import INPUTS
from nesy.planner.plan import Plan

PARAMETERS = ", ".join(op.hint for op in INPUTS)


class Program:
    def __init__(self, plan: Plan) -> None:
        self.sections, self.largest = plan.sections, plan.largest
        roots = [*plan.refusals, *(section.result for section in plan.sections)]
        writer = Writer(roots)
        scope, self.imports = Scope(writer, roots), writer.imports
        self.results = [writer.names.fresh(section.name) for section in plan.sections]
        self.lines: list[list[str]] = []  # that each section adds
        for refusal in plan.refusals:
            scope.text(refusal)
        for name, section in zip(self.results, plan.sections, strict=True):
            last = f"{name} = {scope.text(section.result, last=True).code}"
            self.lines.append([*scope.lines, last])
            scope.lines.clear()

    @property
    def source(self) -> str:
        lines = [*(line for lines in self.lines for line in lines), f"return [{', '.join(self.results)}]"]
        return f"def run({PARAMETERS}):\n" + "".join(f"{INDENT}{line}\n" for line in lines)

    @cached_property
    def run(self) -> Callable[..., list[Any]]:
        scope: dict[str, Any] = {"torch": torch, **self.imports}
        exec(compile(self.source, "<nesy plan>", "exec"), scope)
        return scope["run"]
