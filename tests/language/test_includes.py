import copy

import pytest

from nesy.errors import KBError
from nesy.knowledge import load, parse

BASE = """sort Class  param th = 0.5  param k = 1  rel seen(Class)  pred p(Class)
axiom a: forall c in Class: p(c)"""


@pytest.fixture
def write(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.kb").write_text(text, encoding="utf-8")
        return tmp_path / f"{next(iter(texts))}.kb"

    return write


def test_the_including_file_gives_and_replaces_values(write):
    top = write(top='sort Class = {x, y}  include "base.kb"  param th = 2  rel seen(Class) = {y}', base=BASE)
    for kb in (load(top), parse(load(top).text)):
        assert (kb.sorts["Class"], dict(kb.params)) == (("x", "y"), {"th": 2, "k": 1})
        assert kb.symbols["seen"].table == {(1,): True}
    assert load(top).own_params == {"th": 2}
    assert [file.name for file in load(top).param_files.values()] == ["top.kb", "base.kb"]


def test_a_repeat_without_a_value_keeps_the_included_one(write):
    assert load(write(top='include "base.kb" sort S', base="sort S = 1..2")).sorts["S"] == range(1, 3)


def test_a_file_counts_once_in_diamonds_and_cycles(write):
    top = write(
        top='include "left.kb" include "right.kb" include "./left.kb"',
        left='include "base.kb" param th = 3',
        right='include "base.kb" include "top.kb"',
        base=BASE,
    )
    assert (load(top).axioms, load(top).params["th"]) == (("a",), 3)


def test_includes_are_sought_beside_the_file_and_then_among_the_bundled(write, tmp_path):
    assert "Person" in parse('include "smokers.kb"', base=tmp_path).sorts
    assert "Person" in load(write(smokers='include "smokers.kb" sort Mine')).sorts
    write(smokers="sort Mine")
    assert list(parse('include "smokers.kb"', base=tmp_path).sorts) == ["Mine"]


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("pred p(Class)", "already declared at"),
        ("axiom a: true", "already declared at"),
        ("func seen(Class): Int", "already declared"),
        ("rel seen(Class, Class)", r"(?s)another signature.*`rel seen\(Class\)`"),
        ("param th = 1 param th = 2", "already declared on line 1"),
        ('include "left.kb" include "right.kb" sort Class param th = 2', "`Class` is already declared at"),
        ('include "left.kb" include "right.kb"', "right.kb:1:25: error: `th` is already declared at"),
    ],
)
def test_other_repeats_are_errors(write, top, message):
    sibling = 'include "base.kb" param th = 1 sort Class = {x}'
    with pytest.raises(KBError, match=message):
        load(write(top=f'include "base.kb" {top}', base=BASE, left=sibling, right=sibling))


def test_an_error_in_an_included_file_names_that_file(write):
    with pytest.raises(KBError, match=r"base\.kb:2:8: error: unknown sort"):
        load(write(top='include "base.kb"', base="\npred p(Q)"))


@pytest.mark.parametrize("name", [".", "/dev/zero", "a\\u0000b", "x" * 5000])
def test_what_is_no_regular_file_is_not_included(name):
    with pytest.raises(KBError, match="cannot"):
        parse(f'include "{name}"')


def test_a_byte_order_mark_and_other_line_ends_change_nothing(tmp_path):
    (tmp_path / "windows.kb").write_bytes(b"\xef\xbb\xbfsort A # one\r\nsort B # two\rsort C")
    assert list(load(tmp_path / "windows.kb").sorts) == ["A", "B", "C"]


def test_the_data_names_and_orders_members():
    text = "sort Class = {b, a}  sort Part  rel has(Class, Part) = {(a, wing)}"
    kb = parse(text, members={"Class": ["a", "b"], "Part": ["long tail", "wing"], "Absent": []})
    assert kb.symbols["has"].table == parse(kb.text).symbols["has"].table == {(0, 1): True}


def test_members_that_differ_from_the_datas_are_named():
    with pytest.raises(
        KBError, match=r"(?s)1:6.*only the file has zebar; only the data has zebra.*Did you mean"
    ):
        parse("sort Class = {zebar, bat}", members={"Class": ["bat", "zebra"]})


@pytest.mark.parametrize("names", ["zebra", [0, 1]])
def test_members_must_be_a_list_of_strings(names):
    with pytest.raises(KBError, match="not a list of strings"):
        parse("sort Class", members={"Class": names})


def test_an_extension_takes_the_knowledge_base_for_its_includes(write):
    more = write(more='include "gone.kb"  param th = 9  param extra = 1  axiom b: exists c in Class: p(c)')
    kb = parse(BASE).extended(more).extended(text="sort Class = {x}")
    assert (kb.axioms, kb.sorts["Class"]) == (("a", "b"), ("x",))
    assert (dict(kb.params), list(kb.own_params)) == ({"th": 0.5, "k": 1, "extra": 1}, ["th", "k"])


def test_an_extension_keeps_the_places_of_declarations(write):
    kb = load(write(own="# A comment.\n\nsort A\n\n  pred p(A)"))
    assert kb.extended(text="sort B").extended(text="sort C").symbols["p"].place == f"{kb.name}:5:8"


def test_a_deep_copy_is_the_same_object():
    kb = load("smokers")
    assert copy.deepcopy(kb) is kb
