"""A trial is all that one seed decides: the text, its groundings, the semantics and how to plan.

Run one again as `Trial.draw(Random(seed)).check()`.
"""

import os
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from random import Random

import torch

import nesy
from nesy.logic.tree import LearnedCount, Soft
from nesy.planner import Costs, Rule
from nesy.testing.generators.forms import FORMS
from nesy.testing.generators.formulas import random_knowledge
from nesy.testing.generators.groundings import Groundings, random_groundings
from tests.oracle import Fault, Unstable
from tests.properties import semantics_zoo as zoo
from tests.properties.differential import assert_agrees, oracle_of, spoil_one_read_cell, spoil_unread_cells
from tests.properties.repeating import repeated

# On inputs small enough to enumerate, the usual costs choose plain dense code. These make the planner
# take any other proposal first.
CLEVER = tuple(rule for rule in Rule if rule is not Rule.DENSE)
EAGER = Costs(small=0, precise=0, prefer=CLEVER)
COSTS = {
    "usual": Costs(),
    "eager": EAGER,
    "gathers": replace(EAGER, prefer=(Rule.BRANCH, Rule.SYMMETRY, Rule.GATHER, Rule.SHRINK)),
    "cheapest": replace(EAGER, prefer=()),
    "chunks": replace(EAGER, cpu_chunk=5, cpu_whole=0, cpu_mapped=12, table_share=0),
    "plain chunks": Costs(cpu_chunk=5, cpu_whole=0, cpu_mapped=0, table_share=0),
    "device": replace(EAGER, as_device=True),
    "device, chunks": replace(EAGER, as_device=True, gpu_chunk=5, table_share=0),
    "plain device": Costs(as_device=True),
}
SEMANTICS = [
    *zoo.BUILT_IN * 3,
    *zoo.BUILT_IN[:2] * 4,
    *zoo.SETTINGS,
    *zoo.SHARP * 2,
    *zoo.SWAPPED,
    *zoo.SUBCLASSES,
]
FORMULAS = int(os.environ.get("NESY_FORMULAS", 2400))
AXIOMS = 2
SEEDS = range(FORMULAS // AXIOMS)
FIRST_ENTRY = re.compile(r"\{[^{}:]*: [^,]*, ")  # of a function's table


def _nears_0_or_1(case, meaning):
    """Whether a `soft` or a learned count has a truth whose complement float32 blurs. A call avoids that by
    taking small work in float64, which most trials forbid."""
    oracle = oracle_of(case, meaning)
    with suppress(Fault):
        oracle.axioms()
    graded = (x for (_, node, *_), x in oracle.memory.items() if isinstance(node, Soft | LearnedCount))
    return any(0 < min(x.value, 1 - x.value) < 1e-4 for x in graded)


@dataclass
class Trial:
    case: Groundings
    semantics: nesy.Semantics
    meaning: object
    costs: Costs
    dtype: torch.dtype
    validate: bool

    @classmethod
    def draw(cls, random, axioms=AXIOMS, repeats=False):
        semantics, meaning = random.choice(SEMANTICS)
        costs = replace(
            random.choice([*COSTS.values(), EAGER, EAGER, EAGER]),
            precise=random.choice((0, 0, 0, Costs.precise)),
            dense_table=random.choice((0, Costs.dense_table)),
            many_variables=random.choice((1, 2, *[Costs.many_variables] * 3)),
        )
        if costs.prefer is CLEVER and random.randrange(2):  # every proposal must be right, in any order
            costs = replace(costs, prefer=tuple(random.sample(CLEVER, len(CLEVER))))
        dtype = random.choice((torch.float64, torch.float32))
        spoiled = random.choice(("nothing", "nothing", "unread", "unread", "unread", "read", "table"))
        validate = spoiled in ("read", "table") or random.randrange(4) < (2 if costs.as_device else 3)
        forms = random.choice(((), FORMS, FORMS)) and FORMS - (set() if meaning.t_norm else {"recursion"})
        text = random_knowledge(random, axioms, depth=random.choice((1, 1, 2)), forms=forms)
        if repeats:
            text = repeated(text, random)
            costs = replace(
                costs, many=random.choice((2, 3)), batched=random.choice((0, *[Costs.batched] * 3))
            )
        elif len(text) % 4 == 0:
            costs = replace(costs, many=2)
        kb = nesy.parse(FIRST_ENTRY.sub("{", text) if spoiled == "table" else text)
        case = random_groundings(kb, random, extreme=random.randrange(3) == 2)
        if "k" in kb.params and random.randrange(4) == 3:
            case.params["k"] = 0.5  # the file makes it an integer
        if spoiled in ("read", "unread") or (repeats and not validate):
            oracle = oracle_of(case, meaning)
            try:
                oracle.axioms()
            except Fault:
                assert repeats, "only a variant of an axiom can lose the guard that it needs"
                spoiled, validate = "nothing", True
            if spoiled == "unread":
                spoil_unread_cells(case, oracle)
            elif spoiled == "read":
                spoil_one_read_cell(case, oracle, random)
        if forms and dtype is torch.float32 and not semantics.logarithmic and _nears_0_or_1(case, meaning):
            dtype = torch.float64
        return cls(case, semantics, meaning, costs, dtype, validate)

    def theory(self):
        memory = 512 if self.costs.gpu_chunk < Costs.gpu_chunk else None
        theory = self.case.kb.compile(self.semantics, validate=self.validate, memory=memory)
        theory.costs = self.costs
        return theory

    def check(self):
        """The result and the oracle, or None if the call rightly raised."""
        with self.shown_on_failure():
            return assert_agrees(self.theory(), self.case, self.meaning, self.dtype)

    @contextmanager
    def shown_on_failure(self):
        try:
            yield
        except Exception as error:
            error.add_note(str(self))
            raise

    def __str__(self):
        case = self.case
        tables = (f"{name} = {t.form} {t.behind} {t.values.tolist()}" for name, t in case.tables.items())
        how = f"{self.semantics!r}, {self.costs}, {self.dtype}, validate={self.validate}"
        return "\n".join([how, case.kb.text, f"{case.sizes} {case.params} {case.individuals}", *tables])


def checked(seeds, **options):
    """Each trial with what `check` gave, but for those whose value rounding decides."""
    for seed in seeds:
        try:
            trial = Trial.draw(Random(seed), **options)
            yield trial, trial.check()
        except Unstable:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
