"""Primitives that make, move and join elements without computing any."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from assay._builder import Value
from assay._jax.statements import dtype_of
from assay._jax.translator import Rule, Translator


def unchanged(t: Translator, *operands: Value, **placement: Any) -> list[Value]:
    return list(operands)


def broadcast_in_dim(
    t: Translator, x: Value, *, shape: Sequence[int], broadcast_dimensions: Sequence[int]
) -> Value:
    if not x.shape:
        return t.expand(x, shape)
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    x = t.unpermute(x, broadcast_dimensions)
    return t.expand(t.reshape(x, [sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def reshape(
    t: Translator, x: Value, *, new_sizes: Sequence[int], dimensions: Sequence[int] | None = None
) -> Value:
    return t.reshape(x if dimensions is None else t.permute(x, dimensions), new_sizes)


def iota(t: Translator, *, dtype: Any, shape: Sequence[int], dimension: int) -> Value:
    return t.expand(t.ramp(dtype_of(t.result), shape, dimension), shape)


def slice_(
    t: Translator,
    x: Value,
    *,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None = None,
) -> Value:
    return t.slice(x, list(zip(start_indices, limit_indices, strict=True)), strides)


def split(t: Translator, x: Value, *, sizes: Sequence[int], axis: int) -> list[Value]:
    ends = accumulate(sizes)
    return [t.narrow(x, axis, end - size, end) for size, end in zip(sizes, ends, strict=True)]


def tile(t: Translator, x: Value, *, reps: Sequence[int]) -> Value:
    for axis, count in enumerate(reps):
        if count != 1:
            before, after = x.shape[:axis], x.shape[axis:]
            copies = t.expand(t.reshape(x, [*before, 1, *after]), [*before, count, *after])
            x = t.reshape(copies, [*before, count * after[0], *after[1:]])
    return x


def pad(t: Translator, x: Value, fill: Value, *, padding_config: Any) -> Value:
    if fill in t.literals:
        return t.pad(x, padding_config, t.literals[fill])
    inside = t.pad(t.const("bool", True, x.shape), padding_config, False)
    return t.op("where", inside, t.pad(x, padding_config, 0), fill)


RULES: dict[str, Rule] = {
    **dict.fromkeys(
        ("copy", "device_put", "name", "optimization_barrier", "sharding_constraint"), unchanged
    ),
    "broadcast_in_dim": broadcast_in_dim,
    "reshape": reshape,
    "squeeze": lambda t, x, dimensions: t.reshape(x, t.result.shape),
    "transpose": lambda t, x, permutation: t.permute(x, permutation),
    "rev": lambda t, x, dimensions: t.op("flip", x, axes=dimensions),
    "iota": iota,
    "slice": slice_,
    "split": split,
    "unstack": lambda t, x, axis: [t.item(x, axis, i) for i in range(x.shape[axis])],
    "concatenate": lambda t, *parts, dimension: t.op("concat", *parts, axis=dimension),
    "stack": lambda t, *parts, axis: t.op("stack", *parts, axis=axis),
    "tile": tile,
    "pad": pad,
}
