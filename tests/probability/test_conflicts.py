"""What a `ContradictionError` says."""

import pytest
import torch

import nesy
from nesy.circuits import shapes
from nesy.circuits.limits import Exhausted
from nesy.probability import conflicts

BIRDS = """
sort Animal = {robin, tux, rex}
pred bird(Animal)  pred penguin(Animal)  pred flies(Animal)  pred happy(Animal)
def glad(x: Animal) = happy(x)
axiom birds_fly: forall x in Animal: bird(x) -> flies(x)
axiom fliers_are_happy: forall x in Animal: flies(x) -> happy(x)
axiom penguins: forall x in Animal: penguin(x) -> bird(x) and not flies(x)
axiom tux: penguin(tux)
"""
PARTS = {
    "best": lambda posterior: posterior.best,
    "log_evidence": lambda posterior: posterior.log_evidence,
    "a pred": lambda posterior: posterior.query("happy"),
    "a def": lambda posterior: posterior.query("glad"),
    "sample": lambda posterior: posterior.sample(),
}
HALVES = dict.fromkeys(("bird", "penguin", "flies", "happy"), torch.full((3,), 0.5))


def message(text, ask=PARTS["best"], **groundings):
    with pytest.raises(nesy.ContradictionError) as raised:
        ask(nesy.parse(text).compile().condition(**groundings))
    return str(raised.value).splitlines()


@pytest.mark.parametrize("part", PARTS)
def test_every_part_names_just_the_conflicting_tuples(part):
    assert message(BIRDS, PARTS[part], **HALVES) == [
        "no world of positive probability satisfies `birds_fly`, `penguins`, `tux`.",
        "    `birds_fly` at x = tux",
        "    `penguins` at x = tux",
    ]


@pytest.mark.parametrize("part", ["best", "log_evidence"])
def test_the_example_is_named_with_the_certain_truths(part):
    text = """sort Image  sort Level = 1..3  pred over(Image, Level)
    axiom down: forall x in Image, a, b in Level where a == b + 1: over(x, a) -> over(x, b)"""
    truths = torch.full((5, 3), 0.5)
    truths[3] = torch.tensor([0, 0.5, 1])
    assert message(text, PARTS[part], over=truths)[1:] == [
        "    `down` at x = 3, a = 2, b = 1; x = 3, a = 3, b = 2",
        "A truth of exactly 0 or 1, as in `over`, allows no exception.",
    ]


def test_a_long_conflict_is_cut_short():
    text = """sort Pigeon  sort Hole  pred sits(Pigeon, Hole)
    axiom alone: forall h in Hole: count(p in Pigeon: sits(p, h)) <= 1"""
    assert message(text, sits=nesy.softmax(torch.randn(7, 6)))[1:] == [
        "    `alone` at h = 0; h = 1; h = 2; h = 3; and 2 more"
    ]


def test_a_crisp_axiom_names_one_tuple():
    text = "sort N  func f(N): Int  axiom injective: forall x, y in N where x < y: f(x) != f(y)"
    values = torch.arange(300).index_fill(0, torch.tensor(200), 7)
    assert message(text, f=values)[1:] == ["    `injective` at x = 7, y = 200"]


@pytest.mark.parametrize("part", PARTS)
def test_a_contradiction_is_found_where_counting_is_too_large(monkeypatch, part):
    def too_large(*_, **__):
        raise Exhausted("too much")

    monkeypatch.setattr(shapes, "compile_circuit", too_large)
    assert "    `penguins` at x = tux" in message(BIRDS, PARTS[part], **HALVES)


def test_without_time_the_axioms_are_still_named(monkeypatch):
    monkeypatch.setattr(conflicts, "SHARE", -1)
    (line,) = message(BIRDS, **HALVES)
    assert "`birds_fly`, `fliers_are_happy`, `penguins`, `tux`" in line
