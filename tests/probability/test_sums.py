"""Linear guards, whose circuits keep only partial sums."""

from random import Random

import pytest
import torch

import nesy
from tests.probability.tiers import forced


@pytest.mark.parametrize("seed", range(30))
def test_an_equation_agrees_with_listing_its_solutions(seed):
    random = Random(seed)
    scales = [random.choice((1, 1, -1, 2, 3, 4, -4, 12, 100, 1000)) for _ in range(random.randrange(2, 5))]
    names, operator = "abcd"[: len(scales)], random.choice(("==", "==", "<=", ">"))
    left = " + ".join(f"{scale} * {name}" for scale, name in zip(scales, names, strict=True))
    body = " and ".join(f"on(x, {random.randrange(3)}, {name})" for name in names)
    start = "sort X sort P = 0..2 sort D = -1..2 func t(X): Int pred on(X, P, D) axiom sum: forall x in X:"
    kept, listed = (
        nesy.parse(f"{start} exists {', '.join(names)} in D where a != 1 and {guard} {operator} t(x): {body}")
        for guard in (left, f"1.0 * ({left})")  # a Real is no linear equation
    )
    logits, wrap = torch.randn(40, 3, 4), random.choice((nesy.softmax, nesy.sigmoid))
    totals = torch.randint(-1, 3, (40, len(scales))) @ torch.tensor(scales) + (torch.arange(40) % 5 == 0)
    totals[:2] = torch.tensor([-(10**15), 10**15])
    with forced("each example grounded", listed) as theory:
        wanted = theory(on=wrap(logits), t=totals).value["sum"]
    with forced(random.choice(("circuit", "circuit", "as chosen")), kept) as theory:
        theory(on=wrap(logits), t=totals.flip(0))
        torch.testing.assert_close(theory(on=wrap(logits), t=totals).value["sum"], wanted)


def test_a_sum_of_fifteen_digits_can_be_conditioned_on():
    places = range(15)
    theory = nesy.parse(f"""
        sort X sort P = 0..14 sort D = 0..9 func total(X): Int pred upper(X, P, D) pred lower(X, P, D)
        axiom adds: forall x in X: exists {", ".join(f"a{i}, b{i}" for i in places)} in D
            where {" + ".join(f"{10**i} * (a{i} + b{i})" for i in places)} == total(x):
            {" and ".join(f"upper(x, {i}, a{i}) and lower(x, {i}, b{i})" for i in places)}
    """).compile("probability")
    totals = torch.tensor([0, 123_456_789_012_345, 10**15, 2 * 10**15 - 2])
    even = nesy.softmax(torch.zeros(4, 15, 10))
    posterior = theory.condition(upper=even, lower=even, total=totals)
    ways = torch.minimum(totals + 1, 2 * 10**15 - 1 - totals).double()
    assert posterior.log_evidence.item() == pytest.approx((ways / 1e30).log().sum().item())
    for world in (posterior.best, posterior.sample()):
        digits = world["upper"].long().argmax(-1) + world["lower"].long().argmax(-1)
        assert torch.equal(digits @ 10 ** torch.arange(15), totals)
