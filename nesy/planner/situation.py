"""All that a plan depends on besides the formula and the semantics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nesy.logic.symbols import FLOATS, Sort, Symbol

DEFAULT_MEMORY = 512 << 20

Encoding = Literal["truth", "sigmoid", "softmax", "log_truth", "values", "mask", "tuples", "ready"]


class Form(NamedTuple):
    """How a symbol's table is given."""

    encoding: Encoding
    keyed: int = 0  # in a `SparseTable`, how many leading arguments find the row
    width: int = 1  # of a Vector


@dataclass(frozen=True)
class Costs:
    """Where one way to evaluate overtakes another, in cells. They change speed, never values."""

    small: int = 1 << 13  # up to here a call costs more than its cells, so the plainest code wins
    precise: int = 1 << 13  # up to here a CPU takes truths near 0 and 1 in float64, which is almost free
    gain: float = 2  # how many times fewer cells a contraction, a chain or symmetry must promise
    cpu_chunk: int = 1 << 18  # stays in the cache
    gpu_chunk: int = 1 << 26
    cpu_whole: int = 1 << 22  # beyond this, page faults cost more than recomputing chunks does
    cpu_mapped: int = 1 << 23  # from here glibc maps and clears each float32 tensor anew
    table_share: float = 2  # work this many times the size of its own tables is not chunked
    dense_table: int = 1 << 22  # a network's outputs or a file's table, beyond which it is kept sparse
    many_variables: int = 12
    cpu_work: float = 2e11  # refused beyond this
    gpu_work: float = 1e13
    never_wait: bool = False  # plan for a CPU as for a GPU under validate=False


@dataclass(frozen=True)
class Situation:
    sizes: Mapping[Sort, int]  # upper bounds, but exact for 0 and for closed sorts
    forms: Mapping[Symbol, Form]
    costs: Costs = Costs()
    memory: int = DEFAULT_MEMORY
    on_cpu: bool = True
    may_wait: bool = True  # for a device, to learn how many tuples a guard admits
    fractional: frozenset[str] = frozenset()  # `Int` params that this call gives a fraction


def holds_floats(symbol: Symbol) -> bool:
    return symbol.kind == "pred" or symbol.result in FLOATS


def size_bound(size: int) -> int:
    """Sizes with one bound share a plan."""
    shift = (size - 1).bit_length() - (0 if size <= 64 else 3)
    return -(-size >> shift) << shift
