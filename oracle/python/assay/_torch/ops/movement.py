"""Ops that rearrange elements. Where the result's shape says it all, sizes are not read again."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import (
    Number,
    Term,
    arange,
    concat,
    constant,
    literal,
    op,
    strided_positions,
    where,
)


@translates("alias detach clone lift_fresh", moves=True)
def _same(call: Call, x: Term) -> Term:
    return x


@translates("view _unsafe_view squeeze unsqueeze", moves=True)
def _reshape(call: Call, x: Term, size: Any = None, dim: Any = None, dtype: Any = None) -> Term:
    if call.dtype == x.dtype:
        return x.reshape(call.shape)
    if call.shape != x.shape or "bool" in (x.dtype, call.dtype):
        raise Refusal("a view as another dtype must keep the width, and cannot be of bool")
    return op("bitcast", x, dtype=call.dtype)


@translates("expand", moves=True)
def _expand(call: Call, x: Term, size: Any, implicit: bool) -> Term:
    return x.expand(call.shape)


@translates("permute", moves=True)
def _permute(call: Call, x: Term, dims: Sequence[int]) -> Term:
    return x.permute([dim % x.rank for dim in dims])


@translates("transpose t", moves=True)
def _transpose(call: Call, x: Term, dim0: int = 0, dim1: int = -1) -> Term:
    axes = list(range(x.rank))
    if axes:
        axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return x.permute(axes)


@translates("flip", moves=True)
def _flip(call: Call, x: Term, dims: Sequence[int]) -> Term:
    return op("flip", x, axes=list(dims)) if x.rank and dims else x


@translates("rot90")
def _rot90(call: Call, x: Term, k: int, dims: Sequence[int]) -> Term:
    for _ in range(k % 4):
        x = _transpose(call, _flip(call, x, dims[1:]), *dims)
    return x


@translates("slice", moves=True)
def _slice(call: Call, x: Term, dim: int, start: int | None, end: int | None, step: int) -> Term:
    begin, stop, _ = slice(start, end).indices(x.shape[dim])
    stop = max(begin, stop)
    if step == 1:
        return x.narrow(dim, begin, stop)
    bounds, steps = [[0, size] for size in x.shape], [1] * x.rank
    bounds[dim], steps[dim] = [begin, stop], step
    return op("slice", x, bounds=bounds, steps=steps)


def _select(x: Term, dim: int, index: int) -> Term:
    dim, index = dim % x.rank, index % x.shape[dim]
    return x.narrow(dim, index, index + 1).reshape(x.shape[:dim] + x.shape[dim + 1 :])


translates("select", moves=True)(lambda call, x, dim, index: _select(x, dim, index))


@translates("unbind")
def _unbind(call: Call, x: Term, dim: int) -> list[Callable[[], Term]]:
    return [partial(_select, x, dim, index) for index in range(x.shape[dim])]


@translates("split_with_sizes unsafe_split_with_sizes")
def _split_with_sizes(
    call: Call, x: Term, split_sizes: Sequence[int], dim: int
) -> list[Callable[[], Term]]:
    edges = itertools.accumulate(split_sizes, initial=0)
    return [partial(x.narrow, dim, begin, end) for begin, end in itertools.pairwise(edges)]


@translates("split unsafe_split")
def _split(call: Call, x: Term, split_size: int, dim: int) -> list[Callable[[], Term]]:
    length = x.shape[dim]
    sizes = [min(split_size, length - begin) for begin in range(0, length, split_size or 1)]
    return _split_with_sizes(call, x, sizes or [0], dim)


@translates("cat", moves=True)
def _cat(call: Call, tensors: Sequence[Term], dim: int) -> Term:
    # An empty vector may be joined to a tensor of any rank.
    parts = [part.to(call.dtype) for part in tensors if part.shape != (0,)]
    return concat(parts, dim) if parts else call.full(0)


@translates("stack", moves=True)
def _stack(call: Call, tensors: Sequence[Term], dim: int) -> Term:
    return op("stack", *(part.to(call.dtype) for part in tensors), axis=dim)


@translates("repeat", moves=True)
def _repeat(call: Call, x: Term, repeats: Sequence[int]) -> Term:
    x = x.reshape((1,) * (len(repeats) - x.rank) + x.shape)
    for axis, count in enumerate(repeats):
        if count != 1:
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            x = x.reshape([*before, 1, size, *after]).expand([*before, count, size, *after])
            x = x.reshape([*before, count * size, *after])
    return x


@translates("roll", moves=True)
def _roll(call: Call, x: Term, shifts: Sequence[int], dims: Sequence[int]) -> Term:
    if x.size == 0 or x.rank == 0:
        return x
    if not dims:
        x, dims = x.reshape([x.size]), [0]
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % x.shape[dim]
        x = concat([x.narrow(dim, cut, x.shape[dim]), x.narrow(dim, 0, cut)], dim)
    return x.reshape(call.shape)


def _pad_pairs(x: Term, pad: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each padded axis, with its two widths. PyTorch lists the last axis first."""
    return [(x.rank - 1 - i // 2, pad[i], pad[i + 1]) for i in range(0, len(pad), 2)]


@translates("constant_pad_nd")
def _constant_pad(call: Call, x: Term, pad: Sequence[int], value: Number) -> Term:
    widths = [[0, 0] for _ in x.shape]
    for axis, before, after in _pad_pairs(x, pad):
        x = x.narrow(axis, max(-before, 0), x.shape[axis] + min(after, 0))
        widths[axis] = [max(before, 0), max(after, 0)]
    return op("pad", x, widths=widths, value=literal(value, x.dtype)) if x.rank else x


def _register_edge_pad(mode: str, source: Callable[[torch.Tensor, int], torch.Tensor]) -> None:
    @translates(f"{mode}_pad1d {mode}_pad2d {mode}_pad3d")
    def pad(call: Call, x: Term, padding: Sequence[int]) -> Term:
        for axis, before, after in _pad_pairs(x, padding):
            places = source(torch.arange(-before, x.shape[axis] + after), x.shape[axis] - 1)
            x = op("gather", x, constant(call.builder, places), axis=axis)
        return x


_register_edge_pad("replication", lambda places, last: places.clamp(0, last))
_register_edge_pad("reflection", lambda places, last: last - (last - places.abs()).abs())


def _offsets(x: Term) -> Term:
    """The diagonal that each element of the last two axes lies on."""
    rows, columns = (arange(x.builder, size) for size in x.shape[-2:])
    return columns - rows.along(0, 2)


@translates("tril")
def _tril(call: Call, x: Term, diagonal: int) -> Term:
    return where(_offsets(x) <= diagonal, x, literal(0, x.dtype))


@translates("triu")
def _triu(call: Call, x: Term, diagonal: int) -> Term:
    return where(_offsets(x) >= diagonal, x, literal(0, x.dtype))


def _take_view(x: Term, take: Callable[[torch.Tensor], torch.Tensor]) -> Term:
    """Gathers what a strided view picks, as the same view of a tensor with no data shows."""
    view = take(torch.empty(x.shape, device="meta"))
    positions = strided_positions(x.builder, view.shape, view.stride(), view.storage_offset())
    return op("gather", x.reshape([x.size]), positions, axis=0)


@translates("diagonal diagonal_copy", moves=True)
def _diagonal(call: Call, x: Term, offset: int, dim1: int, dim2: int) -> Term:
    return _take_view(x, lambda whole: whole.diagonal(offset, dim1, dim2))


@translates("unfold", moves=True)
def _unfold(call: Call, x: Term, dimension: int, size: int, step: int) -> Term:
    return _take_view(x, lambda whole: whole.unfold(dimension, size, step))


@translates("diag_embed")
def _diag_embed(call: Call, x: Term, offset: int, dim1: int, dim2: int) -> Term:
    widths = [[0, 0]] * (x.rank - 1) + [[max(offset, 0), max(-offset, 0)]]
    zero = literal(0, x.dtype)
    row = op("pad", x, widths=widths, value=zero)
    square = row.reshape([*x.shape[:-1], 1, row.shape[-1]]).expand([*row.shape, row.shape[-1]])
    square = where(op("eq", _offsets(square), offset), square, zero)
    batch = iter(range(x.rank - 1))
    places = {dim1 % square.rank: x.rank - 1, dim2 % square.rank: x.rank}
    return square.permute([places[i] if i in places else next(batch) for i in range(square.rank)])


@translates("channel_shuffle")
def _channel_shuffle(call: Call, x: Term, groups: int) -> Term:
    split = [x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:])]
    return x.reshape(split).permute([0, 2, 1, 3]).reshape(x.shape)


@translates("pixel_shuffle")
def _pixel_shuffle(call: Call, x: Term, upscale_factor: int) -> Term:
    split = [math.prod(call.shape[:-2]), upscale_factor, upscale_factor, *x.shape[-2:]]
    return x.reshape(split).permute([0, 3, 1, 4, 2]).reshape(call.shape)


@translates("pixel_unshuffle")
def _pixel_unshuffle(call: Call, x: Term, downscale_factor: int) -> Term:
    height, width = call.shape[-2:]
    split = [math.prod(x.shape[:-2]), height, downscale_factor, width, downscale_factor]
    return x.reshape(split).permute([0, 2, 4, 1, 3]).reshape(call.shape)
