"""On a CPU the loss takes all the axioms' means at once. No caller can tell."""

import weakref

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import nesy
from nesy.planner import Costs, Rule

KB = nesy.parse("""sort A  pred p(A)  pred q(A)  pred e(A, A)  rel g(A)  rel r(A, A)
    axiom none: forall x in A where g(x): not p(x)
    axiom some [weight = 2]: exists x in A: q(x)
    axiom alike: forall x, y, z in A where r(x, y) and r(y, x): e(x, z) <-> e(y, z)
    axiom chain [weight = 0.5]: forall x, y, z in A: e(x, y) and e(y, z) -> e(x, z)""")
pytestmark = pytest.mark.parametrize("semantics", ["product", "log"])


def theory_of(semantics):
    theory = KB.compile(semantics)
    theory.costs = Costs(small=0, precise=0, prefer=(Rule.SYMMETRY, Rule.CONTRACT, Rule.DENSE))
    return theory


def tables(dtype=torch.float32):
    torch.manual_seed(0)
    shapes = {"p": (4,), "q": (4,), "e": (4, 4)}
    learned = {name: torch.rand(shape, dtype=dtype).requires_grad_() for name, shape in shapes.items()}
    return learned | {"g": torch.tensor([True, True, False, True]), "r": torch.rand(4, 4) < 0.8}


def test_truths_are_those_of_the_call_after_its_tables_change(semantics):
    wanted = dict(theory_of(semantics)(**tables()).truth)
    result = theory_of(semantics)(**(given := tables()))
    with torch.no_grad():
        for table in given.values():
            table.zero_()
    assert_close(dict(result.truth), wanted)


def test_each_truth_has_a_graph_of_its_own(semantics):
    result = theory_of(semantics)(**(given := tables()))
    result.truth["none"].backward()
    assert given["p"].grad.any() and given["q"].grad is None and given["e"].grad is None
    result.truth["chain"].backward()
    assert given["e"].grad.any()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_call_without_gradients_gives_truths_without_them(semantics, mode):
    given = tables()
    with mode():
        result = theory_of(semantics)(**given)
    assert not any(truth.requires_grad for truth in result.truth.values())


def test_the_loss_may_be_scaled_in_place(semantics):
    theory, whole, quarter = theory_of(semantics), tables(), tables()
    theory(**whole).loss.backward()
    theory(**quarter).loss.div_(4).backward()
    assert_close(4 * quarter["e"].grad, whole["e"].grad)


def test_first_and_second_derivatives_alone_and_in_batches(semantics):
    theory, given = theory_of(semantics), tables(torch.float64)
    learned = [given.pop(name) for name in "pqe"]

    def loss(p, q, e):
        return theory(p=p, q=q, e=e, **given).loss

    assert torch.autograd.gradcheck(loss, learned, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(loss, learned)


def test_a_loss_that_is_kept_holds_no_table_after_backward(semantics):
    given = tables()
    given["p"] = given["p"] * 1
    table, loss = weakref.ref(given["p"]), theory_of(semantics)(**given).loss
    loss.backward()
    given.clear()
    assert table() is None


def test_a_checkpoint_saves_the_same_tensors_in_every_call(semantics):
    """A theory looks for vanished gradients in its calls 1, 2, 4 and so on."""
    theory, given = theory_of(semantics), tables()
    wanted = torch.autograd.grad(theory(**given).loss, given["e"])
    for _ in range(2):
        loss = checkpoint(lambda: theory(**given).loss, use_reentrant=False)
        assert_close(torch.autograd.grad(loss, given["e"]), wanted)
