"""Which laws a semantics obeys, and whether it declares only those."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nesy.kernels.contraction import Contraction
from nesy.semantics import Law, Probability, Semantics, find_semantics
from nesy.testing.operators import Truths, lifted
from nesy.testing.search import Counterexample, refute, search
from nesy.testing.statements import STATEMENTS

SPLITS = {
    Law.EXISTS_SPLITS_OVER_AND: ("exists", "and"),
    Law.FORALL_SPLITS_OVER_OR: ("forall", "or"),
    Law.FORALL_SPLITS_OVER_AND: ("forall", "and"),
}


@dataclass(frozen=True)
class Verdict:
    law: Law
    declared: bool
    counterexamples: tuple[Counterexample, ...]  # one per statement of the law that fails

    @property
    def holds(self) -> bool:
        return not self.counterexamples

    @property
    def wrongly_declared(self) -> bool:
        return self.declared and not self.holds


def find_laws(semantics: str | Semantics | type[Semantics]) -> dict[Law, Verdict]:
    """Tries every law on some thousands of truths in float64, the same ones each time."""
    found = find_semantics(semantics)
    return {law: Verdict(law, law in found.laws, _counterexamples(law, found)) for law in Law}


def check_laws(semantics: str | Semantics | type[Semantics]) -> dict[Law, Verdict]:
    """Fails, with counterexamples, if a semantics breaks a law that it declares.

    def test_my_semantics():
        check_laws(Hamacher())
    """
    __tracebackhide__ = True
    found = find_semantics(semantics)
    verdicts = find_laws(found)
    if wrong := [verdict for verdict in verdicts.values() if verdict.wrongly_declared]:
        lines = (f"  {v.law.value}: {example}" for v in wrong for example in v.counterexamples)
        raise AssertionError("\n".join([f"{found!r} declares laws that it breaks:", *lines]))
    return verdicts


def _counterexamples(law: Law, semantics: Semantics) -> tuple[Counterexample, ...]:
    found = tuple(filter(None, (refute(statement, semantics) for statement in STATEMENTS[law])))
    if found or law not in SPLITS or isinstance(semantics, Probability):
        return found
    return tuple(
        filter(None, (_refute_contraction(semantics, *SPLITS[law], masked) for masked in (False, True)))
    )


def _refute_contraction(
    semantics: Semantics, kind: str, connective: str, masked: bool
) -> Counterexample | None:
    """A split also lets the planner compute the quantifier from its factors, by `total_of_product`."""
    aggregator = getattr(semantics, kind)()
    if aggregator.on_falsity and connective == "and":
        return None  # falsities are factors of an `or` only
    join = semantics.conjunction if connective == "and" else semantics.disjunction

    def turned(values: Tensor) -> Tensor:
        return 1 - values if aggregator.on_falsity else values

    def sides(truths: Truths) -> tuple[Tensor, Tensor]:
        p, q = lifted(semantics, truths["p"]), lifted(semantics, truths["q"])
        mask = (torch.arange(p.shape[1]) != 1)[None] if masked else None
        whole = aggregator.total(turned(join(p, q)), (1,), mask)
        if mask is None:
            split = aggregator.total_of_product(Contraction("nx,nx->n", [(0, 1)]), turned(p), turned(q))
        else:
            summation = Contraction("nx,nx,x->n", [(0, 2), (0, 1)])
            split = aggregator.total_of_product(summation, turned(p), turned(q), mask[0])
        count = p.shape[1] if mask is None else int(mask.sum())
        return turned(aggregator.mean(whole, count)), turned(aggregator.mean(split, count))

    guard = " where x != 1" if masked else ""
    claim = f"{kind} x{guard}: p(x) {connective} q(x)  =  the same from its factors"
    return search(claim, sides, ["p", "q"], semantics)
