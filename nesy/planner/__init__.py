"""From a normal form to a plan: rules propose, one search chooses, and the choice becomes operations."""

from nesy.planner.plan import Rule
from nesy.planner.situation import Costs

__all__ = ["Costs", "Rule"]
