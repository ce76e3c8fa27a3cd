"""Looks for the simplest truths on which a statement fails."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor

from nesy.logic.tree import Atom, walk
from nesy.semantics import Godel, Semantics
from nesy.testing.operators import Truths, lifted, value_of
from nesy.testing.statements import Statement, formula

# Simplest first. The last few find faults that show only beside 0 and 1.
SIMPLE = (0, 1, 0.5, 0.25, 0.75, 0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.4, 0.6, 0.01, 0.99, 1e-4, 1 - 1e-4)
MEMBERS = (1, 2, 3, 5)
SAMPLES = 2000
PLAIN_GAP = 1e-3  # a counterexample whose sides differ this much is preferred
TOLERANCE = {"=": 1e-7, "<=": 1e-7, "~": 1e-3}

CONDITIONS: dict[str, Callable[[Truths], Tensor]] = {
    "on 0 and 1": lambda truths: (torch.cat([*truths.values()], 1).frac() == 0).all(1),
    "above 0": lambda truths: (torch.cat([*truths.values()], 1) > 0).all(1),
    "if a <= b": lambda truths: (truths["a"] <= truths["b"]).all(1),
    "if p <= q": lambda truths: (truths["p"] <= truths["q"]).all(1),
}

REFERENCES: dict[str, Callable[[str, Semantics, Truths], Tensor]] = {
    "a truth": lambda text, s, truths: value_of(text, s, truths).clamp(s.false, s.true),
    "its classical truth": lambda text, s, truths: lifted(s, value_of(text, Godel(), truths)),
    "the same in another order": lambda text, s, truths: value_of(text, s, {"p": truths["p"].roll(1, 1)}),
    "the least p": lambda text, s, truths: lifted(s, truths["p"].amin(1)),
    "the greatest p": lambda text, s, truths: lifted(s, truths["p"].amax(1)),
}

Sides = Callable[[Truths], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Counterexample:
    statement: str
    truths: dict[str, float | list[float]]
    left: float
    right: float

    @property
    def evidence(self) -> str:
        truths = ", ".join(f"{name} = {_shown(truth)}" for name, truth in self.truths.items())
        digits = next((n for n in range(4, 17) if f"{self.left:.{n}g}" != f"{self.right:.{n}g}"), 4)
        return f"at {truths}: {self.left:.{digits}g} against {self.right:.{digits}g}"

    def __str__(self) -> str:
        return f"{self.statement}  fails {self.evidence}"


def _shown(truth: float | list[float]) -> str:
    return f"[{', '.join(map(_shown, truth))}]" if isinstance(truth, list) else f"{truth:.12g}"


def refute(statement: Statement, semantics: Semantics) -> Counterexample | None:
    reference = REFERENCES.get(statement.right)
    texts = [text for text in (statement.left, statement.right) if text not in REFERENCES]
    names = sorted({node.symbol.name for node in walk(*map(formula, texts)) if isinstance(node, Atom)})

    def sides(truths: Truths) -> tuple[Tensor, Tensor]:
        left, *right = (value_of(text, semantics, truths) for text in texts)
        return left, reference(statement.left, semantics, truths) if reference else right[0]

    return search(str(statement), sides, names, semantics, statement.relation, statement.given)


@torch.no_grad()
def search(
    claim: str, sides: Sides, names: list[str], semantics: Semantics, relation: str = "=", given: str = ""
) -> Counterexample | None:
    """`names` is `a`, `b` and `c`, or `p` and `q`, or some of them."""

    def split(rows: Tensor) -> Truths:
        return dict(zip(names, rows.chunk(len(names), 1), strict=True))

    def failing(rows: Tensor, gap: float) -> Tensor:
        rows = rows[CONDITIONS[given](split(rows))] if given else rows
        if not len(rows):
            return rows
        left, right = sides(split(rows))
        agree = torch.isclose(left, right, rtol=0, atol=TOLERANCE[relation])
        agree |= (_truth(left, semantics) - _truth(right, semantics)).abs() < gap
        return rows[~(agree | (left <= right) if relation == "<=" else agree)]

    quantified = "p" in names
    for gap, members in itertools.product((PLAIN_GAP, 0), MEMBERS if quantified else (1,)):
        if len(found := failing(_candidates(len(names) * members), gap)):
            truths = split(_shrunk(found[:1], partial(failing, gap=gap)))
            left, right = (_truth(side, semantics).item() for side in sides(truths))
            shown = {name: row[0].tolist() if quantified else row.item() for name, row in truths.items()}
            return Counterexample(claim, shown, left, right)
    return None


def _truth(value: Tensor, semantics: Semantics) -> Tensor:
    """Not `semantics.truth`, whose clamp would hide a value out of range."""
    return value.exp() if semantics.logarithmic else value


@cache
def _candidates(width: int) -> Tensor:
    """A grid of simple truths, simplest first, and then random ones. Always the same."""
    simple = torch.tensor(SIMPLE, dtype=torch.float64)
    steps = min(len(SIMPLE), int((2 * SAMPLES) ** (1 / width)))
    grid = torch.cartesian_prod(*[torch.arange(steps)] * width).view(-1, width)
    grid = grid[grid.sum(1).argsort(stable=True)]
    generator, shape = torch.Generator().manual_seed(0), (SAMPLES, width)
    mixed = simple[torch.randint(len(SIMPLE), shape, generator=generator)]
    return torch.cat([simple[grid], mixed, torch.rand(shape, generator=generator, dtype=torch.float64)])


def _shrunk(row: Tensor, failing: Callable[[Tensor], Tensor]) -> Tensor:
    """Gives each truth in turn the simplest value that still fails."""
    for _, column in itertools.product(range(2), range(row.shape[1])):
        now = row[0, column].item()
        simpler = [*SIMPLE, *(round(now, digits) for digits in range(2, 7)), now]
        rows = row.repeat(len(simpler), 1)
        rows[:, column] = row.new_tensor(simpler)
        row = torch.cat([failing(rows), row])[:1]
    return row
