import pytest
import torch

import nesy
from experiments.examples import addition, addition_ltntorch, digits


def carry_by_carry(weights, total):
    """The sum, over the readings that add up to `total`, of the product of weights[number, place, digit]."""
    by_carry = [1, 0]
    for upper, lower in weights.unbind(1):
        total, digit = divmod(total, 10)
        after = [0, 0]
        for carry in (0, 1):
            for a in range(10):
                b = (digit - a - carry) % 10
                after[(a + b + carry) // 10] += by_carry[carry] * upper[a] * lower[b]
        by_carry = after
    return torch.as_tensor(by_carry[total])


def assert_same_value_and_gradient(ours, theirs, logits):
    torch.testing.assert_close(ours, theirs, rtol=1e-6, atol=0)
    ours, theirs = (torch.autograd.grad(value, logits)[0] for value in (ours, theirs))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-6 * theirs.abs().max().item())


@pytest.mark.parametrize("semantics", [nesy.Log(alpha=3), nesy.Product(p_exists=3, p_forall=1)], ids=repr)
def test_fifteen_digits_equal_the_carry_by_carry_reference(semantics):
    torch.manual_seed(0)
    written = torch.randint(10, (4, 2, 15))
    written[0], written[1] = 0, 9  # no carry at all, and one at every place
    totals = addition.add(written)
    logits = (torch.randn(4, 2, 15, 10).double() + 4 * torch.eye(10)[written]).requires_grad_()
    theory = addition.KB.compile(semantics, only=["digits_15"])
    result = theory(upper=nesy.softmax(logits[:, 0]), lower=nesy.softmax(logits[:, 1]), total=totals)

    means = [
        carry_by_carry(truths**3, total) / carry_by_carry(torch.ones_like(truths), total)
        for truths, total in zip(logits.softmax(-1), totals.tolist(), strict=True)
    ]
    exists = torch.stack(means) ** (1 / 3)
    expected = (exists.log() if semantics.logarithmic else exists).mean()
    assert_same_value_and_gradient(result.value["digits_15"], expected, logits)


@pytest.mark.parametrize("places", [1, 2])
def test_ltntorch_has_the_same_loss(places):
    torch.manual_seed(0)
    logits = torch.randn(5, 2, places, 10, dtype=torch.float64, requires_grad=True)
    totals = addition.add(torch.randint(10, (5, 2, places)))
    ours = addition.loss_of("product", places)(logits, totals, 2)
    theirs = addition_ltntorch.loss(logits, totals, 2, stable=False)
    assert_same_value_and_gradient(ours, theirs, logits)


@pytest.mark.parametrize(("places", "logic", "epochs"), [(1, "product", 6), (2, "log", 6), (15, "log", 8)])
def test_digits_are_learned_from_sums(places, logic, epochs):
    # These images make only 36 sums of 15 digits, and from so few some seeds learn a wrong reading.
    assert addition.run(*digits.load(None), places, logic, epochs, seed=1)["digits right"] > 0.8
