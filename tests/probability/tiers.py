"""Ways to force each tier, which tiny formulas would otherwise seldom reach."""

import math
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from nesy.circuits import compiling, elimination, passes, shapes
from nesy.probability import grounder, grounding, questions
from tests.properties.trials import EAGER

GROUNDED = [(questions, "proof", lambda *_: None)]
PATCHES = {
    "as chosen": [],
    "planner's rules": [(questions, "circuit_is_quicker", lambda *_: lambda _: False)],
    "circuit": [*GROUNDED, (grounder, "MOST_LISTED_SOLUTIONS", 0)],
    "one diagram": [
        *GROUNDED,
        (compiling, "TABLE_ROWS", 1),
        (compiling, "planned", lambda *_: ([], math.inf)),
    ],
    "a diagram per conjunct": [*GROUNDED, (compiling, "TABLE_ROWS", 1), (compiling, "TREE_LIKE", 1e18)],
    "direct": [*GROUNDED, (compiling, "TABLE_ROWS", 1), (compiling, "FIRST_CAPACITY", 1)],
    "a circuit per case": [*GROUNDED, (shapes, "SHARE_WITH_INPUTS", -1)],
    "each example grounded": [*GROUNDED, (grounding.Grounding, "_symbolic", lambda *_: ())],
    "solver": [(shapes, "SHARE_BEFORE_SOLVING", -1), (shapes, "PATIENCE_SECONDS", math.inf)],
    "logarithms": [*GROUNDED, (passes, "PLAIN_TYPES", ()), (elimination, "TRIED_PRODUCTS", 0)],
}
TIERS = list(PATCHES)


@contextmanager
def forced(tier, kb, semantics="probability"):
    """Gives a theory that takes this tier wherever it can."""
    theory = kb.compile(semantics, memory=1 if tier == "logarithms" else None)
    if tier == "planner's rules":
        theory.costs = EAGER
    with ExitStack() as stack:
        for target, name, value in PATCHES[tier]:
            stack.enter_context(patch.object(target, name, value))
        yield theory
