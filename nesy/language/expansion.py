"""Checks each definition once, expands its uses unless it is recursive, and keeps within the limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nesy.language import limits, syntax
from nesy.language.builder import too_deep
from nesy.language.cycles import Cycles, misuse
from nesy.language.quantifiers import misplaced_sample
from nesy.language.scope import Effects, Scope
from nesy.language.signature import Signature, a_type
from nesy.language.source import Fault, GiveUp, Span
from nesy.language.tokens import Token
from nesy.language.uses import Obstacle
from nesy.logic.symbols import Recursion, Sort, Symbol, Type
from nesy.logic.tree import Atom, Cast, Compare, Formula, Node, Term, Total, Truth, Twin, Var

EXPANDED = " once definitions are expanded"
# Definitions that only pass their arguments on add no level to the result, but do use the stack.
DESCENT_LIMIT = 5 * limits.NESTING


@dataclass(frozen=True)
class Template:
    """A sound definition, with its parameters as variables."""

    statement: syntax.DefStatement
    types: tuple[Type, ...]
    parameters: tuple[Var, ...]
    body: Node
    effects: Effects
    symbol: Symbol | None = None  # of a recursive one, whose body here is the atom of this symbol


class Expander:
    def __init__(
        self,
        signature: Signature,
        formula: Callable[[syntax.Expression, Scope], Formula],
        expression: Callable[[syntax.Expression, Scope], Node],
    ) -> None:
        self.signature, self.formula, self.expression = signature, formula, expression
        self.cycles = Cycles(signature)
        self.templates: dict[str, Template | None] = {}  # None if faulty
        self.reading_truth: set[Node] = set()  # terms with a pred atom in them, outside totals
        self.allowance = limits.EXPANSION
        self._under_way: dict[str, None] = {}
        self._own: dict[str, Template] = {}  # of the group whose bodies are being checked
        self._expansions: dict[tuple, Node] = {}
        self._depths: dict[Node, int] = {}
        self._descent = self._steps = self._steps_before = 0
        self._statement: syntax.Statement | None = None

    def begin(self, statement: syntax.Statement) -> None:
        self._statement, self._steps_before, self._descent = statement, self._steps, 0

    def template(self, statement: syntax.DefStatement, use: Token) -> Template:
        name = statement.name.value
        if name in self._own:
            return self._own[name]
        if name in self._under_way:  # by way of a name that `Cycles` took for a member
            under_way = list(self._under_way)
            raise misuse(use, Obstacle.TERM, [*under_way[under_way.index(name) :], name])
        if name not in self.templates:
            group = self.cycles.group(name)
            names = dict.fromkeys(each.name.value for each in group or [statement])
            self.templates |= names
            self._under_way |= names
            outer, self._own = self._own, {}
            with self.signature.faults.collecting():
                self.templates |= self._recursive(group) if group else {name: self._plain(statement)}
            self._own = outer
            for each in names:
                del self._under_way[each]
        template = self.templates[name]
        if template is None:
            raise Fault
        return template

    def _plain(self, statement: syntax.DefStatement) -> Template:
        scope, variables = self._parameters(statement)
        body = self.expression(statement.body, scope)
        if len(variables) < len(statement.parameters):
            raise Fault
        return Template(statement, tuple(v.sort for v in variables), variables, body, scope.effects)

    def _parameters(self, statement: syntax.DefStatement) -> tuple[Scope, tuple[Var, ...]]:
        """The scope of the body, and the sound parameters."""
        scope, variables = Scope(), []
        for name, written in statement.parameters:
            repeated = name.value in scope.bindings
            scope.bind(name, None)
            with self.signature.faults.collecting():
                if repeated:
                    raise name.fault(f"the parameter {name.cited} is listed twice", "Rename one.")
                # A variable of a numeric type only stands in for an argument, and never leaves the template.
                variables.append(Var(name.value, self.signature.type(written)))  # type: ignore[arg-type]
                scope.bind(name, variables[-1])
        scope.taken.update(variables)
        return scope, tuple(variables)

    def _recursive(self, group: Sequence[syntax.DefStatement]) -> dict[str, Template]:
        faults = self.signature.faults
        heads = faults.each(self._head, group)
        # Whether the group is crisp shows only in its bodies, which need its symbols. So try crisp first.
        recursion, effects = self._bodies(group, heads, "rel")
        if not all(body.crisp for _, body in recursion.bodies.values()):
            recursion, effects = self._bodies(group, heads, "pred")
        if effects.sample:
            raise misplaced_sample(effects.sample)
        effects.groups_depth += max(self.measure(body) for _, body in recursion.bodies.values()) or 1
        if effects.groups_depth > limits.NESTING:
            raise too_deep(group[0].name, EXPANDED)
        return self._own

    def _head(self, statement: syntax.DefStatement) -> tuple[Scope, tuple[Var, ...]]:
        scope, variables = self._parameters(statement)
        if not self.cycles.check(statement) or len(variables) < len(statement.parameters):
            raise Fault
        for variable, (_, written) in zip(variables, statement.parameters, strict=True):
            if not isinstance(variable.sort, Sort):
                raise written.fault(
                    f"{statement.name.cited} is recursive, so it cannot take {a_type(variable.sort)}: "
                    + self.cycles.through(statement),
                    "Its parameters must be sorts. Declare a range, as in `sort Steps = 0..9`.",
                )
        return scope, variables

    def _bodies(
        self,
        group: Sequence[syntax.DefStatement],
        heads: Sequence[tuple[Scope, tuple[Var, ...]]],
        kind: Literal["rel", "pred"],
    ) -> tuple[Recursion, Effects]:
        recursion, effects = Recursion(), Effects()
        bodies = {}
        for statement, (scope, variables) in zip(group, heads, strict=True):
            name, sorts = statement.name, tuple(variable.sort for variable in variables)
            symbol = Symbol(kind, name.value, sorts, place=name.place, recursion=recursion)
            self._own[name.value] = Template(
                statement, sorts, variables, Atom(symbol, variables), effects, symbol
            )
            bodies[symbol] = variables, statement.body, replace(scope, effects=effects)
        checked = self.signature.faults.each(lambda each: (each[0], self.formula(*each[1:])), bodies.values())
        recursion.bodies, recursion.diagonals = (
            dict(zip(bodies, checked, strict=True)),
            tuple(effects.diagonals),
        )
        return recursion, effects

    def expand(self, template: Template, arguments: tuple[Term, ...], scope: Scope) -> Node:
        scope.effects.absorb(template.effects)
        if template.symbol:
            return Atom(template.symbol, arguments)
        # Only the variables around that the body's own could clash with make one use differ from another.
        clashing = frozenset(v for v in scope.taken if v.name.rstrip("'") in template.effects.bound)
        if arguments == template.parameters and clashing <= set(arguments):
            return template.body
        key = (template.statement, arguments, clashing)
        if key not in self._expansions:
            inner = Scope(taken=set(clashing), expanding=True)
            for (name, _), argument in zip(template.statement.parameters, arguments, strict=True):
                inner.bind(name, argument)
            self._expansions[key] = self.expression(template.statement.body, inner)
        return self._expansions[key]

    def enter(self, scope: Scope) -> None:
        """Counts a step down into an expression."""
        self._descent += 1
        self._steps += scope.expanding
        if self._descent > DESCENT_LIMIT:
            self._refuse(too_deep(self._culprit, EXPANDED))
        if self._steps > min(self.allowance, self._steps_before + limits.EXPANSION_OF_STATEMENT):
            message = (
                f"definitions expand past the limit of {limits.EXPANSION_OF_STATEMENT:,} operators and names "
                f"in a statement, or {self.allowance:,} in all"
            )
            self._refuse(self._culprit.fault(message, "Use a quantifier or a table in place of the repeats."))

    def leave(self) -> None:
        self._descent -= 1

    def measure(self, node: Node) -> int:
        """The nesting of a new node, which must be within the limit."""
        depth = self._depths.get(node)
        if depth is None:
            depths = [self.measure(child) for child in node.children]
            free_of_charge = isinstance(node, Atom | Compare | Twin) or (
                isinstance(node, Cast) and not isinstance(node.term, Cast)
            )
            depth = max(depths, default=0) + (bool(depths) and not free_of_charge)
            if depth > limits.NESTING:
                raise too_deep(self._culprit, EXPANDED)
            self._depths[node] = depth
            passes_on = isinstance(node, Term | Atom) and not isinstance(node, Total)
            inherits = passes_on and not self.reading_truth.isdisjoint(node.children)
            if inherits or isinstance(node, Truth):
                self.reading_truth.add(node)
        return depth

    @property
    def _culprit(self) -> Span:
        assert self._statement
        return self._statement.name

    def _refuse(self, fault: Fault) -> None:
        self.signature.faults.add(fault)
        raise GiveUp
