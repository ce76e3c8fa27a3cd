"""Reports, queries and pickles describe their own call, or refuse."""

import copy
import io
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import nesy

KB = nesy.parse("""sort S  pred p(S)  pred other(S)  rel g(S)  func size(S): Real  pred big(Real)
    def large(x: S) = big(size(x) + 1)
    axiom a: forall x in S where g(x): p(x)""")
GUARD, TRUTHS = [True, False, True, True], [0.125, 0.875, 0.25, 0.75]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def step(result, weights, **options):
    result.loss.backward()
    torch.optim.SGD(weights, 10, **options).step()


def by_hand(result, weights):
    with torch.no_grad():
        for weight in weights:
            weight += 1


def through_data(result, weights):
    for weight in weights:
        weight.data += 1


STEPS = {"plain": step, "fused": partial(step, fused=True), "by hand": by_hand}


@pytest.mark.parametrize("change", [*STEPS.values(), through_data])
def test_a_learned_table_is_described_as_it_was(change):
    logits = nn.Parameter(torch.tensor(TRUTHS).logit())
    result = KB.compile()(p=nesy.sigmoid(logits), g=GUARD)
    assert result.query("p").requires_grad
    change(result, [logits])
    assert result.query("p").tolist() == pytest.approx(TRUTHS)
    assert result.report().axioms["a"].classically_true == 1 / 3


@pytest.mark.parametrize("change", STEPS.values(), ids=STEPS)
def test_weights_that_a_callable_returns_are_refused_after_a_step(change):
    weights = nn.Parameter(torch.tensor([0.125, 0.875, 0.25, 0.75]))
    result = KB.compile()(p=nesy.sigmoid(lambda _: weights), g=[True] * 4)
    change(result, [weights])
    with pytest.raises(nesy.GroundingError, match="`p` was changed in place"):
        result.query("p")


@pytest.mark.parametrize("change", STEPS.values(), ids=STEPS)
def test_a_view_of_a_weight_is_described_as_it_was(change):
    weights = nn.Parameter(torch.tensor([TRUTHS, TRUTHS]).logit())
    result = KB.compile()(p=nesy.sigmoid(weights[1]), g=GUARD)
    change(result, [weights])
    assert_close(result.query("p"), torch.tensor(TRUTHS))


@pytest.mark.parametrize("semantics", ["product", "log", "godel", "probability"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_adding_to_the_loss_in_place_changes_nothing_else(semantics, mode):
    theory, truths = KB.compile(semantics), torch.tensor(TRUTHS, requires_grad=True)
    with mode():
        result, untouched = theory(p=truths, g=GUARD), theory(p=truths, g=GUARD)
        result.loss += 3
    assert_close((result.sat, result.truth), (untouched.sat, untouched.truth))
    assert str(result.report()) == str(untouched.report())


@pytest.mark.parametrize("semantics", ["product", "log", "godel", "probability"])
def test_a_first_read_under_inference_mode_keeps_the_gradient(semantics):
    result = KB.compile(semantics)(p=torch.tensor(TRUTHS, requires_grad=True), g=GUARD)
    with torch.inference_mode():
        read = result.sat, result.truth["a"], result.value["a"]
    assert all(x.requires_grad for x in read)


def test_small_arrays_may_be_reused():
    p, other, g = np.array(TRUTHS), np.array(TRUTHS), np.array(GUARD)
    result = KB.compile()(p=p, other=other, g=g)
    p[:], other[:], g[:] = p[::-1], 0, False
    assert result.query("p").tolist() == result.query("other").tolist() == TRUTHS
    assert result.admitted["a"] == 3


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("name", ["p", "g"])
@pytest.mark.parametrize("memory", ["large array", "shared with NumPy", "inference"])
def test_a_write_that_pytorch_does_not_count_is_refused(memory, name, validate):
    given = {"p": np.array(TRUTHS), "g": np.array(GUARD)}
    with torch.inference_mode(memory == "inference"):
        if memory == "large array":
            given = {key: array.repeat(20_000) for key, array in given.items()}
        written = given = given if memory != "inference" else {k: torch.tensor(x) for k, x in given.items()}
        if memory == "shared with NumPy":
            given = {key: torch.from_numpy(array) for key, array in given.items()}
        result = KB.compile(validate=validate)(**given)
        assert result.query(name).tolist() == given[name].tolist()
        written[name][len(written[name]) // 2 :] = {"p": 0.5, "g": False}[name]  # the extremes stay
        for read in (result.report, partial(result.query, name)):
            with pytest.raises(nesy.GroundingError, match=f"`{name}`.* changed in place"):
                read()


def test_a_write_to_data_that_moves_the_extremes_is_refused():
    p = torch.tensor(TRUTHS)
    result = KB.compile()(p=p, g=GUARD)
    p.data.fill_(0.5)
    with pytest.raises(nesy.GroundingError, match="`p` was changed in place"):
        result.query("p")


def test_only_what_is_read_must_be_unchanged():
    other = torch.tensor(TRUTHS)
    result = KB.compile()(p=TRUTHS, other=other, g=GUARD)
    other.zero_()
    assert result.report().axioms["a"].admitted == 3
    with pytest.raises(nesy.GroundingError, match="`other` was changed in place"):
        result.query("other")


class Model:
    def __init__(self, net):
        self.nets = {"head": net}

    def score(self, x):
        return self.nets["head"](x)


CALLABLES = {
    "module": lambda net: net,
    "closure": lambda net: lambda x: net(x),
    "method": lambda net: Model(net).score,
    "partial": lambda net: partial(Model.score, Model(net)),
}


@pytest.mark.parametrize("change", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize("wrap", CALLABLES.values(), ids=CALLABLES)
def test_a_network_is_not_run_on_more_rows_after_a_step(wrap, change):
    net, individuals = nn.Linear(2, 1), torch.randn(4, 2)
    theory = KB.compile().bind(S=individuals, p=nesy.sigmoid(wrap(net)), g=GUARD)
    before, early, late, whole = net(individuals).sigmoid()[:, 0], theory(), theory(), theory(g=[True] * 4)
    assert_close(early.query("p"), before)
    change(late, list(net.parameters()))
    assert_close((early.query("p"), whole.query("p")), (before, before))
    assert late.report().axioms["a"].truth == pytest.approx(early.sat.item())
    with pytest.raises(nesy.GroundingError, match="`p` has weights that were changed"):
        late.query("p")
    assert_close(theory.query("p"), net(individuals).sigmoid()[:, 0])


def test_a_network_that_only_a_query_runs_is_watched_too():
    net = nn.Sequential(nn.Unflatten(0, (-1, 1)), nn.Linear(1, 1))
    result = KB.compile()(p=TRUTHS, g=GUARD, size=TRUTHS, big=nesy.sigmoid(net))
    by_hand(result, net.parameters())
    with pytest.raises(nesy.GroundingError, match="`big` has weights that were changed"):
        result.query("large")


@pytest.mark.parametrize("change", STEPS.values(), ids=STEPS)
def test_learned_individuals_are_watched(change):
    individuals = nn.Parameter(torch.randn(4))
    result = KB.compile()(S=individuals, p=torch.sigmoid, g=GUARD)
    change(result, [individuals])
    assert result.report().axioms["a"].admitted == 3
    with pytest.raises(nesy.GroundingError, match="`S` has individuals that were changed"):
        result.query("p")


@pytest.mark.parametrize("inference", [True, False])
def test_a_reused_buffer_of_individuals_is_refused(inference):
    with torch.inference_mode(inference):
        individuals = torch.tensor(TRUTHS) if inference else torch.from_numpy(np.array(TRUTHS))
        early, late = (KB.compile()(S=individuals, p=lambda x: x, g=GUARD) for _ in range(2))
        assert early.query("p").tolist() == TRUTHS
        (individuals if inference else individuals.numpy())[:] = 0.5
        with pytest.raises(nesy.GroundingError, match="`S` has individuals that were changed"):
            late.query("p")


def test_a_step_on_other_weights_refuses_nothing():
    net, other = nn.Sequential(nn.Dropout(), nn.Linear(2, 1)), nn.Parameter(torch.ones(1))
    result = KB.compile()(S=torch.ones(4, 2), p=nesy.sigmoid(net), g=GUARD)
    other.grad = torch.ones(1)
    step(result, [other])
    assert_close((1 - result.query("p")[GUARD]).square().mean().sqrt(), result.loss)


def saved(result):
    file = io.BytesIO()
    torch.save(result, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("clone", [lambda result: pickle.loads(pickle.dumps(result)), copy.deepcopy, saved])
@pytest.mark.parametrize("semantics", ["product", "log"])
def test_a_pickled_result_still_reports(clone, semantics):
    theory = KB.extended(text="axiom b: exists x in S: large(x) and other(x)").compile(semantics)
    logits = torch.randn(4, requires_grad=True)
    result = theory(
        S=torch.tensor(TRUTHS),
        p=lambda x: x,
        g=nesy.tuples([0, 2]),
        other=nesy.sigmoid(2 * logits),
        size=TRUTHS,
        big=lambda size: size.tanh(),
    )
    twin = clone(clone(result))
    assert not twin.loss.requires_grad and twin.report(worst=4) == result.report(worst=4)
    assert_close((twin.truth, twin.query("large")), (result.truth, result.query("large")))
    with pytest.raises(nesy.GroundingError, match="more of `p` than the call read"):
        twin.query("p")


def test_a_pickle_of_overwritten_data_keeps_its_loss_and_refuses_reports():
    p = torch.tensor(TRUTHS)
    result = KB.compile()(p=p, g=GUARD)
    p.zero_()
    twin = pickle.loads(pickle.dumps(result))
    assert twin.sat == result.sat
    with pytest.raises(nesy.GroundingError, match="`p` was changed in place"):
        twin.report()


def test_on_a_device_a_query_gets_the_rows_that_a_guard_spared_the_call():
    theory = nesy.parse("sort S pred p(S) rel g(S) axiom a: forall x in S where g(x): p(x)").compile()
    theory.costs = nesy.planner.Costs(as_device=True)
    result = theory(p=lambda x: x / 10, g=[False, True, False])
    assert result.query("p").tolist() == pytest.approx([0, 0.1, 0.2])
