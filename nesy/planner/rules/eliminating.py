"""The rule that sums a variable out before a join, so that the paths through it are never listed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nesy.kernels.summing import Summing
from nesy.logic.symbols import Numeric
from nesy.logic.tree import Arithmetic, Term, Total, Var
from nesy.normal.nodes import Aggregate, Aggregation, Count, all_of
from nesy.planner.axes import most
from nesy.planner.costs import Work
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import call
from nesy.planner.plan import Rule


def eliminate(goal: Goal) -> Iterator[Proposal]:
    """Σ where r(x, y) ∧ s(y, z) of a(x)·b(z)  =  Σ where r(x, y) of a(x) · Σ where s(y, z) of b(z)."""
    context, outer = goal.context, goal.remaining(goal.axes)
    sparse = [conjunct for conjunct in goal.conjuncts if context.is_sparse(conjunct)]
    # One join counts its own pairs without listing them. A case's guard must not be normalised again.
    counts = not (goal.factors or goal.lists) and (outer or len(goal.conjuncts) > 2) and goal.cases == 1
    if not (goal.aggregation or goal.counts or counts) or len(sparse) < 2 or goal.ties:
        return
    # The totals have a cell for each member, however few the rows are.
    room = max(context.costs.small, most(outer), *map(context.table_cells, context.forms))
    pieces = goal.conjuncts + (goal.counts or goal.factors)
    for variable in goal.unknowns:
        joined = [atom for atom in sparse if variable in atom.free]
        linked = frozenset().union(*(piece.free for piece in pieces if variable in piece.free))
        if len(joined) == 1 and len(linked) == 2 and linked == joined[0].free:
            (link,) = linked - {variable}
            if goal.frame.axis[link].most <= room:
                yield _eliminated(goal, variable)
                return


def _product(counts: Sequence[Term]) -> Term:
    return Arithmetic(("*",) * (len(counts) - 1), tuple(counts), Numeric.REAL) if counts[1:] else counts[0]


def _eliminated(goal: Goal, variable: Var) -> Proposal:
    conjuncts = tuple(conjunct for conjunct in goal.conjuncts if variable in conjunct.free)
    own = [factor for factor in goal.counts or goal.factors if variable in factor.free]
    others = [factor for factor in goal.counts or goal.factors if variable not in factor.free]
    rest = replace(goal, summed=goal.summed - {goal.frame.axis[variable]}, conjuncts=goal.without(*conjuncts))
    if how := goal.aggregation:
        total = Aggregation(how.kind, how.p, how.alpha, "total")
        rest = replace(rest, factors=(*others, Aggregate(total, (variable,), conjuncts, (), all_of(own))))
    else:
        count: Term = Count((variable,), conjuncts)
        if own:
            count = Total("sum", (variable,), all_of(conjuncts), _product(own), Numeric.REAL)
        summing, counts = call(Summing).named("summing"), (*others, count)
        rest = replace(rest, aggregator=summing, factors=(_product(counts),), counts=counts)
    text = f"sum out {variable.name} first, where {goal.context.shown(*conjuncts)}"
    return Proposal(Rule.ELIMINATE, text, Work(0), lambda value: value, (rest,))
