import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lark import Lark

from nesy.knowledge import parse, quote
from nesy.language.parser import GRAMMAR
from nesy.logic import tree
from nesy.logic.printing import show
from nesy.logic.symbols import Numeric
from nesy.logic.tree import Cast, Constant, Quantifier, Truth, Twin, Var, type_of, walk

HEAD = """
sort A  sort B  sort Digit = 0..9  sort Teen = 13..19  sort Pet = {cat, bat}  sort Tool = {bat, "in"}
param n = 2  param r = 2.0
pred a  pred b  pred c  pred p(A)  pred q(A, A)  pred shows(Digit)  pred uses(Pet, Tool)  pred on(B)
func f(A): A  func v(A): Vector  func pet(A): Pet  rel s(A)
def some(x: A) = exists y in A: q(x, y)
def digit(d: Digit) = shows(d)
def at(x: A, k: Int) = x == k
"""


def formulas(*texts):
    kb = parse(HEAD + "".join(f"axiom a{i}: {text}\n" for i, text in enumerate(texts)))
    return [axiom.formula for axiom in kb.declarations.axioms.values()]


def test_the_grammar_has_no_conflicts():
    assert Lark(GRAMMAR.read_text(encoding="utf-8"), parser="lalr", strict=True).rules


def test_every_conformance_text_loads_and_its_own_text_is_a_fixed_point():
    for line in (Path(__file__).parents[1] / "conformance.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        kb = parse(case["kb"])
        assert set(kb.axioms) == set(case["runs"][0]["value"])
        assert parse(kb.text).text == kb.text


@pytest.mark.parametrize(
    ("text", "explicit"),
    [
        ("a <-> b -> c", "a <-> (b -> c)"),
        ("a -> b -> c", "a -> (b -> c)"),
        ("a or b -> c", "(a or b) -> c"),
        ("not a and b or c", "((not a) and b) or c"),
        ("not n == 2", "not (n == 2)"),
        ("1 + 2 * -n % 3 > 0", "(1 + (2 * (-n) % 3)) > 0"),
        ("a and forall x in A: p(x) or b <-> c", "a and (forall x in A: ((p(x) or b) <-> c))"),
        ("not exists x in A: p(x) -> a", "not (exists x in A: (p(x) -> a))"),
        ("forall x in A where exists y in A: s(y): p(x)", "forall x in A where (exists y in A: s(y)): p(x)"),
        ("∀x∈A: ¬p(x)∧a∨b→c↔x≠1", "forall x in A: not p(x) and a or b -> c <-> x != 1"),
        ("n ≤ 1 ∨ n ≥ 1 ∨ ∃ x ∈ A: p(x)", "n <= 1 or n >= 1 or exists x in A: p(x)"),
        ("n<-1", "n < (-1)"),
        ("r > 1_000. + .5e1", "r > 1000.0 + 5.0"),
        ("forall x in A, y = f(x): q(x, y)", "forall x in A: q(x, f(x))"),
        ("forall x, y in A: q(x, y)", "forall x in A, y in A: q(x, y)"),
        ("forall diag(x in A, y in A): q(x, y)", "forall x in A: q(x, x)"),
        ("forall z in A: some(f(z))", "forall z in A: exists y in A: q(f(z), y)"),
        ("forall x in A, d in Digit: at(x, 3)", "forall x in A, d in Digit: x == 3"),
        ("uses(bat, bat)", 'uses("bat", "bat")'),
        ("a()", "a"),
    ],
)
def test_a_formula_means_its_explicit_form(text, explicit):
    first, second = formulas(text, explicit)
    assert first is second


def test_a_definition_cannot_capture_or_shadow_a_variable():
    captured, shadowed = formulas("forall y in A: some(y)", "forall x, y in A: some(x)")
    inner = captured.body
    assert inner.body.arguments == (*captured.variables, *inner.variables)
    assert [inner.variables[0].name, shadowed.body.variables[0].name] == ["y'", "y'"]


def test_a_named_term_keeps_its_variable_when_that_is_bound_again():
    (formula,) = formulas("forall x in A, y = f(x): exists x in A: q(x, y)")
    inner, outer = formula.body.body.arguments
    assert (inner.name, outer.arguments[0].name) == ("x'", "x")


def test_integers_are_cast_to_the_sort_that_they_stand_for():
    atoms = formulas(
        "shows(3)", "digit(1 + 2)", "p(0)", "forall t in Teen: shows(t)", "forall d = 12: shows(d)"
    )
    literal, *others = (getattr(atom, "body", atom).arguments[0] for atom in atoms)
    assert literal is Constant(3, literal.type)
    assert literal.type.name == "Digit"
    assert [(type(term), term.sort.name) for term in others] == [
        (Cast, s) for s in ("Digit", "A", "Digit", "Digit")
    ]


def test_a_member_of_a_range_may_be_given_for_an_int():
    (formula,) = formulas("forall x in A, d in Digit: at(x, d)")
    assert formula.body is tree.Compare("==", *formula.variables)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("x + 1", Numeric.INT),
        ("n // 2", Numeric.INT),
        ("r // 2", Numeric.REAL),
        ("4 / 2", Numeric.REAL),
        ("max(x, 1, size(A))", Numeric.INT),
        ("abs(-r)", Numeric.REAL),
        ("dist(2 * v(x) - v(x) / n, -v(x) * r)", Numeric.REAL),
    ],
)
def test_the_type_of_a_term(term, expected):
    (formula,) = formulas(f"forall x in A: {term} > 0")
    assert type_of(formula.body.left) is expected


def test_the_expected_sort_decides_between_members_of_one_name():
    atom, compared = formulas("uses(bat, bat)", "forall x in A: bat == pet(x)")
    assert [(term.value, term.type.name) for term in atom.arguments] == [(1, "Pet"), (0, "Tool")]
    assert compared.body.left is atom.arguments[0]


def test_a_pred_inside_a_comparison_is_a_crisp_number():
    (formula,) = formulas("forall x in A where some_truth(x) > 0.5: p(x) def some_truth(x: A) = p(x)")
    assert formula.guard.crisp
    assert formula.guard.left is Truth(formula.body)


def test_diag_binds_one_axis_and_records_the_pair_also_through_a_definition():
    kb = parse(HEAD + "def paired = forall diag(x in A, y in B): p(x) -> on(y)  axiom t: paired")
    axiom, sorts = kb.declarations.axioms["t"], kb.declarations.sorts
    assert axiom.formula.variables == (Var("x", sorts["A"]),)
    assert axiom.formula.body.conclusion.arguments == (Twin(Var("x", sorts["A"]), sorts["B"]),)
    assert axiom.diagonals == ((sorts["A"], sorts["B"]),)


def test_options_weights_and_text():
    kb = parse(HEAD + "axiom t [weight = r]: exists[p = n, alpha = 3] x in A: # why\n  p(x)")
    axiom = kb.declarations.axioms["t"]
    assert isinstance(axiom.formula, Quantifier)
    assert (axiom.weight.name, axiom.formula.p.type, axiom.formula.alpha.value) == ("r", Numeric.INT, 3)
    assert axiom.text == "exists[p = n, alpha = 3] x in A: p(x)"


def test_a_declaration_hides_a_built_in_and_order_is_free():
    kb = parse("axiom size: forall x in A: size(x) > 0  func size(A): Real  sort A")
    assert kb.declarations.axioms["size"].formula.body.left.symbol is kb.symbols["size"]


def test_repeated_definitions_are_shared():
    chain = "".join(f"def d{i + 1}(x: A) = d{i}(x) <-> not d{i}(x)\n" for i in range(60))
    (formula,) = formulas(f"forall z in A: d60(z)  def d0(x: A) = p(x)  {chain}")
    assert len(list(walk(formula))) < 130


def test_tables_are_coded_by_position():
    kb = parse(HEAD + 'func g(Pet, Teen): Tool = {(bat, 13): "in",}  rel k(Pet) = {bat, bat}  rel e(A) = {}')
    assert [kb.symbols[name].table for name in "gkes"] == [{(1, 13): 1}, {(1,): True}, {}, None]
    assert [kb.sorts[name] for name in ("A", "Teen", "Tool")] == [None, range(13, 20), ("bat", "in")]


def test_names_are_normalised_as_python_normalises_keyword_arguments():
    kb = parse("param \u00b5 = 1  param cafe\u0301 = 2  param नमस्ते = 3")
    assert list(kb.params) == ["\u03bc", "café", "नमस्ते"]


def test_members_are_printed_as_they_are_written():
    text = 'odd("café noir") and odd("in")'
    (formula,) = formulas(f'{text}  sort Odd = {{"café noir", "in"}}  pred odd(Odd)')
    assert show(formula) == text


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.text(st.characters(), max_size=6) | st.sampled_from(["in", "ﬁ", "\ud83d\ude00"]), unique=True)
)
def test_any_member_name_survives_quoting(names):
    assert parse(f"sort S = {{{', '.join(map(quote, names))}}}").sorts["S"] == tuple(names)
