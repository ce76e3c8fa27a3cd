"""What the axioms read only through comparisons, which have no gradient."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nesy.analysis.lifting import Lifter
from nesy.errors import NoGradientWarning
from nesy.logic.declarations import Axiom
from nesy.logic.polarity import graded
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Apply, Atom, Node, Param, Soft
from nesy.planner.situation import holds_floats
from nesy.runtime.jobs import Job
from nesy.runtime.tables import Table


class Reading(NamedTuple):
    trained: frozenset[Symbol]
    compared: tuple[Symbol, ...]  # and not trained


def _reading(formula: Node, lifter: Lifter) -> Reading:
    parts = lifter.parts([formula])
    fuzzy = (formula, *(child for part in parts if not part.crisp for child in part.children))
    trained = frozenset(part.symbol for part in fuzzy if isinstance(part, Atom) and not part.crisp)
    trained |= {read.symbol for part in parts if isinstance(part, Soft) for read in graded(part)}
    trained = frozenset(symbol for symbol in trained if not symbol.recursion)  # its body's symbols are here
    read = dict.fromkeys(part.symbol for part in parts if isinstance(part, Atom | Apply))
    return Reading(
        trained, tuple(s for s in read if holds_floats(s) and not s.recursion and s not in trained)
    )


class Gradients:
    def __init__(self, axioms: Sequence[Axiom], job: Job) -> None:
        self._original = job.shared.lifter.original
        readings = [_reading(output.node, job.shared.lifter) for output in job.outputs]
        trained = frozenset().union(*(reading.trained for reading in readings))
        self.only_compared = [s for s in job.symbols if s.kind == "pred" and s not in trained]
        self.unwarned: dict[Reading, list[Axiom]] = {}
        for axiom, reading in zip(axioms, readings, strict=True):
            if reading.compared and not axiom.silenced:
                self.unwarned.setdefault(reading, []).append(axiom)

    def warn(self, tables: Mapping[Symbol, Table], params: Mapping[str, float]) -> None:
        """Once for each axiom that compares a learned tensor, and trains none."""
        for reading in list(self.unwarned):
            if any(tables[symbol].values.requires_grad for symbol in reading.trained):
                continue
            if learned := [s for s in reading.compared if tables[s].values.requires_grad]:
                for axiom in self.unwarned.pop(reading, ()):
                    if params[axiom.weight.name] if isinstance(axiom.weight, Param) else axiom.weight.value:
                        warnings.warn(self._message(axiom, learned[0]), NoGradientWarning, stacklevel=1)

    def _message(self, axiom: Axiom, learned: Symbol) -> str:
        return (
            f"axiom `{axiom.name}` at {axiom.place} trains nothing: it reads "
            f"`{self._original(learned).name}` only through guards and comparisons, which have no gradient. "
            "Make a comparison soft, as in `soft(a <= b, 0.1)`, or state a pred without a threshold. "
            "If it only checks data, end the line with `# nesy: ignore`."
        )
