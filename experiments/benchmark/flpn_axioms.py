"""FLPN's six axioms on a batch of 64 images. The size is the number of classes."""

from dataclasses import replace
from typing import Any

import ltn
import torch
from torch import Tensor
from torch.nn.functional import normalize

import nesy
from experiments.benchmark import operators as op
from experiments.benchmark.case import Case, logits

IMAGES, BATCH_CLASSES, MACROS, WIDTH = 64, 12, 9, 384
ATTRIBUTES = {40: 85, 150: 312, 645: 102}  # of AwA2, CUB and SUN


def _data(classes: int) -> dict[str, Any]:
    """Labels come from 12 classes, so a twelfth of the pairs are similar and the rest dissimilar."""
    attributes = ATTRIBUTES.get(classes, 312)
    label = torch.randperm(classes)[torch.randint(BATCH_CLASSES, (IMAGES,))]
    return {
        "label": label,
        "macro": torch.randint(MACROS, (classes,)),
        "embed": torch.randn(classes, WIDTH)[label] + 0.5 * torch.randn(IMAGES, WIDTH),
        "relevance": torch.randn(classes, attributes),
        "attention": 9 + torch.randn(IMAGES, attributes),
        "seen": torch.ones(classes, dtype=torch.bool),
        "isOfClass": logits(IMAGES, classes, wrap=nesy.softmax),
        "isOfClassMasked": logits(IMAGES, classes, wrap=nesy.softmax),
        "isOfMacro": nesy.log_truth((-2 * torch.rand(IMAGES, MACROS)).requires_grad_()),
        "hasAttribute": nesy.log_truth((-2 * torch.rand(IMAGES, attributes)).requires_grad_()),
        "th_att": 9.0,
        "th_sim": 0.5,
        "th_dis": 0.3,
    }


def _guards(d: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    unit = normalize(d.embed, dim=1)
    similarity = unit @ unit.T
    visible = (d.relevance[d.label] > 0) & (d.attention > d.th_att)
    return (
        d.label[:, None] == torch.arange(len(d.seen)),
        visible,
        similarity > d.th_sim,
        similarity < d.th_dis,
    )


def _by_hand(d: Any) -> Tensor:
    member, visible, similar, dissimilar = _guards(d)
    images = torch.arange(IMAGES)
    own, x, y = d.isOfClass[images, d.label], d.isOfClass[:, None], d.isOfClass[None]
    return op.loss(
        op.forall(own),
        op.forall(op.implies(own, d.isOfMacro[images, d.macro[d.label]])),
        op.forall(op.exists(d.isOfClassMasked, member, 0), member.any(0)),
        op.forall(d.hasAttribute, visible),
        op.forall(op.iff(x, y), similar[..., None] & d.seen),
        op.forall(1 - x * y, dissimilar[..., None] & d.seen),
    )


def _by_hand_log(d: Any) -> Tensor:
    member, visible, similar, dissimilar = _guards(d)
    images, yes = torch.arange(IMAGES), d.isOfClass.log_softmax(1)
    no = (-yes.exp()).log1p()
    axioms = (
        yes[images, d.label].mean(),
        op.log_or(no[images, d.label], d.isOfMacro[images, d.macro[d.label]]).mean(),
        op.log_forall(op.log_exists(d.isOfClassMasked.log_softmax(1), member, 0), member.any(0)),
        op.log_forall(d.hasAttribute, visible),
        op.log_forall(op.log_or(no[:, None], yes) + op.log_or(no, yes[:, None]), similar[..., None] & d.seen),
        op.log_forall(op.log_or(no[:, None], no), dissimilar[..., None] & d.seen),
    )
    return -torch.stack(axioms).mean()


def _ltn(d: Any) -> Tensor:
    member, visible, similar, dissimilar = _guards(d)
    x, y = op.variables("x y", IMAGES)
    (label,), (macro,) = op.variables("label", d.label), op.variables("macro", d.macro[d.label])
    (c,), (present,) = op.variables("c", d.seen.nonzero()[:, 0]), op.variables("present", d.label.unique())
    (a,) = op.variables("a", d.relevance.shape[1])
    of_class, masked = op.predicate(d.isOfClass), op.predicate(d.isOfClassMasked)
    return op.ltn_loss(
        op.Forall(ltn.diag(x, label), of_class(x, label)),
        op.Forall(
            ltn.diag(x, label, macro), op.Implies(of_class(x, label), op.predicate(d.isOfMacro)(x, macro))
        ),
        op.Forall(present, op.Exists(x, masked(x, present), **op.where(member, x, present))),
        op.Forall([x, a], op.predicate(d.hasAttribute)(x, a), **op.where(visible, x, a)),
        op.Forall([x, y, c], op.Iff(of_class(x, c), of_class(y, c)), **op.where(similar, x, y)),
        op.Forall([x, y, c], op.Not(op.And(of_class(x, c), of_class(y, c))), **op.where(dissimilar, x, y)),
    )


_SIX = Case(
    "FLPN's six axioms",
    'include "flpn.kb"',
    _data,
    tuple(ATTRIBUTES),
    lambda classes: IMAGES**2 * classes,
    _by_hand,
    _ltn,
    gpu_sizes=(150, 645),
)
CASES = [_SIX, replace(_SIX, name=f"{_SIX.name}, log", by_hand=_by_hand_log, ltn=None, semantics="log")]
