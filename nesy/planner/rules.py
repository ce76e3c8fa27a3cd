"""The planner's rules, by the names that plans show."""

from dataclasses import dataclass
from enum import Enum


class Rule(Enum):
    HOIST = "hoist"  # a factor leaves a quantifier that does not bind it
    MERGE = "merge"  # nested quantifiers of one kind become one
    NEST = "nest"  # a quantifier over very many variables becomes several
    SUPPORT = "support"  # a crisp operand of the body selects the tuples that add anything
    DERIVE = "derive"  # a projection or union of sparse relations is one too
    WINDOW = "window"  # two bounds a constant apart become an offset and an equality
    SOLVE = "solve"  # an equality determines a variable
    GROUP = "group"  # an equality determines an outer variable
    MATCH = "match"  # an equality between two variables' keys
    JOIN = "join"  # a relation given as tuples
    CASES = "cases"  # an `or` in a guard becomes disjoint guards
    CHAIN = "chain"  # a linear guard becomes partial sums
    SHRINK = "shrink"  # a conjunct on one variable shortens its axis
    SCAN = "scan"  # a comparison between two axes becomes sums in sorted order
    CONTRACT = "contract"  # a body that splits becomes matrix products
    GATHER = "gather"  # only admitted tuples are evaluated
    SYMMETRY = "symmetry"  # half of the pairs stand for all
    BRANCH = "branch"  # the guard's density decides, at run time
    CHUNK = "chunk"  # slices, recomputed in backward
    DENSE = "dense"  # every tuple, masked


@dataclass(frozen=True)
class Step:
    rule: Rule
    text: str
    cells: int = 0  # computed, at most
    depth: int = 0
    multiplications: int = 0  # inside a matrix product, which stores none of them
