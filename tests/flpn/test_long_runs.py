import json
import re
import shutil
import signal
from functools import cache

import pytest

from flpn.data import draw_creatures
from tests.flpn.children import INTERRUPTED, REFUSED, fill_disk, finish, kill, press_ctrl_c, start

# In the order of a run: each falls after the work that the file holds, and before it is saved.
MOMENTS = [
    ("run.json", 1),
    ("features-*/*.safetensors", 1),
    ("checkpoint-fold-1.safetensors", 2),
    ("checkpoint-model.safetensors", 2),
    ("weights.safetensors", 1),
    ("metrics.json", 1),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return draw_creatures(tmp_path_factory.mktemp("creatures"), images_per_kind=3).folder


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    @cache
    def run(finetune=False):
        folder = tmp_path_factory.mktemp("unbroken")
        assert finish(start(data, folder / "run", folder / "cache", finetune=finetune)) == [0]
        return outcome(folder / "run")

    return run


def outcome(run):
    assert not [*run.glob("checkpoint-*"), *run.glob(".*.partial")]
    return {name: (run / name).read_bytes() for name in ("weights.safetensors", "model.json", "metrics.json")}


def logged(run):
    return json.loads((run / "log.json").read_text())


@pytest.mark.parametrize(("finetune", "moments"), [(False, MOMENTS), (True, MOMENTS[2:4])])
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(
    data, unbroken, tmp_path, finetune, moments
):
    places = data, tmp_path / "run", tmp_path / "cache"
    for moment in moments:
        child = start(*places, mishap=(kill, *moment), finetune=finetune, resume=True)
        assert finish(child) == [-signal.SIGKILL], moment
    assert finish(start(*places, resume=True)) == [0]
    assert outcome(tmp_path / "run") == unbroken(finetune)


@pytest.mark.parametrize(
    ("mishap", "code"),
    [((press_ctrl_c, "checkpoint-model.*", 2), INTERRUPTED), ((fill_disk, "checkpoint-model.*", 1), REFUSED)],
)
def test_no_finished_epoch_is_lost(data, unbroken, tmp_path, mishap, code):
    run = tmp_path / "run"
    assert finish(start(data, run, tmp_path / "cache", mishap=mishap)) == [code]
    if code == REFUSED:
        said = (tmp_path / "run.error").read_text()
        assert re.search(r"checkpoint-model.safetensors: cannot write it.*Free some space.*--resume", said)
    (first_epoch,) = logged(run)
    assert finish(start(data, run, tmp_path / "cache", resume=True)) == [0]
    assert logged(run)[0] == first_epoch  # its seconds too, so it was not run again
    assert outcome(run) == unbroken()


def test_runs_at_once_share_a_cold_cache_but_not_a_folder(data, unbroken, tmp_path):
    codes = finish(*[start(data, tmp_path / name, tmp_path / "cache") for name in ("a", "b", "b")])
    assert (codes[0], sorted(codes[1:])) == (0, [0, REFUSED])
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b") == unbroken()


def test_a_corrupt_image_is_named_and_the_same_command_works_once_it_is_gone(data, unbroken, tmp_path):
    places = shutil.copytree(data, tmp_path / "data"), tmp_path / "run", tmp_path / "cache"
    corrupt = tmp_path / "data/images/yeti/cut.png"
    corrupt.write_bytes(corrupt.with_name("001.png").read_bytes()[:100])
    assert finish(start(*places)) == [REFUSED]
    assert f"{corrupt}: cannot read this image" in (tmp_path / "run.error").read_text()
    corrupt.unlink()
    assert finish(start(*places)) == [0]
    assert outcome(tmp_path / "run") == unbroken()
