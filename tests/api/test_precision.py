"""Settings that trade digits for speed reach the networks, and not the logic."""

from contextlib import contextmanager

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import nesy
from nesy.planner import Costs, Rule

KB = nesy.parse("""sort A  func v(A): Vector  pred e(A, A)  pred near(Real)
    def alike(x: A, y: A) = cos(v(x), v(y))
    axiom a: forall x, z in A: exists y in A: e(x, y) and e(y, z)
    axiom b: forall x, y in A: near(alike(x, y))""")
PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.bmm.default)


class RoundedProducts(TorchDispatchMode):
    """Does what only some processors do when PyTorch allows it."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function in PRODUCTS and arguments[0].dtype == torch.float32:
            arguments = [x.bfloat16().float() for x in arguments]
        return function(*arguments, **(options or {}))


@contextmanager
def tf32():
    torch.set_float32_matmul_precision("high")
    try:
        with RoundedProducts():
            yield
    finally:
        torch.set_float32_matmul_precision("highest")


def outcomes(theory, dtype):
    generator = torch.Generator().manual_seed(0)
    v, e = (torch.randn(40, 40, generator=generator).to(dtype).requires_grad_() for _ in range(2))
    result = theory(v=v, e=nesy.sigmoid(e), near=torch.sigmoid)
    assert Rule.CONTRACT in result.rules
    slopes = torch.autograd.grad(result.loss, (v, e), create_graph=True)
    curves = torch.autograd.grad(sum(slope.square().sum() for slope in slopes), (v, e), retain_graph=True)
    alike = result.query("alike")
    return result.loss, alike, *torch.autograd.grad(alike.square().sum(), v), *slopes, *curves


@pytest.mark.parametrize("semantics", ["product", "log"])
@pytest.mark.parametrize(
    "setting", [tf32, lambda: torch.autocast("cpu", torch.bfloat16)], ids=["TF32", "autocast"]
)
def test_values_and_derivatives_keep_their_digits(setting, semantics):
    theory = KB.compile(semantics)
    with setting():
        found = outcomes(theory, torch.float32)
    for single, double in zip(found, outcomes(theory, torch.float64), strict=True):
        assert (single - double).abs().max() < 2e-5 * double.abs().max()


def loss_of(formula, costs):
    theory = nesy.parse(f"sort A  func v(A): Vector  pred near(Real)  axiom t: {formula}").compile()
    theory.costs = costs
    return lambda v: theory(v=v, near=lambda d: (-d - 1).exp()).loss


@pytest.mark.parametrize(
    "costs", [Costs(), Costs(small=0, cpu_chunk=4, cpu_whole=0)], ids=["whole", "chunks"]
)
@pytest.mark.parametrize(
    "formula",
    [
        "forall x, y in A: near(dist(v(x), v(y)))",
        "forall x in A: near(dist(v(x), v(0)))",
        "forall x, y in A where x <= y: near(dist(v(x), v(y)))",
        "forall x, y, z in A: near(dist(v(x) + v(z), v(y) + v(z)))",
        "forall x, y, z in A: near(dist(v(x) + v(z), 2 * v(y)))",
    ],
)
def test_second_derivatives_through_a_distance_of_zero_are_right(formula, costs):
    v = torch.randn(3, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()
    loss = loss_of(formula, costs)
    assert torch.autograd.gradcheck(loss, v) and torch.autograd.gradgradcheck(loss, v)


def test_a_query_of_distances_has_the_derivatives_of_their_differences():
    theory = nesy.parse("sort A  func v(A): Vector  def d(x: A, y: A) = dist(v(x), v(y))").compile()
    v = torch.randn(3, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    found = torch.autograd.functional.hessian(lambda v: theory.query("d", v=v).sum(), v)
    assert_close(
        found, torch.autograd.functional.hessian(lambda v: 2 * (v - v.roll(1, 0)).norm(dim=1).sum(), v)
    )


@pytest.mark.parametrize("measure", ["cos", "dist"])
def test_second_derivatives_at_zero_and_equal_vectors_are_finite(measure):
    v = torch.tensor([[0.0, 0.0], [1.0, 2.0], [1.0, 2.0]], requires_grad=True)
    loss = loss_of(f"forall x, y in A: near(1 + {measure}(v(x), v(y)))", Costs())(v)
    (slope,) = torch.autograd.grad(loss, v, create_graph=True)
    (curve,) = torch.autograd.grad(slope.square().sum(), v)
    assert curve.isfinite().all() and curve.any()
