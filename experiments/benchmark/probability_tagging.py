"""BIO tagging of padded sentences: conditioning, and a CRF and Viterbi by hand."""

from collections.abc import Callable
from itertools import cycle

import torch
from torch import Tensor

import nesy
from experiments.benchmark.probability_tasks import BATCH, BATCHES, IMPOSSIBLE

TYPES, LONGEST = 6, 40
TAGS = 1 + 2 * TYPES  # O, then B and I of each type

KB = f"""
    sort Sentence  sort Place  sort Tag = 0..{TAGS - 1}
    rel real(Sentence, Place)  func gold(Sentence, Place): Tag  pred tag(Sentence, Place, Tag)
    def right(s: Sentence) = forall t in Place where real(s, t): tag(s, t, gold(s, t))
    axiom bio: forall s in Sentence, t in Place, k in Tag where real(s, t) and k > 0 and k % 2 == 0:
        tag(s, t, k) -> t > 0 and (tag(s, t - 1, k) or tag(s, t - 1, k - 1))
"""

_TAGS = torch.arange(TAGS)
_INSIDE = (_TAGS > 0) & (_TAGS % 2 == 0)
START = IMPOSSIBLE * _INSIDE
MOVES = IMPOSSIBLE * (_INSIDE & (_TAGS[:, None] != _TAGS) & (_TAGS[:, None] != _TAGS - 1))  # [from, to]


def crf_loss(logits: Tensor, real: Tensor, gold: Tensor) -> Tensor:
    first, *steps = logits.unbind(1)
    sums = first + START
    for step, counts in zip(steps, real[:, 1:, None].unbind(1), strict=True):
        sums = torch.where(counts, (sums[:, :, None] + MOVES).logsumexp(1) + step, sums)
    return (sums.logsumexp(1) - (logits.gather(2, gold[..., None])[..., 0] * real).sum(1)).mean()


def viterbi(logits: Tensor, real: Tensor) -> Tensor:
    first, *steps = logits.unbind(1)
    scores, pointers = first + START, []
    for step, counts in zip(steps, real[:, 1:, None].unbind(1), strict=True):
        best, before = (scores[:, :, None] + MOVES).max(1)
        scores = torch.where(counts, best + step, scores)
        pointers.append(torch.where(counts, before, _TAGS))
    path = [scores.argmax(1, keepdim=True)]
    for before in reversed(pointers):
        path.append(before.gather(1, path[-1]))
    return torch.cat(path[::-1], 1)


def steps() -> tuple[Tensor, dict[str, Callable[[], Tensor]]]:
    """The logits, and both ways to the loss and to the best tags. Each call takes new lengths and labels."""
    generator = torch.Generator().manual_seed(0)
    logits = (2 * torch.randn(BATCH, LONGEST, TAGS, generator=generator)).requires_grad_()
    reals = torch.arange(LONGEST) < torch.randint(5, LONGEST + 1, (BATCHES, BATCH, 1), generator=generator)
    batches = [(real, viterbi(torch.randn(logits.shape, generator=generator), real)) for real in reals]
    theory = nesy.parse(KB).compile()

    def loss(real: Tensor, gold: Tensor) -> Tensor:
        posterior = theory.condition(tag=nesy.softmax(logits), real=real, gold=gold)
        return -posterior.query("right", value=True).mean()

    def best(real: Tensor, _: Tensor) -> Tensor:
        tags = theory.condition(tag=nesy.softmax(logits.detach()), real=real).best["tag"]
        return tags.byte().argmax(2) * real

    def in_turn(work: Callable[[Tensor, Tensor], Tensor]) -> Callable[[], Tensor]:
        turns = cycle(batches)
        return lambda: work(*next(turns))

    return logits, {
        "loss": in_turn(loss),
        "CRF": in_turn(lambda real, gold: crf_loss(logits, real, gold)),
        "best": in_turn(best),
        "Viterbi": in_turn(lambda real, _: viterbi(logits.detach(), real) * real),
    }
