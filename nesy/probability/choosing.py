"""Where a circuit is quicker than the planner, though both are right."""

import math
from collections.abc import Callable

from nesy.kernels.chain import links
from nesy.logic.tree import TRUE, Formula, LearnedCount, Quantifier, Var, walk
from nesy.probability.carries import equation_of
from nesy.probability.source import Source

MOST_COUNTED = 256  # tuples
MOST_PLANNED = 5  # variables of a sum
MOST_CARRIED = 8192  # pairs of a partial sum and a member

Rule = Callable[[Source], bool]


def circuit_is_quicker(formula: Formula, examples: tuple[Var, ...]) -> Rule:
    """For short counts and sums, whose plans are many small operations. The rule asks only for sizes."""
    ranging = [
        part for part in walk(formula) if isinstance(part, Quantifier | LearnedCount) and not part.crisp
    ]
    if len(ranging) == 1 and isinstance(count := ranging[0], LearnedCount):
        steady = count.guard.free.union(count.bound.free).isdisjoint(examples)
        if steady and examples:
            return lambda source: math.prod(source.size(v.sort) for v in count.variables) <= MOST_COUNTED
    if ranging == [formula] and (equation := equation_of(formula, ())) and equation.rest is TRUE:
        scales = equation.linear.coefficients

        def is_short(source: Source) -> bool:
            sizes = tuple(source.size(variable.sort) for variable in scales)
            chain = links(tuple(scales.values()), sizes, False, 0) if all(sizes) else ()
            return not source.fractional and sum(link.width * link.size for link in chain) <= MOST_CARRIED

        if len(scales) > MOST_PLANNED and examples:
            return is_short
    return lambda _: False
