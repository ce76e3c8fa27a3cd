"""Saying which axioms contradict each other."""

from nesy.errors import ContradictionError
from nesy.probability.evidence import Group
from nesy.probability.source import Source
from nesy.wording import listing


def contradiction(source: Source, group: Group, example: int) -> ContradictionError:
    """For an example of the group's question that has no world of positive probability."""
    names = listing([f"`{name}`" for name in group.axioms])
    return ContradictionError(f"no world of positive probability satisfies {names}.")
