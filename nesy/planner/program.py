"""A plan as a Python function. Its source is both what `nesy compile` prints and what runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nesy.logic.tree import Atom, Formula, Node, Term, walk
from nesy.planner import namespace
from nesy.planner.code import INDENT
from nesy.planner.deriving import deriver
from nesy.planner.driver import Planner
from nesy.planner.nodes import Rows, Tabulated
from nesy.planner.normal import Normalizer
from nesy.planner.rules import Step
from nesy.planner.scoping import rescoper
from nesy.planner.situation import Situation
from nesy.recursion import deep_recursion

PARAMETERS = ("tables", "sizes", "params", "semantics", "dtype", "device")


@dataclass(frozen=True)
class Output:
    name: str
    node: Node  # in normal form
    label: str  # how a refusal names it


@dataclass(frozen=True)
class Section:
    """The steps and lines that one output adds to those before it."""

    name: str
    steps: tuple[Step, ...]
    lines: tuple[str, ...]
    result: str


@dataclass(frozen=True)
class Program:
    sections: tuple[Section, ...]
    largest: int  # cells in any one tensor

    @property
    def source(self) -> str:
        lines = [line for section in self.sections for line in section.lines]
        lines.append(f"return [{', '.join(section.result for section in self.sections)}]")
        return f"def run({', '.join(PARAMETERS)}):\n" + "".join(f"{INDENT}{line}\n" for line in lines)

    @cached_property
    def run(self) -> Callable[..., list[Any]]:
        """Users' text reaches the source only through `Code.name` and `quoted`."""
        scope = dict(namespace.NAMES)
        exec(compile(self.source, "<nesy plan>", "exec"), scope)
        return scope["run"]


@deep_recursion()
def plan(outputs: Sequence[Output], normalizer: Normalizer, situation: Situation) -> Program:
    planner = Planner(normalizer, situation, (*PARAMETERS, *namespace.NAMES, "run"))
    block = planner.root.block
    rescope = rescoper(normalizer, situation.costs.many_variables, lambda step: planner.steps.append(step))
    planner.term_gradients = any(
        isinstance(o.node, Rows) or isinstance(_inner(o.node), Term) for o in outputs
    )
    derive = deriver(planner)
    atoms = (part for part in walk(*(output.node for output in outputs)) if isinstance(part, Atom))
    places = {(a.symbol, at, t) for a in atoms for at, t in enumerate(a.arguments) if not t.free}
    planner.constants.update((symbol, at) for symbol, at, _ in places)
    steps, results = [], []
    for section, output in enumerate(outputs):
        planner.code.section, planner.steps, planner.label = section, [], output.label
        node = output.node
        if isinstance(inner := _inner(node), Formula):
            node = (
                Tabulated(node.variables, rescope(inner)) if isinstance(node, Tabulated) else rescope(inner)
            )
        text = planner.output(derive(node))
        results.append(planner.code.name(output.name))
        block.add((results[-1],), text)
        steps.append(tuple(planner.steps))
    block.close(", ".join(results))
    lines: list[list[str]] = [[] for _ in outputs]
    rename = planner.code.renamer(results)
    for section, line in block.lines()[:-1]:
        lines[section].append(rename(line))
    if planner.refusals:
        lines[0][:0] = dict.fromkeys(planner.refusals)
    results = list(map(rename, results))
    sections = zip((output.name for output in outputs), steps, map(tuple, lines), results, strict=True)
    return Program(tuple(Section(*parts) for parts in sections), planner.largest)


def _inner(node: Node) -> Node:
    return node.node if isinstance(node, Tabulated) else node
