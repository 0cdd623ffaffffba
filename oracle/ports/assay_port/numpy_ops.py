"""The ops that NumPy has no one call for. A bug report quotes those that its graph uses."""

from typing import Any

import numpy as np

from assay_port.lazy_modules import ml_dtypes


def convert(x: Any, dtype: Any, saturate: bool = False) -> Any:
    """A cast that rounds once. ml_dtypes goes through float32, so that step rounds to odd."""
    x, dtype = np.asarray(x), np.dtype(dtype)
    if x.dtype.isbuiltin == 2:
        x = x.astype(np.int8 if "int" in x.dtype.name else np.float32)
    if dtype.kind == "b":
        return x.astype(dtype)
    is_whole = "int" in dtype.name
    if saturate:
        info: Any = (ml_dtypes.iinfo if is_whole else ml_dtypes.finfo)(dtype)
        low, high = (np.longdouble(end if is_whole else float(end)) for end in (info.min, info.max))
        x = np.asarray(np.clip(x.astype(np.longdouble), low, high))
    if dtype.isbuiltin != 2:
        return (x.astype(np.float64) if saturate and dtype == np.float16 else x).astype(dtype)
    if is_whole:
        return x.astype(np.int64).astype(dtype)
    exact, near = x.astype(np.longdouble), x.astype(np.float32)
    toward = np.where(exact > near, np.inf, -np.inf).astype(np.float32)
    must_move = (near != exact) & (near.view(np.uint32) % 2 == 0)
    odd = np.where(must_move, np.nextafter(near, toward), near)
    if dtype == ml_dtypes.float8_e8m0fnu:  # ml_dtypes rounds every subnormal float32 up
        odd = np.where((odd > 0) & (odd < 1.5 * 2.0**-127), np.float32(2.0**-127), odd)
    return odd.astype(dtype)


def sigmoid(x: Any) -> Any:
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))


def softmax(x: Any, axis: int) -> Any:
    e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return e / e.sum(axis, keepdims=True)


def log_softmax(x: Any, axis: int) -> Any:
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def logsumexp(x: Any, axes: Any, keepdims: bool) -> Any:
    top = x.max(axes, keepdims=True, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    y = top + np.log(np.exp(x - top).sum(axes, keepdims=True))
    return y if keepdims else y.squeeze(axes)


def rms_norm(x: Any, weight: Any, eps: float) -> Any:
    axes = tuple(range(-weight.ndim, 0))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps) * weight


def layer_norm(x: Any, weight: Any, bias: Any, eps: float) -> Any:
    return rms_norm(x - x.mean(tuple(range(-weight.ndim, 0)), keepdims=True), weight, eps) + bias


def attention(q: Any, k: Any, v: Any, mask: Any, causal: bool, scale: float, softcap: float) -> Any:
    if q.ndim > 2 and k.shape[-3] > 1:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * scale
    if softcap:
        scores = np.tanh(scores / softcap) * softcap
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
    return softmax(scores, -1) @ v


def per_element(parameter: Any, x: Any, axis: int, block: int) -> Any:
    """A scale or a zero point, in a shape that broadcasts to that of x."""
    if block and parameter.ndim:
        return np.take(parameter, np.arange(x.shape[axis]) // block, axis)
    return parameter.reshape(parameter.shape + (1,) * (x.ndim - 1 - axis) * parameter.ndim)


def quantize(x: Any, scale: Any, zero: Any, dtype: Any, axis: int, block: int) -> Any:
    steps = x / per_element(scale, x, axis, block)
    if "int" in np.dtype(dtype).name:
        steps = np.rint(steps)
    if zero is not None:
        steps = steps + per_element(zero, x, axis, block)
    return convert(steps, dtype, saturate=True)


def dequantize(q: Any, scale: Any, zero: Any, axis: int, block: int) -> Any:
    steps = q if zero is None else q - per_element(zero, q, axis, block)
    return steps * per_element(scale, q, axis, block)


def resize(x: Any, shape: Any, mode: str, coordinates: str) -> Any:
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        if old == new:
            continue
        i = np.arange(new)
        place, unit = {
            "half_pixel": (2 * old * i + old - new, 2 * new),
            "align_corners": ((old - 1) * i, max(new - 1, 1)),
            "asymmetric": (old * i, new),
        }[coordinates]
        if mode == "nearest":
            half = 0 if coordinates == "asymmetric" else unit // 2
            x = np.take(x, (place + half) // unit, axis, mode="clip")
            continue
        terms = []
        for offset in (0, 1) if mode == "linear" else (-1, 0, 1, 2):
            d = abs(place % unit / unit - offset).reshape((new,) + (1,) * (x.ndim - 1 - axis))
            near, far = (1.25 * d - 2.25) * d * d + 1, ((3.75 - 0.75 * d) * d - 6) * d + 3
            weight = 1 - d if mode == "linear" else near if offset in (0, 1) else far
            terms.append(weight * np.take(x, place // unit + offset, axis, mode="clip"))
        x = sum(terms[1:], terms[0])
    return x


def descending_order(x: Any, axis: int) -> Any:
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def topk(x: Any, k: int, axis: int) -> Any:
    order = np.take(descending_order(x, axis), np.arange(k), axis)
    return np.take_along_axis(x, order, axis), order


def scatter_add(x: Any, index: Any, values: Any, axis: int) -> Any:
    total = np.array(x)
    if total.size:
        places: Any = (*[slice(None)] * axis, index.astype(np.int64) % x.shape[axis])
        # In NumPy 2.4, add.at on a vector broadcasts its values wrongly.
        np.add.at(total, places, np.broadcast_to(values, total[places].shape).copy())
    return total


def scatter(x: Any, index: Any, values: Any, axis: int) -> Any:
    y = np.array(x)
    if y.size:
        y[(*[slice(None)] * axis, index.astype(np.int64) % x.shape[axis])] = values
    return y


def dynamic_slice(x: Any, starts: Any, shape: Any) -> Any:
    for axis, size in enumerate(shape):
        start = min(max(int(starts[axis]), 0), x.shape[axis] - size)
        x = np.take(x, np.arange(start, start + size), axis)
    return x


def windows(x: Any, kernel: Any, stride: Any, padding: Any, fill: Any, step: Any = None) -> Any:
    """The axes are the batch, the channels, the windows' places, and the places in a window."""
    step = step or (1,) * len(kernel)
    pairs = [np.broadcast_to(p, 2) for p in (0, 0, *padding)]
    padded = np.pad(x, pairs, constant_values=fill)
    span = tuple((k - 1) * d + 1 for k, d in zip(kernel, step, strict=True))
    view = np.lib.stride_tricks.sliding_window_view(padded, span, tuple(range(2, x.ndim)))  # type: ignore[call-overload,unused-ignore]
    return view[tuple(slice(None, None, by) for by in (1, 1, *stride, *step))]


def conv(x: Any, w: Any, stride: Any, padding: Any, dilation: Any, groups: int) -> Any:
    parts = np.split(windows(x, w.shape[2:], stride, padding, 0, dilation), groups, 1)
    places, taps = "dhw"[: x.ndim - 2], "ijk"[: x.ndim - 2]
    pairs = zip(parts, np.split(w, groups), strict=True)
    return np.concatenate(
        [np.einsum(f"nc{places}{taps},oc{taps}->no{places}", *p) for p in pairs], 1
    )


def conv_transpose(
    x: Any, w: Any, stride: Any, padding: Any, dilation: Any, groups: int, shape: Any
) -> Any:
    before = np.array([np.ravel(p)[0] for p in padding])
    span = (np.array(x.shape[2:]) - 1) * stride + 1
    reach = span + (np.array(w.shape[2:]) - 1) * dilation
    y: Any = np.zeros((*shape[:2], *np.maximum(reach, before + shape[2:])), x.dtype)
    for tap in np.ndindex(w.shape[2:]):
        pairs = zip(np.split(x, groups, 1), np.split(w[(..., *tap)], groups), strict=True)
        first = np.array(tap) * dilation
        y[(..., *map(slice, first, first + span, stride))] += np.concatenate(
            [np.einsum("nc...,co->no...", *pair) for pair in pairs], 1
        )
    return y[(..., *map(slice, before, before + shape[2:]))]


def avgpool(x: Any, kernel: Any, stride: Any, padding: Any) -> Any:
    axes = tuple(range(-len(kernel), 0))
    total, count = (windows(a, kernel, stride, padding, 0).sum(axes) for a in (x, np.ones_like(x)))
    return total / count


# Each comes after those that it calls.
HELPERS = (
    convert, sigmoid, softmax, log_softmax, logsumexp, rms_norm, layer_norm, attention, per_element,
    quantize, dequantize, resize, descending_order, topk, scatter_add, scatter, dynamic_slice,
    windows, conv, conv_transpose, avgpool,
)  # fmt: skip
