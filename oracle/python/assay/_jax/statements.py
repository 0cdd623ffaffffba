"""What the rules write their statements with. A movement that changes nothing is left out."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from assay._arrays import DTYPES, dtype_name
from assay._builder import Builder, Value

Number = bool | int | float
STORAGE = ("f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1", "i4", "u4")


class Unsupported(Exception):
    """Why a primitive has no translation. The translator adds its name and the user's line."""


def dtype_of(aval: Any) -> str:
    try:
        return dtype_name(aval.dtype)
    except (AttributeError, TypeError):
        raise Unsupported(f"a graph has no value of the type {aval.str_short()}") from None


def is_float(dtype: str) -> bool:
    return dtype.startswith(("f", "bf"))


def bits(dtype: str) -> int:
    return 8 * DTYPES[dtype].itemsize


def inner_dtype(dtype: str) -> str:
    """The dtype that XLA computes in."""
    if dtype == "bool" or dtype in STORAGE or dtype in ("f16", "bf16"):
        return "f32" if is_float(dtype) else "i32"
    return dtype


def identity(reduction: str, dtype: str) -> Number:
    if reduction in ("sum", "prod"):
        return int(reduction == "prod")
    if dtype == "bool":
        return reduction == "min"
    if is_float(dtype):
        return -math.inf if reduction == "max" else math.inf
    limits = jnp.iinfo(DTYPES[dtype])
    return int(limits.min if reduction == "max" else limits.max)


def number(value: Any, dtype: str) -> Number:
    """The value, rounded to the dtype. A weakly typed literal may not have been yet."""
    rounded = np.asarray(value).astype(DTYPES[dtype])
    return float(rounded) if is_float(dtype) else int(rounded)


class Statements:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.op, self.cast = builder.op, builder.cast
        self.literals: dict[Value, Number] = {}

    def const(self, dtype: str, value: Number, shape: Sequence[int] = ()) -> Value:
        constant = self.op("const", dtype=dtype, value=value, shape=list(shape))
        self.literals[constant] = value
        return constant

    def full(self, aval: Any, value: Number) -> Value:
        return self.const(dtype_of(aval), value, aval.shape)

    def ramp(self, dtype: str, shape: Sequence[int], axis: int) -> Value:
        """The index along one axis, which broadcasts to the shape."""
        indices = self.op("arange", dtype=dtype, n=shape[axis])
        return self.reshape(indices, [shape[axis], *[1] * (len(shape) - 1 - axis)])

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return x if x.shape == tuple(shape) else self.op("reshape", x, shape=list(shape))

    def expand(self, x: Value, shape: Sequence[int]) -> Value:
        return x if x.shape == tuple(shape) else self.op("expand", x, shape=list(shape))

    def permute(self, x: Value, first: Iterable[int]) -> Value:
        """Puts these axes first. Any others follow in their own order."""
        axes = list(first)
        axes += [axis for axis in range(len(x.shape)) if axis not in axes]
        return x if axes == sorted(axes) else self.op("permute", x, axes=axes)

    def unpermute(self, x: Value, places: Sequence[int]) -> Value:
        """Puts the axes in the order of their places."""
        return self.permute(x, sorted(range(len(places)), key=places.__getitem__))

    def slice(
        self, x: Value, bounds: Sequence[tuple[int, int]], steps: Sequence[int] | None = None
    ) -> Value:
        if any(step != 1 for step in steps or ()):
            return self.op("slice", x, bounds=bounds, steps=steps)
        is_whole = list(bounds) == [(0, size) for size in x.shape]
        return x if is_whole else self.op("shrink", x, bounds=bounds)

    def narrow(self, x: Value, axis: int, begin: int, end: int) -> Value:
        return self.slice(x, [(begin, end) if i == axis else (0, n) for i, n in enumerate(x.shape)])

    def item(self, x: Value, axis: int, index: int) -> Value:
        one = self.narrow(x, axis, index, index + 1)
        return self.reshape(one, x.shape[:axis] + x.shape[axis + 1 :])

    def pad(self, x: Value, config: Sequence[tuple[int, ...]], fill: Number) -> Value:
        """`lax.pad`: each axis has a width before, after and between. A negative one crops."""

        def surround(x: Value, widths: list[tuple[int, int]]) -> Value:
            return self.op("pad", x, widths=widths, value=fill) if any(map(any, widths)) else x

        for axis, (_, _, gap) in enumerate(config):
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            if gap and size > 1:
                x = self.reshape(x, [math.prod(before), size, 1, math.prod(after)])
                x = surround(x, [(0, 0), (0, 0), (0, gap), (0, 0)])
                x = self.reshape(x, [*before, size * (gap + 1), *after])
                x = self.narrow(x, axis, 0, x.shape[axis] - gap)
        x = surround(x, [(max(low, 0), max(high, 0)) for low, high, _ in config])
        ends = zip(config, x.shape, strict=True)
        return self.slice(x, [(max(-low, 0), size + min(high, 0)) for (low, high, _), size in ends])
