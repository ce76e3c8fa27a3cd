import pytest
from typer.testing import CliRunner

import nesy
from nesy.cli.app import app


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
    listed = wordnet("--list-senses").stdout
    assert "seal\n    seal.n.01: a seal/stamp\n  * seal.n.02: a seal/animal\n" in listed


def test_wrong_calls_and_files(wordnet):
    assert wordnet("--sense", "seal").exit_code == 2
    assert "classes.txt:3: `lion` is already at" in str(wordnet(classes="lion\n\nlion\n").exception)
    assert "no class name" in str(wordnet(classes="\n").exception)
