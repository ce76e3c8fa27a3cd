"""What stops a run, and what its folder then allows."""

import json
import shutil

import pytest

import flpn
import nesy
from flpn.errors import FlpnError
from tests.flpn.outcomes import learned, swap_contents


def test_a_loss_that_is_not_finite_stops_the_run_and_names_the_axiom(train, tmp_path):
    with pytest.raises(FlpnError, match="The loss is nan, because of the axiom `class`"):
        train(out=tmp_path / "run", learning_rate=1e30, gamma=0, epochs=4)
    assert json.loads((tmp_path / "run/log.json").read_text())
    with pytest.raises(FlpnError, match="not finished"):
        flpn.load(tmp_path / "run")


def test_weights_may_be_read_by_all_who_may_read_the_run(run):
    assert (run.path / "weights.safetensors").stat().st_mode == (run.path / "run.json").stat().st_mode


def test_nothing_is_overwritten(run, train, tmp_path):
    before = learned(run)
    with pytest.raises(FlpnError, match="a run here already"):
        train(out=run.path)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(FlpnError, match="neither a run nor an empty folder"):
        train(out=tmp_path, resume=True)
    assert learned(train(out=run.path, resume=True)) == before


def test_resuming_with_other_inputs_names_the_difference(run, train, copy_of_creatures):
    with pytest.raises(FlpnError, match="`seed` was 0, and is now 1"):
        train(out=run.path, resume=True, seed=1)
    with (copy_of_creatures / "creatures.kb").open("a") as file:
        file.write("param th_sim = 0.9\n")
    swap_contents(*sorted((copy_of_creatures / "images/griffin").iterdir())[:2])
    with pytest.raises(
        FlpnError, match=r"(?s)the images changed.*knowledge base changed.*\+param th_sim = 0.9"
    ):
        train(copy_of_creatures, out=run.path, resume=True)


def test_a_knowledge_base_that_fails_in_training_leaves_the_folder_free(train, copy_of_creatures, tmp_path):
    (tmp_path / "gap.kb").write_text("""include "flpn.kb"
        func size(Class): Real = {griffin: 1}
        axiom big: forall x in Image where size(label(x)) > 0: hasAttribute(x, wings)""")
    with pytest.raises(nesy.GroundingError, match=r"gap\.kb:2:14"):
        train(out=tmp_path / "run", kb=tmp_path / "gap.kb")
    (tmp_path / "gap.kb").write_text("""include "flpn.kb"  sort Macro = {flier}
        func macro(Class): Macro = {griffin: flier}""")
    with pytest.raises(FlpnError, match=r"gap\.kb:2:14: .* no entry for `wyvern`, `harpy`"):
        train(out=tmp_path / "run", kb=tmp_path / "gap.kb")
    assert train(out=tmp_path / "run", gamma=0).log


def test_a_new_comment_does_not_stop_a_run_from_resuming(run, train, copy_of_creatures, tmp_path):
    kb = copy_of_creatures / "creatures.kb"
    kb.write_text("# From my notes.\n\n" + kb.read_text().replace(" = ", "  =  "))
    unfinished = shutil.copytree(run.path, tmp_path / "run")
    (unfinished / "metrics.json").unlink()
    assert learned(train(copy_of_creatures, out=unfinished, resume=True)) == learned(run)
