"""The axioms of addition.kb in LTNtorch. Its predicates index a table, so the network runs once."""

from functools import reduce

import ltn
import torch
from ltn import fuzzy_ops
from torch import Tensor


def loss(logits: Tensor, totals: Tensor, sharpness: float, stable: bool = True) -> Tensor:
    """`stable` is LTNtorch's default. Without it this is nesy's `product`, but training can end in NaN."""
    both = ltn.Connective(fuzzy_ops.AndProd(stable))
    forall = ltn.Quantifier(fuzzy_ops.AggregPMeanError(2, stable), "f")
    exists = ltn.Quantifier(fuzzy_ops.AggregPMean(sharpness, stable), "e")
    s = ltn.Variable("s", torch.arange(len(totals)))
    tables = logits.softmax(-1).flatten(1, 2).unbind(1)
    digits = [ltn.Variable(f"d{i}", torch.arange(10)) for i in range(len(tables))]
    weights = [10**place for place in range(logits.shape[2])] * 2

    def shows(table: Tensor, digit: ltn.Variable) -> ltn.core.LTNObject:
        return ltn.Predicate(func=lambda s, d: table[s[:, 0].long(), d[:, 0].long()])(s, digit)

    def adds_up(s: ltn.Variable, *digits: ltn.Variable) -> Tensor:
        return totals[s.value.long()].eq(sum(w * d.value for w, d in zip(weights, digits, strict=True)))

    body = reduce(both, map(shows, tables, digits))
    return 1 - forall(s, exists(digits, body, cond_vars=[s, *digits], cond_fn=adds_up)).value
