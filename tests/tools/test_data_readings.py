"""A table has one reading, or gets a message whose remedy works."""

import zipfile

import pytest

import nesy
from nesy.data import read_data

KB = nesy.parse("""
sort Pet  sort Food = {fish, "dry food"}  sort E  sort R
rel eats(Pet, Food)  rel vip(Pet)  rel edge(E, E)  rel train(E, R, E)
func age(Pet): Real  func at(Pet): Vector  pred likes(Pet, Food)
""")


@pytest.fixture
def read(tmp_path):
    """What the files say, by name: a set of facts for a rel, and otherwise a row for each pet."""

    def read(**files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text, encoding="utf-8")
        data = read_data(tmp_path, KB)
        members, found = data.members | {"Food": KB.sorts["Food"]}, dict(data.members)
        for name in data.keys() & KB.symbols.keys():
            symbol = KB.symbols[name]
            if symbol.kind == "rel":
                sorts = [members[sort.name] for sort in symbol.sorts]
                rows = data[name].source.tolist()
                found[name] = {" ".join(sort[i] for sort, i in zip(sorts, row, strict=True)) for row in rows}
            else:
                found[name] = dict(zip(members["Pet"], data[name].tolist(), strict=True))
        return found

    return read


@pytest.mark.parametrize(
    "triples",
    [
        ["/m/01n4w in /m/01n4w_", "/m/0_n4w in /m/0__n4w"],
        ["CO like Co", "Inc. like Inc", "Co has name", "e r head"],
        ["00260881 _hypernym 14854262", "14854262 _hypernym 10260622"],
        ["5 0 12", "12 1 7"],
        ["e1 r1 e2", "e2 r1 e3"],
        ["oak name tree", "elm name bush", "ash has leaf", "fir has cone"],
        ["oak is tree"],
        ['"Weird_Al"_Yankovic in Washington,_D.C.', '"Heroes" in Heroes', "a,b in c;d"],
    ],
)
@pytest.mark.parametrize("header", ["", "E\tR\tE\n", "head\trelation\ttail\n"])
def test_a_graphs_triples_are_read_as_they_stand(read, triples, header):
    text = header + "".join(triple.replace(" ", "\t") + "\n" for triple in triples)
    assert read(train_txt=text, valid_txt="x\ty\tz\n", README_txt="About")["train"] == set(triples)


def test_a_name_matches_loosely_only_a_listed_member(read):
    with pytest.raises(
        nesy.GroundingError, match=r"edge.csv:2, column 2: `CO` .* `Co` of .*edge.csv:3.* E.csv"
    ):
        read(edge_csv="E,E\nFe,CO\nCo,Ni\n")
    assert read(E_csv="fe\nCO\nCo\nNi.\n")["edge"] == {"fe CO", "Co Ni."}
    with pytest.raises(nesy.GroundingError, match="`fe_` is not a member"):
        read(edge_csv="E,E\nfe_,CO\n")


@pytest.mark.parametrize(
    "text",
    [
        "Pet,fish,dry food\nTom,1,0.5\nRex,0,0.25\n",
        "dry food,fish,Pet\n0.5,1,Tom\n0.25,0,Rex\n",
        "Dry_Food,animal,fish\n0.5,Tom,1\n0.25,Rex,0\n",
        "Notes,dry food,name,fish\n2019,0.5,Tom,1\nold,0.25,Rex,0\n",
        ",fish,dry food,Seen\n\nTom,1,0.5,by the river\n\nRex,0,0.25,\n",
        "Food,Rex,Tom\ndry food,0.25,0.5\nfish,0,1\n",
        "Details,,Values\nPet,Food,likes\nTom,fish,1\nTom,dry food,.5\n"
        "Pet,Food,likes\nRex,fish,0\nRex,dry food,.25",
        "who,what,score,Remarks\nTom,fish,1,ok\nTom,dry food,.5,\nRex,fish,0,\nRex,dry food,.25,\n",
    ],
)
def test_a_table_reads_the_same_in_any_layout(read, text):
    assert read(likes_csv=text, Pet_csv="Tom\nRex\n")["likes"] == {"Tom": [1, 0.5], "Rex": [0, 0.25]}


@pytest.mark.parametrize(
    "text", ["Pet,x,Remarks,y\nTom,1,new,2\n", "name,0,1\nTom,1,2\n", "id,Pet,x,y\n7,Tom,1,2"]
)
def test_remarks_and_an_index_are_no_components(read, text):
    assert read(at_csv=text)["at"] == {"Tom": [1, 2]}


@pytest.mark.parametrize("cells", [("ok", ""), ("2019", "2.5"), ("yes", "yes")])
def test_a_further_column_that_denies_nothing_is_ignored(read, cells):
    text = "Pet,Food,other\nTom,fish,{}\nRex,dry food,{}\n".format(*cells)
    assert read(eats_csv=text)["eats"] == {"Tom fish", "Rex dry food"}


@pytest.mark.parametrize("denial", ["0", "no", "FALSE", "-1", "0.2"])
def test_only_the_rels_own_column_drops_a_fact(read, denial):
    with pytest.raises(
        nesy.GroundingError, match=r"column 3: `price` may say which rows hold.* head it `eats`"
    ):
        read(eats_csv=f"Pet,Food,price\nTom,fish,1\nRex,fish,{denial}\n")
    assert read(eats_csv="Pet,Food,eats\nTom,fish,1\nRex,fish,no\n")["eats"] == {"Tom fish"}


@pytest.mark.parametrize("file", ["vip_csv", "Pet_csv"])
@pytest.mark.parametrize(
    ("gap", "note"),
    [
        ("\n", "Source: the export"),
        ("", "Source: HR"),
        ("\n", "Exported today"),
        ("", "Total"),
        ("", "Average"),
        ("", "* retired"),
    ],
)
def test_a_last_row_that_may_be_a_note_is_refused_until_it_is_moved(read, file, gap, note):
    with pytest.raises(nesy.GroundingError, match=r"may be a note or a total.* move it above"):
        read(**{file: f"Pet\nTom\nRex\n{gap}{note}\n"})
    assert read(**{file: f"Pet\n{note}\nTom\n\nRex\n"})["Pet"] == (note, "Tom", "Rex")


@pytest.mark.parametrize(
    "text",
    [
        "Our pets\n\nPet\nTom\nRex\n",
        "Pet name\nTom\n\nRex\n",
        "# Exported: May\n# By: us\nPet\nTom\nRex\n",
        "```csv\nTom\nRex\n```\n",
        "No,Pets\n1,Tom\n2,Rex\n",
    ],
)
def test_a_title_or_heading_is_no_listed_member(read, text):
    assert read(Pet_csv=text)["Pet"] == ("Tom", "Rex")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Pet_csv": "Our pets\n\nTom\nRex\n"}, "head the members `Pet`"),
        ({"Pet_csv": "Staff\nPet\nTom\n"}, "delete any title"),
        ({"edge_csv": "E,E\na,b\nSource: a survey, May\n"}, "`Source: a survey` may be a note"),
        ({"edge_csv": "x,y\na,b\n"}, "may be a header or a row of names"),
        ({"train_txt": "from\tvia\tto\n" + "a\tb\tc\n" * 3}, "may be a header or a row of names"),
        ({"age_csv": "Pet,age\nTom,3\nRex,0,5\n"}, "age.csv:3, column 3: `Rex,0,5` reaches a column"),
        ({"Pet_csv": "Pet\nTom\nRex, Jr\n"}, "Pet.csv:3, column 2: .* in quotation marks"),
        ({"vip_csv": "Pet\nTom\n\nNotes\nSource: HR\nDraft\n"}, "vip.csv:5, column 1: `Source: HR` may be"),
        ({"eats_csv": "Food,who\nfish,Tom\n"}, "`Food` is out of place"),
        ({"vip_csv": "Zed\nTom\n", "Pet_csv": "Tom\n"}, "vip.csv:1, column 1: `Zed` is not a member"),
        (
            {"likes_csv": "Pet,fsh,dry food\nTom,1,0\n"},
            "likes.csv:1, column 2: `fsh` is not a member.*`fish`",
        ),
        ({"vip_csv": "Pet\nTom\n", "Pet_csv": "Rex\nTomm\n"}, "`Tomm`, as at .*Pet.csv:2"),
    ],
)
def test_what_has_two_readings_is_named(read, files, message):
    with pytest.raises(nesy.NesyError, match=message):
        read(**files)


def test_a_heading_or_quotation_marks_settle_a_further_cell(read):
    assert read(age_csv='Pet,age\nRex,"0,5"\n')["age"] == {"Rex": 0.5}
    assert read(age_csv="Pet,age,notes\nRex,0,5\n")["age"] == {"Rex": 0}


def test_an_empty_row_among_names_changes_nothing(read):
    assert read(vip_csv="Pet\nTom\n\nRex\nMary Ann\n")["vip"] == {"Tom", "Rex", "Mary Ann"}


@pytest.mark.parametrize("faulty", ["age", "eats", "vip"])
def test_a_misspelt_name_is_blamed_on_its_own_file(read, faulty):
    files = {"age": "Pet,age\nTom,3\nRex,7\n", "eats": "Pet,Food\nTom,fish\n", "vip": "Pet\nTom\n"}
    files[faulty] = files[faulty].replace("Tom", "Tomm")
    with pytest.raises(nesy.GroundingError, match=rf"^\S*{faulty}.csv:2, column 1: `Tomm` .* mean `Tom`"):
        read(**{f"{name}_csv": text for name, text in files.items()})


@pytest.mark.parametrize("name", ["vip.xlsx", "vip.ods", "vip.csv", "all.xlsx"])
def test_a_workbook_is_to_be_saved_as_csv(read, tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(nesy.NesyError, match=r"(?i)save .* as CSV"):
            read_data(path, KB)
    assert read(vip_csv="Pet\nTom\n")["vip"] == {"Tom"}


@pytest.mark.parametrize(
    ("heading", "yes", "no"), [("flag", "x", ""), ("flag", "1", ""), ("Is VIP?", "wahr", "falsch")]
)
def test_a_column_that_marks_only_some_rows_is_not_ignored(read, heading, yes, no):
    with pytest.raises(nesy.GroundingError, match="may say which rows hold"):
        read(vip_csv=f"Pet,{heading}\nTom,{yes}\nRex,{no}\n")


@pytest.mark.parametrize("header", ["", "0,1,2\n"])
def test_vectors_without_their_members_are_refused(read, header):
    text = f"{header}0.5,1,2\n-0.25,3,4\n"
    with pytest.raises(nesy.GroundingError, match=r"`0.5` may be a member of Pet, or part of a vector"):
        read(at_csv=text)
    assert read(at_csv="0,0.5,1,2\n1,-0.25,3,4\n")["at"] == {"0": [0.5, 1, 2], "1": [-0.25, 3, 4]}
    assert read(at_csv="0.5,1,2\n", Pet_csv="Pet\n0.5\n")["at"] == {"0.5": [1, 2]}


@pytest.mark.parametrize("header", ["from,to", "src,dst"])
def test_the_usual_headings_of_an_edge_list_are_no_members(read, header):
    assert read(edge_csv=f"{header}\nAyr,Bo\n")["edge"] == {"Ayr Bo"}
