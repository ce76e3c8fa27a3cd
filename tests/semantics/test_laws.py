import itertools

import pytest
import torch

from nesy.semantics import (
    SEMANTICS,
    T_NORM_LAWS,
    Godel,
    Law,
    Log,
    Lukasiewicz,
    PowerMean,
    Product,
    Semantics,
)
from nesy.semantics.implications import IMPLICATIONS
from nesy.testing import check_laws, find_laws
from tests.properties.semantics_zoo import SUBCLASSES

FUZZY = (Product, Lukasiewicz, Godel)
# Each choice for each semantics, though not in every combination.
SWAPS = [
    *zip(IMPLICATIONS, itertools.cycle(("pmean", "mean", "min")), ("max", "mean", "max", "pmean", "pmean")),
    (None, "min", "pmean"),
]
BUILT_IN = [
    *(each() for each in SEMANTICS.values()),
    *(each(implication=i, forall=f, exists=e) for each in FUZZY for i, f, e in SWAPS),
    Product(p_forall=4),
    Product(p_forall=200, p_exists=200),
    Product(forall="mean", p_exists=1),
    Godel(p_forall=4),
    Log(alpha=0.5),
    Log(alpha=50),
]


@pytest.mark.parametrize("semantics", BUILT_IN, ids=repr)
def test_a_built_in_semantics_declares_exactly_the_laws_that_hold(semantics):
    assert semantics.laws == {law for law, verdict in find_laws(semantics).items() if verdict.holds}


@pytest.mark.parametrize(
    "semantics", [semantics for semantics, _ in SUBCLASSES], ids=lambda s: type(s).__name__
)
def test_the_subclasses_that_the_planner_is_tested_with_declare_no_false_law(semantics):
    check_laws(semantics)


def test_counterexamples_are_the_simplest():
    verdicts = find_laws("product")
    assert str(verdicts[Law.IDEMPOTENCE].counterexamples[0]) == (
        "a and a  =  a  fails at a = 0.5: 0.25 against 0.5"
    )
    assert verdicts[Law.FORALL_SPLITS_OVER_AND].counterexamples[0].truths == {"p": [1, 0.5], "q": [1, 0.5]}


def test_under_log_only_exists_has_a_limit():
    (example,) = find_laws("log")[Law.LIMITS].counterexamples
    assert example.statement.startswith("forall")


class FirstOnly(PowerMean):
    def total(self, truths, dims, mask=None):
        return truths.narrow(dims[0], 0, 1).sum(dims)


class WrongFactors(PowerMean):
    def total_of_product(self, summation, *factors):
        return super().total_of_product(summation, *factors) * 0.9


def broken(**operators):
    return type("Broken", (Product,), {"laws": Product.laws, **operators})


@pytest.mark.parametrize(
    ("law", "semantics"),
    [
        (Law.RANGE, broken(disjunction=lambda self, a, b: a + b)),
        (Law.RANGE, broken(conjunction=lambda self, a, b: a * b / (a + b - a * b))),  # NaN at 0
        (Law.CLASSICAL, broken(conjunction=lambda self, a, b: (a + b) / 2)),
        (Law.COMMUTATIVITY, broken(conjunction=lambda self, a, b: a * b * b)),
        (Law.ASSOCIATIVITY, broken(conjunction=lambda self, a, b: a * b * torch.maximum(a, b))),
        (Law.IDENTITY, broken(conjunction=lambda self, a, b: (a * b).sqrt())),
        (Law.MONOTONICITY, broken(conjunction=lambda self, a, b: a * b * (1 - 2 * (a - b).abs()).abs())),
        (Law.DE_MORGAN, broken(disjunction=lambda self, a, b: torch.maximum(a, b))),
        (Law.DOUBLE_NEGATION, broken(negation=lambda self, a: 1 - a * a)),
        (Law.CONTRAPOSITION, broken(implication=lambda self, a, b: torch.where(a <= b, 1, b))),
        (Law.DUALITY, broken(exists=lambda self, p=None, alpha=None: PowerMean(p or 3))),
        (Law.LIMITS, broken(exists=lambda self, p=None, alpha=None: PowerMean(2))),
        (Law.PERMUTATION, broken(exists=lambda self, p=None, alpha=None: FirstOnly(2))),
        (Law.EXISTS_SPLITS_OVER_AND, broken(conjunction=lambda self, a, b: torch.minimum(a, b))),
        (Law.EXISTS_SPLITS_OVER_AND, broken(exists=lambda self, p=None, alpha=None: WrongFactors(p or 2))),
        (Law.FORALL_SPLITS_OVER_OR, broken(disjunction=lambda self, a, b: torch.maximum(a, b))),
    ],
)
def test_a_wrong_declaration_is_caught_and_shown(law, semantics):
    with pytest.raises(AssertionError, match=f"\n  {law.value}: .* fails at .* against "):
        check_laws(semantics)


def test_a_fault_between_the_simple_truths_is_found_and_shrunk():
    def conjunction(self, a, b):
        return torch.where((a > 0.32) & (a < 0.38), 0, a * b)

    example = find_laws(broken(conjunction=conjunction))[Law.COMMUTATIVITY].counterexamples[0]
    truths = sorted(example.truths.values())
    assert truths[1] == 1
    assert truths[0] in (0.33, 0.34, 0.35, 0.36, 0.37)


def test_overriding_an_operator_drops_the_inherited_laws():
    class Mine(Product):
        def conjunction(self, a, b):
            return torch.minimum(a, b)

    class Renamed(Product):
        pass

    class Declared(Semantics):
        laws = T_NORM_LAWS
        conjunction = Mine.conjunction

    assert (Mine().laws, Renamed().laws, Declared().laws) == (set(), Product.laws, T_NORM_LAWS)
    assert Mine(forall="min", exists="max").laws == set()
