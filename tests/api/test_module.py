"""A theory among the rest of PyTorch."""

import copy
import pickle

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.testing import assert_close

import nesy
from nesy.planner import Costs, Rule

IMAGES, CLASSES, ATTRIBUTES = 40, 12, 7


def flpn_groundings(dtype=torch.float32, device="cpu"):
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator).to(device, dtype)

    return {
        "label": torch.randint(CLASSES, (IMAGES,), generator=generator).to(device),
        "macro": (torch.arange(CLASSES) % 3).to(device),
        "seen": (torch.arange(CLASSES) < 10).to(device),
        "embed": normal(IMAGES, 4),
        "relevance": normal(CLASSES, ATTRIBUTES),
        "attention": normal(IMAGES, ATTRIBUTES),
        "th_att": 0,
        "isOfClass": nesy.softmax(normal(IMAGES, CLASSES).requires_grad_()),
        "isOfClassMasked": nesy.softmax(normal(IMAGES, CLASSES)),
        "isOfMacro": nesy.log_truth(-normal(IMAGES, 3).abs()),
        "hasAttribute": nesy.sigmoid(normal(IMAGES, ATTRIBUTES)),
    }


def loss_and_gradient(theory, groundings):
    loss = theory(**groundings).loss
    return loss, *torch.autograd.grad(loss, groundings["isOfClass"].source)


@pytest.fixture(params=["product", "log"])
def theory(request):
    return nesy.load("flpn").compile(request.param)


def test_copies_agree(theory):
    expected = loss_and_gradient(theory, flpn_groundings())
    for other in (copy.deepcopy(theory), pickle.loads(pickle.dumps(theory))):
        assert_close(loss_and_gradient(other, flpn_groundings()), expected)


def test_autocast_changes_nothing(theory):
    with torch.autocast("cpu", torch.bfloat16):
        loss = theory(**flpn_groundings()).loss
    assert torch.equal(loss, theory(**flpn_groundings()).loss)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_goes_on_after_a_call_without_gradients(mode):
    kb = nesy.parse("""sort A = 0..99  func f(A): A = {1: 2}  rel r(A) = {1}  rel e(A, A)  pred p(A)
        axiom a: forall x, y in A where r(x) and e(x, y): p(f(x)) -> p(y)""")
    theory, logits = kb.compile(), torch.zeros(100, requires_grad=True)
    groundings = {"p": nesy.sigmoid(logits), "e": nesy.tuples(torch.tensor([[1, 5]]))}
    with mode():
        assert not theory(**groundings).loss.requires_grad
    theory(**groundings).loss.backward()
    assert logits.grad.nonzero().flatten().tolist() == [2, 5]


@pytest.mark.parametrize(
    ("given", "kept"),
    [(torch.float64, torch.float64), (torch.bfloat16, torch.float32), (torch.float16, torch.float32)],
)
def test_the_result_keeps_the_float_type(theory, given, kept):
    result = theory(**flpn_groundings(given))
    outputs = (
        result.loss,
        result.sat,
        *result.truth.values(),
        *result.value.values(),
        result.query("similarity"),
    )
    assert {output.dtype for output in outputs} == {kept}


@pytest.mark.parametrize("semantics", ["product", "log", nesy.Product(p_forall=150, p_exists=150)])
def test_without_validation_flpn_never_reads_from_the_device(semantics):
    """Tensors on the meta device have no values, so any wait for one raises."""
    theory = nesy.load("flpn").compile(semantics, validate=False)
    loss, gradient = loss_and_gradient(theory, flpn_groundings(device="meta"))
    assert loss.is_meta and gradient.shape == (IMAGES, CLASSES)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("validate", [True, False])
def test_a_gpu_agrees_and_without_validation_is_not_waited_for(theory, validate):
    on_gpu, groundings = (
        theory.kb.compile(theory.semantics, validate=validate),
        flpn_groundings(device="cuda"),
    )
    torch.cuda.set_sync_debug_mode("default" if validate else "error")
    try:
        found = loss_and_gradient(on_gpu, groundings)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert found[0].is_cuda
    assert_close(found, loss_and_gradient(theory, flpn_groundings()), check_device=False)


def test_bound_modules_and_parameters_are_the_theorys_own():
    kb = nesy.parse(
        "sort A sort B rel train(A) pred p(A, B) axiom a: forall x in A, y in B where train(x): p(x, y)"
    )
    theory = kb.compile().bind(
        A=nn.Parameter(torch.rand(3, 2)), p=nesy.multilabel(nn.Linear(2, 4)), train=torch.ones(3).bool()
    )
    assert sorted(theory.state_dict()) == ["groundings.A", "groundings.p.bias", "groundings.p.weight"]
    twin = copy.deepcopy(theory).double().eval()
    twin().loss.backward()
    assert twin().loss.dtype == torch.float64
    assert all(weight.grad is not None for weight in twin.parameters())
    assert all(weight.grad is None for weight in theory.parameters())


def test_a_call_wins_over_bind_and_that_over_the_file():
    theory = nesy.parse(
        "sort A = {u, v} rel r(A) = {u} pred p(A) axiom a: forall x in A where r(x): p(x)"
    ).compile()
    truths = torch.tensor([0.25, 0.75])
    assert theory(p=truths).sat.item() == pytest.approx(0.25)
    theory.bind(r=torch.tensor([False, True]))
    assert theory(p=truths).sat.item() == pytest.approx(0.75)
    assert theory(p=truths, r=torch.tensor([False, False])).sat.item() == 1


def test_new_settings_and_nearby_sizes_need_no_new_plan():
    theory = nesy.parse("sort A pred p(A) axiom a: forall x in A: p(x)").compile()
    losses = set()
    for size, p in ((40, 2), (64, 6), (33, 20)):
        theory.semantics = nesy.Product(p_forall=p)
        losses.add(theory(p=torch.linspace(0, 1, size)).loss.item())
    assert len(losses) == 3 and len(theory._compiled.job.batch.programs) == 1


def test_tuples_that_change_in_place_are_read_again():
    theory = nesy.parse("sort A rel r(A) pred p(A) axiom a: forall x in A where r(x): p(x)").compile()
    rows, truths = torch.tensor([[0]]), torch.tensor([0.25, 0.75])
    assert theory(p=truths, r=nesy.tuples(rows)).sat.item() == pytest.approx(0.25)
    rows += 1
    assert theory(p=truths, r=nesy.tuples(rows)).sat.item() == pytest.approx(0.75)


def test_inputs_are_not_changed_even_through_a_query():
    theory = nesy.parse("sort A pred p(A) pred q(A) axiom a: forall x in A: p(x) or q(x)").compile()
    individuals, truths = torch.tensor([[0.25], [0.5]]), torch.tensor([0.25, 0.75])
    result = theory(A=individuals, p=lambda x: x.div_(2), q=truths)
    result.query("q").zero_()
    assert individuals.tolist() == [[0.25], [0.5]] and truths.tolist() == [0.25, 0.75]


@pytest.mark.parametrize("semantics", ["product", nesy.Product(p_forall=3, p_exists=9), nesy.Log(alpha=30)])
def test_second_derivatives_are_right(semantics):
    kb = nesy.parse("""sort A pred e(A, A) pred p(A, A)
        axiom a: forall x, z in A: exists y in A: e(x, y) and not p(y, z)
        axiom b: forall x, y, z in A: e(x, y) and p(y, z) -> e(x, z)""")
    theory, generator = kb.compile(semantics), torch.Generator().manual_seed(0)
    tables = (torch.randn(2, 3, 3, generator=generator) + 6 * torch.eye(3)).double().requires_grad_()
    assert torch.autograd.gradgradcheck(
        lambda t: theory(e=nesy.sigmoid(t[0]), p=nesy.softmax(t[1])).loss, tables
    )


def test_a_symbol_may_share_its_name_with_an_attribute_of_modules():
    theory = nesy.parse("sort A pred training(A) axiom a: forall x in A: training(x)").compile()
    assert theory.bind(training=nn.Parameter(torch.full((2,), 0.25))).eval()().sat.item() == pytest.approx(
        0.25
    )


def test_a_symbol_may_be_called_self():
    assert nesy.parse("pred self axiom a: self").compile()(self=0.25).sat.item() == 0.25


UNSPLIT = "sort A pred e(A, A) axiom a: forall x, y, z in A: e(x, y) <-> e(y, z) or e(x, z)"


def test_second_derivatives_pass_through_chunks():
    theory = nesy.parse(UNSPLIT).compile("log")
    theory.costs = Costs(cpu_chunk=9, cpu_whole=0)
    table = torch.randn(
        3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()
    assert Rule.CHUNK in theory(e=nesy.sigmoid(table)).rules
    assert torch.autograd.gradgradcheck(lambda logits: theory(e=nesy.sigmoid(logits)).loss, table)


def test_a_setting_changed_in_place_holds_from_the_next_call_on():
    theory, table = nesy.parse(UNSPLIT).compile("log"), torch.rand(4, 4, requires_grad=True)
    theory.costs = Costs(cpu_chunk=9, cpu_whole=0)
    expected, loss = torch.autograd.grad(theory(e=table).loss, table), theory(e=table).loss
    theory.semantics.alpha = 9
    assert_close(torch.autograd.grad(loss, table), expected)
    assert_close(theory(e=table).loss, nesy.parse(UNSPLIT).compile(nesy.Log(alpha=9))(e=table).loss)


def test_truths_keep_their_gradient_after_a_report():
    result = nesy.parse(UNSPLIT).compile()(e=torch.rand(2, 2, requires_grad=True))
    result.report()
    assert result.truth["a"].requires_grad and result.sat.requires_grad


@pytest.mark.parametrize("option", ["static_graph", "find_unused_parameters"])
def test_ddp_finds_the_loss_in_a_result(option, tmp_path):
    theory = nesy.parse("sort A pred p(A) axiom a: forall x in A: p(x)").compile()
    theory.bind(p=nesy.sigmoid(nn.Linear(4, 1)))
    reduced = []

    def count(_, bucket):
        reduced.append(bucket.index())
        return default_hooks.allreduce_hook(None, bucket)

    dist.init_process_group("gloo", store=dist.FileStore(str(tmp_path / "store"), 1), rank=0, world_size=1)
    try:
        parallel = nn.parallel.DistributedDataParallel(theory, **{option: True})
        parallel.register_comm_hook(None, count)
        for _ in range(3):
            parallel(A=torch.randn(5, 4)).loss.backward()
        del parallel  # if it outlived the group, torch 2.9 could deadlock on releasing the hook
    finally:
        dist.destroy_process_group()
    assert reduced == [0, 0, 0]


def test_a_later_call_of_the_same_shapes_heeds_all_that_changed():
    kb = nesy.parse("""sort X  sort C  param least = 0.5  param p = 2.0  func label(X): C  func size(X): Real
        pred kind(X, C)  axiom a: forall[p = p] x in X where size(x) > least: kind(x, label(x))""")
    theory = kb.compile()
    given = {
        "label": torch.tensor([0, 2, 1]),
        "size": torch.tensor([0.4, 0.7, 2.0]),
        "kind": torch.rand(3, 3),
    }
    changes = [{}, {"least": 0.1}, {"least": 1.0}, {"p": 3.0}, {"p": 5.0}, {"kind": torch.rand(3, 3)}]
    for changed in (*changes, {"label": torch.tensor([7, 2, 1])}, {"kind": nesy.softmax(given["kind"])}):
        results = [each(**given | changed) for each in (theory, kb.compile())]
        assert results[0].loss == results[1].loss and str(results[0].report()) == str(results[1].report())
    for changed in ({"label": torch.tensor([0, 3, 1])}, {"kind": -given["kind"]}, {"p": 0.5}):
        with pytest.raises(nesy.GroundingError, match=f"`{next(iter(changed))}`"):
            theory(**given | changed)
    with pytest.raises(nesy.GroundingError, match="needs a number"):
        theory(**given, least=float("nan"))
