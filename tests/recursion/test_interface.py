"""What a user sees of a fixed point: derivations, plans, copies and refusals."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import nesy
from tests.recursion.graphs import GRAPH, chain, closure, random_edges

TASKS = nesy.parse(
    """sort Task = {dig, pipe, wall, "roof top"}
    rel needs(Task, Task) = {(pipe, dig), (wall, dig), ("roof top", pipe), ("roof top", wall)}
    pred done(Task)
    def ready(t: Task) = done(t) and forall u in Task where needs(t, u): ready(u)
    def after(t: Task, u: Task) = needs(t, u) or exists v in Task: needs(t, v) and after(v, u)
    def idle(t: Task) = not done(t)
    axiom all: forall t, u in Task where after(t, u): ready(t)"""
)
DONE = torch.tensor([0.9, 0.8, 0.5, 1])
WHY_READY = """\
ready("roof top")  0.45
├ needs("roof top", pipe)
├ needs("roof top", wall)
├ done("roof top")
├ ready(pipe)  0.72
│ ├ needs(pipe, dig)
│ ├ done(pipe)  0.8
│ └ ready(dig)  0.9
│   ├ not (exists u in Task where needs(dig, u): true)
│   └ done(dig)  0.9
└ ready(wall)  0.45
  ├ needs(wall, dig)
  ├ done(wall)  0.5
  └ ready(dig)  0.9  (as above)"""


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_a_forall_rests_on_all_its_tuples(semantics):
    assert repr(TASKS.compile(semantics)(done=DONE).why("ready", "roof top")) == WHY_READY


@pytest.mark.parametrize("semantics", ["godel", "probability"])
def test_why_a_crisp_def_holds_or_does_not(semantics):
    result = TASKS.compile(semantics)(done=DONE)
    assert repr(result.why("after", "pipe", "dig")) == "after(pipe, dig)\n└ needs(pipe, dig)"
    assert repr(result.why("after", "dig", 1)) == "after(dig, pipe) has no derivation"


@pytest.mark.parametrize("shape", ["left", "right", "doubling"])
def test_the_facts_of_a_derivation_multiply_to_its_truth(shape):
    links = torch.rand(12, 12) ** 4
    result = closure("forall x, y in N: path(x, y)", "open", shape).compile()(open=links)
    for x, y in torch.randint(12, (4, 2)).tolist():
        steps, truth = [result.why("path", x, y)], 1.0
        for step in steps:
            steps += step.premises
            if not step.premises:
                assert step.truth == links[tuple(map(int, step.formula[5:-1].split(", ")))]
                truth *= step.truth
        assert steps[0].truth == pytest.approx(truth) == result.query("path")[x, y].item()


def test_a_deep_derivation_in_a_large_graph_prints_only_its_top():
    result = closure("forall y in N where path(0, y): p(y)").compile()(
        edge=nesy.tuples(chain(6000)), p=torch.rand(6000)
    )
    lines = repr(result.why("path", 3000, 5999)).splitlines()
    assert lines[:2] == ["path(3000, 5999)", "├ edge(5998, 5999)"] and len(lines) == 101


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("idle", "dig"), "`idle` is no recursive def. Those are `ready`"),
        (("redy", "dig"), "Did you mean `ready`"),
        (("ready", "wal"), "Task has no member `wal`. Did you mean `wall`"),
        (("ready", 4), "4 is no member of Task: Task runs from 0 to 3"),
        (("ready",), r"takes members of \(Task\), but is given 0"),
    ],
)
def test_wrong_questions(question, message):
    with pytest.raises(nesy.GroundingError, match=message):
        TASKS.compile()(done=DONE).why(*question)


def test_probability_has_no_best_derivation():
    with pytest.raises(nesy.NesyError, match='compile with "product"'):
        TASKS.compile("probability")(done=DONE).why("ready", "dig")


def test_a_pickled_result_reports_and_explains():
    result = TASKS.compile()(done=DONE.clone().requires_grad_())
    report, copy = result.report().to_json(), pickle.loads(pickle.dumps(result))
    assert copy.report().to_json() == report
    assert torch.equal(copy.query("ready"), result.query("ready"))
    assert repr(copy.why("ready", "roof top")) == WHY_READY


def test_a_query_has_its_gradient_after_one_that_had_none():
    done = DONE.clone().requires_grad_()
    result = TASKS.compile(only=[])(done=done)
    with torch.no_grad():
        result.query("ready")
    assert torch.autograd.grad(result.query("ready")[1], done)[0].tolist() == pytest.approx([0.8, 0.9, 0, 0])


def test_threads_with_different_graphs_share_a_theory():
    theory = closure("forall x, y in N where path(x, y): p(x)").compile()

    def pairs(nodes):
        return theory(edge=nesy.tuples(chain(nodes)), p=torch.rand(30)).admitted["a"]

    sizes = [10, 20, 30] * 10
    assert list(ThreadPoolExecutor(4).map(pairs, sizes)) == [n * (n - 1) // 2 for n in sizes]


def test_the_plan_shows_what_is_listed_once_and_what_each_round_joins():
    theory = closure("forall y in N: path(0, y)", "road", "right").compile()
    plan = theory.explain(N=10**5, edge=nesy.tuples(chain(9)), open=torch.mul)
    assert "best derivations, as a list of tuples" in plan
    assert "is open(x, y) where asked 1(x) and edge(x, y)" in plan
    assert "path(x, y) from path(x, z) and given2(y, z)" in plan


def test_a_fault_in_a_body_names_the_def_or_spoils_its_axioms():
    kb = nesy.parse(
        GRAPH
        + "def lit(y: N) = p(y) or lit(y - 1)\naxiom a: forall y in N: lit(y)  axiom b: forall y in N: p(y)"
    )
    with pytest.raises(nesy.GroundingError, match=r"`y - 1` is -1 in the def `lit` at <text>:2:5, at y = 0"):
        kb.compile()(p=torch.rand(3))
    truth = kb.compile(validate=False)(p=torch.rand(3)).truth
    assert truth["a"].isnan() and not truth["b"].isnan()


def test_a_semantics_must_declare_the_laws_of_a_t_norm():
    class Own(nesy.Semantics):
        def conjunction(self, a, b):
            return a * b

    with pytest.raises(nesy.NesyError, match=r"`ready` at <text>:4:9 .* `Own` .* `laws = nesy.T_NORM_LAWS`"):
        TASKS.compile(Own())(done=DONE)
    assert TASKS.compile(Own()).query("after").sum() == 5
    Own.laws = nesy.T_NORM_LAWS
    assert TASKS.compile(Own())(done=DONE).loss == pytest.approx(TASKS.compile()(done=DONE).loss)


def test_too_many_tuples_are_refused_and_each_remedy_works(monkeypatch):
    monkeypatch.setattr("nesy.runtime.searching.TUPLES_SHARE", 1 << 13)  # 16,384 tuples
    given = {"N": 150, "edge": nesy.tuples(random_edges(150, 6)), "open": lambda x, y: torch.rand(len(x))}
    every = closure("forall x, y in N: path(x, y)", "road")
    with pytest.raises(nesy.TooLargeError, match=r"`path` at <text>:3:13 derives more than 16,384 tuples"):
        every.compile()(**given)
    every.compile(memory=1 << 30)(**given)
    closure("forall y in N: path(0, y)", "road").compile()(**given)
    with pytest.raises(nesy.TooLargeError, match="without a guard"):
        closure("forall y in N: path(0, y)", "open").compile()(N=200, open=torch.rand(200, 200))
    closure("forall y in N: path(0, y)", "road").compile()(**given | {"N": 200})


@pytest.mark.parametrize("semantics", ["product", "probability"])
def test_a_body_that_only_compares_a_learned_tensor_is_warned_of(semantics):
    kb = nesy.parse(
        f"""{GRAPH} def lit(y: N) = p(y) or exists z in N where open(z, y) > 0.5: lit(z)
        axiom a: forall y in N: lit(y)"""
    )
    with pytest.warns(nesy.NoGradientWarning, match="`open` only through"):
        kb.compile(semantics)(p=torch.rand(3), open=torch.rand(3, 3, requires_grad=True))
