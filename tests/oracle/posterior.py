"""The worlds in which all the axioms hold."""

import numpy as np

from tests.oracle.numbers import exp, mp
from tests.oracle.probability import every
from tests.oracle.world import Fault


class Contradiction(Exception):
    """No world of positive probability satisfies the axioms."""


class Posterior:
    """A `world` has a table of bools for each pred, as `best` and `sample` give it."""

    def __init__(self, oracle):
        axioms = oracle.declarations.axioms.values()
        oracle.check_diagonals(*axioms)
        self.oracle, self.evidence = oracle, every([oracle.event(axiom.formula, {}) for axiom in axioms])
        self.log_evidence = self.evidence.log_chance()
        if self.log_evidence.value == -mp.inf:
            raise Contradiction

    def query(self, name, value=False):
        """The conditional probabilities of `oracle.cells(name)`, or their logarithms."""
        _, formula, scopes = self.oracle.cells(name)
        events = [self.oracle.event(formula, env) & self.evidence for env in scopes]
        logs = [event.log_chance() - self.log_evidence for event in events]
        if value:
            return logs
        # A logarithm of −∞ has lost the derivative by a truth of 0.
        scale = exp(-self.log_evidence)
        pairs = zip(logs, events, strict=True)
        return [event.chance() * scale if each.value == -mp.inf else exp(each) for each, event in pairs]

    @property
    def regret(self):
        """The log probability of the best world with no constraint, minus that of the best one here."""
        return _regret(self.evidence, {})

    def regret_of(self, world):
        """It is infinite if the world breaks an axiom. Coins that have no table fall as is best."""
        sides = self._sides(world)
        return mp.inf if sides is None else _regret(self.evidence, sides)

    def chance_of(self, world):
        """The probability that a sample has these tables."""
        if (sides := self._sides(world)) is None:
            return mp.mpf(0)
        rest, chances = _given(self.evidence, sides)
        return mp.fprod(chances) * rest.weigh() / mp.exp(self.log_evidence.value)

    def _sides(self, world):
        """How each coin and die falls, or None if no throw gives these tables."""
        shown = {}
        for name, table in world.items():
            shape, atom, scopes = self.oracle.cells(name)
            assert np.shape(table) == shape, f"{name} has the shape {np.shape(table)}, not {shape}"
            for env, holds in zip(scopes, np.ravel(table), strict=True):
                try:
                    throw, side = self.oracle.throw_of(atom.symbol, tuple(env.values()))
                except Fault:  # no axiom reads it, so it is false
                    if holds:
                        return None
                    continue
                possible = shown.setdefault(throw, set(range(len(throw.chances))))
                possible &= {side} if holds else possible - {side}
        return {throw: min(sides) for throw, sides in shown.items()} if all(shown.values()) else None


def _given(event, sides):
    for throw, side in sides.items():
        event = event.given(throw, side)
    return event, [throw.chances[side] for throw, side in sides.items()]


def _regret(event, sides):
    rest, chances = _given(event, sides)
    best = mp.fprod(max(throw.chances) for throw in (*sides, *rest.throws))
    return mp.log(best) - mp.log(mp.fprod(chances) * rest.weigh(max))
