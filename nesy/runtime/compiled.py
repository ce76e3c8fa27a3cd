"""All that a theory keeps from call to call: the jobs of its axioms and queries, and tables."""

from collections.abc import Hashable, Sequence
from copy import copy
from threading import Lock
from typing import Any

from torch import Tensor

from nesy.analysis.sampling import Sampling
from nesy.collector import collector_paused
from nesy.errors import GroundingError, did_you_mean
from nesy.logic.declarations import Axiom, Declarations
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Var, walk
from nesy.normal.nodes import Output, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.runtime.gradients import Gradients
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.shared import Shared
from nesy.runtime.tables import Table
from nesy.runtime.vanishing import Vanishing
from nesy.runtime.weighing import Weighing, axiom_form
from nesy.semantics import Semantics


def whole_table(symbol: Symbol) -> Tabulated:
    variables = tuple(Var(f"x{at}", sort) for at, sort in enumerate(symbol.sorts, 1))
    return Tabulated(variables, (Apply if symbol.kind == "func" else Atom)(symbol, variables))


def label_of(axiom: Axiom) -> str:
    return f"axiom `{axiom.name}`"


class Compiled:
    """It holds no weights, so copies of a theory share it."""

    @collector_paused()
    def __init__(
        self, declarations: Declarations, axioms: Sequence[Axiom], sampling: Sampling = Sampling.NONE
    ) -> None:
        self.declarations, self.axioms = declarations, axioms
        self.shared = Shared(sampling)
        outputs = [Output(axiom.name, axiom.formula, label_of(axiom)) for axiom in axioms]
        diagonals = [(label_of(axiom), *pair) for axiom in axioms for pair in axiom.diagonals]
        self.job = Job(outputs, self.shared, diagonals, axiom_form, "joined")
        self.weighing = Weighing(axioms, [output.node for output in self.job.outputs])
        self.gradients = Gradients(axioms, self.job)
        self.vanishing = Vanishing(axioms)
        self.positions = {axiom.name: at for at, axiom in enumerate(axioms)}
        self.kept: dict[Hashable, Any] = {}  # the plans of reports, examples, draws and recursive defs
        self.file_tables: dict[Symbol, tuple[Hashable, Table]] = {}
        self.relations: dict[Symbol, tuple[Hashable, Tensor, Table]] = {}  # the latest rows, and their table
        self.routines: dict[Hashable, Any] = {}  # by the shapes and types of a call's tensors
        reals = {name for name, default in declarations.params.items() if isinstance(default, float)}
        self.free_params = reals - {name for name, _, _ in self.job.settings}  # no plan depends on them
        self._normalizers: dict[Hashable, Normalizer] = {}
        self._latest: tuple[Hashable, Semantics, tuple[Semantics, Normalizer]] | None = None
        self._queries: dict[str, Job] = {}
        self._lifting = Lock()  # a new job adds symbols to those that all jobs share
        self._variants: dict[Sampling, Compiled] = {}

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

    def with_sampling(self, sampling: Sampling) -> "Compiled":
        """The same axioms, with draws for those quantifiers."""
        if sampling not in self._variants:
            bodies = filter(None, (definition.body for definition in self.declarations.definitions.values()))
            parts, variant = walk(*(axiom.formula for axiom in self.axioms), *bodies), self
            if any(getattr(part, "sample", None) for part in parts):
                variant = Compiled(self.declarations, self.axioms, sampling)
            self._variants.setdefault(sampling, variant)
        return self._variants[sampling]

    def query(self, name: str) -> Job:
        with self._lifting:
            if name not in self._queries:
                table, diagonals = self._queried(name)
                label = f"`{name}`"
                self._queries[name] = Job(
                    [Output(name, table, label)], self.shared, [(label, *pair) for pair in diagonals]
                )
        return self._queries[name]

    def _queried(self, name: str) -> tuple[Tabulated, Sequence[tuple[Sort, Sort]]]:
        infinite = "takes a number or a vector, so it is no table. Query a `def` that applies it to members."
        if definition := self.declarations.definitions.get(name):
            if definition.parameters is None:
                raise GroundingError(f"`{name}` {infinite}")
            if definition.body is None:
                raise GroundingError(
                    f"`{name}` is a learned count, which has no single value. Query a `def` that compares "
                    "it with a number, or one that has `sum` in place of `count`, for the expected number."
                )
            return Tabulated(definition.parameters, definition.body), definition.diagonals
        if symbol := self.declarations.symbols.get(name):
            if symbol.sorts != symbol.arguments:
                raise wrong(symbol, infinite)
            return whole_table(symbol), ()
        known = [*self.declarations.definitions, *self.declarations.symbols]
        if name in self.declarations.axioms:
            hint = "An axiom's truth is in `result.truth`."
        elif (head := name.partition("(")[0].strip()) != name and head in known:
            hint = f"Query `{head}`, which gives a table over all its arguments."
        else:
            hint = did_you_mean(name, known)
        raise GroundingError(f"`{name}` is no def, pred, func or rel of this knowledge base. {hint}".strip())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Compiled":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.declarations, self.axioms, self.shared.sampler.sampling)
