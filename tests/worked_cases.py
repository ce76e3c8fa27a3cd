"""Cases of counting, recursion and probability whose values are short enough to work out on paper."""

from math import exp, log, sqrt

import numpy as np

FUZZY = ("product", "log", "lukasiewicz", "godel")
ALL = (*FUZZY, "probability")
DECLARATIONS = "sort A  func n(A): Int  rel r(A)  rel needs(A, A)  pred p(A)  pred e(A, A)"
P = {"p": [0.2, 0.5, 0.9]}


def runs(names, truth, query=None, **slopes):
    """Of the one axiom `a`, from its truth and the derivatives of that."""
    for name in names:
        logarithmic = name in ("log", "probability")
        yield {
            "semantics": {"name": name},
            "value": {"a": log(truth) if logarithmic else truth},
            "loss": -log(truth) if logarithmic else 1 - truth,
            "grad": {table: np.divide(x, -truth if logarithmic else -1) for table, x in slopes.items()},
            "query": query or {},
        }


def case(name, text, data, *runs, **posterior):
    return {"name": name, "kb": f"{DECLARATIONS} {text}", "data": data, "runs": [*runs], **posterior}


def conditioned(evidence, regret, **joint):
    query = {name: np.divide(chances, evidence) for name, chances in joint.items()}
    return {"log_evidence": log(evidence), "query": query, "regret": regret}


BUDGET = 1 / (1 + exp(1.2))
BELL = exp(-(0.8**2))
DIE = [log(0.2), log(0.3), log(0.5)]

WORKED = [
    case(
        "exactly one",
        "axiom a: count(x in A: p(x)) == 1",
        P,
        *runs(ALL, 0.01 + 0.04 + 0.36, p=[0.05 - 0.5, 0.08 - 0.74, 0.4 - 0.5]),
        posterior=conditioned(0.41, 0, p=[0.01, 0.04, 0.36]),
    ),
    case(
        "not some, of those that a guard admits",
        "axiom a: not 0.5 < count(x in A where r(x): p(x))",
        P | {"r": [True, False, True]},
        *runs(ALL, 0.8 * 0.1, p=[-0.1, 0, -0.8]),
        posterior=conditioned(0.08, log(0.9 / 0.1), p=[0, 0.04, 0]),
    ),
    case(
        "a soft budget",
        "axiom a: soft(sum(x in A: p(x)) <= 1, 0.5)",
        P,
        *runs(ALL, BUDGET, p=[-2 * BUDGET * (1 - BUDGET)] * 3),
    ),
    case(
        "a mean whose branch not taken divides by zero",
        "axiom a: soft(mean(x in A: if(n(x) != 0, p(x) / n(x), 1)) == 0.5, 0.25)",
        P | {"n": [1, 0, 1]},
        *runs(ALL, BELL, p=np.multiply([1, 0, 1], -2 * 0.8 / 0.25 / 3 * BELL)),
    ),
    case(
        "the member before the first",
        "axiom a: forall x in A: p(x - 1) or x == 0",
        P,
        *runs(["product", "lukasiewicz"], 1 - sqrt((0.8**2 + 0.5**2) / 3)),
        *runs(["log", "probability"], 0.1 ** (1 / 3)),
        *runs(["godel"], 0.2, p=[1, 0, 0]),
    ),
    case(
        "two paths and a cycle",
        "def path(x: A, y: A) = e(x, y) or exists z in A: path(x, z) and e(z, y)  axiom a: path(0, 2)",
        {"e": [[0, 0.9, 0.5], [0, 0, 0.8], [0.3, 0, 0]]},
        *runs(["product", "log"], 0.9 * 0.8, e=[[0, 0.8, 0], [0, 0, 0.9], [0, 0, 0]]),
        *runs(["lukasiewicz"], 0.9 + 0.8 - 1, e=[[0, 1, 0], [0, 0, 1], [0, 0, 0]]),
        *runs(["godel"], 0.8, e=[[0, 0, 0], [0, 0, 1], [0, 0, 0]]),
        *runs(["probability"], 1 - 0.28 * 0.5, e=[[0, 0.8 * 0.5, 0.28], [0, 0, 0.9 * 0.5], [0, 0, 0]]),
        posterior=conditioned(0.86, 0, e=[[0, 0.9 * 0.9, 0.5], [0, 0, 0.8 * 0.95], [0.3 * 0.86, 0, 0]]),
    ),
    case(
        "the worst of what a task needs",
        "def ready(x: A) = p(x) and forall y in A where needs(x, y): ready(y)  axiom a: not ready(2)",
        P | {"needs": {"tuples": [[2, 0], [2, 1]]}},
        *runs(["product", "log"], 1 - 0.9 * 0.2, {"ready": [0.2, 0.5, 0.18]}, p=[-0.9, 0, -0.2]),
        *runs(["probability"], 1 - 0.09, {"ready": [0.2, 0.5, 0.09]}, p=[-0.45, -0.18, -0.1]),
    ),
    case(
        "nothing holds without a derivation",
        "def on(x: A) = r(x) or exists y in A: needs(x, y) and on(y)  axiom a: p(count(x in A: on(x)) - 1)",
        P | {"r": [True, False, False], "needs": {"tuples": [[1, 0], [2, 2]]}},
        *runs(ALL, 0.5, {"on": [1, 1, 0]}, p=[0, 1, 0]),
    ),
    case(
        "two dice",
        "axiom a: exists x, y in A where x + y == 2: e(0, x) and e(1, y)",
        {"e": {"softmax": [DIE] * 3}},
        *runs(["probability"], 0.1 + 0.09 + 0.1),
        posterior=conditioned(0.29, log(0.25 / 0.1), e=[[0.1, 0.09, 0.1]] * 2 + [[0.058, 0.087, 0.145]]),
    ),
    case(
        "equal texts share a coin",
        "def low(x: A) = soft(n(x) < 1, 1)  axiom a: exists x, y in A where x == y: low(x) and low(y)",
        {"n": [1, 1, 1]},
        *runs(["probability"], 1 - 0.5**3),
    ),
    case("two sides of one die", "axiom a: p(0) and p(1)", {"p": {"softmax": DIE}}, posterior=None),
]

# Each must raise, under every semantics.
FAULTY = [
    case(name, text, {"p": [1.0, 0.5, 0.9], "n": [0, 1, 2], "r": [False] * 3})
    for name, text in {
        "a truth of 1 is no shield": "axiom a: forall x in A: p(x) or p(x - 1)",
        "an equivalence is no shield": "axiom a: forall x in A: x > 0 <-> p(x - 1)",
        "a faulty operand is no shield": "axiom a: forall x in A: 6 // n(x) != 7 or p(x)",
        "a true tuple is no shield": "axiom a: p(0) and exists x in A: 6 // n(x) == 3",
        "the branch taken": "axiom a: forall x in A: p(if(x < 2, x - 1, x))",
        "a mean of nothing": "axiom a: soft(mean(x in A where r(x): p(x)) < 1, 1)",
        "a width of 0": "axiom a: soft(p(1) < 1, n(0))",
        "inside a learned count": "axiom a: count(x in A: p(x + 1)) > 0",
        "at the end of a derivation": "def down(x: A) = p(x) and down(x - 1)  axiom a: down(2)",
    }.items()
]
