"""Work whose naive table would not fit in any memory."""

import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import nesy
from nesy.planner import Costs


class LargestTensor(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.cells = max(self.cells, result.untyped_storage().nbytes() // result.element_size())
        return result


def logits(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).requires_grad_()


def hub(spokes):
    out = torch.stack([torch.zeros(spokes, dtype=torch.int64), torch.arange(1, spokes + 1)], 1)
    return nesy.tuples(torch.cat([out, out.flip(1)]))


def test_a_small_budget_bounds_every_tensor_and_changes_no_result():
    kb = nesy.parse("sort A pred e(A, A) axiom a: forall x, y, z in A: e(x, y) and e(y, z) <-> e(x, z)")
    table, found = logits(60, 60), []
    for memory in (None, 8 << 20):
        with LargestTensor() as largest:
            loss = kb.compile(memory=memory)(e=nesy.sigmoid(table)).loss
            found.append((loss, *torch.autograd.grad(loss, table), largest.cells))
    assert found[0][2] == 60**3 and found[1][2] < 60**3 / 4
    torch.testing.assert_close(found[0][:2], found[1][:2])


@pytest.mark.parametrize("guard", ["", "where r(x, y)"])
def test_chunks_of_a_large_table_build_no_truths_of_its_size(guard):
    text = f"sort A rel r(A, A) pred e(A, A) axiom a: forall x, y in A {guard}: e(x, y) <-> not e(y, x)"
    theory, table, whole = nesy.parse(text).compile(), logits(200, 200), []
    theory.costs = Costs(cpu_chunk=4000, cpu_whole=0, cpu_mapped=200**2)

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and result.is_floating_point() and not function.is_view:
                whole.extend([function] * (result.numel() >= table.numel()))
            return result

    data = {"e": nesy.sigmoid(table), "r": table.detach() > 0}
    with Watch():
        (gradient,) = torch.autograd.grad(theory(**data).loss, table)
    assert len(whole) <= 4, whole  # the snapshot, a gradient for each of the two atoms, and their sum
    torch.testing.assert_close(gradient, *torch.autograd.grad(nesy.parse(text).compile()(**data).loss, table))


def test_hopeless_work_is_refused_before_any_axiom_runs():
    kb = nesy.parse("""sort A pred p(A) pred e(A, A)
        axiom small: forall x, y in A: p(x) <-> p(y)
        axiom huge: forall a, b, c, d, f in A: (p(a) <-> p(b)) and (p(c) <-> p(d)) <-> p(f)""")
    with LargestTensor() as largest, pytest.raises(nesy.TooLargeError) as raised:
        kb.compile()(p=torch.rand(1000))
    assert "axiom `huge` needs 1,000,000,000,000,000 tuples" in str(raised.value)
    assert "nesy.tuples" in str(raised.value) and largest.cells <= 1000


def test_a_guard_over_too_many_members_is_refused_before_its_network_runs():
    kb = nesy.parse("sort A pred p(A) axiom a: forall x in A where x > 3: p(x)")
    with pytest.raises(nesy.TooLargeError, match="`p` needs 1,000,000,000,000 tuples"):
        kb.compile()(A=10**12, p=torch.sigmoid)


def test_a_join_that_would_not_fit_is_refused():
    kb = nesy.parse(
        "sort A rel r(A, A) pred p(A) "
        "axiom star: forall x, y, z in A where r(x, y) and r(z, y): p(x) <-> p(z)"
    )
    edges = torch.stack([torch.arange(10**5), torch.zeros(10**5, dtype=torch.int64)], 1)
    with pytest.raises(nesy.TooLargeError, match="axiom `star` joins 10,000,000,000 tuples"):
        kb.compile()(p=torch.rand(10**5), r=nesy.tuples(edges))


def test_a_sparse_relation_over_ten_million_members_stays_sparse():
    kb = nesy.parse("""sort A rel r(A, A, A) pred close(A, A)
        axiom a: forall x, y, z in A where r(x, y, z) and not r(z, y, x): close(x, z)""")
    last = 10**7 - 1
    rows = nesy.tuples(torch.tensor([[0, 1, last], [last, 1, 0], [last, last, 3]]))
    with LargestTensor() as largest:
        result = kb.compile()(A=last + 1, r=rows, close=lambda x, z: z / 4)
    assert result.sat.item() == pytest.approx(0.75) and largest.cells < 100


def test_the_sum_of_thirty_digits_is_exact():
    """Python's integers count the tuples, and a table of floats sums their probabilities."""
    names = [f"d{at}" for at in range(30)]
    kb = nesy.parse(f"""sort Slot = 0..29  sort Digit = 0..9  pred shows(Slot, Digit)
        axiom adds: exists[alpha = 1] {", ".join(names)} in Digit where {" + ".join(names)} == 131:
            {" and ".join(f"shows({at}, {name})" for at, name in enumerate(names))}""")
    table = logits(30, 10)
    ways, chance = {0: 1}, {0: 1.0}
    for row in table.double().softmax(1).tolist():
        sums = range(max(ways) + 10)
        ways = {s: sum(ways.get(s - digit, 0) for digit in range(10)) for s in sums}
        chance = {s: sum(chance.get(s - digit, 0) * row[digit] for digit in range(10)) for s in sums}
    value = kb.compile("log")(shows=nesy.softmax(table)).value["adds"]
    assert value.item() == pytest.approx(math.log(chance[131] / ways[131]), rel=1e-6)


def test_a_path_of_a_hundred_variables_is_a_product_of_matrices():
    steps = " and ".join(f"e(x{at}, x{at + 1})" for at in range(99))
    kb = nesy.parse(
        f"sort A pred e(A, A) axiom a: exists {', '.join(f'x{at}' for at in range(100))} in A: {steps}"
    )
    table = logits(9, 9)
    expected = (torch.matrix_power(table.double().sigmoid() ** 2, 99).sum() / 9.0**100).log() / 2
    assert kb.compile("log")(e=nesy.sigmoid(table)).value["a"].item() == pytest.approx(
        expected.item(), rel=1e-5
    )


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_nested_equivalences_share_their_parts(semantics):
    formula = "p"
    for _ in range(90):
        formula = f"(q <-> {formula})"
    plan = nesy.parse(f"pred p pred q axiom a: {formula}").compile(semantics).explain().axioms["a"]
    assert len(plan.code) < 10 * 90


@pytest.mark.parametrize(
    ("semantics", "formula"),
    [
        ("product", "forall x, y in A where x != y: not (p(x) and p(y))"),
        ("log", "forall x, y in A where x != y: p(x) and not p(y)"),
        ("product", "forall x, y in A where x % 3 == y % 3: p(x) -> p(y)"),
        ("godel", "forall x, y in A where score(x) < score(y): p(x) -> p(y)"),
        ("lukasiewicz", "forall t in A: p(t) -> exists u in A where u >= t: not p(u)"),
    ],
)
def test_a_comparison_between_two_variables_builds_no_mask_of_pairs(semantics, formula):
    kb, size = nesy.parse(f"sort A func score(A): Real pred p(A) axiom a: {formula}"), 5000
    table = logits(size)
    with LargestTensor() as largest:
        kb.compile(semantics)(p=nesy.sigmoid(table), score=table.detach().flip(0)).loss.backward()
    assert largest.cells < 4 * size and table.grad.any()
