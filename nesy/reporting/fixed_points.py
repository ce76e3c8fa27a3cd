"""The plan of a fixed point, as its author reads it."""

from collections.abc import Iterator
from dataclasses import dataclass

from nesy.fixpoints.rules import Given, Least, Rule
from nesy.logic.printing import show
from nesy.logic.tree import Atom
from nesy.normal.nodes import all_of
from nesy.planner.plan import Section
from nesy.runtime.assumptions import Assumptions
from nesy.runtime.call import Call
from nesy.runtime.deriving import asking
from nesy.runtime.fixpoints import Asking, Fixpoint
from nesy.runtime.jobs import Job


@dataclass(frozen=True)
class FixpointPlan:
    summary: str
    listings: tuple[tuple[str, Section], ...]  # what the planner lists once, and how
    rules: tuple[str, ...]  # of each round

    @property
    def cost(self) -> float:
        """Without the rounds, which depend on the data."""
        return sum(section.cost for _, section in self.listings)


def _given(given: Given, atom: Atom) -> str:
    parts = (show(all_of(each)) for each in (given.factors, given.conjuncts) if each)
    return f"{show(atom)} is {' where '.join(parts) or 'true'}"


def _rule(rule: Rule | Least) -> str:
    if isinstance(rule, Least):
        return f"{show(rule.head)} is the least {show(rule.each)} over {show(rule.guard)}"
    return f"{show(rule.head)} from {show(all_of(rule.body))}" + (
        f", if {show(rule.test)}" if rule.test else ""
    )


def _asked(
    call: Call, found: Asking | None, fixpoint: Fixpoint, given: Assumptions
) -> Iterator[tuple[str, Section]]:
    if found:
        batch = found.batch(call.shared.faults(frozenset()))
        sections = batch.plan(call.normalizer, given.situation(batch)).sections
        for (at, rows), section in zip(found.listings, sections, strict=True):
            where = f" where {show(all_of(rows.conjuncts))}" if rows.conjuncts else ""
            yield f"{show(Atom(fixpoint.limits[at], rows.terms))}{where}", section


def fixpoint_plan(call: Call, job: Job, fixpoint: Fixpoint, given: Assumptions) -> FixpointPlan:
    found = asking(call, job, fixpoint, given.sizes)
    rules, batch, _ = fixpoint.procedure(found.places if found else ())
    sections = batch.plan(call.normalizer, given.situation(batch)).sections
    givens = zip((_given(*each) for each in rules.givens.items()), sections, strict=True)
    form = given.forms[fixpoint.first]
    table = "as a list of tuples" if form.keyed or form.encoding == "tuples" else "as a dense table"
    what = (
        "all that has a derivation, kept while its inputs stay the same,"
        if fixpoint.crisp
        else "best derivations,"
    )
    listings = (*_asked(call, found, fixpoint, given), *givens)
    return FixpointPlan(f"{what} {table}", listings, tuple(map(_rule, rules.rules)))
