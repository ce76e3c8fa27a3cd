"""`sample` draws uniformly from what a guard admits, and `examples` lists an axiom's tuples."""

import itertools
import pickle
from collections import Counter

import pytest
import torch
from scipy.stats import chisquare

import nesy

DECLARATIONS = "sort A  param n = 20  func f(A): A  rel odd(A)  rel edge(A, A)  pred p(A)  pred link(A, A)"
SIZE = 24
MEMBERS = torch.arange(SIZE)
EDGES = {(0, y) for y in range(SIZE)} | {(x, (x * x + k) % SIZE) for x in range(SIZE) for k in (1, 2)}
EVERY_SEMANTICS = pytest.mark.parametrize("semantics", ["product", "log", "godel", "probability"])


def theory_of(text, semantics="product"):
    theory = nesy.parse(f"{DECLARATIONS} {text}").compile(semantics)
    data = {"f": MEMBERS // 3, "odd": MEMBERS % 2 == 1, "edge": nesy.tuples(sorted(EDGES))}
    return theory.bind(**data, p=(MEMBERS + 1) / 30, link=torch.rand(SIZE, SIZE))


def rows_of(result):
    return [*map(tuple, result.examples("a").tuples.tolist())]


def assert_uniform(rows, admitted):
    counts = Counter(rows)
    assert counts.keys() <= admitted
    assert chisquare([counts[row] for row in admitted]).pvalue > 1e-4


GUARDS = {
    "true": lambda x, y: True,
    "odd(x)": lambda x, y: x % 2,
    "x > 3 and edge(x, y)": lambda x, y: x > 3 and (x, y) in EDGES,
    "x < y": lambda x, y: x < y,
    "edge(x, y)": lambda x, y: (x, y) in EDGES,
    "odd(y) and not edge(x, y)": lambda x, y: y % 2 and (x, y) not in EDGES,
    "f(x) == y": lambda x, y: x // 3 == y,
    "(exists z in A: edge(x, z) and edge(z, y))": lambda x, y: any(
        {(x, z), (z, y)} <= EDGES for z in range(SIZE)
    ),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_draws_are_uniform_over_what_the_guard_admits(guard):
    admitted = {pair for pair in itertools.product(range(SIZE), repeat=2) if GUARDS[guard](*pair)}
    theory = theory_of(f"axiom a: forall[sample = n] x, y in A where {guard}: link(x, y)")
    draws = [rows_of(theory(n=16)) for _ in range(120)]
    assert {len(rows) for rows in draws} == {16}
    assert any(len(set(rows)) < 16 for rows in draws), "with replacement"
    assert_uniform(itertools.chain(*draws), admitted)
    assert rows_of(theory(n=len(admitted))) == sorted(admitted)


JOINS = {
    "edge(x, y) and edge(y, z)": lambda x, y, z: {(x, y), (y, z)} <= EDGES,
    "edge(x, y) and edge(z, y) and odd(z)": lambda x, y, z: {(x, y), (z, y)} <= EDGES and z % 2,
    "edge(x, y) and edge(y, z) and edge(x, z)": lambda x, y, z: {(x, y), (y, z), (x, z)} <= EDGES,
    "edge(x, y) and f(y) == f(z) and x != z": lambda x, y, z: (x, y) in EDGES and y // 3 == z // 3 and x != z,
    "y == x + 1 and f(z) == f(x)": lambda x, y, z: y == x + 1 and x // 3 == z // 3,
}


@pytest.mark.parametrize("guard", JOINS)
def test_draws_are_uniform_over_a_join_with_a_hub(guard):
    admitted = {row for row in itertools.product(range(SIZE), repeat=3) if JOINS[guard](*row)}
    theory = theory_of(f"axiom a: forall[sample = n] x, y, z in A where {guard}: link(x, z)")
    assert_uniform([row for _ in range(80) for row in rows_of(theory(n=20))], admitted)
    assert rows_of(theory(n=len(admitted))) == sorted(admitted)


def test_a_join_is_not_listed():
    leaves = torch.arange(1, 10**5)
    star = torch.cat([torch.stack([leaves, leaves * 0], 1), torch.stack([leaves * 0, leaves], 1)])
    text = "axiom a: forall[sample = 50] x, y, z in A where edge(x, y) and edge(y, z): p(x)"
    result = nesy.parse(f"{DECLARATIONS} {text}").compile()(edge=nesy.tuples(star), p=torch.rand(10**5))
    assert [y for _, y, _ in rows_of(result)] == [0] * 50


@pytest.mark.parametrize(
    "guard", ["edge(x, y)", "x > 3 and edge(x, y)", "odd(y) and not edge(x, y)", "x < y"]
)
def test_an_inner_quantifier_draws_for_each_outer_tuple(guard):
    text = f"def near(x: A) = exists[sample = n, p = 1] y in A where {guard}: p(y)"
    text += " axiom a: forall x in A: near(x)"
    theory, admitted = theory_of(text), [{y for y in range(SIZE) if GUARDS[guard](x, y)} for x in range(SIZE)]
    drawn = torch.stack([theory.query("near", n=1) * 30 - 1 for _ in range(100)]).round().T.long().tolist()
    for x in (0, 5):
        if admitted[x]:
            assert_uniform(drawn[x], admitted[x])
    few, result = [x for x in range(SIZE) if len(admitted[x]) <= 2], theory(n=2)
    assert torch.equal(result.query("near"), result.examples("a").truth), "a query has the call's draw"
    assert few
    torch.testing.assert_close(result.query("near")[few], theory.eval().query("near")[few])


def test_rejection_serves_each_outer_tuple_of_a_large_sort():
    seen = []

    def link(x, y):
        seen.append(torch.stack([x, y], 1))
        return torch.full(x.shape, 0.5)

    text = "axiom a: forall x in A where odd(x): "
    text += "exists[sample = 3] y in A where y > x and not edge(x, y): link(x, y)"
    size, outer = 10**6, [0, 5, 10**6 - 3, 10**6 - 1]
    nesy.parse(DECLARATIONS + " " + text).compile()(
        A=size, odd=nesy.tuples(outer), edge=nesy.tuples([[0, 1]]), link=link
    )
    (rows,) = seen
    assert Counter(rows[:, 0].tolist()) == {0: 3, 5: 3, size - 3: 2}
    assert (rows[:, 1] > rows[:, 0]).all()


@pytest.mark.parametrize("guard", ["true", "x != y and y != z", "edge(x, y) and not edge(x, z)"])
@EVERY_SEMANTICS
def test_networks_run_on_the_drawn_tuples_of_a_huge_product(guard, semantics):
    seen = []

    def link(x, y):
        seen.extend(zip(x.tolist(), y.tolist(), strict=True))
        return (x + y) % 7 - 3.0

    text = f"axiom a: forall[sample = 50] x, y, z in A where {guard}: link(x, y) and link(y, z) -> link(x, z)"
    theory = nesy.parse(f"{DECLARATIONS} {text}").compile(semantics)
    result = theory(A=10**6, edge=nesy.tuples(torch.randint(10**6, (1000, 2))), link=nesy.sigmoid(link))
    rows = rows_of(result)
    assert len(rows) == 50
    assert sorted(seen) == sorted({pair for row in rows for pair in itertools.combinations(row, 2)})


@EVERY_SEMANTICS
def test_the_value_and_the_report_are_those_of_the_calls_draw(semantics):
    theory = theory_of("axiom a: forall[sample = 20] x in A: p(x)", semantics)
    result, _ = theory(), theory()
    examples = result.examples("a")
    torch.testing.assert_close(examples.truth, (examples.tuples[:, 0] + 1) / 30)
    alone = nesy.parse("sort A pred p(A) axiom a: forall x in A: p(x)").compile(semantics)
    torch.testing.assert_close(result.loss, alone(p=examples.truth).loss)
    for each in (result, pickle.loads(pickle.dumps(result))):
        finding = each.report().axioms["a"]
        assert finding.admitted == 20
        assert finding.classically_true == pytest.approx((examples.truth >= 0.5).float().mean().item())
        assert [worst.members for worst in finding.worst] == [
            {"x": x} for x in examples.tuples.unique().tolist()[:3]
        ]
        assert rows_of(each) == rows_of(result)


def test_pytorchs_seed_decides_the_draw():
    theory, draws = theory_of("axiom a: forall[sample = 5] x, y in A where x != y: link(x, y)"), []
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        draws.append(rows_of(theory()))
    assert draws[0] == draws[2] != draws[1]


def test_where_sample_is_ignored():
    text = "axiom a: forall{0} x in A where x < 3: exists{0} y in A: link(x, y)"
    for semantics in ("product", "probability"):
        link = torch.rand(SIZE, SIZE) / 10
        sampled, exact = (theory_of(text.format(o), semantics).bind(link=link) for o in ("[sample = 2]", ""))
        assert sampled.condition().log_evidence == exact.condition().log_evidence
        drawn = sampled().examples("a")
        inner_is_exact = torch.allclose(drawn.truth, exact().examples("a").truth[drawn.tuples[:, 0]])
        assert (len(drawn.tuples), inner_is_exact) == (2, semantics == "probability")
        assert sampled.eval()().loss == exact().loss


def test_a_plan_is_for_the_draw():
    theory = nesy.parse(f"{DECLARATIONS} axiom a: forall[sample = 64] x, y in A: link(x, y)").compile()
    assert theory.explain(A=10**4).axioms["a"].planned == 64
    assert theory.eval().explain(A=10**4).axioms["a"].planned >= 10**5


@pytest.mark.parametrize(
    ("formula", "given", "message"),
    [
        ("x in A: p(x)", {"n": 0}, "the param `n` .* `sample` must be a whole number from 1 up, but is 0"),
        ("x in A: p(x)", {"n": 2.5}, "but is 2.5"),
        ("x in A where odd(x + 1): p(x)", {"n": 1}, r"`x \+ 1` is 24 in axiom `a`, at x = 23, but"),
        ("x in A where x > 22: p(x + 1)", {"n": 1}, r"`x \+ 1` is 24 in axiom `a`, at x = 23, but"),
    ],
)
def test_faults(formula, given, message):
    with pytest.raises(nesy.GroundingError, match=message):
        theory_of(f"axiom a: forall[sample = n] {formula}")(**given)


def test_a_draw_past_the_limit_is_refused():
    theory = nesy.parse(f"{DECLARATIONS} axiom a: forall[sample = n] x, y in A: link(x, y)").compile()
    with pytest.raises(nesy.TooLargeError, match="`sample = n` draws at least"):
        theory(A=10**6, n=10**11, link=torch.mul)


@EVERY_SEMANTICS
def test_examples_have_a_column_for_each_variable_and_none_for_a_named_term(semantics):
    text = "sort D = 3..5  pred q(D)  axiom a: forall d in D, e = d - 1 where d != 4: q(d) and e > 2"
    q = torch.tensor([0.2, 0.4, 0.9], requires_grad=True)
    examples = nesy.parse(text).compile(semantics)(q=q).examples("a")
    assert (examples.variables, examples.tuples.tolist()) == (("d",), [[3], [5]])
    assert examples.truth.tolist() == pytest.approx([0, 0.9])
    assert torch.autograd.grad(examples.truth.sum(), q)[0].tolist() == pytest.approx([0, 0, 1])


def test_only_a_forall_has_examples():
    result = theory_of("axiom some: exists x in A: p(x)")()
    with pytest.raises(nesy.GroundingError, match="axiom `some` does not start with `forall`"):
        result.examples("some")
    with pytest.raises(nesy.GroundingError, match=r"no compiled axiom `sone`.*`some`"):
        result.examples("sone")
