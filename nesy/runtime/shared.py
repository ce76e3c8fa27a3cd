"""What the jobs of one theory have in common, and what they keep from call to call."""

from collections.abc import Hashable
from copy import copy
from functools import cache, partial
from typing import Any

from torch import Tensor

from nesy.analysis.faults import NO_SUSPECTS, Faults, Suspects
from nesy.analysis.lifting import Lifter
from nesy.analysis.sampling import Sampler, Sampling
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom
from nesy.normal.nodes import Output, Rows
from nesy.normal.normalizer import Normalizer
from nesy.runtime.batches import Batch
from nesy.runtime.fixpoints import Fixpoint
from nesy.runtime.tables import Table
from nesy.semantics import Semantics


class Shared:
    def __init__(self, sampling: Sampling = Sampling.NONE) -> None:
        self.lifter = Lifter()
        self.sampler = Sampler(sampling, self.lifter)
        self.kept: dict[Hashable, Any] = {}  # plans for draws, and for faults in recursive defs
        self.file_tables: dict[Symbol, tuple[Hashable, Table]] = {}
        self.relations: dict[Symbol, tuple[Hashable, Tensor, Table]] = {}  # the latest rows, and their table
        self.arguments = cache(self._arguments)
        self.faults = cache(self._faults)
        self.fixpoint = cache(partial(Fixpoint, lifter=self.lifter))
        self._marks: dict[Symbol, Symbol] = {}
        self._normalizers: dict[Hashable, Normalizer] = {}
        self._latest: tuple[Hashable, Semantics, tuple[Semantics, Normalizer]] | None = None

    def settled(self, semantics: Semantics) -> tuple[Semantics, Normalizer]:
        """A copy, since backward and reports use it later, when its settings may have been changed."""
        state = id(semantics), *map(id, vars(semantics).values())
        latest = self._latest  # read once, as another thread may replace it
        if latest is None or latest[0] != state:
            copied, structure = copy(semantics), semantics.structure
            if structure not in self._normalizers:
                self._normalizers[structure] = Normalizer(copied)
            # Holding the original and the copy keeps their ids from being reused.
            latest = self._latest = state, semantics, (copied, self._normalizers[structure])
        return latest[2]

    def mark(self, symbol: Symbol) -> Symbol:
        """The relation that holds at a table's wrong cells. Every thread gets the same one."""
        return self._marks.get(symbol) or self._marks.setdefault(
            symbol, Symbol("rel", f"{symbol.name} is faulty", symbol.arguments)
        )

    def _faults(
        self, faulty: frozenset[Symbol], suspects: Suspects = NO_SUSPECTS, tables_shield: bool = True
    ) -> Faults:
        return Faults({symbol: self.mark(symbol) for symbol in faulty}, suspects, self.lifter, tables_shield)

    def _arguments(self, symbol: Symbol, given: int) -> tuple[Symbol, Batch]:
        """A relation for the wanted tuples of a lifted symbol, and its original's arguments at those."""
        use = self.lifter.uses[symbol]
        holes = use.holes[:given]
        terms = use.arguments[: len(use.arguments) - len(use.holes) + given]
        wanted = Symbol("rel", f"{symbol.name} is wanted", symbol.arguments[:given])
        rows = Rows(holes, (Atom(wanted, holes),) if holes else (), terms)
        return wanted, Batch([Output("arguments", rows, f"`{use.original.name}`")])
