"""Many axioms of one shape, and long runs: planned as one, and to their author as if they were not."""

import copy
import io
import pickle
from random import Random

import pytest
import torch

import nesy
from nesy.planner import Costs, Rule
from tests.properties import semantics_zoo as zoo

CLASSES = 12
HEAD = f"""
    sort X  sort C = {{{", ".join(f"c{at}" for at in range(CLASSES))}}}  sort R = 0..3
    param heavy = 2.5
    pred kind(X, C)  pred link(X, R, X)  {"  ".join(f"pred p{at}(X)  pred a{at}" for at in range(CLASSES))}
    rel edge(X, R, X)  rel known(X, C)  func label(X): C  func age(X): Real
"""
SHAPES = {
    "subclass": "forall $x in X: kind($x, c#) -> kind($x, c#)",
    "preds": "forall $x in X: ~p#($x) and ~p#($x) -> ~p#($x)",
    "propositions": "~a# or ~a# or ~a# [or ~a#] [or ~a#]",
    "clauses": "forall $x in X: ~kind($x, c#) or ~kind($x, c#) [or ~p#($x)] [or ~kind($x, c#)]",
    "guards": "forall $x in X where label($x) != c# and known($x, c#): kind($x, c#) <-> ~kind($x, c#)",
    "numbers": "forall $x in X where age($x) > 0.#: soft(age($x) * 1.# < 0.#, 0.1) or kind($x, c#)",
    "witness": "exists $x in X: ~kind($x, c#) and ~kind($x, c#)",
    "join": "forall $x, other in X where edge($x, %, other): kind($x, c#) -> kind(other, c#)",
    "roles": "forall $x in X: kind($x, c#) -> exists other in X: link($x, %, other) and p#(other)",
    "crisp": "forall $x in X: known($x, c#) -> label($x) == c#",
}


def formula(shape, random):
    start, *optional = shape.split(" [")
    text = " ".join([start, *(part[:-1] for part in optional if random.randrange(2))])
    choices = {"#": range(CLASSES), "%": range(4), "~": ("", "not ")}
    filled = "".join(str(random.choice(choices[c])) if c in choices else c for c in text)
    return filled.replace("$x", random.choice("xyz"))


def knowledge(shapes=SHAPES, count=40, as_one=False):
    random, shapes = Random(0), list(shapes)
    formulas = [formula(SHAPES[shapes[at % len(shapes)]], random) for at in range(count)]
    if as_one:
        return nesy.parse(HEAD + "axiom all: " + " and ".join(f"({each})" for each in formulas))
    weights = ("", " [weight = heavy]", " [weight = 0.5]")
    return nesy.parse(HEAD + "\n".join(f"axiom n{at}{weights[at % 3]}: {f}" for at, f in enumerate(formulas)))


def data(size=5):
    torch.manual_seed(size)
    shapes = {"kind": (size, CLASSES), "link": (size, 4, size)}
    shapes |= {f"p{at}": (size,) for at in range(CLASSES)} | {f"a{at}": () for at in range(CLASSES)}
    return {
        name: (torch.rand(shape, dtype=torch.float64) * 0.9 + 0.05).requires_grad_()
        for name, shape in shapes.items()
    } | {
        "edge": nesy.tuples((torch.rand(size, 4, size) < 0.4).nonzero()),
        "known": torch.rand(size, CLASSES) < 0.7,
        "label": torch.randint(CLASSES, (size,)),
        "age": torch.arange(size) / 10,  # in float32, these meet the thresholds
    }


def apart(theory):
    other = copy.deepcopy(theory)
    other.costs = Costs(many=10**9)
    return other


def gradients(value, given):
    leaves = [tensor for tensor in given.values() if getattr(tensor, "requires_grad", False)]
    return torch.autograd.grad(value, leaves, retain_graph=True, materialize_grads=True)


def code(theory, **given):
    return {line for plan in theory.explain(**given).axioms.values() for line in plan.code}


@pytest.mark.parametrize("semantics", [each for each, _ in (*zoo.BUILT_IN, *zoo.SUBCLASSES[:2])], ids=repr)
def test_results_and_reports_are_those_of_the_axioms_one_by_one(semantics):
    theory, given = knowledge().compile(semantics), data()
    found, wanted = theory(**given, heavy=3), apart(theory)(**given, heavy=3)
    assert Rule.BATCH in found.rules - wanted.rules
    for read in (lambda r: r.loss, lambda r: r.truth["n0"], lambda r: r.value["n6"]):
        torch.testing.assert_close(gradients(read(found), given), gradients(read(wanted), given))
    torch.testing.assert_close(dict(found.value), wanted.value)
    assert found.admitted == wanted.admitted and list(found.truth) == list(theory.axioms)
    for ours, theirs in zip(*(r.report(worst=30).axioms.values() for r in (found, wanted)), strict=True):
        assert ours.classically_true == theirs.classically_true
        ours, theirs = ({str(v.members): v.truth for v in each.worst} for each in (ours, theirs))
        assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("as_one", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_code_does_not_grow_with_the_axioms(shape, as_one):
    assert len(code(knowledge([shape], 60, as_one).compile(), **data())) < 50


def test_an_error_names_the_first_axiom_that_meets_it_and_its_tuple():
    theory, given = knowledge(["subclass", "guards"]).compile(), data()
    given["kind"].data[3, 9] = torch.nan
    messages = []
    for each in (theory, apart(theory)):
        with pytest.raises(nesy.GroundingError, match=r"at \(3, c9\).*axiom `n\d+`, at \w = 3") as caught:
            each(**given)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_without_validation_only_the_axioms_that_read_a_nan_are_nan():
    theory, given = knowledge(["subclass", "clauses"]).compile(validate=False), data()
    given["kind"].data[3, 9] = torch.nan
    spoiled = {name for name, truth in theory(**given).truth.items() if truth.isnan()}
    assert spoiled == {name for name, axiom in theory.kb.declarations.axioms.items() if "c9" in axiom.text}


def test_a_callable_gets_the_rows_that_the_axioms_need_once():
    theory, given, rows = knowledge(["guards"], 12).compile(), data(), []

    def kind(x, c):
        rows.append(sorted(zip(x.tolist(), c.tolist(), strict=True)))
        return given["kind"][x, c]

    losses = [each(**given | {"kind": kind}).loss for each in (theory, apart(theory))]
    assert len(rows) == 2 and rows[0] == rows[1] and len(rows[0]) < 5 * CLASSES
    torch.testing.assert_close(*losses)


def test_a_result_is_pickled_and_a_theory_exported():
    theory, given = knowledge().compile(), data()
    result, module = theory(**given), {}
    assert repr(pickle.load(io.BytesIO(pickle.dumps(result))).report()) == repr(result.report())
    exec(theory.to_python(), module)
    torch.testing.assert_close(dict(module["theory"](**given).truth), dict(result.truth))


def test_a_plan_is_printed_once_for_its_axioms():
    text = repr(knowledge(["subclass"]).compile().explain())
    assert text.count("\naxiom ") == 1 and "n1, n2, n3, n4, n5 and 34 more" in text


def test_a_plan_from_inference_mode_trains_later():
    theory, given = knowledge().compile(), data()
    with torch.inference_mode():
        theory(**given)
    assert all(gradient.any() for gradient in gradients(theory(**given).loss, given)[:2])


def test_a_weight_is_checked_and_may_change():
    theory, given = knowledge(["subclass"]).compile(), data()
    for heavy in (0, 7):
        torch.testing.assert_close(
            theory(**given, heavy=heavy).loss, apart(theory)(**given, heavy=heavy).loss
        )
    with pytest.raises(nesy.GroundingError, match="weight of axiom `n1`"):
        theory(**given, heavy=-1)


def test_a_semantics_with_its_own_loss_gets_one_value_for_each_axiom():
    class Worst(nesy.Product):
        def loss(self, shortfalls, weights):
            return torch.stack([x * weight for x, weight in zip(shortfalls, weights, strict=True)]).max()

    theory, given = knowledge().compile(Worst()), data()
    torch.testing.assert_close(theory(**given).loss, apart(theory)(**given).loss)


def test_a_long_and_keeps_small_falsities_and_the_gradient_at_a_false_operand():
    kb = nesy.parse("sort C = 0..19  pred p(C)  axiom all: " + " and ".join(f"p({at})" for at in range(20)))
    theory = kb.compile()
    theory.costs = Costs(precise=0)
    assert theory(p=nesy.sigmoid(torch.full((20,), 30.0))).loss.item() == pytest.approx(
        1.8715e-12, rel=1e-3, abs=0
    )
    truths = torch.tensor([0.0] + [0.9] * 19, requires_grad=True)
    theory(p=truths).loss.backward()
    assert truths.grad.tolist() == pytest.approx([-(0.9**19)] + [0] * 19)


def test_large_work_is_batched_only_where_that_is_no_dearer():
    ordered = "forall x, y in X where age(x) < age(y) * 1.#: kind(x, c#) -> kind(y, c#)"
    axioms = (f"axiom n{at}: {ordered.replace('#', str(at))}" for at in range(CLASSES))
    theory = nesy.parse(HEAD + "\n".join(axioms)).compile()
    assert len(code(theory, X=20)) < len(code(apart(theory), X=20)) / 2
    assert theory.explain(X=5000).cost == apart(theory).explain(X=5000).cost


def test_the_operands_of_a_long_run_count_towards_the_memory_budget():
    clauses = " and ".join(f"(p(x, {at}) or not p(x, {at * 7 % 100}))" for at in range(100))
    theory = nesy.parse(f"sort X  sort C = 0..99  pred p(X, C)  axiom all: forall x in X: {clauses}").compile(
        memory=1 << 20
    )
    truths = torch.rand(4000, 100) / 10
    result = theory(p=truths)
    assert {Rule.BATCH, Rule.CHUNK} <= result.rules
    torch.testing.assert_close(result.loss, apart(theory)(p=truths).loss)


def test_sizes_that_vary_at_every_step_soon_need_no_new_plan(monkeypatch):
    theory = nesy.parse(
        "sort A  sort B  pred p(A)  pred q(B)  axiom a: forall x in A, y in B: p(x) -> q(y)"
    ).compile()
    random, plans = Random(0), []
    monkeypatch.setattr(
        nesy.runtime.batches,
        "Program",
        lambda plan, make=nesy.runtime.batches.Program: plans.append(plan) or make(plan),
    )
    for _ in range(400):
        p, q = (torch.rand(int(2 ** random.uniform(0, 11))) for _ in range(2))
        wanted = (p.square().mean() * (1 - q).square().mean()).sqrt()
        torch.testing.assert_close(theory(p=p, q=q).loss, wanted)
    assert len(plans) < 70


def test_many_preds_are_checked_together_as_each_would_be():
    theory, given = knowledge(["preds"]).compile(), data()
    for name, bad, problem in (("p7", 1.5, "is 1.5 at .2., but a truth"), ("p3", torch.nan, "is NaN at .2.")):
        with pytest.raises(nesy.GroundingError, match=f"`{name}` {problem}"):
            theory(**given | {name: given[name].detach().index_fill(0, torch.tensor(2), bad)})
    with pytest.raises(nesy.GroundingError, match="`p5` has the length 4"):
        theory(**given | {"p5": torch.rand(4)})
    wanted, result = repr(theory(**given).report()), theory(**given)
    given["p4"].data.mul_(0.5)  # as an optimiser would
    assert repr(result.report()) == wanted
    fixed = {name: x.detach() for name, x in given.items() if name.startswith("p")}
    result = theory(**fixed)
    fixed["p4"].data.mul_(0.5)
    with pytest.raises(nesy.GroundingError, match="`p4` was changed in place"):
        result.report()


def test_many_axioms_compile_into_one_graph():
    theory, given = knowledge(["subclass", "clauses", "guards", "witness"], 16).compile(), data()
    del given["edge"]
    step = torch.compile(lambda given: theory(**given).loss, fullgraph=True, backend="aot_eager")
    found, wanted = step(given), theory(**given).loss
    torch.testing.assert_close((found, gradients(found, given)), (wanted, gradients(wanted, given)))
    given["kind"].data[:] = torch.nan
    with pytest.raises(nesy.GroundingError, match="axiom `n0`"):
        step(given)


def test_a_wrong_cell_among_many_operands_is_named_by_its_member_of_an_open_sort():
    operands = " or ".join(f"p(x, {at}) or q({at}, x)" for at in range(12))
    kb = nesy.parse(f"""sort A  sort C = 0..11  pred p(A, C)  pred q(C, A)  pred r(A)
        axiom a: forall x, y in A: r(y) -> {operands}""")
    truths = torch.full((3, 12), 0.5).index_fill(0, torch.tensor(1), 2)
    with pytest.raises(nesy.GroundingError, match="x = 1"):
        kb.compile()(p=truths, q=truths.T, r=torch.ones(3))


@pytest.mark.parametrize("scale", [1, 1e-3, 1e-8, 1e-12, 1e-30])
def test_a_long_or_keeps_the_digits_of_small_truths(scale):
    operands = " or ".join(f"p({at})" for at in range(40))
    theory = nesy.parse(f"sort A = 0..39 pred p(A) axiom a: not ({operands})").compile()
    theory.costs = Costs(precise=0)
    truths = (scale * torch.linspace(0, 0.2, 40)).requires_grad_()

    def loss(truths):
        return theory(p=truths).loss

    def exact(truths):
        return -(-truths.double()).log1p().sum().expm1().float()

    torch.testing.assert_close(loss(truths), exact(truths), rtol=1e-6, atol=0)
    for derivative in (torch.autograd.functional.jacobian, torch.autograd.functional.hessian):
        torch.testing.assert_close(derivative(loss, truths), derivative(exact, truths))
