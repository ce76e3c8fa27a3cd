"""Least fixed points of recursive defs: bodies become clauses, clauses become rules over listed tuples, and a
search finds each tuple's best derivation. All that uses no def of the group is left to the planner."""
