import shutil
import subprocess

import pytest

from nesy.knowledge import load, parse, quote
from nesy.tools.latex import to_latex
from tests.language.texts import SOUND

ODD = ["\\input{x}", "100% & $5 #1", "a_b^c~", "}]", "line\nbreak", "^^5cend", "Zoë ß λ Ω 図 😀", "--", ""]


def test_a_formula_reads_as_logic():
    kb = parse(
        "sort A pred is_p(A) axiom my_rule [weight = 2]: forall[p = 4] x in A where x != 0: not is_p(x)"
    )
    assert (
        r"\item[{my\_rule (weight $2$)}] $\forall _{ p = 4 }\, x \in \textrm{A} \mid x \neq 0 "
        r"\colon\allowbreak \lnot \textrm{is\_p} ( x )$"
    ) in " ".join(to_latex(kb.text).split())


def test_totals_have_their_signs_unless_a_declaration_hides_them():
    totals = "sort A  rel r(A)  def n = count(x in A: r(x)) + sum(mean in A: mean)  def loop = loop"
    page = " ".join(to_latex(totals).split())
    assert r"\# ( x \in \textrm{A}" in page and r"\sum ( \textit{mean} \in" in page
    assert r"\item[{def}] $\textrm{n}" in page and r"\item[{recursive def}] $\textrm{loop}" in page
    assert r"\sum" not in to_latex("func sum(Int): Int  def n = sum(1)")


def odd_text():
    facts = " and ".join(f"odd({quote(name)})" for name in ODD)
    return f"sort Odd = {{{', '.join(map(quote, ODD))}}}  pred odd(Odd)  axiom größe_図: {facts}"


def test_odd_names_stay_text():
    page = to_latex(odd_text())
    assert page.isascii()
    assert not any(active in page for active in ("\\input", "%", "&", "#", "^^"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_page_compiles(tmp_path):
    (tmp_path / "page.tex").write_text(to_latex(load("smokers").text + SOUND[0] + odd_text()))
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "page.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout
    assert (tmp_path / "page.pdf").stat().st_size
