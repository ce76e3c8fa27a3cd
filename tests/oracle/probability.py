"""Formulas as the sets of worlds in which they are classically true."""

import operator
from functools import reduce

import numpy as np

from nesy.logic import tree as t
from tests.oracle.classical import evaluates
from tests.oracle.events import Event, Throw
from tests.oracle.graded import Graded
from tests.oracle.operators import compare
from tests.oracle.runs import junction


def every(events):
    return reduce(operator.and_, events, Event.certain(True))


def some(events):
    return reduce(operator.or_, events, Event.certain(False))


class Worlds(Graded):
    @evaluates(lambda self, holds: Event.certain(holds))
    def event(self, node, env):
        if node.crisp:
            return Event.certain(self.holds(node, env))
        match node:
            case t.Atom(symbol) if symbol.recursion:
                return self.derived(node, env, Worlds._event_in_group, Event.certain(False), Event.same)
            case t.Atom(symbol) if symbol.sorts == symbol.arguments:
                throw, side = self.throw_of(symbol, self.arguments(node, env))
                return throw.falls(side)
            case t.Atom():
                truth = self.read(node, env)
                return self._shared(_text(node, env), Throw.of_truths([1 - truth, truth])).falls(1)
            case t.Soft():
                return self._shared(_text(node, env), Throw.of_logarithms(self.soft(node, env))).falls(1)
            case t.LearnedCount(sign, body=body, bound=bound):
                events = [self.event(body, inner) for inner in self.admitted(node, env)]
                counts = reduce(lambda a, b: a.combined(np.add, b), events, Event.certain(0))
                fits = np.array([compare(sign, n, self.term(bound, env)) for n in range(len(events) + 1)])
                return Event(counts.throws, np.asarray(fits[counts.table]))
            case t.Quantifier(kind, body=body):
                events = [self.event(body, inner) for inner in self.admitted(node, env)]
                return every(events) if kind == "forall" else some(events)
            case t.Not(operand):
                return ~self.event(operand, env)
            case t.Iff(left, right):
                return self.event(left, env).combined(np.equal, self.event(right, env))
        is_or, operands = junction(node, True)
        events = [self.event(part, env) if sign else ~self.event(part, env) for part, sign in operands]
        return some(events) if is_or else every(events)

    def _event_in_group(self, body, env, group):
        return self.event(body, env)

    def throw_of(self, pred, members):
        """The coin or die of an atom, and the side on which the atom holds."""
        if self.world.forms.get(pred.name) != "softmax":
            truth = self.world.read(pred, members)
            return self._shared((pred, members), Throw.of_truths([1 - truth, truth])), 1
        *row, member = members
        sides = self.world.members(pred.arguments[-1])
        truths = [self.world.read(pred, (*row, side)) for side in sides]
        return self._shared((pred, tuple(row)), Throw.of_truths(truths)), sides.index(member)

    def _shared(self, name, throw):
        return self.memory.setdefault((Throw, name), throw)


def _text(node, env, bound=()):
    """What stands there, with members for its free variables, whatever the names of its bound ones."""
    if isinstance(node, tuple):
        return tuple(_text(each, env, bound) for each in node)
    if isinstance(node, t.Var):
        return (t.Var, bound.index(node), node.sort) if node in bound else env[node]
    if isinstance(node, t.Constant):
        return node.value
    if not isinstance(node, t.Node):
        return node
    fields = tuple(getattr(node, name) for name in node.__match_args__)
    return type(node), _text(fields, env, (*getattr(node, "variables", ()), *bound))
