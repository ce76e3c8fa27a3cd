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


@pytest.mark.parametrize(
    "name", ["Zoë", "Straße Größe", "Søren Åse", "João Conceição", "Iñigo", "Hélène “œuf”", "naïve", "5 € m³"]
)
@pytest.mark.parametrize(("encoding", "line_end"), [("cp1252", "\r\n"), ("utf-8", "\n")])
def test_western_exports_are_read_and_said_to_be(read, caplog, name, encoding, line_end):
    assert read(f"name,a{line_end}{name},1{line_end}".encode(encoding))[1] == (name, 1)
    assert ("read as Western text" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[(name, "cp1250") for name in ("Łukasz", "Michał", "Gdańsk", "Dvořák", "Černý", "Győr", "Ivić")],
        *[("Иван", "cp1251"), ("Νίκος", "cp1253"), ("Işık", "cp1254"), ("דוד", "cp1255"), ("José", "cp850")],
        *[("張偉", "big5"), ("张伟", "gb18030"), ("太郎", "cp932"), ("철수", "cp949"), ("José", "mac_roman")],
    ],
)
def test_other_code_pages_are_refused_until_saved_in_unicode(read, name, encoding):
    text = f"name,a\n{name},1\n"
    with pytest.raises(SheetError, match=r"table.csv:2: .* Save it in UTF-8"):
        read(text.encode(encoding))
    assert read(text)[1] == read(text.encode("utf-16"))[1] == (name, 1)
