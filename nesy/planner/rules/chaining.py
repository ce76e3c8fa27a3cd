"""The rule for a linear guard over a body that splits."""

from collections.abc import Iterator

from nesy.kernels.chain import Chain, links, span_of
from nesy.logic.tree import Formula
from nesy.normal.equations import Linear, congruence, linear
from nesy.planner.axes import Axis, Value, expected, most, named, sizes
from nesy.planner.costs import CRISP, STEP_WEIGHT, Tensors, calls
from nesy.planner.goals import Goal, Proposal
from nesy.planner.lookups import shifted
from nesy.planner.ops import call
from nesy.planner.plan import Rule
from nesy.planner.rules.operands import operands_of, work_with

MOST_TUPLES = 1e300  # float64 must hold a chain's count
MOST_SPAN = 1 << 62  # and int64 its partial sums, with as much slack again


def chain(goal: Goal) -> Iterator[Proposal]:
    """Σ where Σ cᵢ·vᵢ = t of Π fᵢ(vᵢ) is a convolution, taken one variable at a time."""
    context = goal.context
    for conjunct in goal.conjuncts if goal.splits else ():
        given = conjunct, goal.unknowns, context.situation.fractional
        equation = linear(*given) or congruence(*given)
        if equation is None or len(equation.coefficients) < 2:
            continue
        variables, coefficients = list(equation.coefficients), tuple(equation.coefficients.values())
        bounds = tuple(context.sizes[variable.sort] for variable in variables)
        others = (*goal.without(conjunct), *goal.factors)
        splits = all(len(piece.free.intersection(variables)) < 2 for piece in others)
        in_range = span_of(zip(coefficients, bounds, strict=True)) < MOST_SPAN
        if splits and all(bounds) and in_range and context.tuples(variables) < MOST_TUPLES:
            found = links(coefficients, bounds, equation.at_most, equation.modulus)
            yield _chained(goal, conjunct, equation, [link.width * link.size for link in found])
            return


def _chained(goal: Goal, conjunct: Formula, equation: Linear, steps: list[int]) -> Proposal:
    context, frame, cells = goal.context, goal.frame, sum(steps)
    own = [frame.axis[variable] for variable in equation.coefficients]
    batch = [axis for axis in goal.axes if axis not in own]
    operands = operands_of(goal, goal.without(conjunct) + equation.conditions)

    def combine() -> Value:
        offset = sum(scale * variable.sort.low for variable, scale in equation.coefficients.items())
        target = shifted(context.value(equation.target, frame).tensor, -offset, "target").expanded(batch)
        kind = {name: given for name in ("at_most", "modulus") if (given := getattr(equation, name))}
        sums = call(Chain, tuple(equation.coefficients.values()), sizes(own), target, **kind).named("chain")
        along = Axis("partial sums", lambda: cells, cells, cells)
        sums = context.limited(
            context.limited(sums, frame, [along], context.most_rows), frame, [*batch, along]
        )
        context.largest = max(context.largest, most(batch) * max(steps))
        if not operands:
            return goal.finish(Value(sums.count().named("count"), tuple(batch)), own)
        owners = tuple(next((at for at, axis in enumerate(own) if axis in each.axes), 0) for each in operands)
        factors = (
            each.value(goal).aligned((*batch, own[at])) for each, at in zip(operands, owners, strict=True)
        )
        return goal.finish(goal.total("total_of_product", batch, sums.over(owners), *factors), own)

    # One example's partial sums cannot be cut up, so too many of them lose to anything else.
    unwieldy = 1 + cells * STEP_WEIGHT / context.most_rows
    effort = 1 if operands else CRISP  # a bare count is mostly looked up, and its total has built the chain
    return Proposal(
        Rule.CHAIN,
        f"partial sums over {named(own)} for {context.shown(conjunct)}",
        work_with(
            goal,
            operands,
            effort * (STEP_WEIGHT * expected(batch) * cells * unwieldy + calls(context, 24 + 4 * len(steps))),
        ),
        combine,
        cells=most(batch) * cells,
        builds=(Tensors(batch, cells * STEP_WEIGHT, goal.factors),),
    )
