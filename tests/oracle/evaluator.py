"""What a call of a theory gives: its axioms' values, their examples, and queries."""

from nesy.logic import tree as t
from nesy.logic.groups import groups
from tests.oracle.meanings import Logarithmic, Probabilistic
from tests.oracle.numbers import dual
from tests.oracle.probability import Worlds
from tests.oracle.world import Fault, World


class Oracle(Worlds):
    """Raises `Fault` where the call of a theory must raise."""

    def __init__(self, declarations, data, meaning):
        super().__init__(World(declarations, data))
        self.declarations, self.meaning = declarations, meaning

    def value(self, node, env):
        if isinstance(self.meaning, Probabilistic):
            return self.event(node, env).log_chance()
        return self.graded(node, env)

    def truth(self, node, env):
        if isinstance(self.meaning, Probabilistic):
            return self.event(node, env).chance()
        return self.meaning.truth(self.value(node, env))

    def axioms(self):
        """The value of each axiom, and the loss."""
        axioms = self.declarations.axioms
        self.check_diagonals(*axioms.values())
        values = {name: self._value_of_axiom(axiom.formula) for name, axiom in axioms.items()}
        if isinstance(self.meaning, Logarithmic):
            values = {name: self.meaning.floored(value) for name, value in values.items()}
        return values, self.meaning.loss(values.values(), [self.setting(a.weight) for a in axioms.values()])

    def _value_of_axiom(self, formula):
        match formula:
            case t.Quantifier("forall") if isinstance(self.meaning, Probabilistic) and not formula.crisp:
                logs = [self.value(formula.body, env) for env in self.all_drawn(formula, {})]
                return self.meaning.quantify("forall", logs, None, None)
        return self.value(formula, {})

    def check_diagonals(self, *statements):
        for a, b in (pair for statement in statements for pair in statement.diagonals):
            if self.world.sizes[a] != self.world.sizes[b]:
                raise Fault(f"{a.name} and {b.name} differ in size")

    def examples(self, axiom):
        """The body's truth and value for each tuple that the axiom's first `forall` admits."""
        first = self.declarations.axioms[axiom].formula
        return {
            tuple(env.values()): (self.truth(first.body, env), self.value(first.body, env))
            for env in self.all_drawn(first, {})
        }

    def cells(self, name):
        """Of a def or symbol over sorts: its shape, what to evaluate, and each cell's scope, row by row."""
        if definition := self.declarations.definitions.get(name):
            self.check_diagonals(definition)
            variables, node = definition.parameters, definition.body
        else:
            symbol = self.declarations.symbols[name]
            variables = tuple(t.Var(f"v{at}", sort) for at, sort in enumerate(symbol.arguments))
            node = (t.Apply if symbol.kind == "func" else t.Atom)(symbol, variables)
        return tuple(self.world.sizes[v.sort] for v in variables), node, list(self.tuples(variables))

    def query(self, name, value=False):
        """The truths, values or numbers of `cells(name)`."""
        _, node, scopes = self.cells(name)
        evaluate = self.term if isinstance(node, t.Term) else self.value if value else self.truth
        return [dual(evaluate(node, env)) for env in scopes]

    def may_raise(self, *nodes):
        """Whether a recursive def has a fault in any cell. One that nothing asks for need not be raised."""
        for group in groups(*nodes or (axiom.formula for axiom in self.declarations.axioms.values())):
            for symbol, (parameters, _) in group.bodies.items():
                try:
                    for env in self.tuples(parameters):
                        self.value(t.Atom(symbol, parameters), env)
                except Fault:
                    return True
        return False
