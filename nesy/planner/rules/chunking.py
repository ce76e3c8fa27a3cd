"""Running a goal in slices that fit the memory budget."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from nesy.kernels.chunks import in_chunks, listed_in_chunks
from nesy.planner.axes import Axis, Value, most, named
from nesy.planner.costs import Tensors, Work, calls, chunk_size
from nesy.planner.frames import Chunk
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import call, function, parameter
from nesy.planner.plan import Rule

MOST_PARTIAL_CELLS = 1 << 22  # the totals of all chunks are kept until they are folded
RECOMPUTED = 1.4  # backward runs the forward pass again


def _steps(goal: Goal, built: Tensors) -> dict[Axis, int]:
    """Halves the longest side until a chunk fits. Long last dims vectorise, so they count as shorter."""
    axes, cells = built.axes, chunk_size(goal.context, built.weight)
    steps = {axis: axis.most for axis in axes}
    outer = goal.remaining(axes)
    outer_first = most(goal.remaining(goal.axes)) * most(axes) > MOST_PARTIAL_CELLS * cells
    while math.prod(steps.values()) > cells:
        divisible = [axis for axis in axes if steps[axis] > 1]
        preferred = [axis for axis in divisible if outer_first and axis in outer]
        longest = max(preferred or divisible, key=lambda axis: steps[axis] / (16 if axis is axes[-1] else 1))
        steps[longest] = -(-steps[longest] // 2)
    return {axis: step for axis, step in steps.items() if step < axis.most}


def in_slices(goal: Goal, steps: Mapping[Axis, int]) -> Goal:
    """The goal for one chunk."""
    slices = {
        axis: Axis(
            axis.name,
            partial(parameter, f"n_{axis.name}"),
            step,
            min(step, axis.expected),
            "slice",
            axis.whole or axis,
            axis.rank,
        )
        for axis, step in steps.items()
    }
    frame = Chunk(
        goal.frame, {v: slices.get(axis, axis) for v, axis in goal.frame.axis.items()}, slices=slices
    )
    return replace(goal, frame=frame, summed=frozenset(slices.get(axis, axis) for axis in goal.summed))


def from_slices(goal: Goal, part: Goal, steps: Mapping[Axis, Any], value: Value) -> Value:
    """A total is the fold of the totals of its parts, and a list is their lists end to end."""
    context, chunk, outer = goal.context, part.frame, goal.remaining(goal.axes)
    assert isinstance(chunk, Chunk)
    body = goal.spread(value, [chunk.slices.get(axis, axis) for axis in outer])
    inputs = {given: inside for given, inside in chunk.inputs.items() if inside in body.parameters}
    run = function([*(axis.size for axis in chunk.slices.values()), *inputs.values()], body)
    cuts = [(axis.size, step) for axis, step in steps.items()]
    if goal.lists:
        rows = call(listed_in_chunks, run, cuts, list(inputs), limit=context.most_rows, what=context.label)
        return Value(rows.named("rows"))
    parts = call(in_chunks, run, cuts, chunk.along(outer), list(inputs)).named("parts", True)
    return goal.total("fold", outer, parts, (0,))


def chunked(goal: Goal, built: Tensors) -> Proposal:
    """In place of a proposal whose tensors do not fit."""
    context, steps = goal.context, _steps(goal, built)
    part = in_slices(goal, steps)

    def combine(value: Value) -> Value:
        whole = from_slices(goal, part, steps, value)
        return Value(context.limited(whole.op, goal.frame, built.axes), whole.axes)

    shape = " × ".join(f"{step:,}" for step in steps.values())
    runs = min(math.prod(max(1.0, axis.expected / step) for axis, step in steps.items()), 1e100)
    return Proposal(
        Rule.CHUNK,
        f"slices of {shape} of {named(steps)}" + ("" if goal.lists else ", recomputed in backward"),
        Work(calls(context, 8) * runs),
        combine,
        (part,),
        shares=(runs * RECOMPUTED,),
        repeats=math.prod(-(-axis.most // step) for axis, step in steps.items()),
    )
