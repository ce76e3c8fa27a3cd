"""Bound data is the caller's: no process, cast or device changes it silently."""

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import nesy
from nesy.kernels import basics

KB = nesy.parse("""sort X  func t(X): Real  pred p(X)
    axiom a: forall x, y in X where t(x) < t(y): p(x) -> p(y)""")
CASTS = {
    "to": lambda theory: theory.to(torch.bfloat16),
    "half and back": lambda theory: theory.half().float(),
    "double and down": lambda theory: theory.double().bfloat16().cpu(),
    "type": lambda theory: theory.type(torch.HalfTensor),
    "parent": lambda theory: nn.ModuleList([theory]).half()[0],
}


@pytest.mark.parametrize("cast", CASTS.values(), ids=CASTS)
@pytest.mark.parametrize(
    "times", [torch.arange(9000.0, 9010.0), torch.arange(10) + 10**9, np.arange(10) + 1e9]
)
def test_a_cast_rounds_no_data(cast, times):
    theory = KB.compile().bind(t=torch.as_tensor(times), p=torch.linspace(0.1, 0.9, 10))
    before = theory().loss
    result = cast(theory)()
    assert result.admitted["a"] == 45 and result.loss == before


def test_individuals_are_rounded_only_for_a_network_that_was_cast():
    times, net = torch.arange(1000.0, 1010.0)[:, None], nn.Linear(1, 1)
    theory = KB.compile().bind(X=times, t=lambda x: x, p=nesy.sigmoid(net)).bfloat16().cpu()
    result = theory()
    assert result.admitted["a"] == 45
    assert_close(result.query("p"), net(times.bfloat16()).float().sigmoid()[:, 0])
    assert theory.double()().loss.dtype == torch.float64


def test_ddp_has_no_data_to_broadcast(tmp_path, monkeypatch):
    net, broadcast = nn.Linear(2, 1), set()
    theory = KB.compile().bind(X=torch.ones(4, 2), t=torch.arange(4.0), p=nesy.sigmoid(net))
    monkeypatch.setattr(dist, "_broadcast_coalesced", lambda _, sent, *rest: broadcast.update(sent))
    dist.init_process_group("gloo", store=dist.FileStore(str(tmp_path / "store"), 1), rank=0, world_size=1)
    try:
        nn.parallel.DistributedDataParallel(theory)().loss.backward()
    finally:
        dist.destroy_process_group()
    assert {tensor.data_ptr() for tensor in broadcast} == {weight.data_ptr() for weight in net.parameters()}


class NoFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        results = function(*arguments, **(options or {}))
        for x in tree_leaves(results):
            if isinstance(x, torch.Tensor) and x.is_meta and x.dtype == torch.float64:
                raise TypeError(f"{function} made a float64 on a device that has none")
        return results


@pytest.fixture
def device(monkeypatch):
    """The meta device, made to refuse float64 as Apple's GPUs do."""
    monkeypatch.setattr(basics, "WITHOUT_FLOAT64", {"meta"})
    with NoFloat64():
        yield torch.device("meta")


@pytest.mark.parametrize("semantics", ["product", "log"])
@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_float64_works_on_a_device_without_it(device, wrap, semantics):
    kb = nesy.parse("""sort X  func t(X): Real  func v(X): Vector  pred p(X)  pred q(X)
        axiom a: forall x, y in X: t(x) < t(y) + 0.5 and q(x) -> q(y)
        axiom b: forall x, y in X: p(x) and p(y) -> cos(v(x), v(y)) > 0.5""")
    random = np.random.default_rng(0).random
    theory = kb.compile(semantics, validate=False)
    theory.bind(X=wrap(random((5, 2))), t=wrap(random(5)), v=wrap(random((5, 3))), q=wrap(random(5)))
    loss = theory.bind(p=nesy.sigmoid(nn.Linear(2, 1))).to(device)().loss
    loss.backward()
    assert (loss.device, loss.dtype) == (device, torch.float32)


def test_timestamps_are_not_rounded_silently_on_such_a_device(device):
    theory, times = KB.compile(validate=False), np.arange(4) + 1e9
    with pytest.raises(nesy.GroundingError, match="`t` holds 1000000001, which float32 would round"):
        theory(t=times, p=torch.empty(4, device=device))
    for remedied in (times - 1e9, times.astype(np.float32)):
        assert theory(t=remedied, p=torch.empty(4, device=device)).loss.is_meta
