"""The symbols that the jobs of a theory add to those of its file, and have in common."""

from functools import cache, partial

from nesy.analysis.faults import NO_SUSPECTS, Faults, Suspects
from nesy.analysis.lifting import Lifter
from nesy.analysis.sampling import Sampler, Sampling
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom
from nesy.normal.nodes import Output, Rows
from nesy.runtime.batches import Batch
from nesy.runtime.fixpoints import Fixpoint


class Shared:
    def __init__(self, sampling: Sampling = Sampling.NONE) -> None:
        self.lifter = Lifter()
        self.sampler = Sampler(sampling, self.lifter)
        self.arguments = cache(self._arguments)
        self.faults = cache(self._faults)
        self.fixpoint = cache(partial(Fixpoint, lifter=self.lifter))
        self._marks: dict[Symbol, Symbol] = {}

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
