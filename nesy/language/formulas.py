"""Checks formulas and terms, and builds their typed trees."""

from nesy.language import habits, syntax, types
from nesy.language.expansion import Expander
from nesy.language.quantifiers import Quantifiers
from nesy.language.scope import Scope
from nesy.language.signature import Signature, a_type, contains, outside
from nesy.language.source import Fault, Span
from nesy.language.syntax import Expression
from nesy.language.tokens import BUILTINS, Token
from nesy.logic import tree
from nesy.logic.spelling import quote
from nesy.logic.symbols import Sort, Type, type_name
from nesy.logic.tree import Atom, Formula, Node, Term, type_of
from nesy.wording import counted

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class Checker:
    def __init__(self, signature: Signature) -> None:
        self.signature, self.faults = signature, signature.faults
        self.expander = Expander(signature, self.expression)
        self.quantifiers = Quantifiers(signature, self.formula, self.expression)

    def formula(self, written: Expression, scope: Scope) -> Formula:
        node = self.expression(written, scope)
        if isinstance(node, Term):
            raise written.fault(
                f"a formula is expected here, but {written.cited} is {a_type(type_of(node))}",
                "Compare it with something, or pass it to a pred or a rel.",
            )
        if node in self.expander.reading_truth:
            raise written.fault(
                "a pred atom is a number only inside a comparison, where it has no gradient",
                "Join atoms with `and`, `or` and `->`, or declare a func to `Real`.",
            )
        assert isinstance(node, Formula)
        return node

    def term(self, written: Expression, scope: Scope, expected: Type | None = None) -> Term:
        node = self.expression(written, scope, expected)
        if isinstance(node, Atom) and node.symbol.kind == "pred":
            return tree.Truth(node)
        if not isinstance(node, Term):
            raise written.fault(
                f"a term is expected here, but {written.cited} is a formula",
                "Combine formulas with `not`, `and`, `or`, `->` and `<->`.",
            )
        return node

    def expression(self, written: Expression, scope: Scope, expected: Type | None = None) -> Node:
        """A formula or a term. `expected` decides between members of the same name."""
        self.expander.enter(scope)
        try:
            node = self._build(_bare(written), scope, expected)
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
                return self._member(written, scope, expected)
            case Token():
                return tree.Bool(written.kind == "true")
            case syntax.Call():
                return self._call(written.name, written.arguments, scope)
            case syntax.Connective():
                return self._connective(written, scope)
            case syntax.Quantified():
                return self.quantifiers.check(written, scope)
            case syntax.Comparison():
                return self._comparison(written, scope)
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

    def _comparison(self, written: syntax.Comparison, scope: Scope) -> Formula:
        (operator,), sides = written.operators, written.operands
        # A bare member takes its sort from the other side, so that side goes first.
        first, second = sorted(sides, key=lambda side: self._sorts_open_to(side, scope))
        terms: dict[Expression, Term] = {}
        with self.faults.collecting():
            terms[first] = self.term(first, scope)
        if not terms and self._sorts_open_to(second, scope):
            raise Fault
        terms[second] = self.term(second, scope, type_of(terms[first]) if terms else None)
        if first not in terms:
            raise Fault
        left, right = ((side, terms[side]) for side in sides)
        if not scope.expanding:
            types.check_comparison(operator, left, right)
        return tree.Compare(operator.kind, left[1], right[1])

    def _sorts_open_to(self, written: Expression, scope: Scope) -> float:
        """How many sorts it could be a member of: 0 unless it is a bare member, most for an unknown name."""
        token = _bare(written)
        if not isinstance(token, Token) or token.kind not in ("name", "string"):
            return 0
        if token.kind == "name" and token.value in scope.bindings:
            return 0
        if homes := self.signature.homes.get(token.value):
            return len(homes)
        return 0 if token.value in self.signature.statements else float("inf")

    def _name(self, name: Token, scope: Scope, expected: Type | None) -> Node:
        if binding := scope.bindings.get(name.value):
            self.signature.references[name] = binding.name
            if binding.value is None:
                raise Fault
            return binding.value
        statement = self.signature.statements.get(name.value)
        only_a_member = statement is None or (
            name.value in self.signature.homes and not _stands_alone(statement)
        )
        if only_a_member or self.signature.has_member(expected, name.value):
            return self._member(name, scope, expected)
        return self._call(name, None, scope)

    def _member(self, name: Token, scope: Scope, expected: Type | None) -> Term:
        homes = self.signature.homes.get(name.value, [])
        if not homes:
            raise self._unknown_name(name, scope, expected)
        sort = expected if self.signature.has_member(expected, name.value) else homes[0]
        if len(homes) > 1 and not self.signature.has_member(expected, name.value):
            if isinstance(expected, Sort) and expected.named:
                raise self.signature.no_member(name, expected)
            raise name.fault(
                f"{name.cited} is ambiguous: it is a member of {' and of '.join(s.name for s in homes[:4])}",
                "Use it as an argument, or compare it with a term whose sort is known.",
            )
        position = self.signature.positions[sort][name.value]
        self.signature.references[name] = self.signature.member_tokens[sort][position]
        return tree.Constant(position, sort)

    def _unknown_name(self, name: Token, scope: Scope, expected: Type | None) -> Fault:
        if not (self.signature.members_known or isinstance(expected, Sort)):
            return Fault()
        if name.kind == "string" and isinstance(expected, Sort) and expected.named:
            return self.signature.no_member(name, expected)
        if name.kind == "name" and name.value.lower() in ("true", "false"):
            return habits.foreign_operator(name, name.value.lower())
        members = self.signature.positions.get(expected) if isinstance(expected, Sort) else None
        alone = (key for key, statement in self.signature.statements.items() if _stands_alone(statement))
        sort = expected.name if isinstance(expected, Sort) else "Sort"
        remedy = f"Bind it with `forall {name.text} in {sort}:`, or declare it."
        if name.kind == "string":
            remedy = f"List it in a sort: `sort Name = {{{name.text}}}`."
        known = [*map(quote, members or self.signature.homes), *alone, *scope.bindings]
        return self.signature.unknown(name, "name", known, remedy)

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
        if name.value in BUILTINS:
            return types.builtin(name, self._operands(written, scope))
        if statement:
            raise self.signature.misplaced(name, "a pred, rel, func or def")
        raise self._unknown_symbol(name, written, scope)

    def _unknown_symbol(self, name: Token, arguments: list[Expression], scope: Scope) -> Fault:
        if ours := habits.WORDS.get(name.value.lower()):
            return habits.foreign_operator(name, ours)
        if name.value in scope.bindings:
            return name.fault(f"{name.cited} is a variable, so it takes no arguments", "Remove the brackets.")
        bindings = [scope.bindings.get(argument.text) for argument in arguments]
        sorts = [type_name(type_of(b.value)) if b and isinstance(b.value, Term) else "..." for b in bindings]
        statements = self.signature.statements.items()
        known = [key for key, statement in statements if statement.keyword not in ("sort", "param")]
        remedy = f"Declare it, as in `pred {name.text}({', '.join(sorts)})`."
        return self.signature.unknown(name, "pred, rel, func or def", [*known, *BUILTINS], remedy)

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


def _bare(written: Expression) -> Expression:
    while isinstance(written, syntax.Group):
        written = written.inner
    return written


def _is_literal(written: Expression) -> bool:
    bare = _bare(written)
    if isinstance(bare, syntax.Prefix):
        return _is_literal(bare.operand)
    return isinstance(bare, Token) and bare.kind == "number"


def _stands_alone(statement: syntax.Statement) -> bool:
    """Whether its name is a formula or a term without arguments."""
    arguments = getattr(statement, "arguments", None) or getattr(statement, "parameters", None)
    return statement.keyword != "sort" and not arguments


def _origin(given: Span, scope: Scope) -> str:
    binding = scope.bindings.get(given.text)
    return f"{given.cited} is bound on line {binding.name.line}." if binding else ""
