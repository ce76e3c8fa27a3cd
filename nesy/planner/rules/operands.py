"""The factors and masks of a body that splits, as the operands of a sum of products."""

from collections.abc import Sequence
from dataclasses import dataclass

from nesy.logic.tree import Formula
from nesy.normal.nodes import all_of
from nesy.planner.axes import Axis, Value, expected
from nesy.planner.connectives import truth_of
from nesy.planner.costs import Tensors, Work, tensors, work
from nesy.planner.goals import Goal

LIFTED = 3  # passes over an operand before it is multiplied: a power or an exponential, and a check


@dataclass(frozen=True)
class Operand:
    formula: Formula
    axes: tuple[Axis, ...]
    is_mask: bool

    def value(self, goal: Goal) -> Value:
        context, frame = goal.context, goal.frame
        return context.value(self.formula, frame) if self.is_mask else truth_of(context, self.formula, frame)

    def tensors(self, goal: Goal) -> Tensors:
        return tensors(goal.context, goal.frame, [self.formula])._replace(axes=self.axes)


def operands_of(goal: Goal, conjuncts: Sequence[Formula]) -> list[Operand]:
    """The goal's factors, and these conjuncts. Pieces over the same axes are joined cell by cell."""
    groups: dict[tuple[tuple[Axis, ...], bool], list[Formula]] = {}
    for is_mask, pieces in ((False, goal.factors), (True, conjuncts)):
        for piece in pieces:
            groups.setdefault((goal.frame.axes(piece), is_mask), []).append(piece)
    return [Operand(all_of(pieces), *key) for key, pieces in groups.items()]


def work_with(goal: Goal, operands: Sequence[Operand], more: float) -> Work:
    own, nested = work(goal.context, goal.frame, [operand.formula for operand in operands])
    return Work(own + more + LIFTED * sum(expected(operand.axes) for operand in operands), nested)
