"""One formula over a new sort, for many of one shape."""

import math
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Any

from nesy.batching.shapes import Shapes, Slot, is_as_written
from nesy.batching.stacking import Stacker, new_stack, stack_atom
from nesy.logic.symbols import Numeric
from nesy.logic.tree import And, Constant, Formula, Node, Or, Var, walk
from nesy.normal.nodes import Run, Tabulated
from nesy.normal.tables import column, counter
from nesy.planner.runs import padding
from nesy.planner.situation import Situation

Index = tuple[Var, ...]
FAMILY_CALLS = 2  # one more family costs about this many times `Costs.small` cells of padding


class Merger:
    def __init__(self, shapes: Shapes, situation: Situation) -> None:
        self._shapes, self._situation, self._stacker = shapes, situation, Stacker(situation)
        self._done: dict[Hashable, Any] = {}

    def __call__(self, nodes: Sequence[Any], index: Index, in_term: bool = False) -> Any:
        """A node that is each of `nodes` at a tuple of `index`, row by row. It has the variables of the
        first, and its long runs are folded."""
        first = nodes[0]
        if isinstance(first, Var):
            return first
        if len(set(nodes)) == 1:
            if in_term or not self._shapes.of(first).long:
                return first
            nodes, index = (first,), ()
        key = in_term, index, *nodes
        if key not in self._done:
            self._done[key] = self._merged(nodes, index, in_term)
        return self._done[key]

    def _merged(self, nodes: Sequence[Any], index: Index, in_term: bool) -> Any:
        first, shapes = nodes[0], self._shapes
        if isinstance(first, Constant):
            return column("constants", [node.value for node in nodes], first, index)
        if not in_term and first in shapes.literals:
            return self._stacker([shapes.literals[node] for node in nodes], index, 0)
        if not in_term and first in shapes.slots:
            return self._run(nodes, index)
        children = zip(*(node.children for node in nodes), strict=True)
        return first.map(lambda _: self(next(children), index, in_term or is_as_written(first)))

    def _run(self, runs: Sequence[And | Or], index: Index) -> Formula:
        first, shapes = runs[0], self._shapes
        kind, slots = type(first), shapes.slots[first]
        if index:
            columns = zip(*(shapes.slots[run] for run in runs), strict=True)
            operands = [self._slot(kind, each, index) for each in columns]
        elif len(first.operands) < shapes.many:
            operands = [self((operand,), ()) for operand in first.operands]
        elif shapes.reorders(first):
            parts = ([slot[at] for at in part] for slot in slots for part in self.by_length(slot))
            operands = [self._slot(kind, [tuple(part)], ()) for part in parts]
        else:
            operands = [self._slot(kind, [slot], ()) for slot in slots if slot[0].crisp]
            if stacked := self._in_order(first):
                operands = [*operands, stacked] if shapes.normalizer.crisp_selects else [stacked]
            else:
                operands = [self._slot(kind, [slot], ()) for slot in slots]
        return kind(tuple(operands)) if len(operands) > 1 else operands[0]

    def _slot(self, kind: type[And | Or], slots: Sequence[Slot], index: Index) -> Formula:
        """Of each run, the operands that become one."""
        lengths, first, shapes = [len(slot) for slot in slots], slots[0][0], self._shapes
        operands = [operand for row in zip_longest(*slots) for operand in row]
        if lengths[0] == 1:
            return self(operands, index)
        operand = counter("operand", max(lengths))
        if min(lengths) == max(lengths):
            body = self(operands, (operand, *index))
        else:
            pad = padding(shapes.normalizer, kind, first.crisp)
            assert pad is not None
            body = self._stacker(list(map(shapes.literals.get, operands)), (operand, *index), pad)
        return Run(kind, (operand,), body, column("lengths", lengths, Constant(0, Numeric.INT), index))

    def _in_order(self, run: And | Or) -> Run | None:
        """A long run whose order matters, from a stack of its operands. No chunk can cut a stack."""
        shapes, free = self._shapes, self._shapes.of(run).free
        operands = [o for o in run.operands if not (o.crisp and shapes.normalizer.crisp_selects)]
        groups = [
            [slot[at] for at in part] for slot in shapes.alike(operands) for part in self.by_length(slot)
        ]
        cells = len(operands) * self.cells(run)
        if not 1 < len(groups) < len(operands) or cells > self._situation.costs.cpu_whole:
            return None
        stack, operand = new_stack(False, free), counter("operand", len(operands))
        for group in groups:
            row = counter("row", len(group))
            stack.parts.append(Tabulated((row, *free), self(group, (row,))))
        rows = {formula: at for at, formula in enumerate(formula for group in groups for formula in group)}
        body = stack_atom(stack, [rows[formula] for formula in operands], (operand,), free)
        return Run(type(run), (operand,), body, Constant(len(operands), Numeric.INT))

    def cells(self, node: Node) -> int:
        """Tuples of all its variables, free or bound."""
        sizes = self._situation.sizes
        variables = {part for part in walk(node) if isinstance(part, Var)}
        return math.prod(sizes.get(v.sort) or len(v.sort.members or ()) for v in variables)

    def by_length(self, nodes: Sequence[Node]) -> list[list[int]]:
        """The positions of nodes of one shape, in groups within which padding costs less than calls would."""
        found: dict[int, list[int]] = {}
        for at, node in enumerate(nodes):
            found.setdefault(self._shapes.of(node).padded, []).append(at)
        if len(found) == 1:
            return list(found.values())
        costs, cells = self._situation.costs, self.cells(nodes[0])
        free = FAMILY_CALLS * costs.small if self._situation.on_cpu else costs.cpu_whole
        groups: list[tuple[int, list[int]]] = []
        for length in sorted(found, reverse=True):
            if groups and (groups[-1][0] - length) * len(found[length]) * cells <= free:
                groups[-1][1].extend(found[length])
            else:
                groups.append((length, found[length]))
        return [sorted(group) for _, group in groups]
