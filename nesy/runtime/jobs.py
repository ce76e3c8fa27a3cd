"""What must happen before some formulas can run: which tuples each network computes, and which faults count.

All of it depends only on the formulas and on the kinds of grounding, so it is worked out once.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import TRUE, Apply, Atom, Cast, Formula, Node, Param, Quantifier, Var, walk
from nesy.planner.nodes import Rows, Table
from nesy.planner.normal import Normalizer
from nesy.planner.program import Output
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch, mentioned, normalized
from nesy.runtime.inputs import holds_floats
from nesy.runtime.lifting import Lifter
from nesy.runtime.reads import Faults, Read, Scope, divisors, reads
from nesy.semantics import Semantics

Networks = tuple[tuple[Symbol, int], ...]  # each callable symbol, with how many arguments it is given


@dataclass(frozen=True)
class Demands:
    whole: tuple[Symbol, ...]  # networks that some atom reads everywhere
    rounds: tuple[
        tuple[tuple[Read, tuple[Formula, ...]], ...], ...
    ]  # a round's guards need only earlier rounds


class Shared:
    """What the jobs of one theory have in common."""

    def __init__(self) -> None:
        self.lifter = Lifter()
        self.normalizers: dict[Hashable, Normalizer] = {}
        self.latest: tuple[Semantics, Normalizer] | None = None
        self.file_tables: dict[Symbol, tuple[Hashable, Any]] = {}
        self.relations: dict[Symbol, tuple[Hashable, Any, Any]] = {}  # the latest rows, and their table
        self.mark = cache(lambda symbol: Symbol("rel", f"{symbol.name} is faulty", symbol.arguments))
        self.arguments = cache(self._arguments)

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


class Job:
    """Outputs are closed formulas, or `Table`s."""

    @deep_recursion()
    def __init__(
        self,
        outputs: Sequence[Output],
        shared: Shared,
        diagonals: Sequence[tuple[str, Sort, Sort]] = (),
        normalize: Callable[[Any, Normalizer], Node] = normalized,
    ) -> None:
        self.shared, self.diagonals = shared, diagonals
        self.outputs = [Output(output.name, shared.lifter(output.node), output.label) for output in outputs]
        self.batch = Batch(self.outputs, normalize)
        self.symbols, self.sorts = mentioned(self._parts(output.node for output in self.outputs))
        preds = [symbol for symbol in self.symbols if symbol.kind == "pred"]
        self.floats = preds or list(filter(holds_floats, self.symbols))  # they decide the result's type
        parts = list(walk(*(output.node for output in outputs)))
        casts = [part for part in parts if isinstance(part, Cast)]
        self.may_fail = bool(casts) or any(map(divisors, parts))
        self.whole_params = frozenset(part.name for part in walk(*casts) if isinstance(part, Param))
        self.passed: Hashable = None
        self.demands = cache(self._demands)
        self.rows = cache(self._rows)
        self.check = cache(self._check)

    def _parts(self, roots: Any) -> list[Node]:
        """Every node, those in the arguments of lifted symbols too."""
        parts = list(walk(*roots))
        uses = self.shared.lifter.uses
        hidden = [
            t
            for p in parts
            if isinstance(p, Atom | Apply) and p.symbol in uses
            for t in uses[p.symbol].arguments
        ]
        return parts + self._parts(hidden) if hidden else parts

    @cached_property
    @deep_recursion()
    def reads(self) -> list[list[Read]]:
        """Per output."""
        tables = [o.node if isinstance(o.node, Table) else Table((), o.node) for o in self.outputs]
        return [list(reads(table.node, Scope(table.variables), self.shared.lifter)) for table in tables]

    def _demands(self, networks: Networks) -> Demands:
        given = dict(networks)
        wanted = [
            (read, read.node)
            for group in self.reads
            for read in group
            if isinstance(read.node, Atom | Apply) and read.node.symbol in given
        ]

        @cache
        def network_reads(node: Node) -> list[Node]:
            return [
                part
                for part in self._parts([node])
                if isinstance(part, Atom | Apply) and part.symbol in given
            ]

        whole = dict.fromkeys(
            node.symbol
            for read, node in wanted
            if node.symbol not in self.shared.lifter.uses
            and _reads_all(read, node.arguments[: given[node.symbol]])
        )
        depth: dict[Symbol, int] = {}
        rounds: list[list[tuple[Read, tuple[Formula, ...]]]] = []
        for read, node in wanted:
            if node.symbol not in whole:
                ready = (
                    c for c in read.scope.later if all(part.symbol in whole for part in network_reads(c))
                )  # type: ignore[attr-defined]
                conjuncts = (*read.scope.earlier, *ready)
                needed = (
                    part
                    for other in (*conjuncts, *self.shared.lifter.children(node))
                    for part in network_reads(other)
                )
                at = max((depth.get(part.symbol, -1) for part in needed), default=-1) + 1  # type: ignore[attr-defined]
                depth[node.symbol] = max(at, depth.get(node.symbol, 0))
                rounds += [[] for _ in range(at + 1 - len(rounds))]
                rounds[at].append((read, conjuncts))
        return Demands(tuple(whole), tuple(map(tuple, rounds)))

    @deep_recursion()
    def _rows(self, networks: Networks, at: int, faulty: frozenset[Symbol]) -> tuple[list[Symbol], Batch]:
        """The arguments at which one round's atoms are read, and the symbol of each."""
        given, faults = dict(networks), self.shared.faults(faulty)
        found: dict[tuple[Symbol, Rows], None] = {}
        for read, conjuncts in self.demands(networks).rounds[at]:
            assert isinstance(read.node, Atom | Apply)
            symbol = read.node.symbol
            found[
                symbol,
                Rows(read.scope.variables, faults.relaxed(conjuncts), read.node.arguments[: given[symbol]]),
            ] = None
        outputs = [
            Output("rows", rows, f"`{self.shared.lifter.original(symbol).name}`") for symbol, rows in found
        ]
        return [symbol for symbol, _ in found], Batch(outputs)

    @deep_recursion()
    def _check(self, faulty: frozenset[Symbol]) -> tuple[list[int], Batch]:
        """The outputs that could read something wrong, and whether each does."""
        faults = self.shared.faults(faulty)
        found = {at: faults.anywhere(_closed(output.node)) for at, output in enumerate(self.outputs)}
        outputs = [Output("faulty", fault, self.outputs[at].label) for at, fault in found.items() if fault]
        return [at for at, fault in found.items() if fault], Batch(outputs)


def _closed(node: Node) -> Node:
    return (
        Quantifier("exists", node.variables, TRUE, node.node, None, None) if isinstance(node, Table) else node
    )  # type: ignore[arg-type]


def _reads_all(read: Read, arguments: Sequence[Node]) -> bool:
    variables = {argument for argument in arguments if isinstance(argument, Var)}
    guards = read.scope.earlier + read.scope.later
    return len(variables) == len(arguments) and (not guards or not arguments)
