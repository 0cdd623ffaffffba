"""Reductions, scans and sorts along axes."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from assay._arrays import DTYPES
from assay._builder import Value
from assay._jax.statements import STORAGE, Unsupported, dtype_of, identity, inner_dtype, is_float
from assay._jax.translator import Rule, SingleRule, Translator


def with_arithmetic(t: Translator, x: Value) -> Value:
    """The same values, in a dtype that a graph can add and compare."""
    return t.cast(x, inner_dtype(x.dtype)) if x.dtype in (*STORAGE, "bool") else x


def reduction(op: str) -> SingleRule:
    def rule(t: Translator, x: Value, *, axes: Sequence[int]) -> Value:
        if 0 in x.shape:
            return t.full(t.result, identity(op, x.dtype))
        return t.cast(t.op(op, with_arithmetic(t, x), axes=axes), x.dtype)

    return rule


def logical_reduction(op: str) -> SingleRule:
    def rule(t: Translator, x: Value, *, axes: Sequence[int]) -> Value:
        if x.dtype != "bool":
            raise Unsupported("a graph has no bitwise reduction of integers")
        return reduction(op)(t, x, axes=axes)

    return rule


def position(op: str) -> SingleRule:
    def rule(t: Translator, x: Value, *, axes: Sequence[int], index_dtype: Any) -> Value:
        (axis,) = axes
        return t.cast(t.op(op, with_arithmetic(t, x), axis=axis), dtype_of(t.result))

    return rule


def cumulative(op: str) -> SingleRule:
    def rule(t: Translator, x: Value, *, axis: int, reverse: bool) -> Value:
        def flipped(x: Value) -> Value:
            return t.op("flip", x, axes=[axis]) if reverse else x

        return t.cast(flipped(t.op(op, flipped(with_arithmetic(t, x)), axis=axis)), x.dtype)

    return rule


def cummin(t: Translator, x: Value, *, axis: int, reverse: bool) -> Value:
    # The most negative integer has no negation, but `not` reverses the order of all of them.
    mirror = "neg" if is_float(x.dtype) else "not"
    return t.op(mirror, cumulative("cummax")(t, t.op(mirror, x), axis=axis, reverse=reverse))


def ascending_order(t: Translator, key: Value, axis: int) -> Value:
    """A stable argsort. `topk` is a stable descending one, so its input and result are flipped."""
    size = key.shape[axis]
    flipped = t.op("flip", with_arithmetic(t, key), axes=[axis])
    order = t.builder.result(t.op("topk", flipped, k=size, axis=axis), 1)
    return t.op("sub", size - 1, t.op("flip", order, axes=[axis]))


def sort(
    t: Translator, *operands: Value, dimension: int, is_stable: bool, num_keys: int
) -> list[Value]:
    if len(operands) == 1:
        (x,) = operands
        return [t.cast(t.op("sort", with_arithmetic(t, x), axis=dimension), x.dtype)]
    if not is_stable and num_keys < len(operands):
        raise Unsupported("is_stable=False leaves the order of ties open")
    columns = list(operands)
    for key in reversed(range(num_keys)):
        order = ascending_order(t, columns[key], dimension)
        columns = [t.op("take_along_axis", x, order, axis=dimension) for x in columns]
    return columns


def top_k(t: Translator, x: Value, *, k: int, axis: int) -> list[Value]:
    wide = with_arithmetic(t, x)
    values = ranked = t.op("topk", wide, k=k, axis=axis)
    if is_float(x.dtype):
        # XLA ranks 0.0 above -0.0, where a graph has a tie. So each zero moves one step outward.
        step = float(jnp.finfo(DTYPES[wide.dtype]).smallest_subnormal)
        key = t.op("where", t.op("eq", wide, 0), t.op("copysign", step, wide), wide)
        ranked = t.op("topk", key, k=k, axis=axis)
    order = t.builder.result(ranked, 1)
    return [t.cast(values, x.dtype), t.cast(order, dtype_of(t.results[1]))]


RULES: dict[str, Rule] = {
    **{f"reduce_{op}": reduction(op) for op in ("sum", "prod", "max", "min")},
    "reduce_and": logical_reduction("min"),
    "reduce_or": logical_reduction("max"),
    **{op: position(op) for op in ("argmax", "argmin")},
    **{op: cumulative(op) for op in ("cumsum", "cumprod", "cummax")},
    "cummin": cummin,
    "sort": sort,
    "top_k": top_k,
}
