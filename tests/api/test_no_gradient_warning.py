import warnings

import pytest
import torch
from torch import nn

import nesy

HEAD = "sort S  pred p(S)  pred fixed(S)  func risk(S): Real  pred above(Real, Real)  param w = 0\n"


def warned(kb, calls=3):
    learned = {"S": torch.ones(3, 2), "p": nesy.sigmoid(nn.Linear(2, 1)), "risk": nn.Parameter(torch.ones(3))}
    theory = kb.compile().bind(**learned, fixed=[0.5] * 3, above=lambda a, b: (a - b).sigmoid())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with torch.no_grad():
            theory()
        assert not caught
        for _ in range(calls):
            theory()
    assert all(each.category is nesy.NoGradientWarning for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("forall x in S: p(x) > 0.9", "p"),
        ("forall x, y in S: risk(x) >= risk(y)", "risk"),
        ("forall x in S where p(x) > 0.5: fixed(x)", "p"),
        ("forall x in S: risk(x) > 0 -> fixed(x)", "risk"),
        ("forall x in S: above(risk(x), 0) > 0.5", "above"),
    ],
)
def test_an_axiom_that_only_compares_what_is_learned_says_so_once(formula, name):
    (message,) = warned(nesy.parse(f"{HEAD}axiom a: {formula}\naxiom trains: exists x in S: p(x)"))
    assert message.startswith(f"axiom `a` at <text>:2:7 trains nothing: it reads `{name}` only through")


@pytest.mark.parametrize(
    "axiom",
    [
        "a: forall x in S where risk(x) > 0: p(x)",
        "a: forall x in S: above(risk(x), 0)",
        "a: forall x in S: fixed(x) > 0.9",
        "a [weight = 0]: forall x in S: p(x) > 0.9",
        "a [weight = w]: forall x in S: p(x) > 0.9",
        "a: forall x in S:\n p(x) > 0.9  # nesy: ignore",
    ],
)
def test_an_axiom_that_trains_or_only_checks_is_quiet(axiom):
    kb = nesy.parse(f"{HEAD}axiom {axiom}")
    assert warned(kb) == warned(kb.extended(text="sort Other")) == []
