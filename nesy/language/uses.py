"""The uses of defs in a def as written, each with what would keep it from being recursive."""

from enum import Enum
from typing import NamedTuple

from nesy.language import names, syntax
from nesy.language.signature import Signature
from nesy.language.syntax import DefStatement, Expression
from nesy.language.tokens import Token


class Obstacle(Enum):
    NEGATION = "under a negation"
    PREMISE = "on the left of `->`, which negates it"
    IFF = "in `<->`, which negates it"
    GUARD = "in a guard"
    TOTAL = "in a total"
    CONDITION = "in an `if`"
    TERM = "as a term"


NEGATION, PREMISE, IFF, GUARD, TOTAL, CONDITION, TERM = Obstacle


class Use(NamedTuple):
    name: Token
    obstacle: Obstacle | None  # None if the use is positive


class Reader:
    """Lists the uses of defs in the body of one."""

    def __init__(self, signature: Signature, statement: DefStatement) -> None:
        self.signature = signature
        self.uses: list[Use] = []
        self._read(statement.body, {name.value for name, _ in statement.parameters}, None)

    def _read(
        self, written: Expression, bound: set[str], obstacle: Obstacle | None, term: bool = False
    ) -> None:
        """`term` tells that a member could stand here."""
        match written:
            case Token(kind="name", value=name) if name not in bound:
                member = name in self.signature.homes and (
                    term or not names.stands_alone(self.signature, name)
                )
                if not member:
                    self._note(written, obstacle)
            case syntax.Group(inner=inner):
                self._read(inner, bound, obstacle, term)
            case syntax.Call(name=name, arguments=arguments):
                self._note(name, obstacle)
                for index, argument in enumerate(arguments):
                    condition = index == 0 and names.is_builtin(self.signature, name, "if")
                    self._read(
                        argument, bound, _within(obstacle, CONDITION if condition else TERM), not condition
                    )
            case syntax.Prefix(operator=operator, operand=operand):
                self._read(operand, bound, _within(obstacle, NEGATION if operator.kind == "not" else TERM))
            case syntax.Connective(operators=[Token(kind="->")], operands=[premise, conclusion]):
                self._read(premise, bound, _within(obstacle, PREMISE))
                self._read(conclusion, bound, obstacle)
            case syntax.Connective(operators=operators, operands=operands):
                for operand in operands:
                    self._read(
                        operand, bound, _within(obstacle, IFF) if operators[0].kind == "<->" else obstacle
                    )
            case syntax.Infix(operands=operands):
                for operand in operands:
                    self._read(
                        operand, bound, _within(obstacle, TERM), isinstance(written, syntax.Comparison)
                    )
            case syntax.Binding():
                self._binding(written, set(bound), TOTAL if isinstance(written, syntax.Total) else obstacle)

    def _binding(self, written: syntax.Binding, bound: set[str], obstacle: Obstacle | None) -> None:
        for binder in written.binders:
            if isinstance(binder, syntax.Naming):
                self._read(binder.term, bound, _within(obstacle, TERM))
            bound.update(name.value for name in syntax.bound_names(binder))
        if written.guard:
            self._read(written.guard, bound, _within(obstacle, GUARD))
        self._read(written.body, bound, obstacle)

    def _note(self, name: Token, obstacle: Obstacle | None) -> None:
        if isinstance(self.signature.statements.get(name.value), DefStatement):
            self.uses.append(Use(name, obstacle))


def _within(outer: Obstacle | None, inner: Obstacle) -> Obstacle | None:
    """What stands in the way inside both. Two negations cancel, and nothing lifts another obstacle."""
    if inner not in (NEGATION, PREMISE) or outer is None:
        return inner
    return None if outer in (NEGATION, PREMISE) else outer
