import nltk
import pytest

import nesy
from nesy.errors import NesyError
from nesy.wordnet import WordNetMissingError, derive_hierarchy

MAMMALS = ["lion", "wolf", "seal", "killer+whale", "zebra", "rhinoceros", "bat"]
BIRDS = ["001.Ring_billed_Gull", "002.Western_Gull", "003.Duck", "004.Cuckoo", "005.Roadrunner"]


def test_the_other_names_decide_a_sense():
    assert derive_hierarchy(["seal", "bat", "zebra"]).senses["seal"] == "seal.n.02"
    assert derive_hierarchy(["seal", "bat", "hammer"]).senses["bat"] == "bat.n.01"
    assert derive_hierarchy(["bat"]).senses["bat"] == "bat.n.01"


def test_macroclasses_are_the_children_of_the_narrowest_common_sense():
    assert derive_hierarchy(MAMMALS).macro == {
        "lion": "carnivore",
        "wolf": "carnivore",
        "seal": "aquatic_mammal",
        "killer+whale": "aquatic_mammal",
        "zebra": "ungulate",
        "rhinoceros": "ungulate",  # a pachyderm too, but it would be alone there
        "bat": "bat",
    }


def test_the_order_of_the_classes_changes_nothing():
    assert derive_hierarchy(MAMMALS[::-1]).macro == derive_hierarchy(MAMMALS).macro


def test_a_stray_class_does_not_lump_the_others_together():
    expected = derive_hierarchy(MAMMALS).macro | {"hammer": "artifact"}
    assert derive_hierarchy([*MAMMALS, "hammer"]).macro == expected


def test_a_macroclass_with_most_classes_is_divided_unless_each_would_be_alone():
    divided = derive_hierarchy(["lion", "tiger", "wolf", "zebra"])
    assert divided.macroclasses == ["canine", "feline", "ungulate"]
    assert derive_hierarchy(["lion", "wolf", "zebra"]).macroclasses == ["carnivore", "ungulate"]


def test_a_class_may_be_broader_than_others():
    macro = derive_hierarchy(["carnivore", "lion", "tiger", "wolf", "zebra"]).macro
    assert list(macro.values()) == ["carnivore", "feline", "feline", "canine", "ungulate"]


@pytest.mark.parametrize(("at_least", "count"), [(1, 4), (5, 5), (99, 7)])
def test_more_macroclasses_on_request(at_least, count):
    assert len(derive_hierarchy(MAMMALS, at_least=at_least).macroclasses) == count


@pytest.mark.parametrize(
    ("name", "sense"),
    [
        ("Killer Whale", "killer_whale"),
        ("KillerWhale", "killer_whale"),
        ("orca", "killer_whale"),
        ("sea-lion", "sea_lion"),
        ("wolves", "wolf"),
        ("Zébras", "zebra"),
        ("044.Frigatebird", "frigate_bird"),
        ("093.Clark_Nutcracker", "clark's_nutcracker"),
        ("Clark’s nutcracker", "clark's_nutcracker"),
        ("110.Geococcyx", "roadrunner"),
        ("Slaty_backed_Gull", "gull"),
        ("/d/duck/outdoor", "duck"),
        ("gull.n.01", "gull"),
        ("n00001800", "lion"),
    ],
)
def test_spellings(name, sense):
    assert derive_hierarchy([name, *BIRDS]).senses[name] == f"{sense}.n.01"


def test_what_cannot_be_placed_is_named_and_stands_alone():
    hierarchy = derive_hierarchy([*BIRDS, "Gadwall", "Green_Violetear", "42", "?"])
    assert hierarchy.unplaced == ["Gadwall", "Green_Violetear", "42", "?"]
    assert all(hierarchy.macro[name] == name for name in hierarchy.unplaced)


def test_overrides():
    classes = [*MAMMALS, "046.Gadwall", "Eastern_Pewit", "Western_Pewit"]
    overrides = {"seal": "seal.n.01", "gadwall": "duck", "pewit": "gull"}
    senses = derive_hierarchy(classes, senses=overrides).senses
    chosen = [senses[name] for name in ["seal", *classes[-3:]]]
    assert chosen == ["seal.n.01", "duck.n.01", "gull.n.01", "gull.n.01"]


@pytest.mark.parametrize(
    ("classes", "senses", "message"),
    [
        (MAMMALS, {"zebar": "lion"}, "not one of the classes. Did you mean `zebra`"),
        (MAMMALS, {"seal": "seal.n.07"}, "(?s)no noun `seal.n.07`.*seal.n.02: a seal/animal"),
        (MAMMALS, {"seal": "n99999999"}, "no noun `n99999999`"),
        (["lion", "lion"], {}, "`lion` is listed twice"),
        (["Löwe", "Gans"], {}, "knows none"),
    ],
)
def test_errors(classes, senses, message):
    with pytest.raises(NesyError, match=message):
        derive_hierarchy(classes, senses=senses)


def test_without_wordnet_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with pytest.raises(WordNetMissingError, match=r"nltk\.downloader wordnet"):
        derive_hierarchy(MAMMALS)


def test_the_text_declares_the_hierarchy_whatever_the_names():
    classes = [*MAMMALS, "in", 'x"} axiom a: false #', "line\nbreak"]
    hierarchy = derive_hierarchy(classes)
    kb = nesy.parse(hierarchy.to_kb())
    assert kb.sorts["Class"] == tuple(classes)
    table = kb.symbols["macro"].table
    assert {classes[c]: kb.sorts["Macro"][macro] for (c,), macro in table.items()} == hierarchy.macro
