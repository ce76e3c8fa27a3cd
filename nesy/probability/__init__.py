"""Exact probabilities of a call's formulas: by the tensor planner where that is safe, else by circuits."""
