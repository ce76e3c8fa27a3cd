import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import nesy
from nesy.data import read_data

KB = nesy.parse("""
sort Person  sort Food = {kale, "ice cream"}  sort Age = 1..3
param th = 0.5
func favourite(Person): Food  func age(Person): Age  func at(Person): Vector
rel knows(Person, Person)  rel adult(Person)
pred likes(Person, Food)  pred sunny
axiom taste: forall x in Person where adult(x) and age(x) > 1: likes(x, favourite(x)) and sunny
axiom share: forall x, y in Person, f in Food where knows(x, y) and dist(at(x), at(y)) > th:
    likes(x, f) -> likes(y, f)
""")
PLAIN = {
    "th": 1.5,
    "favourite": [1, 0, 0],
    "age": [2, 3, 1],
    "at": [[0.0, 0.0], [1.0, 0.0], [0.0, 2.0]],
    "adult": [True, False, True],
    "likes": [[0.25, 0.5], [0.75, 1.0], [0.0, 0.125]],
    "sunny": 0.5,
}
KNOWS = [[0, 1], [0, 2]]
FOLDER = {
    "Person.csv": "name\nann\nbob\ncy\n",
    "th.csv": "1.5\n",
    "favourite.csv": "who,what\nann,ice cream\nbob,kale\ncy,kale\n",
    "age.csv": "ann,2\nbob,3\ncy,1\n",
    "at.csv": "person,x,y\nann,0,0\nbob,1,0\ncy,0,2\n",
    "knows.csv": "Person,Person\nann,bob\nann,cy\n",
    "adult.csv": "person,adult\nann,yes\nbob,no\ncy,yes\n",
    "likes.csv": ",kale,ice cream\nann,0.25,0.5\nbob,0.75,1\ncy,0,0.125\n",
    "sunny.csv": "truth\n0.5\n",
}


def values(groundings):
    return {name: value.item() for name, value in KB.compile()(**groundings).value.items()}


@pytest.fixture(scope="module")
def expected():
    tensors = {name: torch.tensor(value) for name, value in PLAIN.items()}
    return pytest.approx(values(tensors | {"th": 1.5, "knows": nesy.tuples(torch.tensor(KNOWS))}))


@pytest.fixture
def folder(tmp_path):
    def folder(changes):
        for name, text in (FOLDER | changes).items():
            if text is not None:
                (tmp_path / name).write_text(text)
        return read_data(tmp_path, KB)

    return folder


def test_json_npz_and_safetensors_agree(tmp_path, expected):
    named = PLAIN | {
        "knows": {"tuples": KNOWS},
        "favourite": ["ice cream", "kale", 0],
        "sunny": {"sigmoid": 0},
    }
    (tmp_path / "d.json").write_text(json.dumps(named), encoding="utf-8-sig")
    arrays = PLAIN | {"knows.tuples": KNOWS}
    np.savez(tmp_path / "d.npz", **arrays)
    tensors = {name: torch.tensor(value) for name, value in arrays.items()}
    save_file(tensors | {"likes": tensors["likes"].bfloat16()}, tmp_path / "d.safetensors")
    for name in ("d.json", "d.npz", "d.safetensors"):
        data = read_data(tmp_path / name, KB)
        assert values(data) == expected
        assert data.sizes["Person"] == 3


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"Person.csv": None, "age.csv": "Person,age\nann,2\nbob,3\ncy,1\n"},
        {"knows.csv": "ANN,Bob\nann,cy\n", "adult.csv": "ann\ncy\n", "._knows.csv": "\0", "notes.txt": ""},
        {
            "likes.csv": "Truth;Note;Food;Person\n0,5;;Ice_Cream;ann\n0,25;x;kale.;ann\n"
            "0;;kale;cy\n0,125;;ice cream;cy"
        },
        {"sunny.csv": None, "Sunny.sigmoid.CSV": "0"},
        {
            "adult.csv": ",Person\n0,ann\n1,cy\n",
            "at.csv": "Unnamed: 0,Person,x,y\n0,ann,0,0\n5,bob,1,0\n6,cy,0,2\n",
            "likes.csv": ",Person,kale,ice cream\n0,ann,0.25,0.5\n1,cy,0,0.125\n",
        },
    ],
)
def test_a_folder_of_csv_files_names_members(folder, expected, changes):
    data = folder(changes)
    assert values(data) == expected
    assert data.members == {"Person": ("ann", "bob", "cy")}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"know.csv": "a,b"}, "declares no `know`. Did you mean `knows`"),
        ({"knows.csv": "ann,bob\nann,bobb\n"}, "knows.csv:2, column 2: `bobb` is not a member.*`bob`"),
        ({"adult.csv": "anne\ncy\n"}, "adult.csv:1, column 1: `anne` is not a member"),
        ({"adult.csv": "ann,0.5\n"}, "write yes or no"),
        ({"age.csv": "ann,2\nann,3\n"}, "age.csv:2, column 2: an earlier row"),
        ({"age.csv": "ann,7\n"}, "`7` is not a member of Age"),
        ({"at.csv": "ann,0,0\ncy,1,1\n"}, r"`at\(bob\)` has no value"),
        ({"likes.csv": "ann,kale\n"}, "Head the columns `Person,Food,likes`"),
        ({"knows.csv": ""}, "the file is empty"),
        ({"knows.csv": 'ann,bob\nann,"cy\nbob,cy\n'}, "knows.csv:2: a quotation mark .* never closed"),
        ({"knows.csv": 'ann,"bob\nann,cy\nbob,"cy"\n'}, "knows.csv:1: a quotation mark .* never closed"),
        ({"age.csv": ",,ann,2\n,,bob,7\n"}, "age.csv:2, column 4"),
        (
            dict.fromkeys(FOLDER) | {"knows.csv": "Person,ann,bob\nann,0,1\nbob,1,0"},
            "list them in Person.csv",
        ),
        ({"Person.csv": "ann\nbob\nann\n"}, "`ann` is listed twice"),
        ({"Person.csv": None, "age.csv": None, "knows.csv": "ann,bob\nann,cy"}, "may be a header or a row"),
        (dict.fromkeys(FOLDER) | {"knows.csv": "1,2\n2,3\n"}, "do not run from 0"),
        (
            dict.fromkeys(FOLDER) | {"at.csv": "Person,x\nann,1\nTotal,1"},
            "at.csv:3, column 1: `Total` may be a note or a total",
        ),
    ],
)
def test_a_faulty_folder_is_refused_with_the_place(folder, changes, message):
    with pytest.raises(nesy.NesyError, match=message):
        folder(changes)


def test_the_members_of_a_range_may_head_a_matrix(tmp_path):
    (tmp_path / "p.csv").write_text("A,2,1\nann,1,0\nbob,0.5,1\n")
    data = read_data(tmp_path, nesy.parse("sort A  sort Level = 1..2  pred p(A, Level)"))
    assert data["p"].tolist() == [[0, 1], [1, 0.5]]


def test_a_note_under_a_table_is_no_member(folder):
    data = folder(
        dict.fromkeys(FOLDER) | {"likes.csv": "Person,Food,likes\nann,kale,1\n\nSource: a survey\n"}
    )
    assert data.members == {"Person": ("ann",)}


def test_a_whole_number_names_one_member_with_or_without_a_point(folder):
    data = folder(dict.fromkeys(FOLDER) | {"knows.csv": "Person,Person\n1,0.0\n0,1.0\n"})
    assert data.members == {"Person": ("0", "1")}


@pytest.mark.parametrize(
    ("content", "members"),
    [
        ("Person,Person,knows\nann,bob,yes\n\nSource: a survey\n* in the year of 2020\n", ("ann", "bob")),
        ("Person,Person\nann,bob\n,\nSource: a survey,\n", ("ann", "bob")),
        ("Person,Person\n3.0,3\n3.10,3.1\n", ("3.0", "3.10", "3", "3.1")),
        ("Person,Person\n1.0,2.0\n", ("1.0", "2.0")),
        ("from,to,knows\n0,1,1\n1,0,1\n2,1,0\n", ("0", "1", "2")),
        ('Person,Person,note\nann,bob,"two\nlines"\nbob,cy,\n', ("ann", "bob", "cy")),
    ],
)
def test_which_cells_are_members(folder, content, members):
    assert folder(dict.fromkeys(FOLDER) | {"knows.csv": content}).members == {"Person": members}


def test_null_fills_a_cell_that_no_axiom_reads(tmp_path, expected):
    def read(favourite):
        document = PLAIN | {"knows": {"tuples": KNOWS}, "favourite": favourite}
        (tmp_path / "d.json").write_text(json.dumps(document))
        return read_data(tmp_path / "d.json", KB)

    assert values(read(["ice cream", None, 0])) == expected
    with pytest.raises(nesy.GroundingError, match="favourite"):
        values(read([None, 0, 0]))


def test_a_missing_truth_is_an_error_when_an_axiom_reads_it(folder):
    data = folder({"likes.csv": "ann,kale,0.5\n"})
    with pytest.raises(nesy.GroundingError, match="likes"):
        values(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"th": 1,\n}', "d.json:2:1: this is not JSON"),
        ("[1]", "must be one object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"th": 1, "th": 2}', "`th` is given twice"),
        ('{"like": 1}', "Did you mean `likes`"),
        ('{"likes": {"sigmod": 1}}', "Did you mean `sigmoid`"),
        ('{"likes": [[1, 0], [1]]}', "differ in length"),
        ('{"likes": [["high"]]}', "must hold numbers"),
        ('{"adult": {"sigmoid": [1]}}', "is not a pred"),
        ('{"adult": [0.5]}', "true and false"),
        ('{"age": [1.5]}', "whole numbers"),
        ('{"favourite": ["kail"]}', "Did you mean `kale`"),
        ('{"knows": {"tuples": [[0, 1, 2]]}}', r"shape \[n, 2\]"),
        ('{"Person": -1}', "cannot be negative"),
        ('{"Person": ["ann"]}', "give its size"),
        ('{"th": [1]}', "one number"),
    ],
    ids=lambda text: text[:30],
)
def test_faulty_json_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "d.json").write_text(text)
    with pytest.raises(nesy.GroundingError, match=message):
        read_data(tmp_path / "d.json", KB)


def test_pickled_and_damaged_files_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", th=np.array([{}], dtype=object))
    for name in ("cut.npz", "cut.safetensors", "table.csv"):
        (tmp_path / name).write_bytes(b"PK\x03\x04")
    for path in list(tmp_path.iterdir()):
        with pytest.raises(nesy.GroundingError, match=path.name):
            read_data(path, KB)
