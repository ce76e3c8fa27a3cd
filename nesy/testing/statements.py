"""Each law, as statements about formulas.

`a`, `b` and `c` are truths. `p` and `q` are truths over the sort of `x` and `y`.
"""

from dataclasses import dataclass
from functools import cache

from nesy.knowledge import parse
from nesy.logic.tree import Formula
from nesy.semantics import Law

VOCABULARY = "sort S pred a pred b pred c pred p(S) pred q(S)"
HUGE = "[p = 100000, alpha = 100000]"


@dataclass(frozen=True)
class Statement:
    left: str
    relation: str  # `=`, `<=`, or `~` for a limit
    right: str  # a formula, or one of the words in `search.REFERENCES`
    given: str = ""  # one of the conditions in `search.CONDITIONS`

    def __str__(self) -> str:
        claim = f"{self.left}  {self.relation}  {self.right}".replace(" in S", "")
        return f"{claim}  ({self.given})" if self.given else claim


@cache
def formula(text: str) -> Formula:
    return parse(f"{VOCABULARY} axiom law: {text}").declarations.axioms["law"].formula


def _equal(*pairs: str) -> list[Statement]:
    return [Statement(left, "=", right) for left, right in (pair.split(" = ") for pair in pairs)]


CONNECTIVES = ("not a", "a and b", "a or b", "a -> b")
QUANTIFIERS = ("forall x in S: p(x)", "exists x in S: p(x)")
FORALL, EXISTS = QUANTIFIERS

STATEMENTS: dict[Law, list[Statement]] = {
    Law.RANGE: [Statement(text, "=", "a truth") for text in (*CONNECTIVES, *QUANTIFIERS)],
    Law.CLASSICAL: [Statement(text, "=", "its classical truth", "on 0 and 1") for text in CONNECTIVES],
    Law.COMMUTATIVITY: _equal("a and b = b and a", "a or b = b or a"),
    Law.ASSOCIATIVITY: _equal("(a and b) and c = a and (b and c)", "(a or b) or c = a or (b or c)"),
    Law.IDENTITY: _equal(
        *("a and true = a", "true and a = a", "a and false = false", "false and a = false"),
        *("a or false = a", "false or a = a", "a or true = true", "true or a = true"),
    ),
    Law.MONOTONICITY: [
        *(
            Statement(text.format(low), "<=", text.format(high), "if a <= b")
            for texts, low, high in (
                (("{} and c", "c and {}", "{} or c", "c or {}", "c -> {}"), "a", "b"),
                (("not {}", "{} -> c"), "b", "a"),
            )
            for text in texts
        ),
        *(Statement(text, "<=", text.replace("p(", "q("), "if p <= q") for text in QUANTIFIERS),
    ],
    Law.IDEMPOTENCE: _equal("a and a = a", "a or a = a"),
    Law.ABSORPTION: _equal("a and (a or b) = a", "a or (a and b) = a"),
    Law.DISTRIBUTIVITY: _equal(
        "a and (b or c) = (a and b) or (a and c)", "a or (b and c) = (a or b) and (a or c)"
    ),
    Law.DE_MORGAN: _equal("not (a and b) = not a or not b", "not (a or b) = not a and not b"),
    Law.DOUBLE_NEGATION: _equal("not not a = a"),
    Law.CONTRAPOSITION: _equal("a -> b = not b -> not a"),
    Law.EXCLUDED_MIDDLE: _equal("a or not a = true"),
    Law.DUALITY: _equal(f"not {FORALL} = exists x in S: not p(x)", f"not {EXISTS} = forall x in S: not p(x)"),
    Law.PERMUTATION: [Statement(text, "=", "the same in another order") for text in QUANTIFIERS],
    Law.LIMITS: [
        Statement(f"forall{HUGE} x in S: p(x)", "~", "the least p"),
        Statement(f"exists{HUGE} x in S: p(x)", "~", "the greatest p"),
    ],
    Law.EXISTS_SPLITS_OVER_AND: _equal(
        f"exists x, y in S: p(x) and q(y) = ({EXISTS}) and exists y in S: q(y)"
    ),
    Law.FORALL_SPLITS_OVER_OR: _equal(f"forall x, y in S: p(x) or q(y) = ({FORALL}) or forall y in S: q(y)"),
    Law.FORALL_SPLITS_OVER_AND: [
        Statement("forall x in S: p(x) and q(x)", "=", f"({FORALL}) and forall x in S: q(x)", "above 0")
    ],
}
