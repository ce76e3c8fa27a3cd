"""Planning outputs: each node goes to the code for its kind, and each quantifier to the search."""

from collections.abc import Sequence
from typing import Any

from nesy.kernels.counting import Counting, counts
from nesy.kernels.joins import Tuples
from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import And, Atom, Formula, Node, Param, Term, Var, type_of, walk
from nesy.normal.nodes import Aggregate, Aggregation, Count, Output, Rows, Some, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.planner import connectives, terms
from nesy.planner.axes import Value, expected, most, pointwise
from nesy.planner.context import Context
from nesy.planner.deriving import deriver
from nesy.planner.frames import Frame
from nesy.planner.goals import Goal
from nesy.planner.ops import DEVICE, SEMANTICS, Op, build, call, new_graph
from nesy.planner.placement import better_outside
from nesy.planner.plan import Plan, Section
from nesy.planner.scoping import rescoper
from nesy.planner.search import Choice, reach
from nesy.planner.situation import Situation
from nesy.semantics import Maximum


def plan(outputs: Sequence[Output], normalizer: Normalizer, situation: Situation) -> Plan:
    """The outputs are in normal form."""
    planner = Planner(normalizer, situation)
    nodes = [output.node for output in outputs]
    planner.term_gradients = any(
        isinstance(n, Rows | Term) or isinstance(getattr(n, "node", n), Term) for n in nodes
    )
    atoms = (part for part in walk(*nodes) if isinstance(part, Atom))
    places = {(a.symbol, at, t) for a in atoms for at, t in enumerate(a.arguments) if not t.free}
    planner.constants.update((symbol, at) for symbol, at, _ in places)
    with new_graph():
        sections = tuple(map(planner.section, outputs))
    return Plan(tuple(planner.refusals), sections, planner.largest)


def _rows_listed(choice: Choice) -> float:
    """How many, by the plan's own guesses."""
    parts = [part for part in choice.parts if part.goal.lists]
    if not parts:
        return expected(choice.goal.frame.axes(*choice.goal.terms))
    return choice.proposal.repeats * min(map(_rows_listed, parts))


class Planner(Context):
    def __init__(self, normalizer: Normalizer, situation: Situation) -> None:
        super().__init__(normalizer, situation)
        self._rescope = rescoper(normalizer, self.costs.many_variables, lambda step: self.steps.append(step))
        self._derive = deriver(self)
        self._unions: dict[Symbol, Op] = {}

    def section(self, output: Output) -> Section:
        self.steps, self.label, node = [], output.label, output.node
        if isinstance(node, Rows):
            value, choice = self._rows(self._derive(node))
            return Section(output.name, tuple(self.steps), value.op, _rows_listed(choice))
        variables, node = (node.variables, node.node) if isinstance(node, Tabulated) else ((), node)
        node = self._derive(self._rescope(node) if isinstance(node, Formula) else node)
        frame = self.bind(self.root, variables)
        axes = [frame.axis[variable] for variable in variables]
        result = self.value(node, frame)
        if isinstance(node, Count) and not axes:
            table = build("constant", result.op)
        else:
            table = result.expanded(axes, isinstance(node, Term) and type_of(node) is Numeric.VECTOR)
        return Section(output.name, tuple(self.steps), self.limited(table, frame, axes, self.most_rows * 64))

    def value(self, node: Node, frame: Frame) -> Value:
        if node not in frame.values:
            if frame.parent and better_outside(self, node, frame, frame.parent):
                frame.values[node] = frame.pull(self.value(node, frame.parent))
            else:
                frame.values[node] = self._computed(node, frame)
                self.largest = max(self.largest, most(frame.values[node].axes))
        return frame.values[node]

    def table(self, symbol: Symbol) -> Op:
        if symbol not in self.derived:
            return super().table(symbol)
        if symbol not in self._unions:
            parts = [self._rows(part)[0].op for part in self.derived[symbol]]
            shape = tuple(sort.low for sort in symbol.sorts), tuple(map(self.size, symbol.sorts))
            self._unions[symbol] = build("attribute", Tuples, "union")(parts, *shape).named(symbol.name, True)
        return self._unions[symbol]

    def _computed(self, node: Node, frame: Frame) -> Value:
        match node:
            case Aggregate():
                value = self._aggregate(node, frame)
            case Count():
                return self._count(node, frame, shown=True)
            case Some(variables, conjuncts):
                count = self._count(Count(variables, conjuncts), frame, shown=True)
                some = build(">", count.op if count.axes else call(counts, count.op, DEVICE), 0)
                value = Value(some.named("some"), count.axes)
            case Term():
                return terms.term(self, node, frame)
            case Formula():
                return (connectives.mask if node.crisp else connectives.connective)(self, node, frame)
        # Solving an equality may drop a free variable, but a node's value has the axes of them all.
        axes = frame.axes(node)
        return value if len(value.axes) == len(axes) else Value(value.expanded(axes), axes)

    def _goal(self, frame: Frame, variables: tuple[Var, ...], aggregator: Op | None, **fields: Any) -> Goal:
        inner = self.bind(frame, variables)
        return Goal(self, inner, aggregator, frozenset(inner.axis[v] for v in variables), **fields)

    def _rows(self, node: Rows) -> tuple[Value, Choice]:
        return reach(self._goal(self.root, node.variables, None, conjuncts=node.conjuncts, terms=node.terms))

    def _count(self, node: Count, frame: Frame, shown: bool) -> Value:
        if node not in frame.values:
            counting = call(Counting).named("counting")
            frame.values[node], _ = reach(
                self._goal(frame, node.variables, counting, conjuncts=node.conjuncts), shown
            )
        return frame.values[node]

    def _aggregate(self, node: Aggregate, frame: Frame) -> Value:
        kind, body = node.aggregation.kind, node.body
        example, aggregator = self.normalizer.aggregators[kind], self._aggregator(node.aggregation)
        factors = body.operands if self.normalizer.splits[kind] and isinstance(body, And) else (body,)
        fields = {"conjuncts": node.conjuncts + node.support, "has_matmul": not isinstance(example, Maximum)}
        total, _ = reach(self._goal(frame, node.variables, aggregator, factors=factors, **fields))
        count = Value(1, number=True)
        if example.needs_count:
            count = self._count(Count(node.variables, node.conjuncts), frame, shown=False)
        mean = aggregator.partial_mean if node.aggregation.partial else aggregator.mean
        return pointwise(mean, f"{kind}_value", total, count)

    def _aggregator(self, how: Aggregation) -> Op:
        if how.kind == "worst":
            return call(Maximum, *[] if self.normalizer.logarithmic else [SEMANTICS.conjunction]).named(
                "worst"
            )
        given = (("p", how.p), ("alpha", how.alpha))
        options = {k: self.param(s.name) if isinstance(s, Param) else s.value for k, s in given if s}
        return getattr(SEMANTICS, how.kind)(**options).named(how.kind, True)
