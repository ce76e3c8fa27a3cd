import sys

import pytest

from nesy.cli import main

WISHFUL = """
import nesy
from nesy.semantics import Law

class Wishful(nesy.Lukasiewicz):
    laws = nesy.Lukasiewicz.laws | {Law.EXISTS_SPLITS_OVER_AND}
"""


@pytest.fixture
def laws(monkeypatch, capsys):
    def run(*options):
        monkeypatch.setenv("COLUMNS", "80")
        monkeypatch.setattr(sys, "argv", ["nesy", "laws", *options])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, "\n".join(line.rstrip() for line in printed.out.splitlines()), printed.err

    return run


def test_one_semantics_comes_with_counterexamples_and_gradients(laws):
    status, out, _ = laws("--semantics", "lukasiewicz")
    assert status == 0
    assert "a and a  =  a\n      fails at a = 0.5: 0 against 0.5" in out
    assert "49%, as at (" in out


def test_a_wrong_declaration_is_wrong_input(laws, tmp_path, monkeypatch):
    (tmp_path / "wishful.py").write_text(WISHFUL)
    monkeypatch.chdir(tmp_path)
    status, out, error = laws("--semantics", "wishful:Wishful")
    assert status == 1
    assert "exists splits over and        no, but declared" in out
    assert "Wishful declares laws that it breaks: exists splits over and" in error


def test_an_unknown_semantics_is_a_wrong_call(laws):
    status, _, error = laws("--semantics", "prodcut")
    assert status == 2
    assert "Did you mean `product`?" in error


def test_probability_is_tested_on_formulas(laws):
    status, out, _ = laws("--semantics", "probability")
    assert status == 0
    assert [line[:30].strip() for line in out.splitlines() if line[30:] == "no"] == ["limits in p and alpha"]
    assert "excluded middle               yes\n" in out
    assert "fails at p = [0.5, 0.5]: 0.75 against 0.5" in out
