import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import flpn
from flpn.data import draw_creatures
from flpn.plot import write_page
from tests.flpn.children import TINY

MARKUP = "<i onclick=x>$\\oops$ 翼"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One run with attention and one without, on data in which an attribute's name is markup."""
    folder = tmp_path_factory.mktemp("plot")
    data = draw_creatures(folder / "data", images_per_kind=2).folder
    table = data / "attributes.csv"
    table.write_text(table.read_text().replace("wings", MARKUP), encoding="utf-8")
    (data / "test_seen.txt").write_text("griffin/001.png\ngnome/001.png\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLPN_CACHE", str(folder / "cache"))
        yield [
            flpn.train(data, folder / variant / "run", variant=variant, gamma=0.7, **TINY)
            for variant in ("flpn", "proto-ltn")
        ]


def test_runs_side_by_side_on_a_page_that_needs_nothing_else(runs, tmp_path):
    write_page(runs, tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert page.values("id") == [
        "scores",
        "axioms",
        "calibration",
        "confusions",
        "classes",
        "attributes",
        "examples",
    ]
    for run in runs:
        scores = r"\s+".join(f"{run.metrics[name]:.1f}" for name in ("T1", "U", "S", "H"))
        assert re.search(rf"(?s){run.config.variant}/run.*{scores}", page.text)
    for axiom in runs[0].axioms:
        assert f"Truth of {axiom} by epoch" in page.values("alt")
    assert page.text.count("Not available for this run") == 2  # Proto-LTN has no attention
    assert all(source.startswith("data:image/") for source in page.values("src"))
    assert not page.values("href")
    assert MARKUP in page.text
    assert not page.values("onclick")


def test_a_run_whose_data_is_gone_keeps_its_scores_and_training(runs, tmp_path):
    data = runs[1].path.parents[1] / "data"
    moved = shutil.move(data, tmp_path)
    try:
        write_page(runs[1:], tmp_path / "without.html")
        write_page(runs[1:], tmp_path / "with.html", moved)
        with pytest.raises(flpn.FlpnError, match="no such folder"):
            write_page(runs[1:], tmp_path / "never.html", data)
    finally:
        shutil.move(moved, data)
    without = Page(tmp_path / "without.html")
    assert without.values("id") == ["scores", "axioms"]
    assert "shown without test images" in without.text
    assert "confusions" in Page(tmp_path / "with.html").values("id")
    assert not (tmp_path / "never.html").exists()


def test_control_characters_in_names_are_shown_as_escapes(runs, tmp_path):
    run = flpn.load(shutil.copytree(runs[0].path, tmp_path / "run\x07"))
    evaluation = run.evaluate()
    names = tuple(f"\x1b[31m\x00\u202e{name}\u200c_" for name in evaluation.class_names)
    run.evaluate = lambda _: replace(evaluation, class_names=names)
    write_page([run], tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert {c for c in page if not c.isprintable()} == {"\n", "\u200c"}  # Persian spelling needs the latter
    assert "\\x1b[31m\\x00\\u202eimp" in page
