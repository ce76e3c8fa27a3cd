"""The factors and masks of a body that splits, as the operands of a sum of products."""

from collections.abc import Sequence
from dataclasses import dataclass

from nesy.logic.tree import Formula
from nesy.planner.connectives import truth_of
from nesy.planner.frames import Axis, Frame, Value
from nesy.planner.nodes import all_of
from nesy.planner.totals import Total

STEP_WEIGHT = 6  # tensors per intermediate result, some of them float64


@dataclass(frozen=True)
class Operand:
    formula: Formula
    axes: tuple[Axis, ...]
    is_mask: bool

    def value(self, total: Total) -> Value:
        context, frame = total.context, total.frame
        context.spend(self.axes, context.weight([self.formula], frame))
        return context.value(self.formula, frame) if self.is_mask else truth_of(context, self.formula, frame)


def operands_of(frame: Frame, conjuncts: Sequence[Formula], factors: Sequence[Formula]) -> list[Operand]:
    """Pieces over the same axes are joined cell by cell."""
    groups: dict[tuple[tuple[Axis, ...], bool], list[Formula]] = {}
    for is_mask, pieces in ((False, factors), (True, conjuncts)):
        for piece in pieces:
            groups.setdefault((frame.axes(piece), is_mask), []).append(piece)
    return [Operand(all_of(pieces), *key) for key, pieces in groups.items()]
