"""The rule of last resort: slices that fit the memory budget."""

import math
from collections.abc import Sequence

from nesy.planner.code import Block, listed
from nesy.planner.frames import Axis, Chunk, Value, most, named
from nesy.planner.gathering import MASK_WEIGHT, conjuncts_over, gatherable
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

MOST_PARTIAL_CELLS = 1 << 22  # the totals of all chunks are kept until they are folded


def _steps(total: Total, axes: Sequence[Axis], cells: int) -> dict[Axis, int]:
    """Halves the longest side until a chunk fits. Long last dims vectorise, so they count as shorter."""
    steps = {axis: axis.most for axis in axes}
    outer = total.remaining(axes)
    outer_first = most(total.remaining(total.axes)) * most(axes) > MOST_PARTIAL_CELLS * cells
    while math.prod(steps.values()) > cells:
        divisible = [axis for axis in axes if steps[axis] > 1]
        preferred = [axis for axis in divisible if outer_first and axis in outer]
        longest = max(preferred or divisible, key=lambda axis: steps[axis] / (16 if axis is axes[-1] else 1))
        steps[longest] = -(-steps[longest] // 2)
    return {axis: step for axis, step in steps.items() if step < axis.most}


def chunked(total: Total, axes: Sequence[Axis], weight: int) -> Value:
    """A total is the fold of the totals of its parts."""
    context, frame, code = total.context, total.frame, total.context.code
    context.refuse_above(frame, axes)
    steps = _steps(total, axes, context.chunk_size(weight))
    slices = {
        axis: Axis(axis.name, code.name(f"n_{axis.name}"), step, step, "slice", axis.whole or axis, axis.rank)
        for axis, step in steps.items()
    }
    block = Block(code, frame.block)
    child = Chunk(block, frame, {v: slices.get(axis, axis) for v, axis in frame.axis.items()}, slices=slices)
    shape = " × ".join(f"{step:,}" for step in steps.values())
    total.record(Rule.CHUNK, f"slices of {shape} of {named(steps)}, recomputed in backward")
    chunks = math.prod(-(-axis.most // step) for axis, step in steps.items())
    with context.nested(chunks):
        value = total.then(frame=child, summed=frozenset(slices.get(axis, axis) for axis in total.summed))
    outer = total.remaining(total.axes)
    result = total.spread(value, child, [slices.get(axis, axis) for axis in outer])
    sizes = [axis.size for axis in slices.values()]
    block.parameters = sizes
    block.close(result)
    inputs = {name: key for key, name in child.inputs.items() if name in block.needs}
    # What is not sliced is passed too if it has a gradient, for the kernel to collect that.
    inputs |= {name: (name, ()) for name in block.needs if name in code.with_gradient and name not in inputs}
    block.needs = [name for name in block.needs if name not in inputs]
    function = code.name("chunk")
    frame.block.add((function,), f"def {function}({', '.join([*sizes, *inputs])}):", block)
    cuts = ", ".join(f"({axis.size}, {step})" for axis, step in steps.items())
    given = ", ".join(f"({source}, {along})" for source, along in inputs.values())
    parts = frame.block.let(
        f"in_chunks({function}, [{cuts}], {child.along(outer)}, [{given}])", "parts", named=True
    )
    return total.call("fold", (parts, listed([len(outer)])), outer)


def chunk(total: Total) -> Value | None:
    context, frame = total.context, total.frame
    if axes := gatherable(total):
        own = conjuncts_over(frame, total.conjuncts, axes)
        weight = MASK_WEIGHT + context.weight(own, frame)
        if not context.fits(axes, weight, own):
            return chunked(total, axes, weight)
    weight = context.weight(total.pieces, frame)
    return None if context.fits(total.axes, weight, total.pieces) else chunked(total, total.axes, weight)
