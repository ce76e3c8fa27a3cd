import pytest

from nesy.errors import KBError
from nesy.knowledge import load, parse
from nesy.language import limits

HEAD = "sort A  pred p(A)  pred a  func f(A): A  func g(A): A\n"
NESTINGS = {
    "brackets": lambda n: "axiom t: " + "(" * n + "p(0)" + ")" * n,
    "not": lambda n: "axiom t: " + "not " * n + "p(0)",
    "bracketed not": lambda n: "axiom t: " + "not (" * n + "a" + ")" * n,
    "implication": lambda n: "axiom t: " + "a -> " * n + "a",
    "alternation": lambda n: (
        "axiom t: " + "".join(f"a {('and', 'or')[i % 2]} (" for i in range(n)) + "a" + ")" * n
    ),
    "quantifier": lambda n: "axiom t: " + "forall[p = 2] x in A, y in A where true: " * n + "p(x)",
    "function": lambda n: "axiom t: p(" + "f(" * n + "0" + ")" * (n + 1),
    "minus": lambda n: "axiom t: " + "-" * (n - 1) + "size(A) < 0",
    "definitions": lambda n: "def d0 = a " + " ".join(f"def d{i + 1} = not d{i}" for i in range(n)),
    "backwards": lambda n: " ".join(f"def d{i} = not d{i + 1}" for i in range(n)) + f" def d{n} = a",
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(nested):
    parse(HEAD + nested(200))
    for depth in (201, 3000):
        with pytest.raises(KBError, match="deeper than the limit of 200"):
            parse(HEAD + nested(depth))


def test_named_terms_count_as_nesting():
    binders = ", ".join(f"x{i + 1} = f(x{i})" for i in range(300))
    with pytest.raises(KBError, match="limit of 200 once definitions are expanded"):
        parse(f"{HEAD} axiom t: forall x0 in A, {binders}: p(x300)")


@pytest.mark.parametrize(("operand", "operator"), [("a", "and"), ("a", "or"), ("1", "+"), ("1", "*")])
def test_a_long_run_is_one_flat_node(operand, operator):
    kb = parse(f"{HEAD} def run = " + f" {operator} ".join([operand] * 6000))
    assert len(kb.declarations.definitions["run"].body.operands) == 6000


def test_definitions_that_explode_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_OF_STATEMENT", 2000)
    doubling = " ".join(f"def d{i + 1}(x: A) = d{i}(f(x)) and d{i}(g(x))" for i in range(60))
    with pytest.raises(KBError, match="definitions expand past the limit") as caught:
        parse(f"{HEAD} def d0(x: A) = p(x) {doubling}")
    assert len(caught.value.diagnostics) == 1


def test_the_number_of_bound_names():
    names = ", ".join(f"x{i}" for i in range(limits.NAMES_IN_SCOPE))
    parse(f"{HEAD} axiom t: forall {names} in A: a")
    with pytest.raises(KBError, match="more names are bound here than the limit"):
        parse(f"{HEAD} axiom t: forall {names} in A: exists y in A: a")


def test_the_size_of_a_range():
    assert len(parse("sort S = 1..1000000000").sorts["S"]) == limits.RANGE_SIZE
    with pytest.raises(KBError, match="more members than the limit"):
        parse("sort S = 0..1000000000")


def test_the_depth_of_includes(tmp_path):
    for depth in range(limits.INCLUDE_DEPTH + 1):
        (tmp_path / f"{depth}.kb").write_text(f'include "{depth + 1}.kb"')
    (tmp_path / f"{limits.INCLUDE_DEPTH + 1}.kb").write_text("sort Last")
    assert list(load(tmp_path / "1.kb").sorts) == ["Last"]
    with pytest.raises(KBError, match="nested deeper than the limit of 50"):
        load(tmp_path / "0.kb")


def test_the_size_of_a_file_and_of_a_text(tmp_path):
    with (tmp_path / "large.kb").open("wb") as file:
        file.truncate(limits.TEXT_SIZE + 1)
    with pytest.raises(KBError, match="limit of 32 MiB"):
        load(tmp_path / "large.kb")
    with pytest.raises(KBError, match="limit of 32 MiB"):
        parse(" " * (limits.TEXT_SIZE + 1))


def test_checking_stops_at_the_limit_of_errors():
    with pytest.raises(KBError) as caught:
        parse("pred p(Nothing)\n" * 500)
    assert len(caught.value.diagnostics) == limits.ERRORS
