"""Checks each definition once, expands its uses, and keeps the result within the limits."""

from collections.abc import Callable
from dataclasses import dataclass

from nesy.language import limits, syntax
from nesy.language.builder import too_deep
from nesy.language.scope import Effects, Scope
from nesy.language.signature import Signature
from nesy.language.source import Fault, GiveUp, Span
from nesy.language.tokens import Token
from nesy.logic.symbols import Type
from nesy.logic.tree import Atom, Cast, Compare, Node, Term, Truth, Twin, Var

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


class Expander:
    def __init__(self, signature: Signature, check: Callable[[syntax.Expression, Scope], Node]) -> None:
        self.signature, self.check = signature, check
        self.templates: dict[str, Template | None] = {}  # None if faulty
        self.reading_truth: set[Node] = set()  # terms with a pred atom in them
        self.allowance = limits.EXPANSION
        self._under_way: list[str] = []
        self._expansions: dict[tuple, Node] = {}
        self._depths: dict[Node, int] = {}
        self._descent = self._steps = self._steps_before = 0
        self._statement: syntax.Statement | None = None

    def begin(self, statement: syntax.Statement) -> None:
        self._statement, self._steps_before, self._descent = statement, self._steps, 0

    def template(self, statement: syntax.DefStatement, use: Token) -> Template:
        name = statement.name.value
        if name in self._under_way:
            cycle = " -> ".join([*self._under_way[self._under_way.index(name) :], name])
            raise use.fault(
                f"{use.cited} is recursive: {cycle}",
                "A def is expanded where it is used, so it cannot use itself. Use a pred and an axiom.",
            )
        if name not in self.templates:
            self.templates[name] = None
            self._under_way.append(name)
            with self.signature.faults.collecting():
                self.templates[name] = self._checked(statement)
            self._under_way.pop()
        template = self.templates[name]
        if template is None:
            raise Fault
        return template

    def _checked(self, statement: syntax.DefStatement) -> Template:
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
        body = self.check(statement.body, scope)
        if len(variables) < len(statement.parameters):
            raise Fault
        return Template(statement, tuple(v.sort for v in variables), tuple(variables), body, scope.effects)

    def expand(self, template: Template, arguments: tuple[Term, ...], scope: Scope) -> Node:
        scope.effects.absorb(template.effects)
        # Only the variables around that the body's own could clash with make one use differ from another.
        clashing = frozenset(v for v in scope.taken if v.name.rstrip("'") in template.effects.bound)
        if arguments == template.parameters and clashing <= set(arguments):
            return template.body
        key = (template.statement, arguments, clashing)
        if key not in self._expansions:
            inner = Scope(taken=set(clashing), expanding=True)
            for (name, _), argument in zip(template.statement.parameters, arguments, strict=True):
                inner.bind(name, argument)
            self._expansions[key] = self.check(template.statement.body, inner)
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
            inherits = isinstance(node, Term | Atom) and not self.reading_truth.isdisjoint(node.children)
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
