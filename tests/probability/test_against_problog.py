"""The same programs in ProbLog, which shares no code with nesy or its oracle."""

from itertools import product

import pytest
import torch
from problog import get_evaluatable
from problog.program import PrologString

import nesy

NODES = range(4)
SORTS = "sort N = 0..3  sort K = 0..2 "
DOMAINS = "n(0). n(1). n(2). n(3). k(0). k(1). k(2). "

# Per program: its coins and dice with their shapes, nesy's text, and ProbLog's. Both define `asked` over
# N, and ProbLog's `broken` holds where an axiom does not.
PROGRAMS = {
    "alarm": (
        {"burglary": (), "quake": (), "hears": (4,)},
        {},
        """pred burglary  pred quake  pred hears(N)
        def calls(x: N) = (burglary or quake) and hears(x)
        def asked(x: N) = burglary and not calls(x)
        axiom someone: calls(0) or calls(1)""",
        """alarm :- burglary. alarm :- quake. calls(X) :- alarm, hears(X).
        asked(X) :- n(X), burglary, \\+ calls(X).
        broken :- \\+ calls(0), \\+ calls(1).""",
    ),
    "paths with cycles": (
        {"edge": (4, 4)},
        {},
        """pred edge(N, N)
        def path(x: N, y: N) = edge(x, y) or exists z in N: path(x, z) and edge(z, y)
        def asked(x: N) = path(x, x)
        axiom one_way: path(0, 3) and not path(3, 0)""",
        """path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), edge(Z, Y).
        asked(X) :- n(X), path(X, X).
        broken :- \\+ path(0, 3). broken :- path(3, 0).""",
    ),
    "smoking that two friends spread": (
        {"stress": (4,), "sways": (4, 4)},
        {},
        """pred stress(N)  pred sways(N, N)
        def asked(x: N) = stress(x)
            or exists y, z in N where y < z: sways(y, x) and sways(z, x) and asked(y) and asked(z)
        axiom seen: asked(0) and not stress(0)""",
        """asked(X) :- stress(X).
        asked(X) :- n(Y), n(Z), Y < Z, sways(Y, X), sways(Z, X), asked(Y), asked(Z).
        broken :- \\+ asked(0). broken :- stress(0).""",
    ),
    "sums of dice": (
        {},
        {"shows": (4, 3)},
        """pred shows(N, K)
        def asked(x: N) = exists a in K: shows(x, a) and shows(3, a)
        axiom total: exists a, b, c in K where a + b + c == 3: shows(0, a) and shows(1, b) and shows(2, c)
        axiom differ: forall a in K: not (shows(0, a) and shows(3, a))""",
        """asked(X) :- shows(X, A), shows(3, A).
        total :- shows(0, A), shows(1, B), shows(2, C), 3 is A + B + C.
        broken :- \\+ total. broken :- shows(0, A), shows(3, A).""",
    ),
    "a count": (
        {"on": (4,)},
        {"shows": (4, 3)},
        """pred on(N)  pred shows(N, K)
        def asked(x: N) = on(x) -> shows(x, 1)
        axiom few: count(x in N: on(x) or shows(x, 0)) <= 1""",
        """asked(X) :- n(X), \\+ on(X). asked(X) :- shows(X, 1).
        counted(X) :- on(X). counted(X) :- shows(X, 0).
        broken :- counted(X), counted(Y), X < Y.""",
    ),
}


def fact(name, table, cell):
    return f"{table[cell].item():.12f}::{name}" + f"({', '.join(map(str, cell))})" * bool(cell)


def problog(text):
    found = get_evaluatable("sdd").create_from(PrologString(text)).evaluate()
    return {str(term): chance for term, chance in found.items()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_probabilities_before_and_after_evidence(name):
    coins, dice, ours, theirs = PROGRAMS[name]
    coins = {pred: 0.1 + 0.8 * torch.rand(shape, dtype=torch.float64) for pred, shape in coins.items()}
    dice = {pred: torch.randn(shape, dtype=torch.float64) for pred, shape in dice.items()}
    facts = [fact(p, table, cell) for p, table in coins.items() for cell in product(*map(range, table.shape))]
    facts += [
        "; ".join(fact(pred, logits.softmax(1), (x, k)) for k in range(3))
        for pred, logits in dice.items()
        for x in NODES
    ]
    program = DOMAINS + ". ".join(facts) + ". " + theirs + "".join(f" query(asked({x}))." for x in NODES)
    before, after = problog(program + " query(broken)."), problog(program + " evidence(broken, false).")

    theory = nesy.parse(SORTS + ours).compile("probability")
    groundings = coins | {pred: nesy.softmax(logits) for pred, logits in dice.items()}
    posterior = theory.condition(**groundings)
    assert posterior.log_evidence.exp().item() == pytest.approx(1 - before["broken"], abs=1e-8)
    for found, expected in (theory.query("asked", **groundings), before), (posterior.query("asked"), after):
        assert found.tolist() == pytest.approx([expected[f"asked({x})"] for x in NODES], abs=1e-8)
