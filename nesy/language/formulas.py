"""Checks formulas and terms, and builds their typed trees."""

from collections.abc import Callable
from functools import partial

from nesy.language import forms, names, syntax, types
from nesy.language.expansion import Expander
from nesy.language.quantifiers import Quantifiers
from nesy.language.scope import Scope
from nesy.language.signature import Signature, a_type, contains, outside
from nesy.language.source import Fault, Span
from nesy.language.syntax import Expression, bare
from nesy.language.tokens import BUILTINS, TOTALS, Token
from nesy.logic import tree
from nesy.logic.symbols import Sort, Type, type_name
from nesy.logic.tree import Atom, Formula, Node, Term, type_of
from nesy.wording import counted

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class Checker:
    def __init__(self, signature: Signature) -> None:
        self.signature, self.faults = signature, signature.faults
        self.expander = Expander(signature, self.formula, self.expression)
        self.quantifiers = Quantifiers(signature, self.formula, self.expression)

    def formula(self, written: Expression, scope: Scope) -> Formula:
        node = self.expression(written, scope)
        if isinstance(node, Term):
            raise forms.no_formula(written, node)
        if node in self.expander.reading_truth:
            raise written.fault(
                "a pred atom is a number only inside a comparison or a total",
                "Join atoms with `and`, `or` and `->`, or compare them with `soft(a <= b, width)`.",
            )
        assert isinstance(node, Formula)
        return node

    def term(
        self, written: Expression, scope: Scope, expected: Type | None = None, is_branch: bool = False
    ) -> Term:
        term = self._side(written, scope, expected, is_branch)
        if forms.is_learned_count(term):
            raise forms.misplaced_count(written)
        return term

    def _side(
        self, written: Expression, scope: Scope, expected: Type | None, is_branch: bool = False
    ) -> Term:
        """A term, or a learned count."""
        node = self.expression(written, scope, expected)
        if types.has_truth(node):
            return tree.Truth(node)
        if not isinstance(node, Term):
            raise forms.no_term(written, node, is_branch)
        return node

    def expression(self, written: Expression, scope: Scope, expected: Type | None = None) -> Node:
        """A formula or a term. `expected` decides between members of the same name."""
        self.expander.enter(scope)
        try:
            node = self._build(bare(written), scope, expected)
        finally:
            self.expander.leave()
        self.expander.measure(node)
        return node

    def _build(self, written: Expression, scope: Scope, expected: Type | None) -> Node:
        match written:
            case Token(kind="name"):
                return self._name(written, scope, expected)
            case Token(kind="number"):
                return types.number(written.value)
            case Token(kind="string"):
                return names.member(self.signature, written, scope, expected)
            case Token():
                return tree.Bool(written.kind == "true")
            case syntax.Call() if names.is_builtin(self.signature, written.name, "if"):
                return self._conditional(written, scope, expected)
            case syntax.Call() if names.is_builtin(self.signature, written.name, "soft"):
                return self._soft(written, scope)
            case syntax.Call():
                return self._call(written.name, written.arguments, scope)
            case syntax.Connective():
                return self._connective(written, scope)
            case syntax.Quantified():
                return self.quantifiers.check(written, scope)
            case syntax.Total():
                return self._total(written, scope)
            case syntax.Comparison(operators=[operator]):
                sides = self._alike(written.operands, self._side, scope, None)
                return forms.comparison(operator, *sides, scope)
            case syntax.Arithmetic():
                return types.arithmetic(written.operators, self._operands(written.operands, scope))
            case syntax.Prefix(operator=Token(kind="not")):
                return tree.Not(self.formula(written.operand, scope))
        assert isinstance(written, syntax.Prefix)
        return types.negate(written.operator, *self._operands([written.operand], scope))

    def _operands(self, written: list[Expression], scope: Scope) -> list[types.Operand]:
        return self.faults.each(lambda operand: (operand, self.term(operand, scope)), written)

    def _connective(self, written: syntax.Connective, scope: Scope) -> Formula:
        operands = self.faults.each(lambda operand: self.formula(operand, scope), written.operands)
        match written.operators[0].kind:
            case "and":
                return tree.And(tuple(operands))
            case "or":
                return tree.Or(tuple(operands))
            case "->":
                return tree.Implies(*operands)
        return tree.Iff(*operands)

    def _alike(
        self,
        sides: list[Expression],
        check: Callable[[Expression, Scope, Type | None], Term],
        scope: Scope,
        expected: Type | None,
    ) -> tuple[types.Operand, types.Operand]:
        """Two terms. A bare member takes its sort from the other one, so that goes first."""
        open_to = {side: names.sorts_open_to(self.signature, side, scope) for side in sides}
        first, second = sorted(sides, key=open_to.__getitem__)
        terms: dict[Expression, Term] = {}
        with self.faults.collecting():
            terms[first] = check(first, scope, expected)
        if not terms and open_to[second]:
            raise Fault
        terms[second] = check(second, scope, type_of(terms[first]) if terms else None)
        if first not in terms:
            raise Fault
        left, right = ((side, terms[side]) for side in sides)
        return left, right

    def _total(self, written: syntax.Total, scope: Scope) -> Term:
        name = written.keyword
        if not names.is_builtin(self.signature, name, name.value):
            self.signature.lookup(name)
            raise self.signature.misplaced(name, "the built-in that it hides", "Give yours another name.")
        check = self.formula if name.value == "count" else self.term
        return forms.total(written, *self.quantifiers.parts(written, check, scope))

    def _conditional(self, written: syntax.Call, scope: Scope, expected: Type | None) -> Term:
        test, *branches = forms.arguments(written.name, written.arguments)
        condition = None
        with self.faults.collecting():
            condition = self.quantifiers.crisp(test, scope, "the condition of an `if`")
        then, otherwise = self._alike(branches, partial(self.term, is_branch=True), scope, expected)
        if condition is None:
            raise Fault
        return forms.conditional(written.name, condition, then, otherwise, scope)

    def _soft(self, written: syntax.Call, scope: Scope) -> Formula:
        compared, width = forms.arguments(written.name, written.arguments)
        checks = (lambda: self.expression(compared, scope), lambda: self.term(width, scope))
        comparison, term = self.faults.each(lambda check: check(), checks)
        assert isinstance(term, Term)
        soft = forms.soft(written.name, compared, comparison, (width, term))
        if not scope.expanding:
            forms.check_width((width, term), self.signature.params)
        return soft

    def _name(self, name: Token, scope: Scope, expected: Type | None) -> Node:
        if binding := scope.bindings.get(name.value):
            self.signature.references[name] = binding.name
            if binding.value is None:
                raise Fault
            return binding.value
        statement = self.signature.statements.get(name.value)
        only_a_member = statement is None or (
            name.value in self.signature.homes and not names.stands_alone(self.signature, name.value)
        )
        if only_a_member or self.signature.has_member(expected, name.value):
            return names.member(self.signature, name, scope, expected)
        return self._call(name, None, scope)

    def _call(self, name: Token, arguments: list[Expression] | None, scope: Scope) -> Node:
        """A declared or built-in name, with its arguments if it has brackets."""
        statement, written = self.signature.lookup(name), arguments or []
        if isinstance(statement, syntax.DefStatement):
            template = self.expander.template(statement, name)
            terms = self._arguments(name, written, template.types, scope)
            return self.expander.expand(template, terms, scope)
        if isinstance(statement, syntax.SymbolStatement):
            symbol = self.signature.symbols.get(name.value)
            if symbol is None:
                raise Fault
            terms = self._arguments(name, written, symbol.arguments, scope)
            return tree.Apply(symbol, terms) if symbol.kind == "func" else Atom(symbol, terms)
        if statement and arguments is None:
            if statement.keyword == "sort":
                raise self.signature.misplaced(name, "a term", f"`size({name.text})` counts its members.")
            return types.param(name.value, self.signature.params[name.value])
        if name.value == "size":
            if len(written) != 1 or not isinstance(written[0], Token) or written[0].kind != "name":
                raise name.fault("`size` takes the name of one sort", "Write it as in `size(Image)`.")
            return tree.Size(self.signature.sort(written[0]))
        if name.value in TOTALS:
            raise forms.no_binders(name)
        if name.value in BUILTINS:
            return types.builtin(name, self._operands(written, scope))
        if statement:
            raise self.signature.misplaced(name, "a pred, rel, func or def")
        raise names.unknown_symbol(self.signature, name, written, scope)

    def _arguments(
        self, name: Token, written: list[Expression], declared: tuple[Type, ...], scope: Scope
    ) -> tuple[Term, ...]:
        if len(written) != len(declared):
            raise name.fault(
                f"{name.cited} takes {counted(len(declared), 'argument')}, but is given {len(written)}",
                self._declaration(name, declared),
            )

        def argument(index: int) -> Term:
            given, expected = written[index], declared[index]
            term = self.term(given, scope, expected)
            converted = types.convert(term, expected)
            if converted is None:
                raise given.fault(
                    f"{name.cited} takes {a_type(expected)}{_which(index, len(declared))}, "
                    f"but {given.cited} is {a_type(type_of(term))}",
                    _origin(given, scope) or self._declaration(name, declared),
                )
            literal = term.value if isinstance(term, tree.Constant) and _is_literal(given) else None
            if literal is not None and isinstance(expected, Sort) and not contains(expected, literal):
                raise outside(given, expected)
            return converted

        return tuple(self.faults.each(argument, range(len(declared))))

    def _declaration(self, name: Token, declared: tuple[Type, ...]) -> str:
        form = f"{name.text}({', '.join(map(type_name, declared))})" if declared else name.text
        return f"It is declared {self.signature.statements[name.value].seen_from(name)} as `{form}`."


def _which(index: int, count: int) -> str:
    if count == 1:
        return ""
    return f" {ORDINALS[index]}" if index < len(ORDINALS) else f" as argument {index + 1}"


def _is_literal(written: Expression) -> bool:
    written = bare(written)
    if isinstance(written, syntax.Prefix):
        return _is_literal(written.operand)
    return isinstance(written, Token) and written.kind == "number"


def _origin(given: Span, scope: Scope) -> str:
    binding = scope.bindings.get(given.text)
    return f"{given.cited} is bound on line {binding.name.line}." if binding else ""
