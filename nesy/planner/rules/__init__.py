"""Each rule maps a goal to costed proposals, and does nothing else."""

from collections.abc import Iterator
from dataclasses import replace

from nesy.planner.goals import Goal, Proposal
from nesy.planner.rules import (
    chaining,
    contracting,
    dense,
    eliminating,
    equalities,
    expanding,
    gathering,
    joining,
    listing,
    scanning,
)

# The likeliest winners come first, so that the search can give up the others early.
RULES = (
    equalities.window,
    equalities.solve,
    chaining.chain,
    equalities.group,
    joining.cases,
    listing.project,
    gathering.shrink,
    contracting.split,
    scanning.scan,
    joining.match,
    contracting.contract,
    expanding.expand,
    gathering.gather,
    dense.dense,
    listing.listed,
)
# A relation that is given as tuples is never made dense.
JOINING = (eliminating.eliminate, joining.join, equalities.solve, listing.project)


def proposals(goal: Goal) -> Iterator[Proposal]:
    if joining.joinable(goal):
        yield from (proposal for rule in JOINING for proposal in rule(goal))
    elif goal.ties:  # costs only guess at the rows of a join, and could prefer a mask over all of them
        yield from list(equalities.group(goal)) or proposals(replace(goal, ties=()))
    elif goal.squares and (expanded := expanding.contract_terms(goal)):
        yield from (*gathering.shrink(goal), expanded)
    else:
        yield from (proposal for rule in RULES for proposal in rule(goal))
