import warnings

import pytest
import torch

import nesy

LONG = " and ".join(f"p({at})" for at in range(30))
KB = f"sort A pred p(A) axiom fine: exists x in A: p(x)\naxiom long: {LONG}"
TENTH = -2.197


def warnings_of(theory, table, steps=5, wrap=nesy.sigmoid):
    optimizer = torch.optim.Adam([table], 0.1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(steps):
            optimizer.zero_grad()
            theory(p=wrap(table)).loss.backward()
            optimizer.step()
    return [str(each.message) for each in caught if each.category is nesy.NoGradientWarning]


@pytest.mark.parametrize("logit", [TENTH, -20.0])
def test_a_truth_too_small_to_train_is_named_once(logit):
    (message,) = warnings_of(
        nesy.parse(KB).compile(without="fine"), torch.full((30,), logit, requires_grad=True)
    )
    assert "axiom `long`" in message and "`log`" in message


@pytest.mark.parametrize("semantics", ["log", "probability"])
def test_the_semantics_that_it_names_train_the_axiom(semantics):
    table = torch.full((30,), TENTH, requires_grad=True)
    assert not warnings_of(nesy.parse(KB).compile(semantics, without="fine"), table, steps=50)
    assert table.min() > 0


def test_one_of_many_batched_axioms_is_named():
    others = "\n".join(f"axiom a{at}: p({at}) -> p({at + 1})" for at in range(29))
    theory = nesy.parse(f"{KB}\n{others}").compile()
    (message,) = warnings_of(theory, torch.full((30,), TENTH, requires_grad=True))
    assert "axiom `long`" in message


def test_a_false_axiom_that_has_a_gradient_or_is_marked_gets_no_warning():
    theory = nesy.parse("sort A pred p(A) axiom a: p(0)").compile()
    assert not warnings_of(theory, torch.zeros(1, requires_grad=True), steps=1, wrap=lambda truths: truths)
    marked = nesy.parse(f"{KB}  # nesy: ignore").compile()
    assert not warnings_of(marked, torch.full((30,), TENTH, requires_grad=True))
