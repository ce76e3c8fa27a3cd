"""Truths and their complements from logits, without the rounding of 1 − a."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from nesy.kernels.folds import log_sum_exp, times_sigmoid
from nesy.kernels.functions import Function
from nesy.kernels.fusing import one_minus_exp
from nesy.kernels.waiting import cheap_to_read, transforming

UNSURE = 0.99  # below this, 1 − a keeps five digits in float32
MILD_LOGIT = 9.0  # and up to this, more than three
FEW_LOGITS = 1 << 15


class _Log(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, tiny: float) -> Tensor:
        ctx.tiny = tiny
        ctx.save_for_backward(x)
        return x.log()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (x,) = ctx.saved_tensors
        return (grad / x.clamp(min=ctx.tiny)).masked_fill_(x == 0, 0.0), None


def log(x: Tensor, source: torch.dtype | None = None) -> Tensor:
    """The logarithm, with gradient 0 at 0, and elsewhere one that is finite in the `source` type."""
    return _Log.apply(x, torch.finfo(source or x.dtype).tiny)


class _LogOneMinus(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, tiny: float, logs: bool) -> Tensor:
        ctx.tiny, ctx.logs = tiny, logs
        ctx.save_for_backward(x)
        if logs:
            return torch.where(x > -math.log(2), x.expm1().neg_().log_(), x.exp().neg_().log1p_())
        return x.neg().log1p_()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        grad, below = (grad * x.exp(), x.expm1()) if ctx.logs else (grad, x - 1)
        return (grad / below.clamp(max=-ctx.tiny)).masked_fill_(below == 0, 0.0), None, None


def log_one_minus(truths: Tensor) -> Tensor:
    """As `log(1 - truths)`, but a result near 0 keeps its digits, which a second negation needs."""
    return _LogOneMinus.apply(truths, torch.finfo(truths.dtype).tiny, False)


def log_one_minus_exp(logs: Tensor, source: torch.dtype) -> Tensor:
    return _LogOneMinus.apply(logs, torch.finfo(source).tiny, True)


def log_complement(logs: Tensor) -> Tensor:
    """The same for a formula's value, which rounding may have taken above 0."""
    return log_one_minus_exp(logs.masked_fill(logs > 0, 0), logs.dtype)


def sigmoid(logits: Tensor) -> Tensor:
    """The gradient of `torch.sigmoid` is a(1 − a), which loses its digits as a nears 1."""
    if not logits.requires_grad:
        return logits.sigmoid()
    if cheap_to_read(logits) and logits.numel():
        if logits.numel() <= FEW_LOGITS or logits.ndim < 2:
            if logits.detach().max().item() <= MILD_LOGIT:
                return logits.sigmoid()
        else:
            rows = (logits.detach().amax(-1) > MILD_LOGIT).nonzero(as_tuple=True)
            if len(rows[0]) * logits.shape[-1] * 8 <= logits.numel() and not transforming():
                return _MendedSigmoid.apply(logits, rows) if len(rows[0]) else logits.sigmoid()
    return _Sigmoid.apply(logits)


class _BothSigmoids(Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> tuple[Tensor, Tensor]:
        both = logits.sigmoid(), logits.neg().sigmoid_()
        ctx.save_for_backward(*both)
        return both

    @staticmethod
    def backward(ctx: Any, by_truth: Tensor, by_falsity: Tensor) -> Tensor:
        truths, falsities = ctx.saved_tensors
        return (by_truth - by_falsity).mul_(truths).mul_(falsities)


def both_sigmoids(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Truths and falsities. Their product is the gradient of either, with all its digits."""
    if transforming() or not logits.requires_grad:
        return sigmoid(logits), sigmoid(-logits)
    return _BothSigmoids.apply(logits)  # type: ignore[return-value]


class _OneMinusExp(Function):
    @staticmethod
    def forward(ctx: Any, logs: Tensor) -> Tensor:
        ctx.save_for_backward(logs, truths := logs.exp())
        if not cheap_to_read(logs) or transforming():
            return one_minus_exp(logs)
        halves = logs.mul(-0.5).tanh_()  # a CPU takes several times as long for `expm1`
        return halves.addcmul_(halves, truths)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        logs, truths = ctx.saved_tensors
        return (logs.exp() if torch.is_grad_enabled() else truths).mul(grad).neg_()


def complement_of_logs(logs: Tensor) -> Tensor:
    """1 − exp l. The gradient of `expm1` is its result plus 1, which loses the digits of a small exp l."""
    return _OneMinusExp.apply(logs)


class _Sigmoid(Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> Tensor:
        truths = logits.sigmoid()
        ctx.save_for_backward(logits, truths)
        return truths

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        logits, truths = ctx.saved_tensors
        return times_sigmoid(grad * truths, logits, -1)


class _MendedSigmoid(Function):
    """PyTorch's gradient, plus what rounding took from it in a few `rows`."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, rows: tuple[Tensor, ...]) -> Tensor:
        truths, ctx.rows = logits.sigmoid(), rows
        ctx.save_for_backward(truths, (-logits[rows]).sigmoid() - (1 - truths[rows]))
        return truths

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (truths, lost), rows = ctx.saved_tensors, ctx.rows
        plain = torch.ops.aten.sigmoid_backward(grad, truths)
        return plain.index_put_(rows, grad[rows] * truths[rows] * lost, accumulate=True), None


def log_sigmoid(logits: Tensor) -> Tensor:
    return logsigmoid(logits)


def softmax_complement(truths: Tensor) -> Tensor:
    """1 − softmax. Only the winner of a row needs care: its complement is the sum of the others."""
    if cheap_to_read(truths) and truths.numel() and truths.detach().max().item() < UNSURE:
        return 1 - truths
    return _SoftmaxComplement.apply(truths)


def softmax_rest(truths: Tensor, columns: Tensor) -> Tensor:
    """1 − softmax at one column of each row, as the sum of the other columns."""
    return truths.scatter(-1, columns.unsqueeze(-1), 0.0).sum(-1)


class _SoftmaxComplement(Function):
    @staticmethod
    def forward(ctx: Any, truths: Tensor) -> Tensor:
        winner = truths.sub(0.25).round_()  # 1 above 3/4; float arithmetic beats a boolean mask here
        others = torch.addcmul(truths, truths, winner, value=-1).sum(-1, keepdim=True)
        ctx.save_for_backward(winner)
        return (Tensor.lerp if transforming() else Tensor.lerp_)(1 - truths, others, winner)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (winner,) = ctx.saved_tensors
        return (grad * winner).sum(-1, keepdim=True) - grad


def log_softmax_complement(logs: Tensor) -> Tensor:
    """log(1 − softmax), from log softmax."""
    if cheap_to_read(logs) and logs.numel() and logs.detach().max().item() < math.log(UNSURE):
        return (-logs.exp()).log1p()
    winner = logs > math.log(0.75)
    losers = logs.masked_fill(winner, -math.inf)
    return torch.where(winner, log_sum_exp(losers, (logs.ndim - 1,))[..., None], (-losers.exp()).log1p())
