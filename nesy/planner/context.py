"""The state of planning one function: its inputs, its steps so far, and the memory that it has spent."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from nesy.logic.printing import show
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.logic.tree import Apply, Atom, Compare, Constant, Formula, Node, Not, Term, Var, type_of, walk
from nesy.planner.code import Block, Code, quoted
from nesy.planner.frames import Axis, Branch, Chunk, Frame, Value, expected, most
from nesy.planner.nodes import Aggregate, Count, Rows, Some, all_of, and_operands
from nesy.planner.normal import Normalizer
from nesy.planner.rules import Rule, Step
from nesy.planner.situation import DEFAULT_MEMORY, Situation

BYTES_PER_CELL = 6  # a float32, and a share of the gradients and temporaries that live beside it
BYTES_PER_ROW = 64  # of a join: a few int64 columns
JOIN_SHARE = 16  # joins are not chunked, and may take this many times the budget
MATMUL_SPEEDUP = 32
FEW_TENSORS = 5  # a body with fewer is quicker whole, however large
GPU_CALL = 1024  # a GPU computes this many times more cells than a CPU in the time of a call


def most_rows(memory: int) -> int:
    """In a list of tuples. A small budget is for chunks, and does not lower this."""
    return max(memory, DEFAULT_MEMORY) * JOIN_SHARE // BYTES_PER_ROW


class Context:
    """A subclass gives `compute`. The rules call back through `value`, as formulas nest."""

    def __init__(self, normalizer: Normalizer, situation: Situation, reserved: Iterable[str]) -> None:
        # Rules add sorts and relations of their own.
        self.sizes, self.forms = dict(situation.sizes), dict(situation.forms)
        self.derived: dict[Symbol, list[Rows]] = {}
        self.normalizer, self.situation, self.costs = normalizer, situation, situation.costs
        if not situation.on_cpu:
            self.costs = replace(self.costs, small=self.costs.small * GPU_CALL)
        self.code = Code(reserved)
        self.root = Frame(Block(self.code))
        self.term_gradients = False
        self.label = ""  # what is being planned, for refusals
        self.refusals: list[str] = []
        self.steps: list[Step] = []
        self.largest = 0
        self.constants: Counter[tuple[Symbol, int]] = Counter()  # distinct ones, by argument
        self.chunk_cells = self.costs.cpu_chunk if situation.on_cpu else self.costs.gpu_chunk
        self.most_rows = most_rows(situation.memory)
        self._size_sources: dict[str, str] = {}
        self._spent = 0
        self._depth, self._repeats = 0, 1
        self.inside = cache(lambda node: tuple(walk(node)))

    def compute(self, node: Node, frame: Frame) -> Value:
        raise NotImplementedError

    def value(self, node: Node, frame: Frame) -> Value:
        """Computed once, in the outermost frame where that is no more work."""
        if node not in frame.values:
            if frame.parent and self._better_outside(node, frame, frame.parent):
                outer = self.value(node, frame.parent)
                frame.values[node] = frame.pull(outer, self.code.stem(outer.code))
            else:
                frame.values[node] = self.compute(node, frame)
                self.largest = max(self.largest, most(frame.values[node].axes))
        return frame.values[node]

    def _better_outside(self, node: Node, frame: Frame, parent: Frame) -> bool:
        if isinstance(frame, Branch):
            both_arms = self.is_leaf(node, frame) and not frame.masked.issubset(frame.axes(node))
            return isinstance(node, Var) or node in parent.values or both_arms
        if not frame.changes(node):
            return True
        if type(frame) is Frame:
            return False
        if isinstance(node, Var) or node in parent.values:
            return True
        outer = parent.axes(node)
        if not self.is_leaf(node, parent) and most(outer) * self.width(node, parent) > self._roomy():
            return False
        if isinstance(frame, Chunk):
            if self._is_streamed(node.operand if isinstance(node, Not) else node, frame, parent):
                return False
            return (
                len(outer) < len(frame.slices)
                or self.is_leaf(node, parent)
                or most(outer) <= self.chunk_cells
            )
        slack = 2 if self.is_leaf(node, parent) else 1
        inner = expected(frame.axes(node)) * max(1, self.width(node, frame) / MATMUL_SPEEDUP)
        return expected(outer) <= slack * inner or self.joins_outward(node)

    def _is_streamed(self, node: Node, chunk: Chunk, parent: Frame) -> bool:
        """Whether it is a pred whose table is so large that it is best transformed a slice at a time."""
        return (
            isinstance(node, Atom)
            and not node.crisp
            and self.forms[node.symbol].encoding not in ("softmax", "ready")
            and self._is_mapped(most(parent.axes(node)))
            and self.is_leaf(node, parent)
            and set(chunk.slices.values()) <= set(chunk.axes(node))  # or chunks would repeat the work
        )

    def _is_mapped(self, cells: int) -> bool:
        return self.situation.on_cpu and cells >= self.costs.cpu_mapped

    def _roomy(self) -> int:
        return self.situation.memory // (16 * BYTES_PER_CELL)

    def is_leaf(self, node: Node, frame: Frame) -> bool:
        """Whether it is no larger than a dense table that it reads."""
        while len(node.children) == 1 and isinstance(node.children[0], Atom):
            node = node.children[0]
        return isinstance(node, Atom | Apply) and most(frame.axes(node)) <= self.table_cells(node.symbol)

    def joins_outward(self, node: Node) -> bool:
        """A join or a grouping can only bind an outer variable that still runs over its whole sort."""
        return isinstance(node, Aggregate | Some | Count) and any(
            self.is_sparse(conjunct) or (isinstance(conjunct, Compare) and conjunct.operator == "==")
            for conjunct in node.conjuncts + getattr(node, "support", ())
        )

    def contracts(self, node: Node) -> bool:
        """Whether it is likely a matrix product, which is cheap only over whole outer axes."""
        if not isinstance(node, Aggregate) or not self.normalizer.splits[node.aggregation.kind]:
            return False
        pieces = (*node.conjuncts, *node.support, *and_operands(node.body))
        return len(node.free) > 1 and not any(node.free < piece.free for piece in pieces)

    def bind(self, frame: Frame, variables: tuple[Var, ...]) -> Frame:
        if variables not in frame.children:
            axes = {
                v: Axis(v.name, self.size(v.sort), self.bound(v.sort), self.bound(v.sort)) for v in variables
            }
            frame.children[variables] = Frame(frame.block, frame, frame.axis | axes)
        return frame.children[variables]

    # Inputs

    def size(self, sort: Sort) -> str:
        if sort.members is not None:
            return str(len(sort.members))
        source = f"sizes[{quoted(sort.name)}]"
        name = self.root.block.let(source, f"n_{sort.name}", named=True)
        self._size_sources[name] = source
        return name

    def param(self, name: str) -> str:
        return self.root.block.let(f"params[{quoted(name)}]", name, named=True)

    def bound(self, sort: Sort) -> int:
        return max(self.sizes[sort], 1)

    def tuples(self, variables: Iterable[Var]) -> int:
        return math.prod(self.bound(variable.sort) for variable in variables)

    def table(self, symbol: Symbol) -> str:
        return f"tables[{quoted(symbol.name)}]"

    def table_cells(self, symbol: Symbol) -> int:
        form = self.forms[symbol]
        if form.keyed or form.encoding == "tuples":
            return 0
        return math.prod(self.bound(sort) for sort in symbol.sorts)

    def is_sparse(self, conjunct: Formula) -> bool:
        return isinstance(conjunct, Atom) and self.forms[conjunct.symbol].encoding == "tuples"

    # Costs

    def width(self, node: Node, frame: Frame) -> int:
        """Cells per tuple: more than 1 where a vector is built for each."""
        axes = frame.axes(node)
        return max(
            (
                max(self.forms[n.symbol].width for n in self.inside(part) if isinstance(n, Apply))
                for part in self.inside(node)
                if isinstance(part, Term)
                and type_of(part) is Numeric.VECTOR
                and part.free <= node.free
                and frame.axes(part) == axes
            ),
            default=1,
        )

    def weight(self, nodes: Sequence[Node], frame: Frame) -> int:
        """About how many tensors over all their axes the nodes make."""
        simple = Var | Constant | Atom | Apply
        tensors = sum(
            max(1, len(part.children) - 1)
            for node in nodes
            for part in self.inside(node)
            if not isinstance(part, simple)
        )
        return 2 + tensors + max((self.width(node, frame) for node in nodes), default=0)

    def fits(self, axes: Sequence[Axis], weight: int, nodes: Sequence[Node]) -> bool:
        """Whether tensors over these axes may be built whole."""
        cells = most(axes)
        if cells <= self.chunk_size(weight):
            return True
        if len(axes) == 1 and axes[0].kind == "join" and weight < 64:
            return True  # in proportion to the join itself
        symbols = {
            part.symbol for node in nodes for part in self.inside(node) if isinstance(part, Atom | Apply)
        }
        like_its_tables = cells <= self.costs.table_share * max(map(self.table_cells, symbols), default=0)
        floats = not all(node.crisp for node in nodes)
        if like_its_tables and weight < (FEW_TENSORS if floats and self._is_mapped(cells) else 64):
            return True
        if self.situation.on_cpu and cells > self.costs.cpu_whole:
            return False
        return self._spent + cells * weight * BYTES_PER_CELL <= self.situation.memory

    def chunk_size(self, weight: int) -> int:
        return max(1, min(self.chunk_cells, self.situation.memory // (2 * weight * BYTES_PER_CELL)))

    def spend(self, axes: Sequence[Axis], weight: int) -> None:
        """Counts what backward will keep, so that many axioms together stay within the budget."""
        self.largest = max(self.largest, most(axes))
        if not any(axis.kind in ("slice", "join") for axis in axes):
            self._spent += most(axes) * weight * BYTES_PER_CELL

    def refuse_above(self, frame: Frame, axes: Sequence[Axis], limit: float | None = None) -> None:
        """Adds a check of the real sizes, ahead of all work if they are known by then."""
        limit = limit or self.most_work
        wholes = [axis.whole or axis for axis in axes]
        if most(wholes) > limit:
            known = all(axis.kind == "sort" for axis in wholes)
            sizes = (self._size_sources.get(axis.size, axis.size) if known else axis.size for axis in wholes)
            check = f"refuse_above({limit:.3g}, {' * '.join(sizes)}, {quoted(self.label)})"
            if known:
                self.refusals.append(check)
            else:
                frame.block.add((), check)

    @property
    def most_work(self) -> float:
        return self.costs.cpu_work if self.situation.on_cpu else self.costs.gpu_work

    # Steps

    def record(self, rule: Rule, text: str, cells: int = 0, multiplications: int = 0) -> None:
        self.steps.append(
            Step(rule, text, cells * self._repeats, self._depth, multiplications * self._repeats)
        )

    @contextmanager
    def nested(self, repeats: int = 1) -> Iterator[None]:
        before = self._depth, self._repeats
        self._depth, self._repeats = self._depth + 1, self._repeats * repeats
        yield
        self._depth, self._repeats = before

    def shown(self, *conjuncts: Formula) -> str:
        return show(self.normalizer.readable(all_of(conjuncts)))
