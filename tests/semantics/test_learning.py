import math

import pytest

from nesy.semantics import Product, Semantics
from nesy.testing import diagnose


def test_product_reaches_every_operand_and_stays_bounded():
    for learning in diagnose("product").values():
        assert (learning.vanishes, learning.one_operand, learning.explodes_at) == (0, 0, None)


def test_lukasiewicz_is_flat_on_half_of_all_truths():
    learning = diagnose("lukasiewicz")["and"]
    assert learning.vanishes == pytest.approx(0.5, abs=0.02)
    assert sum(learning.stuck_at) < 1


def test_godel_reaches_one_operand():
    assert {learning.one_operand for learning in diagnose("godel").values()} == {1}


def test_log_explodes_by_truths_but_not_by_logits():
    for learning in diagnose("log").values():
        assert learning.explodes_at is not None
        assert not learning.explodes_by_logits


def test_goguen_explodes_where_the_premise_is_false():
    assert diagnose(Product(implication="goguen"))["->"].explodes_at[0] < 1e-6


def test_a_gradient_that_is_not_finite_explodes_by_logits_too():
    class Yager(Semantics):
        def conjunction(self, a, b):
            return (1 - ((1 - a) ** 2 + (1 - b) ** 2).sqrt()).relu()

    learning = diagnose(Yager)["and"]
    assert (learning.steepest, learning.explodes_at, learning.explodes_by_logits) == (math.inf, [1, 1], True)
