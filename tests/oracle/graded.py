"""Formulas in the fuzzy semantics, on truths or on their logarithms."""

import math
import operator
from functools import reduce

from nesy.logic import tree as t
from tests.oracle.classical import Classical, evaluates
from tests.oracle.meanings import Logarithmic
from tests.oracle.numbers import (
    Dual,
    Unstable,
    exp,
    largest,
    log,
    log_complement,
    log_mean_exp,
    log_sum,
    mp,
    smallest,
)
from tests.oracle.operators import compare, soft
from tests.oracle.runs import junction, run, signed_kind

evaluates_value = evaluates(lambda self, holds: self.meaning.constant(holds))


class Graded(Classical):
    meaning: object

    def graded(self, node, env, positive=True):
        """The value of `node`, or of its negation."""
        if isinstance(self.meaning, Logarithmic):
            return self._log(node, env, positive)
        value = self._fuzzy(node, env)
        return value if positive else self.meaning.negation(value)

    def setting(self, node):
        return node and float(self.term(node, {}))

    def soft(self, node, env):
        return soft(node.operator, *(self.term(term, env) for term in (node.left, node.right, node.width)))

    def all_drawn(self, quantifier, env):
        """The admitted tuples, provided that `sample` leaves none of them to chance."""
        tuples = list(self.admitted(quantifier, env))
        if quantifier.sample and len(tuples) > self.setting(quantifier.sample):
            raise Unstable
        return tuples

    def _quantify(self, node, kind, values):
        return self.meaning.quantify(kind, values, self.setting(node.p), self.setting(node.alpha))

    @evaluates_value
    def _fuzzy(self, node, env):
        if node.crisp:
            return Dual(self.holds(node, env))
        match node:
            case t.Atom(symbol):
                return self._best_derivation(node, env) if symbol.recursion else self.read(node, env)
            case t.Soft():
                return exp(self.soft(node, env)[True])
            case t.LearnedCount(body=body):
                truths = [self._fuzzy(body, inner) for inner in self.admitted(node, env)]
                return self._chance(node, env, True, [(1 - a, a) for a in truths], operator.add, operator.mul)
            case t.Quantifier(kind, body=body):
                return self._quantify(node, kind, [self._fuzzy(body, e) for e in self.all_drawn(node, env)])
        meaning, truths = self.meaning, [self._fuzzy(child, env) for child in node.children]
        match node:
            case t.Not():
                return meaning.negation(*truths)
            case t.And():
                return reduce(meaning.conjunction, truths)
            case t.Or():
                return reduce(meaning.disjunction, truths)
            case t.Implies():
                return meaning.implies(*truths)
        return meaning.conjunction(meaning.implies(*truths), meaning.implies(*reversed(truths)))

    @evaluates_value
    def _log(self, node, env, positive):
        if node.crisp:
            return self.meaning.constant(self.holds(node, env) == positive)
        match node:
            case t.Atom(symbol) if symbol.recursion:
                best = self._best_derivation(node, env)
                return best if positive else log_complement(best)
            case t.Atom():
                truth = self.read(node, env)
                return log(truth if positive else 1 - truth)
            case t.Soft():
                return self.soft(node, env)[positive]
            case t.LearnedCount(body=body):
                logs = [self._log(body, inner, True) for inner in self.admitted(node, env)]
                pairs = [(log_complement(each), each) for each in logs]
                return self._chance(node, env, positive, pairs, log_sum, operator.add)
            case t.Not(operand):
                return self._log(operand, env, not positive)
            case t.Quantifier(body=body):
                logs = [self._log(body, inner, positive) for inner in self.all_drawn(node, env)]
                return self._quantify(node, signed_kind(node, positive), logs)
        is_or, operands = junction(node, positive)
        if not is_or:
            return sum(self._log(operand, env, sign) for operand, sign in operands)
        logs = [(part.crisp, self._log(part, env, sign)) for part, sign in run(node, positive, True)]
        if any(crisp and value.value == 0 for crisp, value in logs):
            return Dual(0)
        return log_mean_exp([value for crisp, value in logs if not crisp], self.meaning.alpha)

    def _chance(self, count, env, positive, pairs, add, multiply):
        """That a learned count compares so, or does not. A pair is the falsity and truth of one tuple."""
        never, bound = self.meaning.constant(False), self.term(count.bound, env)
        chances = [self.meaning.constant(True)]  # of each number of true tuples so far
        for falsity, truth in pairs:
            steps = zip([*chances, never], [never, *chances], strict=True)
            chances = [add(multiply(same, falsity), multiply(fewer, truth)) for same, fewer in steps]
        wanted = [each for n, each in enumerate(chances) if compare(count.operator, n, bound) == positive]
        return self.meaning.constant(True) if len(wanted) == len(chances) else reduce(add, wanted, never)

    def best_derivations(self, group):
        if not self.meaning.t_norm:
            raise ValueError("recursion needs the laws of a t-norm")
        return self.fixed_point(group, *self._deriving())

    def _deriving(self):
        return Graded._best_in_group, self.meaning.constant(False), _same

    def _best_derivation(self, atom, env):
        self.best_derivations(atom.symbol.recursion)
        return self.derived(atom, env, *self._deriving())

    def _best_in_group(self, body, env, group):
        # A derivation of truth 0 ties with having none.
        return largest(self._best(body, env, True, group), self.meaning.constant(False))

    @evaluates_value
    def _best(self, node, env, positive, group):
        if group not in self.groups_in(node):
            return self.graded(node, env, positive)
        match node:
            case t.Atom():
                return self._best_derivation(node, env)
            case t.Not(operand):
                return self._best(operand, env, not positive, group)
            case t.Quantifier(body=body):
                values = [self._best(body, inner, positive, group) for inner in self.admitted(node, env)]
                universal = signed_kind(node, positive) == "forall"
                return (smallest if universal else largest)(*values, self.meaning.constant(universal))
        is_or, operands = junction(node, positive)
        if is_or:
            return largest(*(self._best(part, env, sign, group) for part, sign in run(node, positive, True)))
        return reduce(self.meaning.conjunction, (self._best(p, env, sign, group) for p, sign in operands))


def _same(a, b):
    """In value, and in where they have no derivative."""
    ties = [{cell for cell, slope in x.slopes.items() if math.isnan(slope)} for x in (a, b)]
    if -mp.inf in (a.value, b.value):
        return a.value == b.value and ties[0] == ties[1]
    return mp.almosteq(a.value, b.value, 1e-20, 0) and ties[0] == ties[1]
