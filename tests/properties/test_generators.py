"""The optional forms give sound knowledge bases, on which the oracle agrees with itself."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest

import nesy
from nesy.logic import tree
from nesy.logic.groups import walk_with_bodies
from nesy.testing.generators.forms import FORMS
from nesy.testing.generators.formulas import random_knowledge
from nesy.testing.generators.groundings import random_groundings
from tests.oracle import Fault, Oracle, Unstable, meaning_of
from tests.properties.differential import data_of, spoil_unread_cells

NODES = {tree.Total: "total", tree.If: "if", tree.Soft: "soft", tree.LearnedCount: "learned count"}
SEMANTICS = ("product", "log", "lukasiewicz", "godel", "probability")


def form_of(node):
    if isinstance(node, tree.Atom) and node.symbol.recursion:
        return "recursion"
    return "sample" if getattr(node, "sample", None) else NODES.get(type(node))


def drawn(forms, seeds):
    for random in map(Random, seeds):
        yield random_groundings(nesy.parse(random_knowledge(random, 2, 1, forms)), random)


class Unshielded(Oracle):
    def deciders(self, node, env):
        return []


def loss_of(case, semantics, kind=Oracle):
    oracle = kind(case.kb.declarations, data_of(case), meaning_of(semantics))
    return float(oracle.axioms()[1]), oracle


@pytest.mark.parametrize("form", sorted(FORMS))
def test_a_form_comes_up_often_and_alone(form):
    found = Counter()
    for case in drawn({form}, range(30)):
        axioms = case.kb.declarations.axioms.values()
        found.update({form_of(node) for node in walk_with_bodies(*(a.formula for a in axioms))} - {None})
        try:
            loss_of(case, "godel", Unshielded)
        except Fault:
            found["shield"] += 1
    assert found.keys() == {form}
    assert found[form] >= 3


def test_cells_that_the_oracle_does_not_need_change_nothing():
    compared = 0
    for number, case in enumerate(drawn(FORMS, range(60))):
        with suppress(Unstable):
            semantics = SEMANTICS[number % len(SEMANTICS)]
            loss, oracle = loss_of(case, semantics)
            spoil_unread_cells(case, oracle)
            again, oracle = loss_of(case, semantics)
            assert again == pytest.approx(loss, rel=1e-12), case.kb.text
            assert not oracle.may_raise(), case.kb.text
            compared += 1
    assert compared > 50


def test_an_unknown_form_is_refused():
    with pytest.raises(ValueError, match=r"no forms \['totals'\]. Choose from: if, learned count"):
        random_knowledge(Random(0), forms={"totals"})
