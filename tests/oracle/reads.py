"""Which cells the axioms read: those that the answer rests on, and those that a callable computes."""

from contextlib import suppress
from typing import NamedTuple

from nesy.logic import tree as t
from nesy.logic.groups import groups
from tests.oracle.runs import junction, run
from tests.oracle.world import Fault


class Place(NamedTuple):
    shielded: bool = False  # so a fault here raises nothing
    promised: bool = True  # the manual says that a callable runs here
    decided: bool = False  # by a crisp operand, so a network over pairs need not run here
    skipped: bool = False  # by one that waits for no callable, so such a network must not


class Reads:
    """Sets of (symbol, members). `callables` says of each how many of its arguments choose a row."""

    def __init__(self, oracle, callables):
        self.oracle, self.callables, self._seen = oracle, callables, set()
        self.admitted = set()  # all that a tuple reads which the guards admit
        self.needed = set()  # the answer stays the same whatever the other cells hold
        self.at_least, self.at_most = set(), set()  # what a callable outside the guards computes
        formulas = [axiom.formula for axiom in oracle.declarations.axioms.values()]
        for formula in formulas:
            self._visit(formula, {}, Place(), None)
        for group in groups(*formulas):
            for parameters, body in group.bodies.values():
                for env in oracle.tuples(parameters):
                    self._visit(body, env, Place(promised=False), group)

    def _visit(self, node, env, place, group):
        if node.crisp and isinstance(node, t.Formula):  # it may decide for others
            place = place._replace(decided=False, skipped=False)
        key = (node, place, group, *(env[variable] for variable in node.free))
        if key in self._seen:
            return
        self._seen.add(key)
        for part, inner, its_place in self._parts(node, env, place, group):
            self._visit(part, inner, its_place, group)
        if isinstance(node, t.Atom | t.Apply) and not node.symbol.recursion:
            with suppress(Fault):  # there is no such cell
                self._note(node, self.oracle.arguments(node, env), place)

    def _parts(self, node, env, place, group):
        if hasattr(node, "variables"):
            yield getattr(node, "bound", t.TRUE), env, place
            for own in self.oracle.tuples(node.variables):
                parts = self.oracle.excluding(node.guard, env | own)[-1:] or (node.guard, node.body)
                yield from ((part, env | own, place) for part in parts)
        elif isinstance(node, t.If):
            yield node.condition, env, place
            for truth, branch in ((True, node.then), (False, node.otherwise)):
                untaken = self.oracle.is_soundly(not truth, node.condition, env)
                yield branch, env, place._replace(shielded=True, promised=False) if untaken else place
        elif deciders := self._deciders(node, env, group):
            idle = place._replace(shielded=True)
            if self.oracle.meaning.skips:
                known = any(map(self._waits_for_no_callable, deciders))
                idle = idle._replace(decided=True, skipped=place.skipped or (known and not group))
            for part, _ in run(node, True, junction(node, True)[0]):
                yield part, env, place if part is deciders[-1] else idle
        else:
            if isinstance(node, t.Atom | t.Apply):
                place = place._replace(decided=False, skipped=False)
            yield from ((child, env, place) for child in node.children)

    def _deciders(self, node, env, group):
        """A use of the group that is being derived may hold only thanks to the other operands."""
        return [part for part in self.oracle.deciders(node, env) if group not in self.oracle.groups_in(part)]

    def _waits_for_no_callable(self, node):
        symbols = [part.symbol for part in t.walk(node) if isinstance(part, t.Atom | t.Apply)]
        return not any(symbol.name in self.callables or symbol.recursion for symbol in symbols)

    def _note(self, node, members, place):
        if node.symbol.sorts != node.symbol.arguments:
            return
        cell, row = (node.symbol, members), node.arguments[: self.callables.get(node.symbol.name, 0)]
        over_pairs = len(row) > 1 and len({variable for term in row for variable in term.free}) > 1
        self.admitted.add(cell)
        if not place.shielded:
            self.needed.add(cell)
        if place.promised and not (over_pairs and place.decided):
            self.at_least.add(cell)
        if not (over_pairs and place.skipped):
            self.at_most.add(cell)
