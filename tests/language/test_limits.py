import pickle

import pytest

from nesy.errors import KBError
from nesy.knowledge import load, parse
from nesy.language import limits
from nesy.logic.groups import groups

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
    "total": lambda n: "def t = " + "sum(x in A where true: " * n + "x" + ")" * n,
    "count": lambda n: "def t = " + "not " * (n % 2) + "count(x in A: " * (n // 2) + "a" + ") < 1" * (n // 2),
    "if": lambda n: "def t = " + "if(true, 0, " * (n - 1) + "-size(A)" + ")" * (n - 1),
    "totals in definitions": lambda n: (
        "def d0 = 1 " + " ".join(f"def d{i + 1} = mean(x{i} in A: d{i})" for i in range(n))
    ),
    "recursive body": lambda n: "def t(x: A) = " + "exists y in A: " * n + "t(x)",
    "groups": lambda n: "def d0 = a " + " ".join(f"def d{i + 1} = d{i + 1} or d{i}" for i in range(n)),
    "groups backwards": lambda n: (
        " ".join(f"def d{i} = d{i} or d{i + 1}" for i in range(n)) + f" def d{n} = a"
    ),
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


@pytest.mark.parametrize(
    ("first", "step"),
    [("p(x)", "{0}(f(x)) and {0}(g(x))"), ("x", "sum(y in A: if(true, {0}(f(x)), {0}(g(x))))")],
)
def test_definitions_that_explode_are_refused(monkeypatch, first, step):
    monkeypatch.setattr(limits, "EXPANSION_OF_STATEMENT", 2000)
    doubling = " ".join(f"def d{i + 1}(x: A) = " + step.format(f"d{i}") for i in range(60))
    with pytest.raises(KBError, match="definitions expand past the limit") as caught:
        parse(f"{HEAD} def d0(x: A) = {first} {doubling}")
    assert len(caught.value.diagnostics) == 1


def test_a_cycle_of_definitions_may_be_long_and_its_error_is_short():
    cycle = " ".join(f"def d{i}(x: A) = p(x) or d{i + 1}(f(x))" for i in range(2000))
    kb = parse(f"{HEAD} {cycle} def d2000(x: A) = d0(x)")
    copy = pickle.loads(pickle.dumps(kb.declarations))
    assert len(copy.definitions["d7"].body.symbol.recursion.bodies) == 2001
    with pytest.raises(KBError, match=r": d2000 -> d0 -> d1 .{30,50} d1999 -> d2000\n"):
        parse(f"{HEAD} {cycle} def d2000(x: A) = not d0(x)")


def test_the_longest_chain_of_recursive_definitions_pickles():
    kb = pickle.loads(pickle.dumps(parse(HEAD + NESTINGS["groups backwards"](200))))
    assert len(groups(kb.declarations.definitions["d0"].body)) == 200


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
