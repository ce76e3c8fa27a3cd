"""A plan: for each output a tree of costed steps, and the operations that carry them out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from nesy.planner.ops import Op


class Rule(Enum):
    BATCH = "batch"  # formulas that differ only in members, signs and preds become one
    HOIST = "hoist"  # a factor leaves a quantifier that does not bind it
    MERGE = "merge"  # nested quantifiers of one kind become one
    NEST = "nest"  # a quantifier over very many variables becomes several
    SUPPORT = "support"  # a crisp operand of the body selects the tuples that add anything
    DERIVE = "derive"  # a projection or union of sparse relations is one too
    JOIN = "join"  # a relation given as tuples
    ELIMINATE = "eliminate"  # a variable at the end of a path of joins is summed out first
    WINDOW = "window"  # two bounds a fixed way apart become an offset and an equality
    SOLVE = "solve"  # an equality determines a variable
    CHAIN = "chain"  # a linear guard becomes partial sums
    GROUP = "group"  # an equality determines an outer variable
    CASES = "cases"  # an `or` in a guard becomes disjoint guards
    PROJECT = "project"  # variables that a callable does not get are only asked to exist
    SPLIT = "split"  # a count over unrelated guards is a product of counts
    SHRINK = "shrink"  # a conjunct on one variable shortens its axis
    SCAN = "scan"  # a comparison between two axes becomes sums in sorted order
    MATCH = "match"  # an equality between two variables' keys
    CONTRACT = "contract"  # a body that splits becomes matrix products
    EXPAND = "expand"  # a body with `or` becomes a sum of bodies that split
    BRANCH = "branch"  # the guard's density decides, at run time
    SYMMETRY = "symmetry"  # half of the pairs stand for all
    GATHER = "gather"  # only admitted tuples are evaluated
    CHUNK = "chunk"  # slices, recomputed in backward
    DENSE = "dense"  # every tuple, masked


@dataclass(frozen=True)
class Step:
    rule: Rule
    text: str
    cost: float = 0  # expected, in the time of one operation on one cell; with that of its parts
    cells: int = 0  # that it computes itself, at most
    multiplications: int = 0  # inside a matrix product, which stores none of them
    parts: tuple[Step, ...] = ()
    repeats: int = 1  # how often its parts run, at most
    shown: bool = True  # a mean's count mostly reuses the work of its total, so a printed plan omits it

    def flattened(self, depth: int = 0, times: int = 1) -> Iterator[tuple[int, Step]]:
        """Itself and its parts that are shown, each with its depth and with the cells of all its runs."""
        if self.shown:
            yield depth, replace(self, cells=self.cells * times, multiplications=self.multiplications * times)
            for part in self.parts:
                yield from part.flattened(depth + 1, times * self.repeats)


@dataclass(frozen=True)
class Section:
    """What one output adds to those before it."""

    name: str
    roots: tuple[Step, ...]
    result: Op
    rows: float = 0  # how many tuples it is expected to list, if it is `Rows`
    members: tuple[int, ...] = ()  # the positions of the outputs that it stands for

    @property
    def steps(self) -> list[Step]:
        return [step for root in self.roots for _, step in root.flattened()]

    @property
    def rules(self) -> set[Rule]:
        """Those of the steps that are not shown too."""
        steps = list(self.roots)
        for step in steps:
            steps += step.parts
        return {step.rule for step in steps}

    @property
    def cost(self) -> float:
        return sum(root.cost for root in self.roots)


@dataclass(frozen=True)
class Plan:
    refusals: tuple[Op, ...]  # checks of the real sizes, ahead of all work
    sections: tuple[Section, ...]
    largest: int  # cells in any one tensor
    joined: Op | None = None  # the sections' results as one vector, which then is the only result
