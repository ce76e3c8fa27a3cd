"""Terms and crisp formulas, one tuple at a time. `env` maps each variable in scope to a member."""

import itertools
import operator
from functools import cache, reduce, wraps

from nesy.logic import tree as t
from nesy.logic.symbols import Numeric
from tests.oracle.numbers import Unstable, dual
from tests.oracle.operators import arithmetic, builtin, compare
from tests.oracle.runs import CONNECTIVES, junction, run
from tests.oracle.world import Fault


def evaluates(constant):
    """For a method that evaluates a formula, or with a sign its negation.

    It remembers the answers, and lets an operand that decides a run hide the run's faults. The run is then
    `constant(self, holds)`.
    """

    def decorate(method):
        def shielded(self, node, env, *rest):
            try:
                return method(self, node, env, *rest)
            except Fault:
                if not self.deciders(node, env):
                    raise
                is_or, _ = junction(node, True)
                return constant(self, is_or == (rest[0] if rest else True))

        @wraps(method)
        def recall(self, node, env, *rest):
            if self.unfinished and self.unfinished & self.groups_in(node):
                return shielded(self, node, env, *rest)
            key = (method, node, *(env[variable] for variable in node.free), *rest)
            if key not in self.memory:
                self.memory[key] = shielded(self, node, env, *rest)
            return self.memory[key]

        return recall

    return decorate


def _groups_in(node):
    return {part.symbol.recursion for part in t.walk(node) if isinstance(part, t.Atom)} - {None}


class Classical:
    def __init__(self, world):
        self.world, self.memory = world, {}
        self.unfinished = set()  # the groups of recursive defs whose fixed points are being sought
        self.groups_in = cache(_groups_in)

    def arguments(self, node, env):
        return tuple(self.term(argument, env) for argument in node.arguments)

    def read(self, node, env):
        return self.world.read(node.symbol, self.arguments(node, env))

    def term(self, node, env):
        value = self._term(node, env)
        return dual(value) if t.type_of(node) is Numeric.REAL else value

    def _term(self, node, env):
        match node:
            case t.Var():
                return env[node]
            case t.Constant(value, type):
                return value if type is Numeric.REAL else int(value)
            case t.Param(name):
                return self.world.params[name]
            case t.Size(sort):
                return self.world.sizes[sort]
            case t.Apply():
                return self.read(node, env)
            case t.Cast(inner, sort):
                return self.world.member(self.term(inner, env), sort)
            case t.Twin(inner, sort):
                return self.term(inner, env) - t.type_of(inner).low + sort.low
            case t.Truth(atom):
                return self.read(atom, env)
            case t.Arithmetic(operators, operands):
                value = self.term(operands[0], env)
                for sign, operand in zip(operators, operands[1:], strict=True):
                    value = arithmetic(sign, value, self.term(operand, env))
                return value
            case t.Builtin(name, _):
                return builtin(name, self.arguments(node, env))
            case t.If(condition, then, otherwise):
                return self.term(then if self.holds(condition, env) else otherwise, env)
            case t.Total("count"):
                return self._count(node, env)
            case t.Total(kind, body=body):
                numbers = [self.term(body, inner) for inner in self.admitted(node, env)]
                total = reduce(lambda a, b: arithmetic("+", a, b), numbers, 0)
                return total if kind == "sum" else arithmetic("/", total, len(numbers))
        raise NotImplementedError(node)

    def _count(self, node, env):
        return sum(self.holds(node.body, inner) for inner in self.admitted(node, env))

    @evaluates(lambda self, holds: holds)
    def holds(self, node, env):
        """Of a formula that is not crisp, this is classical satisfaction: a pred holds from 0.5."""
        match node:
            case t.Bool(value):
                return value
            case t.Atom(symbol) if symbol.recursion:
                return self.derived(node, env, Classical._holds_in_group, False, operator.eq)
            case t.Atom():
                return float(self.read(node, env)) >= 0.5
            case t.Compare(sign, left, right) | t.Soft(sign, left, right):
                return compare(sign, self.term(left, env), self.term(right, env))
            case t.LearnedCount(sign, bound=bound):
                return compare(sign, self._count(node, env), self.term(bound, env))
            case t.Quantifier(kind, body=body):
                truths = [self.holds(body, inner) for inner in self.admitted(node, env)]
                return all(truths) if kind == "forall" else any(truths)
            case t.Not(operand):
                return not self.holds(operand, env)
            case t.Iff(left, right):
                return self.holds(left, env) == self.holds(right, env)
        is_or, operands = junction(node, True)
        truths = [self.holds(operand, env) == sign for operand, sign in operands]
        return any(truths) if is_or else all(truths)

    def _holds_in_group(self, body, env, group):
        return self.holds(body, env)

    def tuples(self, variables):
        for members in itertools.product(*(self.world.members(v.sort) for v in variables)):
            yield dict(zip(variables, members, strict=True))

    def admitted(self, binder, env):
        """The scopes inside a quantifier, a total or a learned count."""
        for own in self.tuples(binder.variables):
            inner = env | own
            if not self.excluding(binder.guard, inner) and self.holds(binder.guard, inner):
                yield inner

    def excluding(self, guard, env):
        """The conjuncts that are soundly false."""
        return [part for part, sign in run(guard, True, False) if self.is_soundly(not sign, part, env)]

    def deciders(self, node, env):
        """The sound crisp operands that decide the run which starts here."""
        if not isinstance(node, CONNECTIVES):
            return []
        is_or, _ = junction(node, True)
        crisp = ((part, sign) for part, sign in run(node, True, is_or) if part.crisp)
        return [part for part, sign in crisp if self.is_soundly(is_or == sign, part, env)]

    def is_soundly(self, truth, node, env):
        try:
            return self.holds(node, env) == truth
        except Fault:
            return False

    def derived(self, atom, env, *how):
        """An atom of a recursive def. `how` is as for `fixed_point`."""
        arguments = self.arguments(atom, env)
        found = self.fixed_point(atom.symbol.recursion, *how)[atom.symbol, arguments]
        if isinstance(found, Fault):
            raise found
        return found

    def fixed_point(self, group, evaluate, false, same):
        """Each cell's value, or its fault: start from false, and repeat until nothing changes."""
        if (evaluate, group) in self.memory:
            return self.memory[evaluate, group]
        cells = {
            (symbol, tuple(env.values())): (body, env)
            for symbol, (parameters, body) in group.bodies.items()
            for env in self.tuples(parameters)
        }
        table = self.memory[evaluate, group] = dict.fromkeys(cells, false)
        self.unfinished.add(group)
        for _ in range(4 * len(cells) + 1):
            settled = True
            for cell, (body, env) in cells.items():
                try:
                    new = evaluate(self, body, env, group)
                except Fault as fault:
                    new = fault
                faults = [isinstance(each, Fault) for each in (new, table[cell])]
                settled &= all(faults) if any(faults) else same(new, table[cell])
                table[cell] = new
            if settled:
                self.unfinished.remove(group)
                return table
        raise Unstable  # a fault that a use of the group hides in one round and spreads in the next
