"""Convolutions, pools and interpolation."""

import math
from collections.abc import Callable, Sequence

import torch

from assay._torch.ops.reductions import reduce
from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import Term, arange, constant, op, unspecified, where

Sizes = int | Sequence[int]
Pooled = tuple[Callable[[], Term], Callable[[], Term]]


def _each(sizes: Sizes, count: int) -> list[int]:
    """One number for each spatial axis, where PyTorch lets one stand for all."""
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * count if len(listed) == 1 else listed


@translates("convolution")
def _convolution(
    call: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Term:
    count = x.rank - 2
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    if transposed:
        window["output_padding"] = output_padding
    arguments = {name: _each(sizes, count) for name, sizes in window.items()}
    # The CPU adds the bias before it rounds. On a GPU, that is an op of its own after cuDNN's.
    if bias is not None and call.result.on_cpu:
        x, weight = x.wide(), weight.wide()
    name = f"conv_transpose{count}d" if transposed else f"conv{count}d"
    y = op(name, x, weight, groups=groups, **arguments)
    return y if bias is None else y + bias.to(y.dtype).along(1, y.rank)


def _batched(x: Term, count: int) -> Term:
    return x if x.rank == count + 2 else x.reshape([1, *x.shape])


def _overhang(
    call: Call, x: Term, kernel: list[int], stride: list[int], pad: list[int]
) -> list[int]:
    """How far the last window passes the padding on each axis, as it may under ceil_mode."""
    count = len(kernel)
    axes = zip(x.shape[-count:], call.shape[-count:], kernel, stride, pad, strict=True)
    return [max((m - 1) * s + k - n - 2 * p, 0) for n, m, k, s, p in axes]


def _gather_windows(x: Term, places: Sequence[torch.Tensor]) -> Term:
    """Lays out each window along a new last axis. `places` is [windows, kernel] for each axis."""
    count = len(places)
    outer = x.shape[:-count]
    x = x.reshape([math.prod(outer), *x.shape[-count:]])
    for axis in reversed(range(count)):
        x = op("gather", x, constant(x.builder, places[axis]), axis=axis + 1)
    x = x.permute([0, *range(1, x.rank, 2), *range(2, x.rank, 2)])
    return x.reshape([*outer, *x.shape[1 : count + 1], math.prod(x.shape[count + 1 :])])


def _first_maxima(call: Call, x: Term, places: Sequence[torch.Tensor]) -> Pooled:
    """A max pool that picks the first of equal elements, for its index and for its gradient."""

    def pick(source: Term) -> Term:
        first = op("argmax", _gather_windows(x, places), axis=-1).reshape([*call.shape, 1])
        windows = _gather_windows(source, places)
        windows = windows.reshape((1,) * (first.rank - windows.rank) + windows.shape)
        return op("take_along_axis", windows, first, axis=-1).reshape(call.shape)

    def values() -> Term:
        return pick(x) if call.differentiated else reduce("max", _gather_windows(x, places), -1)

    def indices() -> Term:
        plane = x.shape[-len(places) :]
        found = pick(arange(x.builder, math.prod(plane)).reshape(plane))
        return where(values().is_nan(), unspecified(x.builder, "i64"), found)

    return values, indices


def _window_places(size: int, count: int, k: int, s: int, p: int, d: int) -> torch.Tensor:
    """Each window's places. One in the padding repeats the window's nearest real place."""
    places = torch.arange(count)[:, None] * s - p + torch.arange(k) * d
    real = (places >= 0) & (places < size)
    if not real.any(1).all():
        raise Refusal("a window holds only padding")
    first = places.masked_fill(~real, size).amin(1, keepdim=True)
    return places.clamp(first, places.masked_fill(~real, 0).amax(1, keepdim=True))


def _adaptive_places(size: int, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each window's places and its length. A short window repeats its last place."""
    index = torch.arange(count)[:, None]
    begin, end = index * size // count, -(-(index + 1) * size // count)
    return torch.minimum(begin + torch.arange(int((end - begin).max())), end - 1), end - begin


def _register_pools(count: int) -> None:
    @translates(f"max_pool{count}d_with_indices")
    def max_pool(
        call: Call,
        x: Term,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
    ) -> Pooled:
        k, s, p, d = (
            _each(sizes, count) for sizes in (kernel_size, stride or kernel_size, padding, dilation)
        )
        axes = zip(x.shape[-count:], call.shape[-count:], k, s, p, d, strict=True)
        values, indices = _first_maxima(call, x, [_window_places(*axis) for axis in axes])
        if call.differentiated or max(d) > 1:
            return values, indices
        widths = [[a, a + b] for a, b in zip(p, _overhang(call, x, k, s, p), strict=True)]
        y = op(f"maxpool{count}d", _batched(x, count), kernel=k, stride=s, padding=widths)
        return lambda: y.reshape(call.shape), indices

    @translates(f"avg_pool{count}d")
    def avg_pool(
        call: Call,
        x: Term,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        ceil_mode: bool,
        count_include_pad: bool,
    ) -> Term:
        k, s, p = (_each(sizes, count) for sizes in (kernel_size, stride or kernel_size, padding))
        overhang = _overhang(call, x, k, s, p)
        x = _batched(x, count)
        if count_include_pad and any(p):
            # The graph's pool leaves its own padding out of the count, so these zeros are data.
            x, p = op("pad", x, widths=[[0, 0]] * 2 + [[a, a] for a in p]), [0] * count
        widths = [[a, a + b] for a, b in zip(p, overhang, strict=True)]
        return op(f"avgpool{count}d", x, kernel=k, stride=s, padding=widths).reshape(call.shape)

    @translates(f"adaptive_max_pool{count}d")
    def adaptive_max_pool(call: Call, x: Term, output_size: Sizes) -> Pooled:
        axes = zip(x.shape[-count:], call.shape[-count:], strict=True)
        return _first_maxima(call, x, [_adaptive_places(n, m)[0] for n, m in axes])

    @translates(f"_adaptive_avg_pool{count}d")
    def adaptive_avg_pool(call: Call, x: Term, output_size: Sizes) -> Term:
        if 0 in call.shape:
            return call.full(0)
        axes = list(zip(x.shape[-count:], call.shape[-count:], strict=True))
        if all(n % m == 0 for n, m in axes):
            kernel = [n // m for n, m in axes]
            return op(f"avgpool{count}d", _batched(x, count), kernel=kernel).reshape(call.shape)
        return _uneven_means(x.wide(), [_adaptive_places(n, m) for n, m in axes])


def _uneven_means(x: Term, axes: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> Term:
    real = torch.ones(1, dtype=torch.bool)
    for places, lengths in axes:
        inside = torch.arange(places.shape[1]) < lengths
        real = (real[..., None, :, None] & inside[:, None, :]).flatten(-2)
    windows = _gather_windows(x, [places for places, _ in axes])
    total = reduce("sum", where(constant(x.builder, real), windows, 0), -1)
    return total / constant(x.builder, real.sum(-1)).to(x.dtype)


_register_pools(2)
_register_pools(3)


@translates("im2col")
def _im2col(
    call: Call, x: Term, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> Term:
    k, d, p, s = (_each(sizes, 2) for sizes in (kernel_size, dilation, padding, stride))
    x = op("pad", _batched(x, 2), widths=[[0, 0]] * 2 + [[a, a] for a in p], value=0)
    places = [
        torch.arange(size).unfold(0, (k[i] - 1) * d[i] + 1, s[i])[:, :: d[i]]
        for i, size in enumerate(x.shape[2:])
    ]
    return _gather_windows(x, places).permute([0, 1, 4, 2, 3]).reshape(call.shape)


def _nearest(call: Call, x: Term, scales: Sequence[float | None], *, exact: bool) -> Term:
    # PyTorch finds each source in f32 arithmetic. Its own kernel, run on a ramp, says which.
    aten = torch.ops.aten
    kernel = aten._upsample_nearest_exact1d if exact else aten.upsample_nearest1d
    sources, same = [], True
    for n, m, scale in zip(x.shape[2:], call.shape[2:], scales, strict=True):
        sources.append(kernel(torch.arange(n).float()[None, None], [m], scale)[0, 0].long())
        same &= sources[-1].equal((2 * torch.arange(m) + exact) * n // (2 * m))
    if same:
        coordinates = "half_pixel" if exact else "asymmetric"
        return op("resize", x, shape=list(call.shape), mode="nearest", coordinates=coordinates)
    for axis, source in enumerate(sources, 2):
        x = op("gather", x, constant(call.builder, source), axis=axis)
    return x


def _interpolate(
    call: Call, x: Term, scales: Sequence[float | None], mode: str, align_corners: bool
) -> Term:
    for n, m, scale in zip(x.shape[2:], call.shape[2:], scales, strict=True):
        if scale and not align_corners and not math.isclose(n * scale, m, rel_tol=1e-12):
            raise Refusal(
                f"{n} times the scale_factor {scale} is not a whole size; "
                "pass size= or recompute_scale_factor=True"
            )
    coordinates = "align_corners" if align_corners else "half_pixel"
    return op("resize", x, shape=list(call.shape), mode=mode, coordinates=coordinates)


def _register_resize(names: str, mode: str) -> None:
    @translates(names)
    def resize(
        call: Call,
        x: Term,
        output_size: Sizes,
        align_corners: bool = False,
        scales: float | None = None,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Term:
        factors = [scales] if x.rank == 3 else [scales_d, scales_h, scales_w][5 - x.rank :]
        if mode in ("linear", "cubic"):
            return _interpolate(call, x, factors, mode, align_corners)
        return _nearest(call, x, factors, exact=mode == "nearest-exact")


for _count in (1, 2, 3):
    _register_resize(f"upsample_nearest{_count}d", "nearest")
    _register_resize(f"_upsample_nearest_exact{_count}d", "nearest-exact")
_register_resize("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", "linear")
_register_resize("upsample_bicubic2d", "cubic")
