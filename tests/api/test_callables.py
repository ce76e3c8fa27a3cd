import pytest
import torch
from torch import nn

import nesy

GUARDED = nesy.parse("sort A rel r(A) pred p(A) axiom a: forall x in A where r(x): p(x)")


def test_an_integer_is_computed_once_whichever_term_reaches_it():
    seen = []

    def p(numbers):
        seen.extend(numbers.tolist())
        return numbers / 4

    kb = nesy.parse("sort D = 0..2 pred p(Int) axiom a: forall[p = 1] d in D: p(d) and p(d + 1) and p(2 - d)")
    assert kb.compile()(p=p).sat.item() == pytest.approx(1 * 2 * 1 / 4**3 / 3, abs=1e-6)
    assert sorted(seen) == [0, 1, 2, 3]


def test_a_pair_of_vectors_is_computed_once_on_the_diagonal_too():
    rows = []

    def p(a, b):
        rows.append(len(a))
        return (a * b).sum(1).sigmoid()

    kb = nesy.parse("""sort A func e(A): Vector pred p(Vector, Vector)
        axiom a: forall x, y in A: p(e(x), e(y)) -> p(e(x), e(x))""")
    kb.compile()(p=p, e=torch.randn(5, 3))
    assert rows == [25]


@pytest.mark.parametrize("as_module", [True, False])
def test_a_network_that_cannot_take_an_empty_batch_stays_connected(as_module):
    class Flat(nn.Linear):
        def forward(self, x):
            return super().forward(x.view(len(x), -1))

    net, individuals = Flat(6, 1), torch.full((4, 2, 3), torch.nan, requires_grad=True)
    source = net if as_module else lambda x: net(x)
    GUARDED.compile()(A=individuals, r=[False] * 4, p=nesy.sigmoid(source)).loss.backward()
    assert not net.weight.grad.any() and not individuals.grad.any()


def test_a_function_that_always_fails_does_so_behind_an_empty_guard_too():
    with pytest.raises(KeyError):
        GUARDED.compile()(r=[False], p=lambda x: {}["missing"])


def test_a_single_row_may_come_back_squeezed():
    result = GUARDED.compile()(r=[False, True], p=lambda x: (x / 4).squeeze())
    assert result.sat.item() == pytest.approx(0.25)


def test_a_network_without_its_individuals_says_what_to_pass():
    with pytest.raises(nesy.GroundingError, match="Pass `A=` a tensor of its individuals"):
        GUARDED.compile()(r=[True], p=nesy.sigmoid(nn.Linear(1, 1)))


@pytest.mark.parametrize(
    ("guard", "pairs"),
    [
        ("edge(x, y) or edge(y, x)", {(0, 1), (1, 0), (1, 9), (9, 1)}),
        ("(exists z in A: edge(x, z) and edge(z, y))", {(0, 9)}),
    ],
)
def test_unions_and_projections_of_a_million_members_stay_sparse(guard, pairs):
    seen = set()

    def link(x, y):
        seen.update(zip(x.tolist(), y.tolist(), strict=True))
        return torch.zeros(len(x))

    kb = nesy.parse(
        f"sort A rel edge(A, A) pred link(A, A) axiom a: forall x, y in A where {guard}: link(x, y)"
    )
    result = kb.compile()(A=10**6, edge=nesy.tuples([[0, 1], [1, 9]]), link=link)
    assert seen == pairs and result.admitted["a"] == len(pairs)


@pytest.mark.parametrize("semantics", ["product", "log", "godel", "lukasiewicz"])
@pytest.mark.parametrize(
    "formula",
    [
        "forall x, y in A: edge(x, y) -> link(x, y)",
        "forall x, y in A: link(x, y) and edge(x, y) -> not link(x, y)",
        "forall x in A: exists y in A: edge(x, y) and link(x, y)",
    ],
)
def test_a_network_over_pairs_skips_those_that_a_crisp_operand_decides(formula, semantics):
    seen = []

    def link(x, y):
        seen.extend(zip(x.tolist(), y.tolist(), strict=True))
        return torch.full((len(x),), 0.75)

    theory = nesy.parse(f"sort A rel edge(A, A) pred link(A, A) axiom a: {formula}").compile(semantics)
    edge = nesy.tuples([[0, 1], [1, 9]])
    assert theory(A=10, edge=edge, link=link).loss == theory(edge=edge, link=torch.full((10, 10), 0.75)).loss
    worst = theory(A=10**5, edge=edge, link=link).report().axioms["a"].worst
    assert len(worst) >= 2
    assert seen == [(0, 1), (1, 9)] * 2


def test_batch_normalisation_takes_a_lone_edge():
    kb = nesy.parse(
        "sort A rel edge(A, A) pred link(A, A) axiom a: forall x, y in A: edge(x, y) -> link(x, y)"
    )
    norm = nn.BatchNorm1d(1)
    link = nesy.sigmoid(lambda x, y: norm(x - y))
    kb.compile()(A=torch.rand(3, 1), edge=nesy.tuples([[0, 2]]), link=link).loss.backward()
    assert norm.bias.grad < 0


def test_a_network_over_one_variable_keeps_its_whole_batch_beside_a_crisp_operand():
    kb = nesy.parse("sort A rel r(A) pred p(A) axiom a: forall x in A: r(x) -> p(x)")
    norm = nn.BatchNorm1d(1, momentum=1)
    kb.compile()(A=torch.tensor([[1.0], [3.0]]), r=[True, False], p=nesy.sigmoid(norm))
    assert norm.running_mean == 2
