"""The nodes that normal forms add to the typed tree. In a normal form, `Not` is 1 − a or classical."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from nesy.logic.tree import TRUE, And, Formula, Node, Or, Quantifier, Setting, Term, Total, Var

OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">=": "<=", ">": "<", "<=": ">="}  # with its sides swapped


class Aggregation(Node):
    """Which aggregator to ask the semantics for. `worst` is the maximum, for reports."""

    kind: Literal["forall", "exists", "worst"]
    p: Setting | None
    alpha: Setting | None
    gives: Literal["mean", "partial mean", "total"]  # the last two are over some of a quantifier's variables


class Aggregate(Formula):
    """The aggregator's mean of `body` over the tuples that satisfy `conjuncts`. Tuples outside
    `support` count, but add nothing."""

    aggregation: Aggregation
    variables: tuple[Var, ...]
    conjuncts: tuple[Formula, ...]
    support: tuple[Formula, ...]
    body: Formula

    @property
    def crisp(self) -> bool:
        return False


class Operator(Formula):
    """A method of the semantics that the normal form cannot look into."""

    name: Literal["negation", "implication", "shortfall", "log_complement", "power"]
    operands: tuple[Formula, ...]

    @property
    def crisp(self) -> bool:
        return False


class Decided(Formula):
    """`value` where the crisp `condition` holds, and `operand` elsewhere."""

    condition: Formula
    value: bool
    operand: Formula


class Chances(Formula):
    """A formula's truth beside its complement, each exact."""

    falsity: Formula
    truth: Formula


class Tallied(Formula):
    """A learned count: the chance that the number of tuples which hold compares so with `bound`."""

    operator: str
    variables: tuple[Var, ...]
    conjuncts: tuple[Formula, ...]
    body: Chances
    bound: Term


class Run(Formula):
    """The run of `and` or of `or` whose operands are `body` at each member of its one variable."""

    kind: type[And | Or]
    variables: tuple[Var, ...]
    body: Formula
    length: Term  # the operands after these are padding


class Some(Formula):
    """Whether any tuple satisfies the crisp conjuncts."""

    variables: tuple[Var, ...]
    conjuncts: tuple[Formula, ...]


class Count(Term):
    variables: tuple[Var, ...]
    conjuncts: tuple[Formula, ...]


class Tabulated(Node):
    """An output: `node` with one dim per variable."""

    variables: tuple[Var, ...]
    node: Node


class Rows(Node):
    """An output: a column per term, with a row per tuple that satisfies the conjuncts. A row may repeat.
    A formula among the terms gives its values."""

    variables: tuple[Var, ...]
    conjuncts: tuple[Formula, ...]
    terms: tuple[Term, ...]


BINDERS = (Aggregate, Some, Count, Tallied, Total, Quantifier, Run)


@dataclass(frozen=True)
class Output:
    name: str
    node: Node
    label: str  # how an error names it
    members: tuple[int, ...] = ()  # once planned, the positions of the outputs that it stands for


def all_of(operands: Iterable[Formula]) -> Formula:
    found = tuple(operands)
    return And(found) if len(found) > 1 else found[0] if found else TRUE


def any_of(operands: Iterable[Formula]) -> Formula:
    found = tuple(operands)
    return Or(found) if len(found) > 1 else found[0]


def and_operands(formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if isinstance(formula, And) else () if formula is TRUE else (formula,)
