"""Short runs of the examples that need no images."""

from pathlib import Path

from typer.testing import CliRunner

from experiments import examples
from experiments.examples import (
    binary,
    clustering,
    embeddings,
    multiclass,
    multilabel,
    plain_loop,
    regression,
)
from nesy.cli.app import app


def test_the_files_are_formatted_and_have_no_warnings():
    files = list(map(str, Path(examples.__file__).parent.glob("*.kb")))
    for command in (["check", "--strict"], ["fmt", "--check"]):
        ending = CliRunner().invoke(app, command + files)
        assert ending.exit_code == 0, ending.output


def test_binary():
    assert binary.run(0, steps=100)["accuracy"] > 0.9


def test_multiclass():
    assert multiclass.run(0, steps=60)["accuracy"] > 0.9


def test_only_the_rule_teaches_what_a_tag_excludes():
    figures = multilabel.run(0, steps=60)
    assert figures["tags right"] > 0.8
    assert figures["without the rule"] < 0.55


def test_regression():
    assert regression.run(0, steps=100)["variance explained"] > 0.75


def test_clustering():
    assert clustering.run(0, steps=25, starts=3)["adjusted Rand index"] > 0.9


def test_embeddings_answer_questions_that_were_not_trained():
    figures = embeddings.run(0, steps=60)
    assert figures["sat"] > 0.8
    assert figures["unscreened_others_are_ill"] < 0.1
    assert figures["unscreened_smokers_are_ill"] > 0.25
    assert figures["friendship_is_transitive"] < 0.4


def test_the_plain_loop_gains_from_its_rule():
    figures = plain_loop.run(0)
    assert figures["with the rule"] > figures["labels alone"] + 0.1
