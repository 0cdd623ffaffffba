"""Pools and their gradients, as reductions over a stack of strided slices.

A graph's own pools take neither dilation nor windows along any axis, and they have no sum.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from jax import lax

from assay._builder import Value
from assay._jax.statements import identity
from assay._jax.translator import Rule, SingleRule, Translator


def windows(
    t: Translator,
    x: Value,
    fill: float,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Value:
    """The elements of each window, in row-major order along a new first axis."""
    ones = [1] * len(x.shape)
    gaps = [step - 1 for step in base_dilation or ones]
    x = t.pad(x, [(*widths, gap) for widths, gap in zip(padding, gaps, strict=True)], fill)
    bounds_by_axis = [
        [(i * step, size - (count - 1 - i) * step) for i in range(count)]
        for size, count, step in zip(
            x.shape, window_dimensions, window_dilation or ones, strict=True
        )
    ]
    with t.unrolling(math.prod(window_dimensions)):
        slices = [t.slice(x, bounds, window_strides) for bounds in product(*bounds_by_axis)]
    return t.op("stack", *slices, axis=0)


def pool(op: str) -> SingleRule:
    def rule(
        t: Translator,
        x: Value,
        *,
        window_dimensions: Sequence[int],
        window_strides: Sequence[int],
        padding: Sequence[tuple[int, int]],
        base_dilation: Sequence[int],
        window_dilation: Sequence[int],
    ) -> Value:
        geometry = window_dimensions, window_strides, padding, base_dilation, window_dilation
        return t.op(op, windows(t, x, identity(op, x.dtype), *geometry), axes=[0])

    return rule


def select_and_scatter_add(
    t: Translator,
    source: Value,
    x: Value,
    *,
    select_prim: Any,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
) -> Value:
    """The gradient of a max or min pool. All of it goes to the first extreme of a window."""
    op = "max" if select_prim is lax.ge_p else "min"
    geometry = window_dimensions, window_strides, padding
    size = math.prod(x.shape)
    # The padding has the place after the last, which is cut off again.
    places = windows(t, t.reshape(t.ramp("i64", [size], 0), x.shape), size, *geometry)
    first = t.op(f"arg{op}", windows(t, x, identity(op, x.dtype), *geometry), axis=0)
    targets = t.op("take_along_axis", places, t.reshape(first, [1, *first.shape]), axis=0)
    zeros = t.const(x.dtype, 0, [size + 1])
    totals = t.op("scatter_add", zeros, t.reshape(targets, source.shape), source, axis=0)
    return t.reshape(t.narrow(totals, 0, 0, size), x.shape)


RULES: dict[str, Rule] = {
    **{f"reduce_window_{op}": pool(op) for op in ("sum", "max", "min")},
    "select_and_scatter_add": select_and_scatter_add,
}
