"""The slow, obvious twin of the library: it visits every tuple and every world, in 120-digit arithmetic.

It shares the parser with nesy, and no arithmetic. It does not use PyTorch, not even for gradients.
"""

from tests.oracle.evaluator import Oracle
from tests.oracle.events import TooManyWorlds
from tests.oracle.meanings import Fuzzy, Logarithmic, Probabilistic, meaning_of
from tests.oracle.numbers import Unstable
from tests.oracle.posterior import Contradiction, Posterior
from tests.oracle.reads import Reads
from tests.oracle.world import Fault

__all__ = [
    "Contradiction",
    "Fault",
    "Fuzzy",
    "Logarithmic",
    "Oracle",
    "Posterior",
    "Probabilistic",
    "Reads",
    "TooManyWorlds",
    "Unstable",
    "meaning_of",
]
