"""A plan as a Python function. Its source is both what `nesy compile` prints and what runs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from nesy.codegen.source import INDENT, Scope, Text, Writer
from nesy.kernels.basics import has_float64
from nesy.kernels.lasting import lasting
from nesy.planner.ops import INPUTS
from nesy.planner.plan import Plan

PARAMETERS = ", ".join(op.hint for op in INPUTS)


class Program:
    def __init__(self, plan: Plan) -> None:
        self.sections, self.largest = plan.sections, plan.largest
        roots = [*plan.refusals, *(section.result for section in plan.sections)]
        roots = [*plan.refusals, plan.joined] if plan.joined else roots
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
            if plan.joined:
                scope.texts[section.result] = Text(name)
        self.joins = plan.joined is not None
        results = [scope.text(plan.joined, last=True).code] if plan.joined else self.results
        self.ending = [*scope.lines, f"return [{', '.join(results)}]"]
        self.constants: dict[str, Tensor] = {name: op.parts[0] for op, name in writer.globals.items()}

    def move(self, device: torch.device) -> None:
        """Before it first runs, so that no call copies its constants."""
        with lasting():
            for name, tensor in self.constants.items():
                narrow = tensor.is_floating_point() and not has_float64(device)
                self.constants[name] = (tensor.float() if narrow else tensor).to(device)

    @property
    def source(self) -> str:
        lines = [*(line for lines in self.lines for line in lines), *self.ending]
        return f"def run({PARAMETERS}):\n" + "".join(f"{INDENT}{line}\n" for line in lines)

    @cached_property
    def run(self) -> Callable[..., list[Any]]:
        scope: dict[str, Any] = {"torch": torch, **self.imports, **self.constants}
        exec(compile(self.source, "<nesy plan>", "exec"), scope)
        return scope["run"]
