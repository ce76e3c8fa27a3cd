import pytest
from typer.testing import CliRunner

import nesy
from nesy.cli.app import app
from nesy.data.lists import read_list


@pytest.fixture
def wordnet(tmp_path):
    def run(*options, classes="     1\tlion\n     2\tseal\n     3\tgadwall\n"):
        (tmp_path / "classes.txt").write_text(classes)
        return CliRunner().invoke(app, ["wordnet", str(tmp_path / "classes.txt"), *map(str, options)])

    return run


def test_text_goes_to_standard_output_and_warnings_do_not(wordnet):
    result = wordnet()
    assert nesy.parse(result.stdout).sorts["Macro"] == ("aquatic_mammal", "carnivore", "gadwall")
    assert "no place for gadwall" in result.stderr


def test_a_file_ready_for_training_is_written_once(wordnet, tmp_path):
    out = tmp_path / "zoo.kb"
    result = wordnet("--sense", "gadwall=duck", "--include", "flpn.kb", "--out", out)
    assert "warning" not in result.stderr
    kb = nesy.load(out)
    assert "macro" in kb.axioms
    assert kb.sorts["Macro"] == ("bird", "placental")
    assert wordnet("--out", out).exit_code == 2
    assert nesy.load(out).text == kb.text


def test_listing_senses(wordnet):
    assert (
        "seal\n    seal.n.01: a seal/stamp\n  * seal.n.02: a seal/animal\n" in wordnet("--list-senses").stdout
    )


def test_wrong_calls_and_files(wordnet):
    assert wordnet("--sense", "seal").exit_code == 2
    assert "classes.txt:3: `lion` is already at" in str(wordnet(classes="lion\n\nlion\n").exception)
    assert "no class name" in str(wordnet(classes="\n").exception)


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
