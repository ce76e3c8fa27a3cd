"""Semantics to test under, each with what the oracle takes it to mean."""

import torch

from nesy.semantics import SEMANTICS, T_NORM_LAWS, Aggregator, Law, Product, Semantics
from tests.oracle import Fuzzy, meaning_of
from tests.oracle.meanings import CONNECTIVES, complement
from tests.oracle.numbers import exp, log


def einstein(a, b):
    return a * b / (1 + (1 - a) * (1 - b))


def lopsided(a, b):
    return a * b * (1 + b) / 2


def sugeno(a):
    return (1 - a) / (1 + 2 * a)


class Einstein(Semantics):
    """A t-norm whose quantifiers do not split."""

    laws = T_NORM_LAWS

    def conjunction(self, a, b):
        return einstein(a, b)


class Lopsided(Semantics):
    """Declares nothing, and neither commutes nor associates."""

    def conjunction(self, a, b):
        return lopsided(a, b)


class Sugeno(Semantics):
    """De Morgan's laws, with a negation that is not 1 − a."""

    laws = T_NORM_LAWS - {Law.DUALITY} | {Law.EXISTS_SPLITS_OVER_AND}

    def negation(self, a):
        return sugeno(a)

    def conjunction(self, a, b):
        return a * b


class SquareNegation(Product):
    """Inherits no laws, as it overrides an operator. Its negation is no involution."""

    def negation(self, a):
        return 1 - a * a


class SoftMaximum(Aggregator):
    def lift(self, truths):
        return torch.exp(3 * truths)

    def lower(self, means):
        return means.log() / 3


class SoftMinimum(SoftMaximum):
    on_falsity = True


def soft_maximum(numbers, p):
    return log(sum(exp(3 * x) for x in numbers) / len(numbers)) / 3


def with_dual(conjunction, negation=complement, **rest):
    return Fuzzy(conjunction, lambda a, b: negation(conjunction(negation(a), negation(b))), negation, **rest)


def built_in(name, **settings):
    return SEMANTICS[name](**settings), meaning_of(name, **settings)


BUILT_IN = [built_in(name) for name in SEMANTICS]

SETTINGS = [
    built_in("product", p_forall=4, p_exists=1, p_sat=1),
    built_in("product", p_forall=1, p_exists=6.5, p_sat=3),
    built_in("log", alpha=0.5),
    built_in("log", alpha=5),
    built_in("lukasiewicz", p_forall=3, p_exists=5),
]

SHARP = [built_in("product", p_forall=200, p_exists=150, p_sat=200), built_in("log", alpha=50)]

SWAPPED = [
    *(built_in("product", implication=name) for name in ("goguen", "godel", "kleene_dienes", "lukasiewicz")),
    built_in("godel", implication="reichenbach"),
    built_in("product", forall="min", exists="max"),
    built_in("product", forall="mean", exists="max"),
    built_in("lukasiewicz", forall="min", exists="max"),
    built_in("godel", forall="pmean", exists="mean"),
]

SUBCLASSES = [
    (Einstein(), with_dual(einstein)),
    (Lopsided(), with_dual(lopsided, t_norm=False)),
    (Sugeno(), with_dual(lambda a, b: a * b, sugeno)),
    (SquareNegation(), Fuzzy(*CONNECTIVES["product"], negation=lambda a: 1 - a * a, t_norm=False)),
    (
        Product(forall=SoftMinimum(), exists=SoftMaximum()),
        Fuzzy(*CONNECTIVES["product"], forall=soft_maximum, exists=soft_maximum),
    ),
]
