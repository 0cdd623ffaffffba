"""Losses. PyTorch makes cross_entropy of log_softmax and nll_loss, and so does the graph."""

from collections.abc import Callable

from assay._torch.ops.reductions import reduce
from assay._torch.table import Call, translates
from assay._torch.terms import Term, op, where

_NONE, _MEAN = 0, 1  # ATen's codes for `reduction`. The third is the sum.


def _reduced(call: Call, losses: Term, reduction: int) -> Term:
    """PyTorch stores the elements' losses in the result's dtype, and then reduces them."""
    losses = losses.to(call.dtype)
    return losses if reduction == _NONE else reduce("mean" if reduction == _MEAN else "sum", losses)


@translates("nll_loss_forward nll_loss2d_forward")
def _nll_loss(
    call: Call, x: Term, target: Term, weight: Term | None, reduction: int, ignore_index: int
) -> tuple[Term, Callable[[], Term]]:
    axis = min(1, x.rank - 1)
    target = target.to("i64").reshape([*x.shape[:axis], 1, *x.shape[axis + 1 :]])
    counted = op("ne", target, ignore_index)
    target = where(counted, target, 0)
    losses = -op("take_along_axis", x, target, axis=axis).wide()
    if weight is None:
        weights = counted.to(losses.dtype)
    else:
        weights = where(counted, op("gather", weight, target, axis=0).wide(), 0)
        losses = losses * weights
    losses = where(counted, losses, 0)
    if reduction == _NONE:
        return losses.reshape(call.shape), lambda: call.full(0)
    total, count = reduce("sum", losses), reduce("sum", weights)
    return total / count if reduction == _MEAN else total, lambda: count


def _difference(call: Call, x: Term, target: Term) -> Term:
    return x.to(call.dtype) - target.to(call.dtype)


@translates("mse_loss")
def _mse_loss(call: Call, x: Term, target: Term, reduction: int) -> Term:
    difference = _difference(call, x, target)
    return _reduced(call, difference * difference, reduction)


@translates("smooth_l1_loss")
def _smooth_l1_loss(call: Call, x: Term, target: Term, reduction: int, beta: float) -> Term:
    z = op("abs", _difference(call, x, target)).wide()
    losses = where(z < beta, z * 0.5 * z / beta, z - 0.5 * beta) if beta else z
    return _reduced(call, losses, reduction)


@translates("huber_loss")
def _huber_loss(call: Call, x: Term, target: Term, reduction: int, delta: float) -> Term:
    z = op("abs", _difference(call, x, target)).wide()
    return _reduced(call, where(z < delta, z * 0.5 * z, (z - 0.5 * delta) * delta), reduction)


@translates("soft_margin_loss")
def _soft_margin_loss(call: Call, x: Term, target: Term, reduction: int) -> Term:
    return _reduced(call, op("log1p", op("exp", -x * target.to(x.dtype))), reduction)


@translates("binary_cross_entropy")
def _binary_cross_entropy(
    call: Call, x: Term, target: Term, weight: Term | None, reduction: int
) -> Term:
    x, target = x.wide(), target.wide()
    # PyTorch cuts each logarithm off at -100, so that a certain wrong answer has a finite loss.
    yes, no = op("maximum", op("log", x), -100), op("maximum", op("log1p", -x), -100)
    losses = ((target - 1) * no - target * yes).to(call.dtype)
    return _reduced(call, losses if weight is None else losses * weight.to(call.dtype), reduction)


@translates("binary_cross_entropy_with_logits")
def _binary_cross_entropy_with_logits(
    call: Call, x: Term, target: Term, weight: Term | None, pos_weight: Term | None, reduction: int
) -> Term:
    # PyTorch has no kernel for this, so each step rounds.
    x, target = x.to(call.dtype), target.to(call.dtype)
    surprise = op("softplus", -x)
    if pos_weight is not None:
        surprise = surprise * ((pos_weight.to(call.dtype) - 1) * target + 1)
    losses = (1 - target) * x + surprise
    return _reduced(call, losses if weight is None else losses * weight.to(call.dtype), reduction)
