"""Normal forms: no `->` or `<->`, negation as far in as the laws allow, and quantifiers as aggregates."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

from nesy.logic.tree import (
    TRUE,
    And,
    Atom,
    Bool,
    Compare,
    Formula,
    Iff,
    Implies,
    LearnedCount,
    Not,
    Or,
    Quantifier,
    Soft,
    Term,
    Var,
)
from nesy.normal.nodes import (
    OPPOSITE,
    Aggregate,
    Aggregation,
    Chances,
    Decided,
    Operator,
    Run,
    Some,
    Tallied,
    all_of,
    and_operands,
    any_of,
)
from nesy.normal.support import implied_guard
from nesy.semantics import Aggregator, Law, Log, LogMeanExp, Maximum, Product, Semantics

DUAL: dict[str, Literal["forall", "exists"]] = {"forall": "exists", "exists": "forall"}
MONOID = {Law.ASSOCIATIVITY, Law.COMMUTATIVITY, Law.IDENTITY, Law.MONOTONICITY}


class Normalizer:
    """Asks a semantics only for its structure, so one serves every setting of p and α."""

    def __init__(self, semantics: Semantics) -> None:
        self.semantics = semantics
        self.logarithmic = semantics.logarithmic
        laws = semantics.laws
        self.de_morgan = semantics.standard_negation and Law.DE_MORGAN in laws
        self.associative = self.logarithmic or Law.ASSOCIATIVITY in laws
        self.commutative = self.associative and Law.COMMUTATIVITY in laws
        # Then a crisp operand either decides a run or drops out of it.
        self.crisp_selects = self.logarithmic or laws >= MONOID
        # And then it also decides through `not` and `->`, as in classical logic.
        self.crisp_decides = self.logarithmic or (
            self.crisp_selects and self.de_morgan and semantics.material_implication
        )
        self.aggregators: dict[str, Aggregator] = {
            "forall": semantics.forall(),
            "exists": semantics.exists(),
            "worst": Maximum(),
        }
        forall, exists = self.aggregators["forall"], self.aggregators["exists"]
        if exists.on_falsity or forall.on_falsity == self.logarithmic:
            raise ValueError(
                f"{type(semantics).__name__}: the aggregator of `forall` must set `on_falsity`, "
                "and that of `exists` must not"
            )
        forall_law = Law.FORALL_SPLITS_OVER_AND if self.logarithmic else Law.FORALL_SPLITS_OVER_OR
        self.splits = {
            "exists": self.commutative and Law.EXISTS_SPLITS_OVER_AND in laws,
            "forall": self.commutative and self.de_morgan and forall_law in laws,
            "worst": laws >= MONOID and not self.logarithmic,
        }
        own = type(semantics)
        self.multiplies = (  # whether every formula is a polynomial in its atoms
            (own.conjunction, own.disjunction) == (Product.conjunction, Product.disjunction)
            and self.de_morgan
            and self.commutative
        )
        # Then the total over some variables can stand among the truths of a conjunction.
        self.nests_totals = {
            kind: self.splits[kind]
            and (
                (self.multiplies and each.is_power_mean)
                or (own.conjunction is Log.conjunction and type(each) is LogMeanExp)
            )
            for kind, each in self.aggregators.items()
        }
        self.positive = cache(self._positive)
        self.negative = cache(self._negative)
        self.complement = cache(self._complement)

    def _positive(self, formula: Formula) -> Formula:
        match formula:
            case Not(operand):
                return self.negative(operand)
            case And(operands) | Or(operands):
                return self._run(type(formula), map(self.positive, operands))
            case Implies(premise, conclusion) if formula.crisp or self.semantics.material_implication:
                return self._run(Or, (self.negative(premise), self.positive(conclusion)))
            case Implies(premise, conclusion):
                return Operator("implication", (self.positive(premise), self.positive(conclusion)))
            case Iff(left, right):
                return self.positive(And((Implies(left, right), Implies(right, left))))
            case Quantifier("exists", variables, guard, body) if formula.crisp:
                return Some(variables, self.conjuncts(guard, body))
            case Quantifier("forall", variables, guard, body) if formula.crisp:
                return Not(Some(variables, self.conjuncts(guard, Not(body))))
            case Quantifier(kind, variables, guard, body, p, alpha):
                on_falsity = self.aggregators[kind].on_falsity
                inner = self.complement(self.positive(body)) if on_falsity else self.positive(body)
                how = Aggregation(kind, p, alpha, "mean")
                mean = Aggregate(how, variables, self.conjuncts(guard), (), inner)
                return Not(mean) if on_falsity else mean
            case Decided():
                return formula.map(self.positive)
            case LearnedCount(operator, variables, guard, body, bound):
                conjuncts = self.conjuncts(guard, implied_guard(body) if self.crisp_selects else TRUE)
                return self._tallied(operator, variables, conjuncts, self.positive(body), bound)
        return formula

    def _tallied(
        self,
        operator: str,
        variables: tuple[Var, ...],
        conjuncts: tuple[Formula, ...],
        body: Formula,
        bound: Term,
    ) -> Formula:
        if self.crisp_selects and isinstance(body, And):  # a tuple that cannot hold need not be counted
            conjuncts = tuple(dict.fromkeys([*conjuncts, *(part for part in body.operands if part.crisp)]))
            body = all_of(operand for operand in body.operands if not operand.crisp)
        literal = isinstance(body, Atom | Not | Soft | Tallied)
        falsity = (
            self.complement(body) if literal or not self.logarithmic else Operator("log_complement", (body,))
        )
        return Tallied(operator, variables, conjuncts, Chances(falsity, body), bound)

    def _negative(self, formula: Formula) -> Formula:
        if formula.crisp or (self.semantics.standard_negation and not self.logarithmic):
            return self.complement(self.positive(formula))
        if not self.logarithmic:
            return Operator("negation", (self.positive(formula),))
        match formula:
            case Not(operand):
                return self.positive(operand)
            case And(operands) | Or(operands):
                return self._run(Or if isinstance(formula, And) else And, map(self.negative, operands))
            case Implies(premise, conclusion):
                return self._run(And, (self.positive(premise), self.negative(conclusion)))
            case Iff(left, right):
                return self.negative(And((Implies(left, right), Implies(right, left))))
            case Quantifier(kind, variables, guard, body, p, alpha):
                return self.positive(Quantifier(DUAL[kind], variables, guard, Not(body), p, alpha))
        return self.complement(self.positive(formula))

    def _complement(self, normal: Formula) -> Formula:
        """1 − a. Pushed to the atoms it is exact, where a subtraction would round small falsities to 0."""
        match normal:
            case Not(operand):
                return operand
            case Bool(value):
                return Bool(not value)
            case Compare(operator, left, right):
                return Compare(OPPOSITE[operator], left, right)
            case Soft(operator, left, right, width):
                return Soft(OPPOSITE[operator], left, right, width)
            case Tallied(operator, variables, conjuncts, body, bound):
                return Tallied(OPPOSITE[operator], variables, conjuncts, body, bound)
            case Decided(condition, value, operand) if not isinstance(self.complement(operand), Not):
                return Decided(condition, not value, self.complement(operand))
            case And(operands) | Or(operands) if normal.crisp or self.de_morgan:
                return self._run(Or if isinstance(normal, And) else And, map(self.complement, operands))
        return Not(normal)

    def _run(self, kind: type[And] | type[Or], operands: Iterable[Formula]) -> Formula:
        given = tuple(operands)
        crisp = all(operand.crisp for operand in given)
        if not crisp and not self.associative:
            return kind(given)
        flat = tuple(
            part
            for operand in given
            for part in (operand.operands if isinstance(operand, kind) else (operand,))
        )
        return (all_of if kind is And else any_of)(dict.fromkeys(flat) if crisp else flat)

    def conjuncts(self, *crisp: Formula) -> tuple[Formula, ...]:
        return tuple(
            dict.fromkeys(part for formula in crisp for part in and_operands(self.positive(formula)))
        )

    def conjuncts_against(self, crisp: Iterable[Formula]) -> tuple[Formula, ...]:
        """What holds where none of these normal forms does."""
        return tuple(dict.fromkeys(part for each in crisp for part in and_operands(self.complement(each))))

    def worst(self, variables: tuple[Var, ...], guard: Formula, body: Formula) -> Formula:
        """The largest shortfall of `body` among the admitted tuples."""
        normal, conjuncts = self.positive(body), self.conjuncts(guard)
        if not self.logarithmic:
            shortfall = self.complement(normal)
        elif isinstance(normal, Or) and not normal.crisp:  # where a crisp operand holds, nothing falls short
            conjuncts += self.conjuncts_against(operand for operand in normal.operands if operand.crisp)
            shortfall = Operator("shortfall", (any_of(o for o in normal.operands if not o.crisp),))
        else:
            shortfall = Operator("shortfall", (normal,))
        return Aggregate(Aggregation("worst", None, None, "mean"), variables, conjuncts, (), shortfall)

    def readable(self, root: Formula) -> Formula:
        """A normal form in the language's own constructs, for printing."""

        @cache
        def visit(node: Formula) -> Formula:
            match node:
                case Not(Aggregate(aggregation) as mean) if self.aggregators[aggregation.kind].on_falsity:
                    return quantifier(mean, self.complement(mean.body))
                case Aggregate(aggregation) if self.aggregators[aggregation.kind].on_falsity:
                    return Not(visit(Not(node)))
                case Aggregate():
                    return quantifier(node, node.body)
                case Run(kind, variables, body):
                    name: Any = "forall" if kind is And else "exists"
                    return Quantifier(name, variables, all_of(()), visit(body), None, None)
                case Decided(operand=operand):
                    return visit(operand)
                case Some(variables, conjuncts):
                    return Quantifier("exists", variables, all_of(()), visit(all_of(conjuncts)), None, None)
                case Tallied(operator, variables, conjuncts, Chances(_, body), bound):
                    return LearnedCount(operator, variables, visit(all_of(conjuncts)), visit(body), bound)
                case Operator("implication", operands):
                    return Implies(*map(visit, operands))
                case Operator(_, (operand,)):
                    return Not(visit(operand))
            return node.map(visit)

        def quantifier(mean: Aggregate, body: Formula) -> Formula:
            how, guard = mean.aggregation, visit(all_of(mean.conjuncts))
            assert how.kind != "worst"
            return Quantifier(how.kind, mean.variables, guard, visit(body), how.p, how.alpha)

        return visit(root)
