"""The one place that chooses: of all that the rules propose for a goal, the cheapest."""

import math
from dataclasses import dataclass
from itertools import chain, repeat

from nesy.planner.axes import Value
from nesy.planner.costs import fits, spend
from nesy.planner.goals import Goal, Proposal
from nesy.planner.plan import Step
from nesy.planner.rules import proposals
from nesy.planner.rules.chunking import chunked

MOST_GOALS = 200  # for one quantifier; after that, only a goal's first proposal may leave further goals


@dataclass(frozen=True)
class Choice:
    goal: Goal
    proposal: Proposal
    parts: tuple["Choice", ...]
    cost: float


class Search:
    """Depth first, giving up a proposal once it costs more than the best so far."""

    def __init__(self) -> None:
        self.goals = 0

    def best(self, goal: Goal, bound: float = math.inf) -> Choice | None:
        self.goals += 1
        best = None
        for at, proposal in enumerate(self._candidates(goal)):
            if at and proposal.parts and self.goals > MOST_GOALS:
                continue
            if choice := self._completed(goal, proposal, best.cost if best else bound):
                best = choice
        return best

    def _candidates(self, goal: Goal) -> list[Proposal]:
        context = goal.context
        found = list(proposals(goal))
        for rule in context.costs.prefer:
            if preferred := [proposal for proposal in found if proposal.rule is rule]:
                found = preferred
                break
        too_large = ([built for built in each.builds if not fits(context, built)] for each in found)
        return [
            chunked(goal, built[0]) if built else each for each, built in zip(found, too_large, strict=True)
        ]

    def _completed(self, goal: Goal, proposal: Proposal, bound: float) -> Choice | None:
        cost, parts = sum(proposal.work), []
        for part, runs in zip(proposal.parts, proposal.runs, strict=True):
            choice = self.best(part, (bound - cost) / runs) if cost < bound else None
            if choice is None:
                return None
            parts.append(choice)
            cost += choice.cost * runs
        return Choice(goal, proposal, tuple(parts), cost) if cost < bound else None


def reach(goal: Goal, shown: bool = True) -> tuple[Value, Choice]:
    """Chooses a plan, and adds its step to those of the context."""
    choice = Search().best(goal)
    assert choice
    return _carried_out(choice, shown), choice


def _carried_out(choice: Choice, shown: bool = True) -> Value:
    context, proposal = choice.goal.context, choice.proposal
    siblings, context.steps = context.steps, list(proposal.details)
    for built in proposal.builds:
        spend(context, built)
    value = proposal.combine(*map(_carried_out, choice.parts))
    parts, context.steps = tuple(context.steps), siblings
    runs = chain([1] * len(proposal.details), proposal.runs, repeat(1))  # then come the quantifiers inside
    cost = proposal.work.own + sum(part.cost * times for part, times in zip(parts, runs, strict=False))
    siblings.append(
        Step(proposal.rule, proposal.text, cost, proposal.cells, 0, parts, proposal.repeats, shown)
    )
    return value
