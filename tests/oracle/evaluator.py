"""Terms and formulas, one tuple at a time. `env` maps each variable in scope to a member."""

import copy
import itertools
import operator
from functools import reduce, wraps

from nesy.logic import tree as t
from nesy.logic.symbols import Numeric
from tests.oracle.meanings import Logarithmic
from tests.oracle.numbers import Dual, dual, kink, largest, length, log, log_mean_exp, mp, smallest
from tests.oracle.world import Fault, Missing, World

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"/": operator.truediv, "//": operator.floordiv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


def remembered(method):
    @wraps(method)
    def recall(self, node, env, *rest):
        key = (method, node, *(env[variable] for variable in node.free), *rest)
        if key not in self.memory:
            self.memory[key] = method(self, node, env, *rest)
        return self.memory[key]

    return recall


class Classical:
    """Terms and crisp formulas. Nothing is skipped unless a guard excludes it."""

    def __init__(self, world, scout=None):
        self.world, self.memory = world, {}
        self.reads = set()  # (symbol, arguments) of each cell that the answer rests on
        self.scout = scout or self  # tries out conjuncts, so that their reads do not count

    def read(self, symbol, arguments, env):
        values = tuple(self.term(argument, env) for argument in arguments)
        self.reads.add((symbol, values))
        return self.world.read(symbol, values)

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
            case t.Apply(symbol, arguments):
                return self.read(symbol, arguments, env)
            case t.Cast(inner, sort):
                return self.world.member(self.term(inner, env), sort)
            case t.Twin(inner, sort):
                return self.term(inner, env) - t.type_of(inner).low + sort.low
            case t.Truth(atom):
                return self.read(atom.symbol, atom.arguments, env).value
            case t.Arithmetic(operators, operands):
                value = self.term(operands[0], env)
                for sign, operand in zip(operators, operands[1:], strict=True):
                    value = _arithmetic(sign, value, self.term(operand, env))
                return value
            case t.Builtin(name, arguments):
                return _builtin(name, [self.term(argument, env) for argument in arguments])

    @remembered
    def holds(self, node, env):
        """With `pred` atoms outside comparisons, this is classical satisfaction: they hold from 0.5."""
        match node:
            case t.Bool(value):
                return value
            case t.Atom(symbol, arguments):
                return float(self.read(symbol, arguments, env)) >= 0.5
            case t.Compare(sign, left, right):
                return OPERATORS[sign](dual(self.term(left, env)).value, dual(self.term(right, env)).value)
            case t.Quantifier(kind, body=body):
                truths = [self.holds(body, inner) for inner in self.admitted(node, env)]
                return all(truths) if kind == "forall" else any(truths)
        if isinstance(node, t.Not):
            return not self.holds(node.operand, env)
        if isinstance(node, t.Iff):
            return self.holds(node.left, env) == self.holds(node.right, env)
        parts = (t.Not(node.premise), node.conclusion) if isinstance(node, t.Implies) else node.operands
        truths = [self._if_known(part, env) for part in parts]
        decisive = not isinstance(node, t.And)
        if None in truths and not (node.crisp and decisive in truths):
            raise Missing
        return decisive if decisive in truths else not decisive

    def _if_known(self, node, env):
        try:
            return self.holds(node, env)
        except Missing:
            filled = copy.copy(self.world)
            filled.fills_missing, filled.known = True, {}
            Classical(filled).holds(node, env)  # any other fault in it still counts
            return None

    def admitted(self, quantifier, env):
        conjuncts = _conjuncts(quantifier.guard)
        for members in itertools.product(*(self.world.members(v.sort) for v in quantifier.variables)):
            inner = env | dict(zip(quantifier.variables, members, strict=True))
            excluding = [conjunct for conjunct in conjuncts if self.scout.fails(conjunct, inner)]
            if all(self.holds(conjunct, inner) for conjunct in excluding[-1:] or conjuncts):
                yield inner

    def fails(self, conjunct, env):
        try:
            return not self.holds(conjunct, env)
        except Fault:
            return False


class Oracle(Classical):
    """Raises `Fault` where the call of a theory must raise."""

    def __init__(self, declarations, data, meaning):
        world = World(declarations, data)
        super().__init__(world, Classical(world))
        self.declarations, self.meaning = declarations, meaning

    def axioms(self):
        """The value of each axiom, and the loss."""
        axioms = self.declarations.axioms
        for a, b in (pair for axiom in axioms.values() for pair in axiom.diagonals):
            if self.world.sizes[a] != self.world.sizes[b]:
                raise Fault(f"{a.name} and {b.name} differ in size")
        values = {name: self.value(axiom.formula, {}) for name, axiom in axioms.items()}
        if isinstance(self.meaning, Logarithmic):
            values = {name: self.meaning.floored(value) for name, value in values.items()}
        return values, self.meaning.loss(values.values(), [self._setting(a.weight) for a in axioms.values()])

    def value(self, node, env):
        return self._log(node, env, True) if isinstance(self.meaning, Logarithmic) else self._fuzzy(node, env)

    def _setting(self, node):
        return node and float(self.term(node, {}))

    def _quantify(self, node, kind, values):
        return self.meaning.quantify(kind, values, self._setting(node.p), self._setting(node.alpha))

    @remembered
    def _fuzzy(self, node, env):
        if node.crisp:
            return Dual(self.holds(node, env))
        match node:
            case t.Atom(symbol, arguments):
                return self.read(symbol, arguments, env)
            case t.Quantifier(kind, body=body):
                return self._quantify(node, kind, [self._fuzzy(body, e) for e in self.admitted(node, env)])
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

    @remembered
    def _log(self, node, env, positive):
        """The logarithm of `node`, or of its negation."""
        if node.crisp:
            return Dual(0 if self.holds(node, env) == positive else -mp.inf)
        match node:
            case t.Atom(symbol, arguments):
                truth = self.read(symbol, arguments, env)
                return log(truth if positive else 1 - truth)
            case t.Not(operand):
                return self._log(operand, env, not positive)
            case t.Quantifier(kind, body=body):
                kind = "forall" if (kind == "forall") == positive else "exists"
                logs = [self._log(body, inner, positive) for inner in self.admitted(node, env)]
                return self._quantify(node, kind, logs)
        is_or, operands = _junction(node, positive)
        if not is_or:
            return sum(self._log(operand, env, sign) for operand, sign in operands)
        run = [(operand.crisp, self._log(operand, env, sign)) for operand, sign in _run(node, positive)]
        if any(crisp and value.value == 0 for crisp, value in run):
            return Dual(0)
        return log_mean_exp([value for crisp, value in run if not crisp], self.meaning.alpha)


def _junction(node, positive):
    """Whether a connective is an `or` once negation is pushed into it, and its operands with their signs."""
    match node:
        case t.Implies(a, b):
            return positive, [(a, not positive), (b, positive)]
        case t.Iff(a, b):
            return not positive, [(t.Implies(a, b), positive), (t.Implies(b, a), positive)]
    return isinstance(node, t.Or) == positive, [(operand, positive) for operand in node.operands]


def _run(node, positive):
    if isinstance(node, t.Not):
        return _run(node.operand, not positive)
    if not node.crisp and not isinstance(node, t.Atom | t.Quantifier):
        is_or, operands = _junction(node, positive)
        if is_or:
            return [found for operand in operands for found in _run(*operand)]
    return [(node, positive)]


def _conjuncts(guard):
    match guard:
        case t.And(parts):
            return [conjunct for part in parts for conjunct in _conjuncts(part)]
        case t.Not(t.Not(inner)):
            return _conjuncts(inner)
        case t.Not(t.Or(parts)):
            return _conjuncts(t.And(tuple(map(t.Not, parts))))
        case t.Not(t.Implies(premise, conclusion)):
            return _conjuncts(t.And((premise, t.Not(conclusion))))
    return [guard]


def _arithmetic(sign, a, b):
    if isinstance(a, list) or isinstance(b, list):
        columns = (x if isinstance(x, list) else itertools.repeat(x) for x in (a, b))
        return [_arithmetic(sign, *pair) for pair in zip(*columns, strict=False)]
    if sign in ("/", "//", "%") and float(b) == 0:
        raise Fault("division by zero")
    whole = isinstance(a, int) and isinstance(b, int) and sign != "/"
    return OPERATORS[sign](a, b) if whole else OPERATORS[sign](dual(a), dual(b))


def _builtin(name, values):
    whole = all(isinstance(value, int) for value in values)
    match name, *values:
        case "neg", x:
            return _arithmetic("*", x, -1)
        case "abs", x:
            return abs(x) if whole else largest(x, -x)
        case "min", *_:
            return min(values) if whole else smallest(*values)
        case "max", *_:
            return max(values) if whole else largest(*values)
        case "dist", a, b:
            return length(_arithmetic("-", a, b))
        case "cos", a, b:
            scale = length(a) * length(b)
            return sum(_arithmetic("*", a, b)) / scale if scale.value else kink(0, *a, *b)
