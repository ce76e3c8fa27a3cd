"""Totals, learned counts, `soft`, `if` and `sample`."""

import pytest

from nesy.knowledge import parse
from nesy.logic import tree
from nesy.logic.printing import show
from nesy.logic.symbols import Numeric, type_name
from nesy.logic.tree import Cast, If, LearnedCount, Quantifier, Total, Var, substitute, type_of, walk
from tests.language.texts import assert_one_error

HEAD = """sort A  sort B  sort Digit = 0..9  sort Pet = {cat, bat}  sort Tool = {bat, saw}
param n = 2  param zero = 0  param half = 0.5  pred p(A)  pred q(A, A)  pred high(Real)  pred shows(Digit)
func cost(A): Real  func v(A): Vector  func pet(A): Pet  func digit(A): Digit  rel r(A)  pred uses(Tool)
def links(x: A) = count(y in A: q(x, y))  def below(k: Int) = forall y in A: y < k
"""
LEARNED = "count(x in A: p(x))"


def bodies(*texts):
    kb = parse(HEAD + "".join(f"def d{i}(a: A) = {text}\n" for i, text in enumerate(texts)))
    return [kb.declarations.definitions[f"d{i}"].body for i in range(len(texts))]


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("count(x, y in A, b in B where r(x): p(y) > 0.5)", "Int"),
        ("sum(x in A: digit(x))", "Int"),
        ("sum(x in A: cost(x) * p(x))", "Real"),
        ("sum(x in A: p(x))", "Real"),
        ("mean(d in Digit where d > n: d)", "Real"),
        ("if(r(a), 1, digit(a))", "Int"),
        ("if(r(a), a, 0)", "Int"),
        ("if(r(a), p(a), 0)", "Real"),
        ("if(r(a), a, a)", "A"),
        ("if(r(a), bat, pet(a))", "Pet"),
        ("if(r(a), if(true, bat, bat), saw)", "Tool"),
        ("if(exists x in A: r(x), v(a), -v(a))", "Vector"),
    ],
)
def test_the_type_of_a_term_and_its_text(text, type):
    (term,) = bodies(text)
    assert (type_name(type_of(term)), term.crisp, show(term)) == (type, True, text)


@pytest.mark.parametrize(
    ("text", "crisp"),
    [
        ("count(x in A: r(x)) <= 1", True),
        ("sum(x in A: p(x)) <= 1", True),
        ("if(r(a), bat, bat) == pet(a)", True),
        ("count(x in A where r(x): p(x) or r(x)) != mean(x in A: p(x))", False),
        ("count(x in A: soft(cost(x) > 0, half)) >= 1", False),
        ("count(x in A: count(y in A: q(x, y)) == 1) < n", False),
        ("soft(cost(a) != 1, cost(a))", False),
        ("high(mean(x in A: p(x)))", False),
        ("uses(if(r(a), bat, bat))", False),
        ("exists[p = 3, sample = n] x in A: p(x)", False),
    ],
)
def test_what_is_crisp_and_its_text(text, crisp):
    (formula,) = bodies(text)
    assert (formula.crisp, show(formula)) == (crisp, text)


@pytest.mark.parametrize(("operator", "mirrored"), [("<", ">"), (">=", "<="), ("==", "=="), ("!=", "!=")])
def test_a_learned_count_goes_to_the_left_however_it_is_written(operator, mirrored):
    plain, *others, named = bodies(
        f"count(y in A: q(a, y)) {operator} n",
        f"n {mirrored} (count(y in A: q(a, y)))",
        f"n {mirrored} links(a)",
        f"forall k = links(a): k {operator} n",
    )
    assert isinstance(plain, LearnedCount) and plain.operator == operator
    assert {*others, named.body} == {plain}


def test_a_learned_count_has_no_value_of_its_own():
    assert bodies("links(a)") == [None]


def test_a_total_takes_every_kind_of_binder():
    text = "axiom a: sum(  # pairs\n diag(x in A, b in B), c = cost(x): c * b) > count(k = 1: k > 0)"
    axiom = parse(HEAD + text).declarations.axioms["a"]
    assert show(axiom.formula.left) == "sum(x in A: cost(x) * x)"
    assert [sort.name for sort in axiom.diagonals[0]] == ["A", "B"]
    assert axiom.formula.right.variables == ()


@pytest.mark.parametrize(
    "text",
    [
        "forall y in A: links(y) <= y",
        "forall k = links(a), y in A: k <= y",
        "forall k = count(y in A: r(y)): forall y in A: k < y",
        "below(count(y in A: r(y)))",
    ],
)
def test_no_total_binds_a_variable_that_is_bound_around_it(text):
    for node in walk(*bodies(text)):
        inner = {variable for child in node.children for variable in child.binders}
        assert inner.isdisjoint(getattr(node, "variables", ()))


def test_substitution_does_not_capture():
    (formula,) = bodies("count(y in A: q(a, y)) <= a + sum(y in A: a * y)")
    (a,) = formula.free
    substituted = substitute(formula, {a: Var("y", a.sort)})
    assert show(substituted) == "count(y' in A: q(y, y')) <= y + sum(y'' in A: y * y'')"


def test_an_if_is_cast_as_a_whole_so_the_branch_not_taken_may_leave_the_sort():
    ((cast,),) = (atom.arguments for atom in bodies("shows(if(a < 10, a, 10))"))
    assert isinstance(cast, Cast) and isinstance(cast.term, If) and cast.term.type is Numeric.INT


def test_a_quantifier_is_one_node_with_or_without_its_last_field():
    fields = ("forall", (), tree.TRUE, tree.TRUE, None, None)
    assert Quantifier(*fields) is Quantifier(*fields, None)


def test_the_built_ins_are_no_keywords():
    text = """sort A  sort mean = {if, soft}  func count(A, A): Int  pred sum(Int)  pred soft(mean)  rel if(A)
        axiom count: forall x, mean in A where if(x): sum(count(x, mean)) and soft(soft)
        axiom mean: mean(sum in A: sum) > 0"""
    first, second = (axiom.formula for axiom in parse(text).declarations.axioms.values())
    assert show(first) == "forall x, mean in A where if(x): sum(count(x, mean)) and soft(soft)"
    assert isinstance(second.left, Total)


# A faulty formula, words of its error, and the formula mended as the remedy says.
ERRORS = [
    (f"§{LEARNED} + 1 <= 3", "learned count|stand alone|`k`", f"{LEARNED} <= 3 - 1"),
    (f"abs(§{LEARNED}) <= 3", "learned count|soft(sum(", "soft(abs(sum(x in A: p(x))) <= 3, 1)"),
    ("2 * §links(0) <= 3", "`links(0)` is a learned count|sum(", "soft(2 * sum(y in A: q(0, y)) <= 3, 1)"),
    (f"shows(§{LEARNED})", "learned count", f"forall d in Digit: {LEARNED} == d -> shows(d)"),
    (f"below(§{LEARNED})", "learned count", f"forall y in A: y < {LEARNED}"),
    ("sum(x in A: §links(x)) < 1", "learned count", "soft(sum(x, y in A: q(x, y)) < 1, 1)"),
    (f"if(true, §{LEARNED}, 0) < 1", "learned count", f"true -> {LEARNED} < 1"),
    (
        f"{LEARNED} <= §links(0)",
        "two learned counts|sum(",
        "soft(sum(x in A: p(x)) <= sum(y in A: q(0, y)), 1)",
    ),
    (f"soft(§{LEARNED} <= 1, 1)", "learned count|Leave `soft` out|sum(", f"{LEARNED} <= 1"),
    (f"{LEARNED} §== cat", "cannot compare", f"{LEARNED} == 1"),
    (f"§{LEARNED}", "a formula is expected|Compare it", f"{LEARNED} > 0"),
    ("count(x in A: §cost(x)) > 0", "a formula is expected|Compare it", "count(x in A: cost(x) > 0) > 0"),
    ("sum(x in A: §r(x)) > 0", "a term is expected|if(formula, 1, 0)", "sum(x in A: if(r(x), 1, 0)) > 0"),
    ("sum(x in A: §not p(x)) > 0", "only a pred atom is a number|count(", "count(x in A: not p(x)) > 0"),
    ("sum(x in A: §v(x)) > 0", "`sum` takes numbers|Vector|`dist`", "sum(x in A: dist(v(x), v(0))) > 0"),
    ("mean(x in A: §pet(x)) > 0", "`mean` takes numbers|func to numbers", "mean(x in A: cost(x)) > 0"),
    ("§sum(1, 2) > 0", "takes binders|sum(x in Sort where guard: term)", "sum(x in A where true: 1) > 0"),
    ("count(x in A §| r(x)) > 0", "expected `where`|Write a total as", "count(x in A: r(x)) > 0"),
    ("count(x in A, §r(x)) > 0", "a binder is expected|Write a total as", "count(x in A: r(x)) > 0"),
    ("count(§x: r(x)) > 0", "needs a sort|x in Sort", "count(x in A: r(x)) > 0"),
    ("count(x in A§) > 0", "expected `where`, `:` or `,`|Write a total as", "count(x in A: true) > 0"),
    ("sum(cost(x) §for x in A) > 0", "binders come first|sum(x in Image", "sum(x in A: cost(x)) > 0"),
    ("count(x in A where r(x)§) > 0", "expected `:`|Add `: true`", "count(x in A where r(x): true) > 0"),
    ("max(x §in A: cost(x)) < 1", "`max` takes numbers|`forall`", "forall x in A: cost(x) < 1"),
    ("avg(x §in A: cost(x)) > 0", "only binds|`mean`", "mean(x in A: cost(x)) > 0"),
    ("count(x in A: r(x)) > §x", "unknown name `x`", "forall x in A: count(x in A: r(x)) > x"),
    ("§sum(x in A: 1) > 0  pred sum", "is a pred|hides|another name", "sum(x in A: 1) > 0  pred total"),
    ("exists§! x in A: p(x)", "count(x in Sort: formula) == 1", f"{LEARNED} == 1"),
    (
        "count(x in A where §p(x): r(x)) > 0",
        "must be crisp|> 0.5",
        "count(x in A where p(x) > 0.5: r(x)) > 0",
    ),
    (
        "forall x in A where §links(x) > 1: p(x)",
        "learned count|premise",
        "forall x in A: links(x) > 1 -> p(x)",
    ),
    ("forall x in A where §soft(x > 1, 1): p(x)", "Leave `soft` out", "forall x in A where x > 1: p(x)"),
    ("if(§p(0), 1, 2) > 0", "condition of an `if` must be crisp|> 0.5", "if(p(0) > 0.5, 1, 2) > 0"),
    ("§if(r(0), 1) > 0", "takes 3 arguments|if(condition, a, b)", "if(r(0), 1, 0) > 0"),
    ("§if(r(0), cat, 1) == 1", "`cat` is a Pet, and `1` is an Int", "if(r(0), 0, 1) == 1"),
    ("§if(r(0), v(0), 1) == 1", "branches differ|one type", "dist(if(r(0), v(0), v(1)), v(0)) == 1"),
    ("forall a in A, b in B: §if(r(a), a, b) > 0", "branches differ", "forall a, b in A: if(r(a), a, b) > 0"),
    ("if(r(0), §not p(0), 0) > 0", "a term is expected|(condition -> a)", "r(0) -> not p(0)"),
    (
        "§if(r(0), p(0), p(1))",
        "a formula is expected|(condition -> a)",
        "(r(0) -> p(0)) and (not r(0) -> p(1))",
    ),
    ("(1 §if r(0) else 2) > 0", "if(condition, a, b)", "if(r(0), 1, 2) > 0"),
    ("§If(r(0), 1, 2) > 0", "Did you mean `if`?", "if(r(0), 1, 2) > 0"),
    ("§high(if(r(0), p(0), 0))", "only inside a comparison|soft(", "soft(if(r(0), p(0), 0) >= 0.5, 0.1)"),
    ("§soft(cost(0) < 1)", "takes 2 arguments|soft(a <= b, width)", "soft(cost(0) < 1, 1)"),
    ("soft(§n < 1 or n > 2, 1)", "one comparison|`or`", "soft(n < 1, 1) or soft(n > 2, 1)"),
    ("soft(§cost(0), 1)", "one comparison", "soft(cost(0) <= 0, 1)"),
    ("soft(§pet(0) == cat, 1)", "compares numbers|Leave `soft` out", "pet(0) == cat"),
    ("soft(n < 1, §v(0))", "takes numbers|`dist`", "soft(n < 1, dist(v(0), v(1)))"),
    ("soft(n < 1, §-0.5)", "cannot be -0.5|above 0", "soft(n < 1, 0.5)"),
    ("soft(n < 1, §zero)", "cannot be 0|above 0", "soft(n < 1, half)"),
    ("forall[sample = §0] x in A: p(x)", "at least 1", "forall[sample = 1] x in A: p(x)"),
    ("forall[sample = §2.0] x in A: p(x)", "whole number", "forall[sample = 2] x in A: p(x)"),
    ("forall[§samples = 2] x in A: p(x)", "Did you mean `sample`?", "forall[sample = 2] x in A: p(x)"),
    ("exists[§sample = 2] x in A: p(x) > 0", "crisp|Remove it", "exists x in A: p(x) > 0"),
]


@pytest.mark.parametrize(("marked", "words", "mended"), ERRORS)
def test_a_fault_gives_one_error_whose_remedy_mends_it(marked, words, mended):
    assert_one_error(HEAD, f"axiom a: {marked}", words)
    assert parse(f"{HEAD} axiom a: {mended}").axioms == ("a",)
