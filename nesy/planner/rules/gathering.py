"""Rules that compute a guard's mask, and then evaluate the rest only where it holds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from nesy.kernels.counting import Counting
from nesy.kernels.waiting import Waiting
from nesy.logic.tree import Formula, Node
from nesy.normal.nodes import BINDERS, all_of
from nesy.normal.symmetry import symmetric
from nesy.planner.axes import Axis, Value, expected, most, named
from nesy.planner.context import Context
from nesy.planner.costs import GATHERED, Work, calls, contracts, tensors, work
from nesy.planner.frames import Branch, Regrouped
from nesy.planner.goals import Goal, Proposal
from nesy.planner.ops import DTYPE, Op, build, call, either
from nesy.planner.plan import Rule

MASK_WEIGHT = 3  # a mask and its int64 positions, in tensors
# The densities below which gathering wins: when each admitted tuple is one cell, when it is many,
# and when gathering gives up a matrix product inside.
CELL_DENSITY, ROW_DENSITY, MATMUL_DENSITY = 0.1, 0.6, 0.02
ROW_CELLS = 8
SHRINK_CALLS, GATHER_CALLS, SYMMETRY_CALLS = 3, 8, 48
FUSED_CALLS = 80  # a compiled loop is quicker over every tuple, unless they take longer than these


def _quantifiers(context: Context, pieces: Sequence[Node]) -> list[Node]:
    return [part for piece in pieces for part in context.inside(piece) if isinstance(part, BINDERS)]


def _may_list(goal: Goal) -> bool:
    """Whether a shape may depend on data, and there is enough work for that to matter."""
    allowed = goal.lists or goal.context.situation.waiting.may_wait
    return allowed and most(goal.axes) + goal.work.nested > goal.context.costs.small


def _in_graph(goal: Goal) -> bool:
    """A compiled graph cannot branch. But on a CPU its sizes may depend on data."""
    situation = goal.context.situation
    return situation.waiting is Waiting.TRACED and situation.on_cpu and not goal.lists


def _where(goal: Goal, axes: Sequence[Axis], own: Sequence[Formula], share: float) -> Regrouped:
    return goal.frame.where(
        all_of(own), axes, lambda: goal.context.value(all_of(own), goal.frame), share, _in_graph(goal)
    )


def _listing(
    goal: Goal,
    rule: Rule,
    text: str,
    child: Regrouped,
    more_calls: int,
    times: Callable[[], Op] | None = None,
) -> Proposal:
    context, axes = goal.context, child.replaced
    own = goal.over(axes)
    part, fold = goal.over_rows(child, goal.without(*own), times)
    mask = work(context, goal.frame, own)
    per_row: float = GATHERED * (2 * len(axes) - 1 + 4 * bool(times))
    if goal.remaining(axes):  # each row's totals are then folded by group
        per_row += GATHERED * expected(axis for axis in goal.remaining(goal.axes) if axis not in axes)
    cost = mask.own + expected(axes) / 2 + per_row * child.rows.expected + calls(context, more_calls)
    text = f"{text} {named(axes)} with {context.shown(*own)}"
    builds = (tensors(context, goal.frame, own, MASK_WEIGHT),)
    return Proposal(rule, text, Work(cost, mask.nested), fold, (part,), most(axes), builds)


def shrink(goal: Goal) -> Iterator[Proposal]:
    """Σ over x where s(x) is a sum over a shorter axis."""
    for axes in map(goal.frame.axes, goal.conjuncts if _may_list(goal) else ()):
        if len(axes) == 1 and axes[0] in goal.summed:
            own = goal.over(axes)
            if any(piece not in own and axes[0] in goal.frame.axes(piece) for piece in goal.pieces):
                yield _listing(goal, Rule.SHRINK, "keep the", _where(goal, axes, own, 0.5), SHRINK_CALLS)
                return


def branch(goal: Goal, axes: Sequence[Axis]) -> Goal:
    """The same goal, in one arm of an `if` on the tuples of `axes`."""
    return replace(goal, frame=Branch(goal.frame, goal.frame.axis, masked=frozenset(axes)))


def one_of(goal: Goal, condition: Op, first: Value, second: Value) -> Value:
    outer = goal.remaining(goal.axes)
    return Value(
        either(condition, goal.spread(first, outer), goal.spread(second, outer)).named("total"), outer
    )


def listable(goal: Goal) -> Sequence[Axis] | None:
    """The axes of the smallest mask whose tuples could be listed."""
    masks = (
        axes
        for axes in map(goal.frame.axes, goal.conjuncts)
        if len(axes) > 1 and not goal.summed.isdisjoint(axes) and (goal.factors or len(axes) < len(goal.axes))
    )
    return min(masks, key=most, default=None)


def nests_deeply(goal: Goal) -> bool:
    """Then it gets no branch, or the arms would multiply."""
    return any(_quantifiers(goal.context, part.children) for part in _quantifiers(goal.context, goal.factors))


def is_denser(goal: Goal, axes: Sequence[Axis], share: float) -> Op:
    mask = goal.context.value(all_of(goal.over(axes)), goal.frame)
    admitted = call(Counting).named("counting").total(mask.op, tuple(range(len(mask.axes))))
    return build(">=", admitted.named("count"), share * mask.op.numel())


def gather(goal: Goal) -> Iterator[Proposal]:
    """Σ where g is a sum over the rows that g admits; other axes stay dense."""
    context, axes = goal.context, listable(goal)
    if not axes or not (_may_list(goal) or _in_graph(goal)):
        return
    inner = _quantifiers(context, goal.factors)
    matmul = any(contracts(context, part) for part in inner)
    own, asks = goal.over(axes), goal.density is None and not goal.lists and (matmul or not inner)
    if _in_graph(goal):  # only for many long rows, which repay it at any density
        if inner or most(goal.axes) < max(ROW_CELLS * most(axes), calls(context, FUSED_CALLS)):
            return
        asks = False
    share = goal.density or (0.4 if asks else 0.25)
    if not matmul and _is_symmetric(goal, axes):
        yield _halved(goal, axes, own, share)
    if not asks and share < 0.5:
        yield _listing(goal, Rule.GATHER, "list the", _where(goal, axes, own, share), GATHER_CALLS)
    elif asks and not nests_deeply(goal):
        wide = most(goal.axes) >= ROW_CELLS * most(axes)
        yield _by_density(goal, axes, MATMUL_DENSITY if inner else ROW_DENSITY if wide else CELL_DENSITY)


def _by_density(goal: Goal, axes: Sequence[Axis], threshold: float) -> Proposal:
    context, own = goal.context, goal.over(axes)
    return Proposal(
        Rule.BRANCH,
        f"the first if at least {threshold:.0%} of the {named(axes)} are admitted, otherwise the second",
        Work(calls(context, 6) + expected(axes) / 8),
        lambda full, sparse: one_of(goal, is_denser(goal, axes, threshold), full, sparse),
        tuple(replace(branch(goal, axes), density=share) for share in ((1 + threshold) / 2, 0.6 * threshold)),
        builds=(tensors(context, goal.frame, own, MASK_WEIGHT),),
        shares=(0.5, 0.5),
    )


def _halved(goal: Goal, axes: Sequence[Axis], own: Sequence[Formula], share: float) -> Proposal:
    def upper() -> Value:
        mask = goal.context.value(all_of(own), goal.frame)
        return Value(mask.op.triu().named("pairs"), mask.axes)

    def times() -> Op:
        return (build("!=", *child.columns).to(DTYPE) + 1).named("times")

    child = goal.frame.where(("unordered", all_of(own)), axes, upper, share / 2, _in_graph(goal))
    return _listing(goal, Rule.SYMMETRY, "list once each unordered", child, SYMMETRY_CALLS, times=times)


def _is_symmetric(goal: Goal, axes: Sequence[Axis]) -> bool:
    frame, context = goal.frame, goal.context
    variables = [
        v for v in frozenset().union(*(piece.free for piece in goal.pieces)) if frame.axis[v] in axes
    ]
    if (
        goal.lists
        or goal.trailing
        or len(axes) != 2
        or len(variables) != 2
        or not goal.summed.issuperset(axes)
    ):
        return False
    x, y = variables
    return (
        x.sort is y.sort
        and all(
            symmetric(parts, x, y, context.normalizer.commutative) for parts in (goal.conjuncts, goal.factors)
        )
        and context.value(x, frame).op is context.value(y, frame).op
    )
