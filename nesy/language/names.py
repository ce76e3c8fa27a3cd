"""Tells members from other names, and says what is wrong with a name that means nothing."""

from nesy.language import habits, syntax
from nesy.language.scope import Scope
from nesy.language.signature import Signature
from nesy.language.source import Fault
from nesy.language.syntax import Expression
from nesy.language.tokens import BUILTINS, Token
from nesy.logic.spelling import quote
from nesy.logic.symbols import Sort, Type, type_name
from nesy.logic.tree import Constant, Term, type_of


def stands_alone(signature: Signature, name: str) -> bool:
    """Whether it is declared as a formula or a term without arguments."""
    statement = signature.statements.get(name)
    arguments = getattr(statement, "arguments", None) or getattr(statement, "parameters", None)
    return statement is not None and statement.keyword != "sort" and not arguments


def is_builtin(signature: Signature, name: Token, builtin: str) -> bool:
    """Whether a name before brackets is that built-in, and no declaration hides it."""
    statement = signature.statements.get(name.value)
    return name.value == builtin and (statement is None or statement.keyword in ("sort", "param"))


def sorts_open_to(signature: Signature, written: Expression, scope: Scope) -> float:
    """How many sorts it could be a member of: 0 unless it is a bare member, most for an unknown name."""
    token = syntax.bare(written)
    if isinstance(token, syntax.Call) and is_builtin(signature, token.name, "if"):
        return min((sorts_open_to(signature, branch, scope) for branch in token.arguments[1:]), default=0)
    if not isinstance(token, Token) or token.kind not in ("name", "string"):
        return 0
    if token.kind == "name" and token.value in scope.bindings:
        return 0
    if homes := signature.homes.get(token.value):
        return len(homes)
    return 0 if token.value in signature.statements else float("inf")


def member(signature: Signature, name: Token, scope: Scope, expected: Type | None) -> Term:
    homes = signature.homes.get(name.value, [])
    if not homes:
        raise _unknown_name(signature, name, scope, expected)
    sort = expected if signature.has_member(expected, name.value) else homes[0]
    if len(homes) > 1 and not signature.has_member(expected, name.value):
        if isinstance(expected, Sort) and expected.named:
            raise signature.no_member(name, expected)
        raise name.fault(
            f"{name.cited} is ambiguous: it is a member of {' and of '.join(s.name for s in homes[:4])}",
            "Use it as an argument, or compare it with a term whose sort is known.",
        )
    position = signature.positions[sort][name.value]
    signature.references[name] = signature.member_tokens[sort][position]
    return Constant(position, sort)


def _unknown_name(signature: Signature, name: Token, scope: Scope, expected: Type | None) -> Fault:
    if not (signature.members_known or isinstance(expected, Sort)):
        return Fault()
    if name.kind == "string" and isinstance(expected, Sort) and expected.named:
        return signature.no_member(name, expected)
    if name.kind == "name" and name.value.lower() in ("true", "false"):
        return habits.foreign_operator(name, name.value.lower())
    members = signature.positions.get(expected) if isinstance(expected, Sort) else None
    alone = (key for key in signature.statements if stands_alone(signature, key))
    sort = expected.name if isinstance(expected, Sort) else "Sort"
    remedy = f"Bind it with `forall {name.text} in {sort}:`, or declare it."
    if name.kind == "string":
        remedy = f"List it in a sort: `sort Name = {{{name.text}}}`."
    known = [*map(quote, members or signature.homes), *alone, *scope.bindings]
    return signature.unknown(name, "name", known, remedy)


def unknown_symbol(signature: Signature, name: Token, arguments: list[Expression], scope: Scope) -> Fault:
    if (ours := habits.WORDS.get(name.value.lower())) and name.value.lower() not in BUILTINS:
        return habits.foreign_operator(name, ours)
    if name.value in scope.bindings:
        return name.fault(f"{name.cited} is a variable, so it takes no arguments", "Remove the brackets.")
    bindings = [scope.bindings.get(argument.text) for argument in arguments]
    sorts = [type_name(type_of(b.value)) if b and isinstance(b.value, Term) else "..." for b in bindings]
    statements = signature.statements.items()
    known = [key for key, statement in statements if statement.keyword not in ("sort", "param")]
    remedy = f"Declare it, as in `pred {name.text}({', '.join(sorts)})`."
    return signature.unknown(name, "pred, rel, func or def", [*known, *BUILTINS], remedy)
