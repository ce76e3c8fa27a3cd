"""Each node goes to the code for its kind, and each quantifier to the first rule that applies."""

from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import And, Formula, Node, Param, Setting, Term, type_of
from nesy.planner import (
    chaining,
    chunking,
    connectives,
    contracting,
    equalities,
    gathering,
    joining,
    lookups,
    scanning,
    terms,
)
from nesy.planner.code import listed
from nesy.planner.context import Context
from nesy.planner.frames import Frame, Value
from nesy.planner.nodes import Aggregate, Aggregation, Count, Rows, Some, Tabulated
from nesy.planner.rows import rows
from nesy.planner.totals import Total, dense
from nesy.semantics import Maximum

RULES = (
    joining.join,
    equalities.window,
    chaining.chain,
    equalities.solve,
    equalities.group,
    joining.cases,
    gathering.shrink,
    contracting.independent,
    scanning.scan,
    equalities.match,
    contracting.contract,
    gathering.gather,
    chunking.chunk,
)


def _plan(total: Total) -> Value:
    for rule in RULES:
        if value := rule(total):
            return value
    return dense(total)


def _along_all(node: Node, value: Value, frame: Frame) -> Value:
    """Solving an equality may drop a free variable, but a node's value has the axes of them all."""
    axes = frame.axes(node)
    return value if len(value.axes) == len(axes) else Value(frame.expanded(value, axes), axes)


class Planner(Context):
    def output(self, node: Node) -> str:
        """Source for one of the function's results."""
        if isinstance(node, Rows):
            return rows(self, node)
        variables = node.variables if isinstance(node, Tabulated) else ()
        node = node.node if isinstance(node, Tabulated) else node
        frame = self.bind(self.root, variables)
        axes = [frame.axis[variable] for variable in variables]
        self.refuse_above(frame, axes, self.most_rows * 64)
        if isinstance(node, Formula):
            return frame.expanded(self.value(node, frame), axes)
        assert isinstance(node, Term)
        if isinstance(node, Count) and not axes:
            return self.value(node, frame).code
        return frame.expanded(
            lookups.as_tensor(self.value(node, frame), frame), axes, type_of(node) is Numeric.VECTOR
        )

    def table(self, symbol: Symbol) -> str:
        if symbol not in self.derived:
            return super().table(symbol)
        parts = ", ".join(rows(self, part) for part in self.derived[symbol])
        shape = f"{listed(sort.low for sort in symbol.sorts)}, {listed(map(self.size, symbol.sorts))}"
        return self.root.block.let(f"Tuples.union([{parts}], {shape})", symbol.name, named=True)

    def compute(self, node: Node, frame: Frame) -> Value:
        match node:
            case Aggregate():
                return _along_all(node, self._aggregate(node, frame), frame)
            case Count():
                return self._count(node, frame, shown=True)
            case Some(variables, conjuncts):
                count = self._count(Count(variables, conjuncts), frame, shown=True)
                text = "{} > 0" if count.axes else "counts({}, device) > 0"
                return _along_all(node, frame.pointwise(text, "some", count), frame)
            case Term():
                return terms.term(self, node, frame)
            case Formula():
                return (connectives.mask if node.crisp else connectives.connective)(self, node, frame)
        raise TypeError(f"cannot plan a {type(node).__name__}")

    def _count(self, node: Count, frame: Frame, shown: bool) -> Value:
        if node not in frame.values:
            inner = self.bind(frame, node.variables)
            summed = frozenset(inner.axis[variable] for variable in node.variables)
            frame.values[node] = _plan(
                Total(self, inner, "counting", summed, node.conjuncts, (), _plan, shown=shown)
            )
        return frame.values[node]

    def _aggregate(self, node: Aggregate, frame: Frame) -> Value:
        kind = node.aggregation.kind
        example, aggregator = self.normalizer.aggregators[kind], self._aggregator(node.aggregation)
        inner = self.bind(frame, node.variables)
        summed = frozenset(inner.axis[variable] for variable in node.variables)
        conjuncts, has_matmul = node.conjuncts + node.support, not isinstance(example, Maximum)
        factors = (
            node.body.operands
            if self.normalizer.splits[kind] and isinstance(node.body, And)
            else (node.body,)
        )
        total = _plan(Total(self, inner, aggregator, summed, conjuncts, factors, _plan, has_matmul))
        if not example.needs_count:
            return frame.pointwise(f"{aggregator}.mean({{}}, 1)", kind, total)
        count = self._count(Count(node.variables, node.conjuncts), frame, shown=False)
        mean = "partial_mean" if node.aggregation.partial else "mean"
        return frame.pointwise(f"{aggregator}.{mean}({{}}, {{}})", f"{kind}_value", total, count)

    def _aggregator(self, how: Aggregation) -> str:
        if how.kind == "worst":
            text = "Maximum()" if self.normalizer.logarithmic else "Maximum(semantics.conjunction)"
        else:
            given = (("p", how.p), ("alpha", how.alpha))
            options = (f"{key}={self._setting(setting)}" for key, setting in given if setting)
            text = f"semantics.{how.kind}({', '.join(options)})"
        return self.root.block.let(text, how.kind, named=True)

    def _setting(self, setting: Setting) -> str:
        return self.param(setting.name) if isinstance(setting, Param) else repr(setting.value)
