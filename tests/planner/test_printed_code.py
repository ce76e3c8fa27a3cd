import runpy

import pytest
import torch

import nesy
from nesy.codegen import program

TRANSITIVE = "sort A pred e(A, A) axiom chain: forall x, y, z in A: e(x, y) and e(y, z) -> e(x, z)"
PLAN = """\
semantics      Product(p_forall=2, p_exists=2, p_sat=2)
sizes          A = 250 (planned for up to 256)
assumed        preds given as truths, not logits

axiom chain
  formula      forall x, y, z in A: e(x, y) and e(y, z) -> e(x, z)
  normal form  forall x, y, z in A: not e(x, y) or not e(y, z) or e(x, z)
  plan         contract    sum out x, y, z, two factors at a time
                 contract  [x, y] × [y, z] → [x, z], a matrix product  (65,536 cells)
                 contract  [x, z] × [x, z] → []  (65,536 cells)
  cost         naive 15,625,000 cells; planned 65,536 at most in a step, and 16,777,216
                   multiplications in matrix products
  pytorch      forall = semantics.forall()
               order = contraction("xy,yz,xz->", ((0, 1), (0, 1)))
               n_A = sizes["A"]
               e = in_type(tables["e"], dtype)
               not_e = 1 - e
               chain = forall.last_mean_of_product(order, n_A * n_A * n_A, e, e, not_e)  # 1 − truth
"""


def test_the_plan_of_transitivity_prints_as_expected():
    assert f"{nesy.parse(TRANSITIVE).compile().explain(A=250)}\n" == PLAN


@pytest.fixture
def sources_run(monkeypatch):
    """The source of each function that a call runs, as it is handed to Python."""
    sources = []

    def recording(source, *arguments):
        sources.append(source)
        return compile(source, *arguments)

    monkeypatch.setattr(program, "compile", recording, raising=False)
    return sources


@pytest.mark.parametrize("size", [3, 17, 20, 21, 65, 91, 250])
@pytest.mark.parametrize("link", ["tensor", "callable"])
def test_explain_prints_what_a_call_of_those_sizes_runs(size, link, sources_run):
    """The sizes lie on both sides of where a plan changes."""
    kb = nesy.parse(f"""{TRANSITIVE}  rel r(A, A)  pred link(A, A)  param w = 2
        axiom near: forall t, u in A where abs(t - u) <= w: link(t, u) <-> e(u, t)
        axiom listed: forall x, y in A where r(x, y): link(x, y)""")
    given = {"e": torch.rand(size, size), "r": nesy.tuples([[0, 1]]), "w": 3}
    given["link"] = given["e"] if link == "tensor" else lambda x, y: (x - y).sigmoid()
    printed = [line for plan in kb.compile().explain(**given).axioms.values() for line in plan.code]
    kb.compile()(**given)
    assert [line[4:] for line in sources_run[-1].splitlines()[1:-1]] == printed


ODD_NAMES = """
sort torch = {"a\\"\\"\\"b", "__import__('os')", "{0}", "x\\\\"}
sort len
param dtype = 0.2
func ﬁle(len): torch
pred lambda(len, torch)
pred pick(len)
pred किताब(len)
axiom class: forall None in len where pick(None) > dtype: lambda(None, ﬁle(None)) or किताब(None)
axiom return: forall sizes in len: lambda(sizes, "{0}") -> pick(sizes)
axiom run: exists tables in len: lambda(tables, "__import__('os')")
"""


@pytest.mark.parametrize("semantics", ["product", "log"])
def test_names_that_mean_something_in_python_stay_names(semantics, tmp_path):
    kb = nesy.parse(ODD_NAMES)
    theory, logits = kb.compile(semantics), torch.randn(5, 4, requires_grad=True)
    groundings = dict(
        zip(kb.symbols, [[0, 1, 2, 3, 0], nesy.softmax(logits), *torch.rand(2, 5)], strict=True)
    )
    (tmp_path / "odd.py").write_text(theory.to_python(), encoding="utf-8")
    exported = runpy.run_path(str(tmp_path / "odd.py"))["theory"]
    losses = theory(**groundings).loss, exported(**groundings).loss
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


def test_an_exported_module_runs_its_own_code(tmp_path):
    text = nesy.parse(TRANSITIVE).compile().to_python()
    (tmp_path / "changed.py").write_text(
        text.replace("return [chain]", "return [chain / 2]"), encoding="utf-8"
    )
    truths = torch.full((3, 3), 0.5)
    assert runpy.run_path(str(tmp_path / "changed.py"))["theory"](e=truths).loss.item() == pytest.approx(
        0.125 / 2
    )
