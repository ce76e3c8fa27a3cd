"""From a typed formula to PyTorch source: normal form, rules, code."""

from nesy.planner.rules import Rule
from nesy.planner.situation import Costs

__all__ = ["Costs", "Rule"]
