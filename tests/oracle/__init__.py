"""The slow, obvious twin of the planner: it visits every tuple, in 120-digit arithmetic.

It shares the parser with nesy, and no arithmetic. It does not use PyTorch, not even for gradients.
"""

from tests.oracle.evaluator import Oracle
from tests.oracle.meanings import Fuzzy, Logarithmic, meaning_of
from tests.oracle.numbers import Unstable
from tests.oracle.world import Fault

__all__ = ["Fault", "Fuzzy", "Logarithmic", "Oracle", "Unstable", "meaning_of"]
