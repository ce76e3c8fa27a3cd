"""The axioms of addition.kb in LTNtorch. Its predicates index a table, so the network runs once."""

import ltn
import torch
from ltn import fuzzy_ops
from torch import Tensor

AND = ltn.Connective(fuzzy_ops.AndProd(stable=False))
FORALL = ltn.Quantifier(fuzzy_ops.AggregPMeanError(stable=False), "f")
EXISTS = ltn.Quantifier(fuzzy_ops.AggregPMean(stable=False), "e")


def loss(logits: Tensor, totals: Tensor, sharpness: float) -> Tensor:
    s = ltn.Variable("s", torch.arange(len(totals)))
    tables = logits.softmax(-1).flatten(1, 2).unbind(1)
    digits = [ltn.Variable(f"d{i}", torch.arange(10)) for i in range(len(tables))]
    weights = [10**place for place in range(logits.shape[2])] * 2

    def shows(table: Tensor, digit: ltn.Variable) -> ltn.core.LTNObject:
        return ltn.Predicate(func=lambda s, d: table[s[:, 0].long(), d[:, 0].long()])(s, digit)

    def adds_up(s: ltn.Variable, *digits: ltn.Variable) -> Tensor:
        return sum(w * d.value for w, d in zip(weights, digits, strict=True)) == totals[s.value.long()]

    body, *others = map(shows, tables, digits)
    for atom in others:
        body = AND(body, atom)
    return 1 - FORALL(s, EXISTS(digits, body, cond_vars=[s, *digits], cond_fn=adds_up, p=sharpness)).value
