import pytest

from nesy.language.analysis import Analysis
from nesy.tools.formatter import format_source
from nesy.tools.lint import diagnostics
from tests.language.texts import source

BALANCED = "sort A  rel r(A, A)  pred p(A)  axiom both: forall x in A: p(x) <-> r(x, x)\n"


def warnings(text):
    found = diagnostics(Analysis(source(text)))
    assert all(each.severity == "warning" and each.remedy for each in found)
    return [each.message for each in found]


def test_unused_names_of_every_kind():
    text = "sort B  param k = 1  param _spare = 1  def d(y: Real) = true  axiom a: forall x, z in A: p(x)"
    unused = ["sort `B`", "param `k`", "def `d`", "parameter `y`", "variable `z`"]
    assert warnings(BALANCED + text) == [f"the {name} is never used" for name in unused]


def test_recursive_defs_can_be_queried_too():
    text = BALANCED + "def d = e  def e = d or count(x in A: true) > 0"
    assert warnings(text) == ["the variable `x` is never used"]


def test_a_def_that_can_be_queried_needs_no_use():
    assert warnings(BALANCED + "def asked(x: A) = exists y in A: r(x, y) and p(y)  def all = p(0)") == []


def test_the_same_formula_twice_does_not_make_a_variable_unused():
    text = "def d(x: A) = forall y in A: r(x, y)  axiom a: forall x, y in A: d(y) or d(x)"
    assert warnings(BALANCED + text) == []


@pytest.mark.parametrize(
    ("formula", "warned"),
    [
        ("forall x in A: exists y in A where r(x, y): p(y)", True),
        ("forall x in A where (exists z in A: r(z, x)): exists y in A where r(x, y): p(y)", True),
        ("forall x in A where (exists z in A: r(x, z)): exists y in A where r(x, y): p(y)", False),
        ("forall x in A: (exists z in A where r(x, z): true) -> exists y in A where r(x, y): p(y)", False),
        ("forall x in A where count(z in A: r(x, z)) > 0: exists y in A where r(x, y): p(y)", False),
        ("forall x in A where count(z in A: r(x, z)) >= 0: exists y in A where r(x, y): p(y)", True),
        ("count(x in A: exists y in A where r(x, y): p(y)) > 1", True),
        ("d(0)  def d(x: A) = p(x) or exists y in A where r(x, y): d(y)", False),
        ("forall x in A: not exists y in A where r(x, y): p(y)", False),
        ("exists y in A: p(y)", False),
        ("exists y in B where t(y): p(y)  sort B = 0..1  rel t(B) = {1}", False),
        ("forall x in B: exists y in B where t(x, y): p(y)  sort B = 0..1  rel t(B, B) = {(0, 1)}", True),
        ("forall x in B: exists y in B where t(x, y): p(y)  sort B = 0..0  rel t(B, B) = {(0, 0)}", False),
        ("forall x in A: exists a, b in Digit where a + b == x: p(a) and p(b)  sort Digit = 0..9", False),
    ],
)
def test_an_exists_that_its_guard_may_leave_empty(formula, warned):
    found = warnings(f"{BALANCED} axiom a: {formula}")
    assert ["guard admits no tuple" in each for each in found] == [True] * warned


@pytest.mark.parametrize(
    ("formula", "warned"),
    [
        ("q", True),
        ("not not q", True),
        ("q > 0.5 -> q", True),
        ("q -> q", False),
        ("q <-> true", False),
        ("count(_k = 1: q) >= 1", True),
        ("not 1 > count(_k = 1: q)", True),
        ("q and count(_k = 1: q) < 1", False),
        ("count(_k = 1: q) == 1", False),
        ("q and soft(sum(_k = 1: q) < 0.5, 1)", False),
        ("q and soft(if(q > 0.5, 1, 0) < 0.5, 1)", True),
        ("d  def d = q or d", True),
        ("q and not d  def d = e  def e = q or d", False),
    ],
)
def test_a_pred_that_nothing_pushes_down(formula, warned):
    assert ["pushes `q` down" in each for each in warnings(f"pred q  axiom a: {formula}")] == [True] * warned


@pytest.mark.parametrize(
    ("formula", "warned"),
    [
        ("e(0, 1) and forall x, y in A: e(x, y) -> e(y, x)", "e"),
        ("forall x, y, z in A: e(x, y) and e(y, z) -> e(x, z)", "e"),
        ("forall x, y in A where r(x, y): q(x) <-> q(y)", "q"),
        ("forall x in A: (q(x) <-> s(x)) and not e(x, x)", "qs"),
        ("forall x in A: (q(x) -> s(x)) and (s(x) -> exists y in A: q(y))", "qs"),
        ("forall x in A: q(x) and not (q(x) and not s(x))", "qs"),
        ("forall x in A: q(x) and (q(x) -> s(x))", "qs"),
        ("not s(0) and forall x in A: q(x) <-> s(x)", ""),
        ("not e(0, 0) and forall x, y in A: e(x, y) -> e(y, x)", ""),
        ("forall x in A: (q(x) or s(x)) and (q(x) -> not s(x))", ""),
        ("forall x in A: q(x) and (q(x) -> r(x, x))", ""),
        ("forall x in A: q(x) <-> exists y in A where r(x, y): q(y)", ""),
        ("forall x, y in A, c in C: kind(x, label(x)) and (kind(x, c) <-> kind(y, c))", ""),
        ("kind(0, 1) and forall x, y in A, c in C where r(x, y): kind(x, c) -> kind(y, c)", ["kind"]),
    ],
)
def test_an_axiom_that_holds_once_all_is_true_pushes_nothing_down(formula, warned):
    symbols = "rel r(A, A)  func label(A): C  pred q(A)  pred s(A)  pred e(A, A)  pred kind(A, C)"
    found = warnings(f"sort A  sort C  {symbols}  axiom a: {formula}")
    assert [each.split("`")[1] for each in found if "nothing pushes" in each] == list(warned)


@pytest.mark.parametrize(
    ("formula", "warned"),
    [
        ("forall x in A: q(x, label(x))", False),
        ("forall x in A: exists c in C: q(x, c)", False),
        ("forall x in A, c in C where label(x) == c: q(x, c)", False),
        ("forall c in C: exists x in A: q(x, c)", False),
        ("forall x in A: count(c in C: q(x, c)) >= 1", False),
        ("forall x in A, c in C: d(x, c)  def d(y: A, k: C) = q(y, k) or d(y + 1, k)", True),
        ("forall x in A: exists c in C: d(x, c)  def d(y: A, k: C) = q(y, k) or d(y + 1, k)", False),
        ("forall x in A: close(x / 2, 1)", False),
        ("forall x in A, c in C where has(x, c): q(x, c)", True),
        ("not exists x in A, c in C: not q(x, c)", True),
        ("(forall x in A, c in C: q(x, c)) and forall x in A: exists c in C: q(x, c)", True),
        ("forall x in A: exists y in A: knows(x, y)", True),
    ],
)
def test_what_a_softmax_or_a_comparison_would_ground_needs_no_push_down(formula, warned):
    symbols = "func label(A): C  rel has(A, C)  pred q(A, C)  pred knows(A, A)  pred close(Real, Real)"
    found = warnings(f"sort A  sort C  {symbols}  axiom a: {formula}")
    assert any("nothing pushes" in each for each in found) == warned


@pytest.mark.parametrize(
    ("formula", "warned"),
    [
        ("forall x in A: p(x) > 0.9", True),
        ("forall x, y in A where r(x, y): risk(x) >= risk(y)", True),
        ("forall x, y in A where r(x, y): soft(risk(x) >= risk(y), 0.1)", False),
        ("sum(x in A: p(x)) <= 3", True),
        ("d(0)  def d(x: A) = p(x) > 0.5 or d(x + 1)", True),
        ("count(x in A: r(x, x)) <= 3", False),
        ("forall x in A where risk(x) > 0: p(x)", False),
        ("forall x, y in A: r(x, y) -> r(y, x)", False),
    ],
)
def test_an_axiom_that_compares_what_should_learn(formula, warned):
    found = warnings(f"{BALANCED} func risk(A): Real  axiom a: {formula}")
    assert any("`a` trains nothing" in each for each in found) == warned


def test_a_comment_silences_its_statement_however_it_is_laid_out():
    formula = f"forall x in A: exists y in A where {' and '.join(['r(x, y)'] * 9)}: p(y)"
    text = f"{BALANCED}axiom a: {formula}  # nesy: ignore\nsort B"
    assert warnings(text) == warnings(format_source(source(text))) == ["the sort `B` is never used"]


def test_an_included_file_is_not_warned_about(tmp_path):
    (tmp_path / "other.kb").write_text("sort Unused")
    assert warnings(f'include "{tmp_path.as_posix()}/other.kb"') == []


@pytest.mark.parametrize(
    ("defs", "warned"),
    [
        ("def d(x: A) = exists y in A: d(y) and r(y, x)", "d"),
        ("def d(x: A) = p(x) or e(x)  def e(x: A) = d(x) and e(x)", "e"),
        ("def d(x: A) = e(x)  def e(x: A) = p(x) or exists y in A: d(y) and r(y, x)", ""),
        ("def d(x: A) = forall y in A where r(x, y): d(y)", ""),
        ("def d(x: A) = p(x) -> d(x)", ""),
    ],
)
def test_a_recursive_def_with_no_case_to_start_from(defs, warned):
    assert [message.split(":")[0] for message in warnings(BALANCED + defs)] == [
        f"`{name}` never holds" for name in warned
    ]
