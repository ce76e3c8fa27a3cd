import pytest

from nesy.data.lists import read_list
from nesy.data.sheets import SheetError, read_sheet

CLEAN = "class,striped,size\nzebra,1,0.5\ncafé,0,1234.5\n"
TABLE = [("class", "striped", "size"), ("zebra", 1, 0.5), ("café", 0, 1234.5)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        sheet = read_sheet(path)
        header, *rows = sheet.rows
        numbers = [(row.cells[0], *(sheet.number(row, i) for i in range(1, sheet.width))) for row in rows]
        return [header.cells, *numbers]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("é", "e\u0301").replace("\n", "\r"),
        CLEAN.replace(",", ", ").replace("\n", ",\n") + ",,,\n\n",
        "Animals, as of May\n\n" + CLEAN,
        "Animals,,\n" + CLEAN,
        "sep=;\nclass;striped;size\nzebra;YES;0,5\n\ncafé;no;1.234,5",
        'class,striped,size\n"zebra",true,50%\ncafé,False,"1,234.5"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == TABLE


def test_a_header_may_leave_its_first_cell_empty(read):
    assert read(",size\nzebra,1\nbat,2\n")[0] == ("", "size")


def test_other_cells_settle_the_decimal_mark(read):
    assert read("a;b;c\nx;1,234;0,5\n")[1] == ("x", 1.234, 0.5)
    assert read("a,b\nx,1.234\n")[1] == ("x", 1.234)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1,234", "may be 1.234 or 1234"),
        ("", "the cell is empty"),
        ("n/a", "not a number"),
        ("1e999", "not a"),
    ],
)
def test_a_cell_that_is_no_clear_number_is_named(read, cell, message):
    with pytest.raises(SheetError, match=f"table.csv:4, column 2: .*{message}"):
        read(f"a;b;c\n\nw;1;1\nx;{cell};1\n")


@pytest.mark.parametrize(
    "content",
    [
        b"blue whale\n747 jet",
        b"\xef\xbb\xbfblue whale \r\n\r\n747 jet\r\n",
        "blue whale\n747 jet\n".encode("utf-16"),
        b'# ours\nClass name;\n"blue whale";\n747 jet;\n;\n',
        b"  1\tblue whale\n  2\t747 jet\n",
        b"0,blue whale\n1,747 jet\n",
        b"1. blue whale\n2. 747 jet\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, content):
    (tmp_path / "list.txt").write_bytes(content)
    assert [entry.name for entry in read_list(tmp_path / "list.txt")] == ["blue whale", "747 jet"]
