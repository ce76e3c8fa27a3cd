"""What the jobs of one theory have in common, and what they keep from call to call."""

from collections.abc import Hashable
from functools import cache

from torch import Tensor

from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom
from nesy.planner.nodes import Rows
from nesy.planner.normal import Normalizer
from nesy.planner.program import Output
from nesy.runtime.batches import Batch
from nesy.runtime.lifting import Lifter
from nesy.runtime.reads import Faults
from nesy.runtime.tables import Table
from nesy.semantics import Semantics


class Shared:
    def __init__(self) -> None:
        self.lifter = Lifter()
        self.file_tables: dict[Symbol, tuple[Hashable, Table]] = {}
        self.relations: dict[Symbol, tuple[Hashable, Tensor, Table]] = {}  # the latest rows, and their table
        self.mark = cache(lambda symbol: Symbol("rel", f"{symbol.name} is faulty", symbol.arguments))
        self.arguments = cache(self._arguments)
        self._normalizers: dict[Hashable, Normalizer] = {}
        self._latest: tuple[Semantics, Normalizer] | None = None

    def normalizer(self, semantics: Semantics) -> Normalizer:
        if self._latest is None or self._latest[0] is not semantics:
            structure = semantics.structure
            if structure not in self._normalizers:
                self._normalizers[structure] = Normalizer(semantics)
            self._latest = semantics, self._normalizers[structure]
        return self._latest[1]

    def faults(self, faulty: frozenset[Symbol]) -> Faults:
        return Faults({symbol: self.mark(symbol) for symbol in faulty}, self.lifter)

    def _arguments(self, symbol: Symbol, given: int) -> tuple[Symbol, Batch]:
        """A relation for the wanted tuples of a lifted symbol, and its original's arguments at those."""
        use = self.lifter.uses[symbol]
        holes = use.holes[:given]
        terms = use.arguments[: len(use.arguments) - len(use.holes) + given]
        wanted = Symbol("rel", f"{symbol.name} is wanted", symbol.arguments[:given])
        rows = Rows(holes, (Atom(wanted, holes),) if holes else (), terms)
        return wanted, Batch([Output("arguments", rows, f"`{use.original.name}`")])
