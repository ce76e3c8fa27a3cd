"""All that a plan depends on besides the formula and the semantics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import FLOATS, Sort, Symbol
from nesy.planner.plan import Rule

DEFAULT_MEMORY = 512 << 20
BYTES_PER_ROW = 64  # of a join: a few int64 columns, and the truths at them
ROWS_SHARE = 16  # a list that has to exist whole may take this many times the budget

Encoding = Literal["truth", "sigmoid", "softmax", "log_truth", "values", "mask", "tuples", "ready"]


class Form(NamedTuple):
    """How a symbol's table is given."""

    encoding: Encoding
    keyed: int = 0  # in a `SparseTable`, how many leading arguments find the row
    width: int = 1  # of a Vector


@dataclass(frozen=True)
class Costs:
    """What the search knows of the hardware, in cells. They change speed, never values."""

    small: int = 1 << 13  # up to here a call costs more than its cells, so the plainest code wins
    precise: int = 1 << 13  # up to here a CPU takes truths near 0 and 1 in float64, which is almost free
    cpu_chunk: int = 1 << 18  # stays in the cache
    gpu_chunk: int = 1 << 26
    cpu_whole: int = 1 << 22  # beyond this, page faults cost more than recomputing chunks does
    cpu_mapped: int = 1 << 23  # from here glibc maps and clears each float32 tensor anew
    table_share: float = 2  # work this many times the size of its own tables is not chunked
    dense_table: int = 1 << 22  # a network's outputs or a file's table, beyond which it is kept sparse
    many_variables: int = 12
    many: int = 12  # from this many axioms, or operands of a run, those of one shape are planned as one
    batched: int = 1 << 16  # beyond this many tuples each, only if that plan is the cheaper
    cpu_work: float = 2e11  # refused beyond this
    gpu_work: float = 1e13
    as_device: bool = False  # plan and run on a CPU as on a GPU
    prefer: tuple[Rule, ...] = ()  # taken wherever proposed, the first foremost: so tests reach every rule


@dataclass(frozen=True)
class Situation:
    sizes: Mapping[Sort, int]  # upper bounds, but exact for 0 and for closed sorts
    forms: Mapping[Symbol, Form]
    costs: Costs = Costs()
    memory: int = DEFAULT_MEMORY
    on_cpu: bool = True
    waiting: Waiting = Waiting.FREE
    fractional: frozenset[str] = frozenset()  # `Int` params that this call gives a fraction
    params: Mapping[str, int] = field(default_factory=dict)  # bounds on the size of `Int` params in guards
    pools: bool = False  # whether the outputs go to a loss that can take their means


def holds_floats(symbol: Symbol) -> bool:
    return symbol.kind == "pred" or symbol.result in FLOATS


def size_bound(sort: Sort | None, size: int) -> int:
    """Sizes with one bound share a plan. Without a sort, it is the size of a param."""
    if sort and sort.members is not None:
        return size
    shift = (size - 1).bit_length() - (0 if size <= 64 else 3)
    return -(-size >> shift) << shift


def most_rows(memory: int) -> int:
    """In a list of tuples. A small budget is for chunks, and does not lower this."""
    return max(memory, DEFAULT_MEMORY) * ROWS_SHARE // BYTES_PER_ROW
