"""What stops a run, and what its folder then allows."""

import json
import shutil

import pytest
import torch
from safetensors.torch import save

import flpn
import nesy
from flpn.errors import FlpnError
from flpn.model.network import Network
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


@pytest.mark.parametrize("name", ["weights.safetensors", "model.json", "trained.json", "metrics.json"])
def test_a_file_that_is_cut_short_is_refused_with_a_remedy_that_works(run, train, tmp_path, name):
    out = shutil.copytree(run.path, tmp_path / "run")
    (out / name).write_bytes((out / name).read_bytes()[:-20])
    with pytest.raises(FlpnError, match=rf"{name}: cannot read it.*delete .*metrics\.json.*--resume"):
        train(out=out, resume=True)
    (out / "metrics.json").unlink()
    assert learned(train(out=out, resume=True)) == learned(run)


@pytest.mark.parametrize("kept", [-20, None], ids=["cut short", "of another network"])
def test_a_damaged_checkpoint_is_refused_with_a_remedy_that_works(run, train, tmp_path, kept):
    out = shutil.copytree(run.path, tmp_path / "run")
    (out / "metrics.json").unlink()
    checkpoint = out / "checkpoint-model.safetensors"
    checkpoint.write_bytes(save({"network/other": torch.zeros(9)}, {"format": "1", "log": "[]"})[:kept])
    with pytest.raises(
        FlpnError, match=r"checkpoint-model.*Delete it, and give the same command with --resume"
    ):
        train(out=out, resume=True)
    checkpoint.unlink()
    assert learned(train(out=out, resume=True)) == learned(run)


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.pt"])
def test_a_file_of_weights_that_is_cut_short_is_named(train, tmp_path, name):
    (tmp_path / name).write_bytes(b"\x80")
    with pytest.raises(FlpnError, match=f"{name}: .*download it again"):
        train(weights=tmp_path / name)


def test_a_cache_that_cannot_be_written_is_refused_with_a_remedy_that_works(run, train, tmp_path):
    (tmp_path / "file").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLPN_CACHE", str(tmp_path / "file"))
        with pytest.raises(FlpnError, match=r"set FLPN_CACHE to another place.*--resume"):
            train(out=tmp_path / "run")
    assert learned(train(out=tmp_path / "run", resume=True)) == learned(run)


def test_scores_that_are_no_numbers_are_never_saved(train, tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "handicap", lambda _, rows, seen: torch.full([len(rows)], torch.nan))
    with pytest.raises(FlpnError, match="scores of `fold-1` are not finite"):
        train(out=tmp_path / "run", epochs=0)
    assert not (tmp_path / "run/model.json").exists()
