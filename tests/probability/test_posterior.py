"""`theory.condition` beyond the oracle's random cases."""

import math

import pytest
import torch
from torch import nn

import nesy
from experiments.benchmark import probability_tagging as tagging

ONE_TAG = """
    sort X sort Tag pred on(X, Tag)
    def alike(x: X, y: X) = exists t in Tag: on(x, t) and on(y, t)
    axiom one: forall x in X: count(t in Tag: on(x, t)) == 1
"""


def test_tagging_is_a_crf_and_viterbi():
    logits = (3 * torch.randn(6, 9, tagging.TAGS)).requires_grad_()
    real = torch.arange(9) < torch.tensor([1, 9, 4, 7, 2, 9])[:, None]
    gold = tagging.viterbi(torch.randn_like(logits), real)
    padded = logits.masked_fill(~real[..., None], math.nan)
    posterior = nesy.parse(tagging.KB).compile().condition(tag=nesy.softmax(padded), real=real, gold=gold)
    losses = -posterior.query("right", value=True).mean(), tagging.crf_loss(logits, real, gold)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in losses))
    wanted = nn.functional.one_hot(tagging.viterbi(logits, real), tagging.TAGS).bool() & real[..., None]
    assert torch.equal(posterior.best["tag"], wanted)


@pytest.mark.parametrize("shift", [0, -5000])
def test_exactly_one_coin_is_a_softmax_in_any_tail(shift):
    logits = (100 * torch.randn(5, 30) + shift).requires_grad_()
    posterior = nesy.parse(ONE_TAG).compile().condition(on=nesy.sigmoid(logits))
    logs = logits.double().log_softmax(1)
    torch.testing.assert_close(posterior.query("on", value=True), logs.float())
    alike = (logs[:, None] + logs).logsumexp(2).fill_diagonal_(0)
    torch.testing.assert_close(posterior.query("alike", value=True), alike.float())


def test_samples_follow_the_conditional_and_their_generator():
    logits = torch.randn(5)
    posterior = nesy.parse(ONE_TAG).compile().condition(on=nesy.sigmoid(logits.expand(20_000, -1)))
    first, again = (posterior.sample(generator=torch.Generator().manual_seed(1))["on"] for _ in range(2))
    assert torch.equal(first, again)
    assert (first.sum(1) == 1).all()
    torch.testing.assert_close(first.float().mean(0), logits.softmax(0), rtol=0, atol=0.015)


def test_ties_and_masked_logits_break_no_axiom():
    theory = nesy.parse(
        "sort N sort K pred on(N, K) axiom apart: forall k in K: count(n in N: on(n, k)) <= 1"
    ).compile()
    logits = torch.zeros(4, 4)
    logits[:, 0] = torch.finfo(torch.float32).min
    assert (theory.condition(on=nesy.softmax(logits)).best["on"].sum(0) == 1).all()


def test_a_callable_gives_a_table_for_atoms_that_no_axiom_reads():
    table = torch.randn(4, 3)
    theory = nesy.parse("sort X sort T pred on(X, T) axiom first: forall x in X: not on(x, 0)").compile()
    best = theory.condition(X=4, T=3, on=nesy.sigmoid(lambda x, t: table[x, t])).best["on"]
    assert torch.equal(best, (table > 0) & (torch.arange(3) > 0))


def test_a_posterior_outlives_the_buffer_of_its_logits():
    logits = torch.randn(3, 4)
    posterior, wanted = nesy.parse(ONE_TAG).compile().condition(on=nesy.sigmoid(logits)), logits.softmax(1)
    logits.zero_()
    torch.testing.assert_close(posterior.query("on"), wanted)


def test_a_term_has_no_probability():
    theory = nesy.parse(ONE_TAG + "def twice(x: X) = 2 * x").compile()
    with pytest.raises(nesy.GroundingError, match="no formula"):
        theory.condition(on=torch.rand(2, 2)).query("twice")
