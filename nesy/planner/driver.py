"""Planning outputs: each node goes to the code for its kind, and each quantifier to the search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nesy.collector import collector_paused
from nesy.kernels.joins import Tuples
from nesy.logic.symbols import Numeric, Symbol
from nesy.logic.tree import Atom, Formula, Node, Soft, Term, type_of
from nesy.normal.nodes import BINDERS, Aggregate, Count, Output, Rows, Run, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.normal.tables import Column, Pile, Stack
from nesy.planner import connectives, made, quantifiers, runs, terms
from nesy.planner.axes import Value, expected, most
from nesy.planner.context import Context
from nesy.planner.deriving import deriver
from nesy.planner.frames import Frame
from nesy.planner.lookups import in_both_signs
from nesy.planner.means import left_to_the_loss
from nesy.planner.ops import Op, build, new_graph
from nesy.planner.placement import better_outside
from nesy.planner.plan import Plan, Rule, Section, Step
from nesy.planner.scoping import rescoper
from nesy.planner.search import Choice
from nesy.planner.situation import Situation


@collector_paused()
def plan(
    outputs: Sequence[Output], normalizer: Normalizer, situation: Situation, joins: bool = False
) -> Plan:
    """The outputs are in normal form. If it `joins`, they are formulas, or families of them."""
    planner = Planner(normalizer, situation)
    nodes = [output.node for output in outputs]
    parts = made.parts_of(nodes)
    made.declare(planner, parts)
    gives_terms = any(
        isinstance(node, Rows) or isinstance(getattr(node, "node", node), Term) for node in nodes
    )
    planner.has_soft = any(isinstance(part, Soft) for part in parts)
    planner.term_gradients = gives_terms or planner.has_soft
    planner.both_signs = in_both_signs(parts)
    atoms = (part for part in parts if isinstance(part, Atom))
    places = {(a.symbol, at, t) for a in atoms for at, t in enumerate(a.arguments) if not t.free}
    planner.constants.update((symbol, at) for symbol, at, _ in places)
    with new_graph():
        sections = tuple(replace(planner.section(output), members=output.members) for output in outputs)
        joined = made.joined(planner, outputs, sections) if joins else None
    return Plan(tuple(planner.refusals), sections, planner.largest, joined)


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
        self._made: dict[Symbol, Op] = {}

    def section(self, output: Output) -> Section:
        self.steps, self.label, node = [], output.label, output.node
        if len(output.members) > 1:
            self.steps.append(Step(Rule.BATCH, f"{len(output.members):,} formulas of one shape as one"))
        if isinstance(node, Rows):
            columns: Any = tuple(self._rescope(t) if isinstance(t, Formula) else t for t in node.terms)
            value, choice = quantifiers.rows(
                self, self._derive(Rows(node.variables, node.conjuncts, columns))
            )
            return Section(output.name, tuple(self.steps), value.op, _rows_listed(choice))
        variables, node = (node.variables, node.node) if isinstance(node, Tabulated) else ((), node)
        node = self._derive(self._rescope(node) if isinstance(node, Formula) else node)
        frame = self.bind(self.root, variables)
        axes = [frame.axis[variable] for variable in variables]
        result = self.value(node, frame)
        if isinstance(node, Count) and not axes:
            table = build("constant", result.op)
        elif self.situation.pools and isinstance(node, Aggregate) and not axes:
            table = left_to_the_loss(result.op)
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
        if symbol in self._made:
            return self._made[symbol]
        if isinstance(symbol, Column | Pile | Stack):
            self._made[symbol] = made.table(self, symbol)
        elif symbol in self.derived:
            parts = [quantifiers.rows(self, part)[0].op for part in self.derived[symbol]]
            shape = tuple(sort.low for sort in symbol.sorts), tuple(map(self.size, symbol.sorts))
            self._made[symbol] = build("attribute", Tuples, "union")(parts, *shape).named(symbol.name, True)
        return self._made.get(symbol) or super().table(symbol)

    def conjuncts(self, *crisp: Formula) -> tuple[Formula, ...]:
        return tuple(map(self._derive, self.normalizer.conjuncts(*crisp)))

    def _computed(self, node: Any, frame: Frame) -> Value:
        if isinstance(node, Count):
            return quantifiers.count(self, node, frame)
        if isinstance(node, Run):
            return runs.run(self, node, frame)
        if isinstance(node, BINDERS):
            return quantifiers.quantifier(self, node, frame)
        if isinstance(node, Term):
            return terms.term(self, node, frame)
        return (connectives.mask if node.crisp else connectives.connective)(self, node, frame)
