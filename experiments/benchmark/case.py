"""One piece of work, written three ways."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ltn
import torch
from torch import Tensor, nn

import nesy
from nesy.planner import Costs
from nesy.runtime.groundings import Grounding

Baseline = Callable[[Any], Tensor]  # from the data, by attribute, to the loss
Step = Callable[[], Tensor]

EMBEDDING, HIDDEN = 16, 32
GPU_MEMORY = 5 << 30  # nesy's default budget on a GPU of 80 GiB
BASELINE_TUPLES = {"cpu": 7e7, "cuda": 6e8}  # the baselines need some tens of bytes for each
TRUTHS = {"softmax": partial(torch.softmax, dim=-1), "log_truth": torch.exp, "sigmoid": torch.sigmoid}


@dataclass(frozen=True)
class Case:
    name: str
    kb: str
    data: Callable[[int], dict[str, Any]]  # groundings for a size
    sizes: tuple[int, ...]
    tuples: Callable[[int], float]  # of all variables together
    by_hand: Baseline | None = None
    ltn: Baseline | None = None
    semantics: str = "product"
    gpu_sizes: tuple[int, ...] = ()
    networks: bool = False  # each sigmoid table comes from a small network over learned embeddings
    first_call: bool = False  # each step compiles the theory anew, so that it has kept nothing
    draws: bool = False  # each step starts from one seed, so that contenders draw alike


def logits(*shape: int, wrap: Callable[[Any], Grounding] = nesy.sigmoid) -> Grounding:
    return wrap((2 * torch.randn(shape)).requires_grad_())


class TupleNetwork(nn.Module):
    def __init__(self, shape: torch.Size) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = nn.ModuleList(nn.Embedding(size, EMBEDDING) for size in shape)
        self.layers = nn.Sequential(
            nn.Linear(EMBEDDING * len(shape), HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, *members: Tensor) -> Tensor:
        parts = [embed(column) for embed, column in zip(self.embeddings, members, strict=True)]
        return self.layers(torch.cat(parts, 1))

    def table(self) -> Tensor:
        grids = torch.meshgrid(*map(torch.arange, self.shape), indexing="ij")
        return self(*(grid.flatten() for grid in grids)).view(self.shape)


def _table(given: Any, semantics: str) -> Any:
    """What a baseline starts from: truths, or under `log` the logits. An expert runs a network once."""
    if not isinstance(given, Grounding):
        return given
    source = given.source.table() if isinstance(given.source, TupleNetwork) else given.source
    if semantics == "log" or given.wrapper == "tuples":
        return source
    return TRUTHS[given.wrapper](source)


class _Tables:
    """The data by attribute. Dynamo cannot trace a `SimpleNamespace`."""

    def __init__(self, data: dict[str, Any], semantics: str) -> None:
        for name, given in data.items():
            setattr(self, name, _table(given, semantics))


def _data(case: Case, size: int, device: str) -> tuple[dict[str, Any], list[Tensor]]:
    """The groundings on the device, and the tensors that get gradients."""
    torch.manual_seed(size)
    data, leaves, symbols = case.data(size), [], nesy.parse(case.kb).symbols
    for name, given in list(data.items()):
        if isinstance(given, Tensor):
            data[name] = given.to(device)
        elif isinstance(given, nn.Module):
            leaves += given.to(device).parameters()
        elif isinstance(given, Grounding) and case.networks and given.wrapper == "sigmoid":
            network = TupleNetwork(given.source.shape).to(device)
            data[name] = nesy.sigmoid(network)
            data |= {sort.name: n for sort, n in zip(symbols[name].arguments, network.shape, strict=True)}
            leaves += network.parameters()
        elif isinstance(given, Grounding):
            leaves.append(given.source.detach().to(device).requires_grad_(given.source.requires_grad))
            data[name] = Grounding(given.wrapper, leaves[-1])
    return data, leaves


def contenders(
    case: Case,
    size: int,
    device: str = "cpu",
    *,
    compiled: bool = False,
    as_device: bool = False,
    validate: bool = True,
) -> dict[str, Step]:
    """Each runs forward and backward on the same data, and returns the loss. With `as_device`, nesy does on
    a CPU what it would do on a GPU."""
    data, leaves = _data(case, size, device)
    ltn.device = torch.device(device)
    new_theory = partial(
        nesy.parse(case.kb).compile,
        case.semantics,
        validate=validate,
        memory=GPU_MEMORY if as_device else None,
    )
    theory = new_theory()
    theory.costs = Costs(as_device=as_device)

    def step(loss_of: Step) -> Step:
        def run() -> Tensor:
            for leaf in leaves:
                leaf.grad = None
            if case.draws:
                torch.manual_seed(0)
            loss = loss_of()
            loss.backward()
            return loss.detach()

        return run

    def baseline(loss_of: Baseline) -> Step:
        def run() -> Tensor:
            with torch.device(device) if device != "cpu" else contextlib.nullcontext():
                return loss_of(_Tables(data, case.semantics))

        return run

    steps = {"nesy": step(lambda: (new_theory() if case.first_call else theory)(**data).loss)}
    if case.tuples(size) <= BASELINE_TUPLES[device]:
        steps |= {
            name: step(baseline(f)) for name, f in (("by hand", case.by_hand), ("LTNtorch", case.ltn)) if f
        }
    if compiled:
        assert case.by_hand
        whole = partial(torch.compile, fullgraph=True, mode=None if device == "cpu" else "reduce-overhead")
        steps["nesy compiled"] = step(whole(lambda: theory(**data).loss))
        steps["by hand compiled"] = step(whole(baseline(case.by_hand)))
    return steps
