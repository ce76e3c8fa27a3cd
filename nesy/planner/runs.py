"""Runs of `and` and `or` whose operands lie along an axis."""

import math
from collections.abc import Callable
from typing import Any

import torch

from nesy.kernels import runs
from nesy.logic.tree import And, Or
from nesy.normal.nodes import Run
from nesy.normal.normalizer import Normalizer
from nesy.planner.axes import Axis, Value
from nesy.planner.context import Context
from nesy.planner.frames import Frame
from nesy.planner.ops import SEMANTICS, call
from nesy.planner.plan import Rule, Step
from nesy.semantics import Godel, Log, Lukasiewicz, Product

# For a connective, the kernel of a whole run, and a value that changes no run and takes no gradient.
WHOLE: dict[Any, tuple[Callable[..., Any], float]] = {
    Product.conjunction: (runs.product_of, 1.0),
    Product.disjunction: (runs.probabilistic_sum_of, 0.0),
    Lukasiewicz.conjunction: (runs.bounded_difference_of, 1.0),
    Lukasiewicz.disjunction: (runs.bounded_sum_of, 0.0),
    Godel.conjunction: (torch.amin, 2.0),
    Godel.disjunction: (torch.amax, -1.0),
    Log.conjunction: (torch.sum, 0.0),
    Log.disjunction: (runs.log_mean_exp_of, -math.inf),
}
METHODS = {And: "conjunction", Or: "disjunction"}


def _whole(
    normalizer: Normalizer, kind: type[And | Or], crisp: bool
) -> tuple[Callable[..., Any], float] | None:
    if crisp:
        return (torch.all, True) if kind is And else (torch.any, False)
    return WHOLE.get(getattr(type(normalizer.semantics), METHODS[kind]))


def padding(normalizer: Normalizer, kind: type[And | Or], crisp: bool) -> float | None:
    """What lengthens a run and leaves it as it is. For a user's connective nothing is known to."""
    return whole[1] if (whole := _whole(normalizer, kind, crisp)) else None


def run(context: Context, node: Run, frame: Frame) -> Value:
    (variable,), normalizer = node.variables, context.normalizer
    length = context.bound(variable.sort)
    if node.variables not in frame.children:  # its axis comes first, so that each operand is contiguous
        first = Axis(variable.name, lambda: length, length, length, rank=(-1 - len(frame.axis),))
        frame.children[node.variables] = Frame(frame, frame.axis | {variable: first})
    context.steps.append(Step(Rule.BATCH, f"{length:,} operands of `{node.kind.__name__.lower()}` as one"))
    inner = context.bind(frame, node.variables)
    along, body = inner.axis[variable], context.value(node.body, inner)
    axes = body.axes if along in body.axes else (along, *body.axes)
    operands, dim, rest = body.expanded(axes), axes.index(along), tuple(a for a in axes if a is not along)
    name, whole = METHODS[node.kind], _whole(normalizer, node.kind, node.crisp)
    if whole and whole[0] is runs.log_mean_exp_of:
        op = call(whole[0], operands, dim, SEMANTICS.alpha, context.value(node.length, frame).broadcast(rest))
    elif whole:
        op = call(whole[0], operands, dim)
    elif normalizer.logarithmic and node.kind is Or:
        slices = operands.unbind(dim).named("operands", True)
        op = SEMANTICS.disjunction(*(slices[at] for at in range(length)))
    else:
        op = call(
            runs.in_pairs if normalizer.associative else runs.in_turn, getattr(SEMANTICS, name), operands, dim
        )
    return Value(op.named(name), rest)
