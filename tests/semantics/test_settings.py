import copy
import sys

import pytest

from nesy.semantics import Godel, Log, Product, Schedule, Semantics, find_semantics


def test_a_schedule_steps_until_it_stops():
    assert [Schedule(2, step=2, every=2, stop=5)(epoch) for epoch in range(7)] == [2, 2, 4, 4, 5, 5, 5]
    assert [Schedule(3, step=-1, stop=1)(epoch) for epoch in range(4)] == [3, 2, 1, 1]
    assert Schedule(2, step=2)(74) == 150
    assert Schedule(2, stop=6)(9) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Schedule(2, every=0), "`every` must be at least 1"),
        (lambda: Schedule(2, step=-1, stop=4), "lead away from 4"),
        (lambda: Product(p_forall=0.5), "`p_forall` must be .* at least 1"),
        (lambda: Product(p_sat=float("nan")), "`p_sat` must be"),
        (lambda: Log(alpha=0), "`alpha` must be .* above 0"),
        (lambda: Product(implication="gougen"), "Did you mean `goguen`"),
        (lambda: Product(forall="max"), "Choose from: pmean, mean, min"),
        (lambda: find_semantics("goedel"), "Did you mean `godel`"),
        (lambda: find_semantics("no_such_module:Mine"), "cannot load the semantics"),
        (lambda: find_semantics("math:pi"), "is no semantics"),
        (
            lambda: find_semantics(type("Yager", (Godel,), {"__init__": lambda self, w: None})),
            "argument: 'w'",
        ),
        (lambda: type("Mine", (Godel,), {"laws": {"comutativity"}}), "not a valid Law"),
        (lambda: find_semantics(Semantics), "must define `conjunction"),
    ],
)
def test_a_wrong_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_semantics_is_found_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "beside_me.py").write_text("from nesy.semantics import Godel\nclass Mine(Godel): pass\n")
    monkeypatch.chdir(tmp_path)
    before = list(sys.path)
    assert type(find_semantics("beside_me:Mine")).__name__ == "Mine"
    assert sys.path == before


@pytest.mark.parametrize(
    "semantics", [Log(alpha=3), Product(p_exists=6, implication="goguen"), Godel(exists="mean")], ids=repr
)
def test_its_settings_make_a_semantics_again(semantics):
    for again in (type(semantics)(**semantics.settings()), copy.deepcopy(semantics)):
        assert (repr(again), again.laws) == (repr(semantics), semantics.laws)


def test_a_subclass_may_change_the_defaults():
    class Strict(Product):
        p_forall = 6

    assert (Strict().forall().p, Strict(p_forall=3).forall().p, Strict().exists().p) == (6, 3, 2)


def test_a_schedule_never_needs_a_new_plan():
    assert Product().structure == Product(p_forall=8, p_exists=3, p_sat=1).structure
    assert Log().structure == Log(alpha=9).structure
    assert Product().structure != Product(implication="goguen").structure
