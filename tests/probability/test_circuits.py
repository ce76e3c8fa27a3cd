"""Ground formulas too large for the oracle's random ones, against a table of all their assignments."""

import math
from itertools import product
from random import Random

import pytest
import torch

from nesy.circuits import compiling, elimination
from nesy.circuits.ground import Builder, Gate, extract
from nesy.circuits.limits import Budget
from nesy.circuits.shapes import Store

MEMORY = 1 << 28


def random_ground(random):
    faces = [random.choice((2, 2, 2, 3, 5)) for _ in range(12)]
    while math.prod(faces) > 20_000:
        faces.pop()
    builder, variables = Builder(), range(len(faces))

    def literal():
        variable = random.choice(variables)
        gate = builder.shows(variable, random.randrange(faces[variable]))
        return builder.negation(gate) if random.randrange(3) else gate

    def derived():
        return builder.gate(Gate("derived", (), random.randrange(5)))

    def step():
        return builder.run("and", [literal(), *(derived() for _ in range(random.choice((1, 1, 1, 1, 2))))])

    def conjunct():
        operands = [literal() for _ in range(random.choice((2, 2, 3, 8)))]
        match random.randrange(6):
            case 0:
                return builder.count(operands, [random.randrange(4) > 0 for _ in range(len(operands) + 1)])
            case 1:
                return builder.run("or", [literal(), random.choice((derived(), builder.negation(derived())))])
        return builder.run("or", operands)

    bodies = [builder.run("or", [step(), step(), literal() * random.randrange(2)]) for _ in range(5)]
    root = builder.run("and", [conjunct() for _ in range(random.randrange(2, 12))])
    return builder.gates, bodies, root, faces


def holds(gates, bodies, root, worlds):
    derived = torch.zeros(len(bodies), len(worlds), dtype=torch.bool)
    for _ in range(len(bodies) + 1):
        values = []
        for kind, operands, data in gates:
            found = torch.stack([values[each] for each in operands]) if operands else None
            match kind:
                case "constant":
                    values.append(torch.full((len(worlds),), data))
                case "is":
                    values.append(worlds[:, data[0]] == data[1])
                case "count":
                    values.append(found[data:].gather(0, found[:data].sum(0, keepdim=True))[0])
                case "derived":
                    values.append(derived[data])
                case _:
                    values.append({"not": ~found[0], "and": found.all(0), "or": found.any(0)}[kind])
        derived = torch.stack([values[body] for body in bodies])
    return values[root]


@pytest.mark.parametrize("seed", range(24))
def test_every_pass_agrees_with_enumeration(seed, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(compiling, "TABLE_ROWS", random.choice((1, 16, 1024)))
    monkeypatch.setattr(compiling, "TREE_LIKE", random.choice((0, 16, 1e18)))
    monkeypatch.setattr(elimination, "SPARE_TERMS", random.choice((0, 60, 1000)))
    gates, bodies, root, faces = random_ground(random)
    ground, kept = extract(gates, bodies, root, lambda face: face, faces.__getitem__)
    worlds = torch.zeros(math.prod(ground.faces), len(faces), dtype=torch.int64)
    worlds[:, kept] = torch.tensor(list(product(*map(range, ground.faces))), dtype=torch.int64)
    shape, budget = Store().shape(ground), Budget(MEMORY)
    shows = [worlds[:, variable] == face for variable in kept for face in range(faces[variable])]
    models = torch.stack([torch.ones(len(worlds)), *shows], 1)[
        holds(gates, bodies, root, worlds), 1:
    ].double()
    logits = (random.choice((1, 300)) * torch.randn(len(shows), 3, dtype=torch.float64)).requires_grad_()
    by_variable = logits.split(ground.faces) if kept else []
    leaves = torch.cat([logits[:0], *(part.log_softmax(0) for part in by_variable)])

    logs = models @ leaves
    found = shape.log_probability(leaves, budget, MEMORY)
    torch.testing.assert_close(found, logs.logsumexp(0))
    if not (len(models) and kept):
        return
    joints = (models.log()[:, :, None].clamp(min=-1e9) + logs[:, None]).logsumexp(0) - logs.logsumexp(0)
    marginals = shape.log_marginals(leaves, budget, MEMORY)[1]
    possible = models.any(0)
    assert (marginals[~possible] == -math.inf).all()
    for ours, theirs in ((found, logs.logsumexp(0)), (marginals[possible], joints[possible])):
        torch.testing.assert_close(ours, theirs)
        weights = torch.rand_like(ours)
        torch.testing.assert_close(
            *(torch.autograd.grad(x, logits, weights, True)[0] for x in (ours, theirs))
        )

    peaked = torch.cat([part - part.amax(0) for part in by_variable]).detach()
    marked = shape.best(peaked, budget, MEMORY)[1]
    parts = zip(marked.split(ground.faces), peaked.split(ground.faces), strict=True)
    best = torch.cat([own | (scores == 0) & ~own.any(0) for own, scores in parts])
    assert torch.equal(best.T.double(), models[logs.argmax(0)])
