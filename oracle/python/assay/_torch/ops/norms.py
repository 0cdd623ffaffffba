"""Normalisation layers."""

import math
from collections.abc import Callable, Sequence

import torch

from assay._torch.ops.reductions import reduce, variance
from assay._torch.table import Call, Refusal, translates, unsupported
from assay._torch.terms import TORCH_DTYPES, Term, const, inner, op

Results = tuple[Term | Callable[[], Term], ...]


def _with_parameters(
    x: Term, shape: Sequence[int], *parameters: tuple[Term | None, int]
) -> list[Term]:
    """A norm's operands in one dtype, with the given default for a parameter that is absent."""
    mixed = any(term is not None and term.dtype != x.dtype for term, _ in parameters)
    x = x.wide() if mixed else x
    return [x] + [
        const(x.builder, x.dtype, default, shape) if term is None else term.to(x.dtype)
        for term, default in parameters
    ]


@translates("rms_norm")
def _rms_norm(
    call: Call, x: Term, normalized_shape: Sequence[int], weight: Term | None, eps: float | None
) -> Term:
    if eps is None:
        eps = torch.finfo(TORCH_DTYPES[inner(x.dtype)]).eps
    return op("rms_norm", *_with_parameters(x, normalized_shape, (weight, 1)), eps=eps)


@translates("native_layer_norm")
def _layer_norm(
    call: Call,
    x: Term,
    normalized_shape: Sequence[int],
    weight: Term | None,
    bias: Term | None,
    eps: float,
) -> Results:
    operands = _with_parameters(x, normalized_shape, (weight, 1), (bias, 0))
    return op("layer_norm", *operands, eps=eps), unsupported, unsupported


def _standardise(rows: Term, eps: float) -> Term:
    return op("layer_norm", *_with_parameters(rows, rows.shape[-1:], (None, 1), (None, 0)), eps=eps)


def _by_channel(y: Term, weight: Term | None, bias: Term | None) -> Term:
    if weight is not None:
        y = y * weight.to(y.dtype).along(1, y.rank)
    return y if bias is None else y + bias.to(y.dtype).along(1, y.rank)


@translates("native_group_norm")
def _group_norm(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> Results:
    y = _standardise(x.wide().reshape([N, group, C // group * HxW]), eps).reshape(x.shape)
    return _by_channel(y, weight, bias), unsupported, unsupported


@translates("_weight_norm_interface")
def _weight_norm(call: Call, v: Term, g: Term, dim: int) -> Results:
    v = v.wide()
    others = [axis for axis in range(v.rank) if axis != dim]
    length = op("sqrt", op("sum", v * v, axes=others, keepdims=True))
    return v * (g.wide() / length), unsupported


@translates("native_batch_norm")
def _batch_norm(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    running_mean: Term | None,
    running_var: Term | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Results:
    """In training, two more results follow PyTorch's: the new running mean and variance."""
    x = x.wide()
    if not training:
        if running_mean is None or running_var is None:
            raise Refusal("outside training, it needs running statistics")
        mean, spread = (term.to(x.dtype).along(1, x.rank) for term in (running_mean, running_var))
        y = (x - mean) * op("rsqrt", spread + eps)
        return _by_channel(y, weight, bias), unsupported, unsupported
    swap = [1, 0, *range(2, x.rank)]
    channels = x.permute(swap)
    rows = channels.reshape([x.shape[1], math.prod(channels.shape[1:])])
    y = _by_channel(_standardise(rows, eps).reshape(channels.shape).permute(swap), weight, bias)
    if running_mean is None or running_var is None:
        return y, unsupported, unsupported

    def blend(old: Term, new: Term) -> Term:
        return old.to(x.dtype) * (1 - momentum) + new * momentum

    return (
        y,
        unsupported,
        unsupported,
        lambda: blend(running_mean, reduce("mean", rows, 1)),
        lambda: blend(running_var, variance(rows, 1, correction=1, keepdim=False)),
    )


@translates("cudnn_batch_norm")
def _cudnn_batch_norm(
    call: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    running_mean: Term | None,
    running_var: Term | None,
    training: bool,
    exponential_average_factor: float,
    epsilon: float,
) -> Results:
    statistics = running_mean, running_var
    return _batch_norm(
        call, x, weight, bias, *statistics, training, exponential_average_factor, epsilon
    )
