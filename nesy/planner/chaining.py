"""The rule for a linear guard over a body that splits."""

from nesy.kernels.chain import links, span_of
from nesy.logic.tree import Formula, Var
from nesy.planner import lookups
from nesy.planner.chunking import chunked
from nesy.planner.code import listed
from nesy.planner.equations import Linear, congruence, linear
from nesy.planner.frames import Axis, Value, most, named
from nesy.planner.operands import STEP_WEIGHT, operands_of
from nesy.planner.rules import Rule
from nesy.planner.totals import Total

MOST_TUPLES = 1e300  # float64 must hold a chain's count
MOST_SPAN = 1 << 62  # and int64 its partial sums, with as much slack again


def chain(total: Total) -> Value | None:
    """Σ where Σ cᵢ·vᵢ = t of Π fᵢ(vᵢ) is a convolution, taken one variable at a time."""
    context = total.context
    if total.small:
        return None
    for conjunct in total.conjuncts:
        given = conjunct, total.unknowns, context.situation.fractional
        equation = linear(*given) or congruence(*given)
        if equation is None or len(equation.coefficients) < (2 if equation.at_most else 3):
            continue  # an equality in two variables is solved
        variables, coefficients = list(equation.coefficients), tuple(equation.coefficients.values())
        sizes = tuple(context.sizes[variable.sort] for variable in variables)
        others = (*total.without(conjunct), *total.factors)
        splits = all(len(piece.free.intersection(variables)) < 2 for piece in others)
        if splits and all(sizes) and span_of(zip(coefficients, sizes, strict=True)) < MOST_SPAN:
            found = links(coefficients, sizes, equation.at_most, equation.modulus)
            steps = [link.width * link.size for link in found]
            if sum(steps) * context.costs.gain <= context.tuples(variables) < MOST_TUPLES:
                return _chained(total, conjunct, equation, steps)
    return None


def _chained(total: Total, conjunct: Formula, equation: Linear, steps: list[int]) -> Value:
    context, frame = total.context, total.frame
    variables: list[Var] = list(equation.coefficients)
    own = [frame.axis[variable] for variable in variables]
    batch = [axis for axis in total.axes if axis not in own]
    weight = sum(steps) * STEP_WEIGHT
    sums = Axis("partial sums", str(sum(steps)), sum(steps), sum(steps))
    context.refuse_above(frame, [sums], context.most_rows)
    context.refuse_above(frame, [*batch, sums])
    if most(batch) > 1 and not context.fits(batch, weight, ()):
        return chunked(total, batch, weight)
    operands = operands_of(frame, total.without(conjunct) + equation.conditions, total.factors)
    owners = [next((at for at, axis in enumerate(own) if axis in operand.axes), 0) for operand in operands]
    factors = [
        frame.aligned(operand.value(total), (*batch, own[owner]))
        for operand, owner in zip(operands, owners, strict=True)
    ]
    target = lookups.as_tensor(context.value(equation.target, frame), frame)
    if offset := sum(scale * variable.sort.low for variable, scale in equation.coefficients.items()):
        target = frame.pointwise(f"{{}} - {offset}", "target", target)
    shape = [
        listed(equation.coefficients.values()),
        listed(axis.size for axis in own),
        frame.expanded(target, batch),
    ]
    if equation.at_most:
        shape.append("at_most=True")
    if equation.modulus:
        shape.append(f"modulus={equation.modulus}")
    partial_sums = frame.block.let(f"Chain({', '.join(shape)})", "chain", gradient=False)
    context.largest = max(context.largest, most(batch) * max(steps))
    total.record(
        Rule.CHAIN, f"partial sums over {named(own)} for {context.shown(conjunct)}", most(batch) * sum(steps)
    )
    if not factors:
        return total.finish(frame.let(f"{partial_sums}.count()", "count", batch), own)
    summation = f"{partial_sums}.over({listed(owners)})"
    return total.finish(total.call("total_of_product", (summation, *factors), batch), own)
