"""How many kernels a step launches, how often it waits, and how many cells it writes, as on a GPU.

The first two decide the time of small work there, and the last that of large work. A CPU can count them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from experiments.benchmark.case import Step, contenders
from experiments.benchmark.measure import CASES

MOST_TUPLES = 2e7
WAITS = {"_local_scalar_dense", "equal", "nonzero", "_unique2", "unique_dim", "masked_select", "bincount"}
NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "_local_scalar_dense"}
COLUMNS = ("nesy", "nesy, no validation", "by hand", "LTNtorch", "nesy compiled", "by hand compiled")
HEADER = f"| Work | Size | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) + 1)}"


@dataclass
class Count:
    launches: int = 0
    waits: int = 0
    cells: int = 0  # that the launches write

    def __str__(self) -> str:
        return f"{self.launches} / {self.waits}" + (f" / {self.cells / 1e6:.3g}" if self.cells else "")


class _Operations(TorchDispatchMode):
    def __init__(self, count: Count) -> None:
        super().__init__()
        self.count = count

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.overloadpacket.__name__
        by_mask = name == "index" and any(x is not None and x.dtype is torch.bool for x in args[1])
        unsized = name == "repeat_interleave" and not (kwargs or {}).get("output_size")
        self.count.waits += name in WAITS or by_mask or unsized
        result = function(*args, **(kwargs or {}))
        if not (function.is_view or name in NO_KERNEL or torch.Tag.inplace_view in function.tags):
            self.count.launches += 1
            self.count.cells += sum(x.numel() for x in tree_leaves(result) if isinstance(x, Tensor))
        return result


class _Copies(TorchFunctionMode):
    """Those to Python's memory, which on a CPU are no operation."""

    def __init__(self, count: Count) -> None:
        super().__init__()
        self.count, self.copied = count, {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.cpu, Tensor.tolist, Tensor.numpy):
            address = args[0].untyped_storage().data_ptr()
            self.count.waits += address not in self.copied
            self.copied[address] = args[0]
        return function(*args, **(kwargs or {}))


def counted(step: Step) -> Count:
    """Of a step that has run before. An operation counts as one launch."""
    step()
    step()  # a theory also looks for vanished gradients, in its calls 1, 2, 4, 8 and so on
    count = Count()
    with _Copies(count), _Operations(count):
        step()
    return count


def _fused(step: Step) -> Count:
    """The loops and library calls that Inductor schedules here. Only nesy's own operations could wait."""
    count = Count()

    def note(nodes: list[Any]) -> list[Any]:
        count.launches += sum(type(node).__name__ != "NopKernelSchedulerNode" for node in nodes)
        count.waits += sum(
            "nesy." in str(getattr(getattr(n, "node", None), "op_overload", "")) for n in nodes
        )
        return nodes

    torch.compiler.reset()
    with torch._inductor.config.patch(_post_fusion_custom_pass=note, force_disable_caches=True):
        step()
    return count


def rows(only: str, compiled: tuple[str, ...]) -> Iterator[str]:
    """Counts at a size that a CPU can bear; compiled too, for the cases named."""
    for name, case in CASES.items():
        if (case.gpu_sizes or name in compiled) and only in name:
            size = next(n for n in (*case.gpu_sizes, *case.sizes[::-1]) if case.tuples(n) <= MOST_TUPLES)
            counts = {who: counted(step) for who, step in contenders(case, size, as_device=True).items()}
            counts[COLUMNS[1]] = counted(contenders(case, size, as_device=True, validate=False)["nesy"])
            if name in compiled:
                steps = contenders(case, size, as_device=True, compiled=True)
                counts |= {who: _fused(steps[who]) for who in COLUMNS[-2:]}
            cells = (str(counts.get(who, "–")) for who in COLUMNS)
            yield f"| {name} | {size:,} | {' | '.join(cells)} |"
