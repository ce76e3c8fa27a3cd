"""Whole runs: what may change their weights, what may not, and what stops them."""

import json
import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.io import savemat

import flpn
import nesy
from flpn.config import read_options, resolve
from flpn.corpus import Corpus
from flpn.data import read_dataset
from flpn.errors import FlpnError
from flpn.knowledge import assemble
from flpn.model.closed_form import Choice, View
from flpn.training import splits
from flpn.training.fit import Fit
from flpn.training.search import Fold
from flpn.vision.pixels import Pixels
from flpn.vision.weights import create_backbone

CONFIGS = Path(__file__).parents[2] / "experiments/paper/configs"


def learned(run):
    """All that training and the folds decided."""
    return [(run.path / name).read_bytes() for name in ("weights.safetensors", "model.json")]


def swap_contents(first, second):
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0]), first.write_bytes(contents[1])


def test_an_unseen_classs_attributes_change_no_weight(run, train, copy_of_creatures):
    table = copy_of_creatures / "attributes.csv"
    table.write_text(table.read_text().replace("imp,1,0,0", "imp,-3,70,0"))
    changed = train(copy_of_creatures)
    assert (changed.attributes != run.attributes).any()
    assert learned(changed) == learned(run)


def test_test_images_choose_nothing(run, train, copy_of_creatures):
    data = read_dataset(copy_of_creatures)
    for index in [*data.test_seen, *data.test_unseen]:
        shutil.copy(data.images[data.train[0]], data.images[index])
    spoilt = train(copy_of_creatures)
    assert spoilt.metrics["T1"] != run.metrics["T1"]
    assert learned(spoilt) == learned(run)


def test_permuting_the_labels_within_the_pool_changes_no_weight(run, train, copy_of_creatures):
    data = read_dataset(copy_of_creatures)
    for first, second in zip(data.test_seen, data.test_unseen[::-1], strict=False):
        swap_contents(data.images[first], data.images[second])
    original, permuted = train(transductive=True), train(copy_of_creatures, transductive=True)
    assert learned(permuted) == learned(original) != learned(run)
    assert permuted.metrics["S"] < original.metrics["S"]


def test_an_unlabelled_folder_is_the_pool(train, copy_of_creatures):
    shutil.move(copy_of_creatures / "images/imp", copy_of_creatures / "unlabelled")
    run = train(copy_of_creatures, transductive=True, gamma=0)
    assert run.log[0]["axioms"]["has_class"]["admitted"] == 4


def test_editing_the_text_changes_training(train, tmp_path):
    text = nesy.load("flpn").text
    edits = {
        "whole": text,
        "deleted": text[: text.index("axiom dissimil")],
        "added": text + "axiom own: forall x in Image: isOfClass(x, griffin) -> hasAttribute(x, wings)",
    }
    runs = {}
    for name, edited in edits.items():
        (tmp_path / f"{name}.kb").write_text(edited)
        runs[name] = train(kb=tmp_path / f"{name}.kb", gamma=0)
    assert len({learned(run)[0] for run in runs.values()}) == 3
    assert "dissimil" not in runs["deleted"].axioms
    assert "own" in nesy.load(runs["added"].path / "knowledge.kb").axioms


def test_the_default_is_never_below_the_closed_form_on_the_folds(train):
    validation = train(trained_folds=2, learning_rate=0.5).metrics["validation"]
    merits = [
        scores["T1"] + scores["H"] for scores in (validation["closed_form"], validation["start"], validation)
    ]
    assert merits[0] <= merits[1] + 1e-6 <= merits[2] + 2e-6


def test_folds_share_nothing_and_the_search_scores_them_as_the_network_does(run, creatures):
    dataset = read_dataset(creatures)
    corpus, folds = Corpus(dataset, run.config, create_backbone(run.config)), splits.folds(dataset, 3)
    assert (sum(fold.unseen.int() for fold in folds) == torch.from_numpy(dataset.seen)).all()
    choice = Choice((View(3, 0.4, 0.1), View(1, 0.1, 0.3, weight=0.5)), width=1.0, crowding=0.25)
    for fold in folds:
        assert sorted([*fold.train.tolist(), *fold.test.tolist()]) == sorted(dataset.train)
        assert corpus.labels[fold.train].unique().tolist() == fold.seen.nonzero()[:, 0].tolist()
        fit = Fit(corpus, assemble(run.config, dataset), fold, choice, torch.device("cpu"), run.config)
        np.testing.assert_allclose(
            fit.evaluate_start().scores, Fold(corpus, fold).evaluate(choice).scores, atol=1e-3
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"variant": "flvn"},
        {"variant": "proto-ltn"},
        {"variant": "log-flpn", "start": "random"},
        {"recipe": "paper", "finetune": False, "semantics": "log", "batch_size": 128, "learning_rate": 1e-4},
        {"backbone": "test_vit", "finetune": True, "gamma": 0, "start": "random"},
    ],
    ids=str,
)
def test_every_variant_lowers_its_loss_and_loads_again(train, settings):
    run = train(epochs=3, **settings)
    assert run.log[-1]["loss"] < run.log[0]["loss"]
    assert run.evaluate().metrics() == pytest.approx(
        {name: run.metrics[name] for name in ("T1", "U", "S", "H")}
    )


@pytest.mark.parametrize(("name", "width"), [("resnet101", 2048), ("vit_large", 1024)])
def test_the_papers_backbones_give_its_widths_and_a_gradient(name, width):
    options = {
        "weights": "random",
        "image_size": 32,
        "backbone_options": {"depth": 2} if "vit" in name else {},
    }
    config = resolve(read_options(CONFIGS / f"{name}.toml", options))
    assert (config.finetune, config.epochs, config.delta, config.gamma) == (True, 300, 50, 0.7)
    backbone = create_backbone(config).requires_grad_()
    features = backbone(torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8))
    assert features.embedding.shape == (2, width)
    features.cells.square().mean().backward()
    assert any(weight.grad is not None and weight.grad.any() for weight in backbone.parameters())


def test_fine_tuning_in_bfloat16_follows_float32(train, monkeypatch):
    runs = []
    for is_fast in (False, True):
        monkeypatch.setattr("flpn.vision.backbone.has_fast_bfloat16", lambda _, is_fast=is_fast: is_fast)
        runs.append(train(finetune=True, gamma=0))
    exact, reduced = ([epoch["loss"] for epoch in run.log] for run in runs)
    assert reduced != exact
    assert reduced == pytest.approx(exact, rel=0.05)
    assert {x.dtype for x in load_file(runs[1].path / "weights.safetensors").values()} == {torch.float32}


@pytest.mark.skipif(torch.accelerator.is_available(), reason="only a CPU is exact to the bit")
@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="decoders must inherit the patch")
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_decoders_start_once_a_fit_and_change_no_weight(train, monkeypatch, tmp_path):
    settings = {"finetune": True, "transductive": True, "pool_batch": 1, "gamma": 0}
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    alone = train(**settings)

    def decode(pixels, index, seed, decode=Pixels._decode):
        if seed is not None:
            (tmp_path / str(os.getpid())).touch()
        return decode(pixels, index, seed)

    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    monkeypatch.setattr(Pixels, "_decode", decode)
    assert learned(train(**settings)) == learned(alone)
    decoders = {int(path.name) for path in tmp_path.iterdir()}
    assert len(decoders - {os.getpid()}) == 2  # T1 has a fit of its own


def test_a_benchmarks_features_train_without_attention(train, tmp_path):
    random = np.random.default_rng(0)
    att, labels = random.random((4, 20)), np.arange(200) % 20
    features = random.normal(size=(16, 4)) @ (att[:, labels] - 0.5) + 0.01 * random.normal(size=(16, 200))
    seen = np.flatnonzero(labels < 16) + 1
    places = {
        "trainval_loc": seen[32:],
        "test_seen_loc": seen[:32],
        "test_unseen_loc": np.flatnonzero(labels >= 16) + 1,
    }
    savemat(tmp_path / "att_splits.mat", {"att": att} | places, oned_as="column")
    names = np.array([f"{number}.jpg" for number in range(200)], dtype=object)
    savemat(
        tmp_path / "res101.mat",
        {"features": features, "labels": labels + 1, "image_files": names},
        oned_as="column",
    )
    run = train(tmp_path)
    assert run.axioms == ("class", "masked", "simil", "dissimil")
    assert run.evaluate().metrics()["T1"] == run.metrics["T1"] > 90
    with pytest.raises(FlpnError, match="cannot read images"):
        run.predict(tmp_path)


def test_three_classes_of_one_image_need_no_folds(train, creatures, tmp_path):
    rows = (creatures / "attributes.csv").read_text().splitlines()[:5]
    (tmp_path / "attributes.csv").write_text("\n".join(rows))
    for kind in ("griffin", "wyvern", "harpy"):
        (tmp_path / "images" / kind).mkdir(parents=True)
        shutil.copy(creatures / "images" / kind / "001.png", tmp_path / "images" / kind)
    run = train(tmp_path)
    assert not run.metrics.keys() & {"T1", "U", "S", "H"}
    assert [found.name for found in run.predict(tmp_path / "images")] == ["griffin", "harpy", "wyvern"]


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


def test_a_corrupt_image_is_named(train, copy_of_creatures):
    (copy_of_creatures / "images/griffin/002.png").write_text("not a picture")
    with pytest.raises(FlpnError, match=r"griffin.002\.png"):
        train(copy_of_creatures)


def test_cached_features_follow_images_weights_and_preprocessing(run, copy_of_creatures):
    def first_embedding(**changes):
        config = run.config.model_copy(update=changes)
        corpus = Corpus(read_dataset(copy_of_creatures), config, create_backbone(config))
        return tuple(corpus.table.take(torch.tensor([0])).embedding[0].tolist())

    found = [first_embedding(), first_embedding(seed=1), first_embedding(crop=0.5)]
    assert first_embedding() == found[0]
    swap_contents(*read_dataset(copy_of_creatures).images[:2])
    assert len({*found, first_embedding()}) == 4


def test_missing_weights_are_named_and_a_local_file_serves(run, monkeypatch, tmp_path):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(FlpnError, match=r"resnet18\.a1_in1k.*--weights FILE"):
        create_backbone(resolve({"backbone": "resnet18.a1_in1k"}))
    stored = load_file(run.path / "weights.safetensors")
    own = {
        name.removeprefix("backbone.network."): x
        for name, x in stored.items()
        if name.startswith("backbone.")
    }
    save_file(own, tmp_path / "own.safetensors")
    local = run.config.model_copy(update={"weights": str(tmp_path / "own.safetensors"), "seed": 5})
    assert create_backbone(local).fingerprint() == run.network.backbone.fingerprint()


def test_epochs_go_to_tensorboard(train):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train(tensorboard=True, gamma=0)
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("truth/class")
    assert [event.value for event in events] == pytest.approx(
        [epoch["axioms"]["class"]["truth"] for epoch in run.log]
    )
