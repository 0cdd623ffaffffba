"""Primitives that work on each element alone."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from assay._builder import Value
from assay._jax.statements import (
    STORAGE,
    Unsupported,
    bits,
    dtype_of,
    inner_dtype,
    is_float,
    number,
)
from assay._jax.translator import Rule, SingleRule, Translator

SAME_NAME = (
    "abs acos acosh add and asin asinh atan atan2 atanh ceil cos cosh eq erf erfc exp exp2 expm1 "
    "floor ge gt le log log1p lt mul neg not or rsqrt sign sin sinh sqrt sub tan tanh xor"
)
RENAMED = {"add_any": "add", "max": "maximum", "min": "minimum"}
ON_BOOLS = {"maximum": "or", "minimum": "and"}


def plain(op: str) -> SingleRule:
    def rule(t: Translator, *operands: Value) -> Value:
        dtype = operands[0].dtype
        if dtype in STORAGE:
            return in_inner_dtype(t, lambda *wide: t.op(op, *wide), *operands)
        return t.op(ON_BOOLS.get(op, op) if dtype == "bool" else op, *operands)

    return rule


def in_inner_dtype(t: Translator, formula: Callable[..., Value], *operands: Value) -> Value:
    """Computes a formula on narrow operands in a wider dtype, and rounds once."""
    inner = inner_dtype(operands[0].dtype)
    return t.cast(formula(*(t.cast(x, inner) for x in operands)), dtype_of(t.result))


def by_kind(on_floats: str, on_integers: str) -> SingleRule:
    return lambda t, a, b: plain(on_floats if is_float(a.dtype) else on_integers)(t, a, b)


def integer_pow(t: Translator, x: Value, *, y: int) -> Value:
    """JAX squares and multiplies in the operand's own dtype."""

    def power(base: Value, exponent: int) -> Value:
        if exponent < 0:
            return plain("recip")(t, power(base, -exponent))
        if exponent == 1:
            return base
        even = power(plain("mul")(t, base, base), exponent // 2)
        return plain("mul")(t, base, even) if exponent % 2 else even

    return t.full(t.result, 1) if y == 0 else power(x, y)


def round_to_integer(t: Translator, x: Value, *, rounding_method: Any) -> Value:
    def ties_away(x: Value) -> Value:
        whole = t.op("trunc", x)
        is_far = t.op("ge", t.op("fmod", t.op("abs", x), 1), 0.5)
        return t.op("where", is_far, t.op("add", whole, t.op("sign", x)), whole)

    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return plain("round")(t, x)
    return in_inner_dtype(t, ties_away, x)


def logistic(t: Translator, x: Value) -> Value:
    # JAX lowers it to these steps, and each rounds to a half. Their gradient would overflow.
    if x.dtype in ("f16", "bf16") and not t.is_differentiated:
        return t.op("div", 1, t.op("add", 1, t.op("exp", t.op("neg", x))))
    return plain("sigmoid")(t, x)


def not_equal(t: Translator, a: Value, b: Value) -> Value:
    """`x != x` is JAX's test for NaN. Intervals would forget that both sides are one value."""
    if a is b and is_float(a.dtype):
        return in_inner_dtype(t, lambda x: t.op("not", t.op("le", x, math.inf)), a)
    return plain("ne")(t, a, b)


def is_finite(t: Translator, x: Value) -> Value:
    return in_inner_dtype(t, lambda x: t.op("lt", t.op("abs", x), math.inf), x)


def in_total_order(op: str) -> SingleRule:
    """Compares floats by their bits, so that -0.0 is less than 0.0."""

    def rank(t: Translator, x: Value) -> Value:
        if not is_float(x.dtype):
            return x
        width = bits(x.dtype)
        word = t.op("bitcast", x, dtype=f"i{width}")
        return t.op("where", t.op("lt", word, 0), t.op("xor", word, 2 ** (width - 1) - 1), word)

    return lambda t, a, b: t.op(op, rank(t, a), rank(t, b))


def clamp(t: Translator, low: Value, x: Value, high: Value) -> Value:
    return plain("minimum")(t, plain("maximum")(t, x, low), high)


def select_n(t: Translator, which: Value, *cases: Value) -> Value:
    result = cases[0]
    for i, case in enumerate(cases[1:], 1):
        chosen = which if which.dtype == "bool" else t.op("ge", which, i)
        result = t.op("where", chosen, case, result)
    return result


def shift(op: str, kind: str) -> SingleRule:
    """XLA reads the count as unsigned, and a count past the width shifts every bit out."""

    def rule(t: Translator, x: Value, count: Value) -> Value:
        width = bits(x.dtype)
        operand, count = t.op("bitcast", x, dtype=f"{kind}{width}"), t.cast(count, f"u{width}")
        shifted = t.op(op, operand, t.cast(t.op("minimum", count, width - 1), operand.dtype))
        if kind == "u":
            shifted = t.op("where", t.op("lt", count, width), shifted, 0)
        return t.cast(shifted, x.dtype)

    return rule


def reduce_precision(t: Translator, x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    own = jnp.finfo(t.result.dtype)
    if exponent_bits >= own.nexp and mantissa_bits >= own.nmant:
        return x
    if (x.dtype, exponent_bits, mantissa_bits) == ("f32", 8, 7):
        return t.cast(t.cast(x, "bf16"), "f32")
    raise Unsupported(f"no cast keeps {exponent_bits} exponent and {mantissa_bits} mantissa bits")


def convert_element_type(t: Translator, x: Value, *, new_dtype: Any, weak_type: bool) -> Value:
    dtype = dtype_of(t.result)
    if x in t.literals and is_float(dtype) and dtype not in STORAGE:
        return t.const(dtype, number(t.literals[x], dtype), x.shape)
    return t.cast(x, dtype)


RULES: dict[str, Rule] = {
    **{name: plain(name) for name in SAME_NAME.split()},
    **{name: plain(op) for name, op in RENAMED.items()},
    "div": by_kind("div", "cdiv"),
    "rem": by_kind("fmod", "cmod"),
    "square": lambda t, x: integer_pow(t, x, y=2),
    "integer_pow": integer_pow,
    "pow": lambda t, x, y: plain("pow")(t, x, t.cast(y, x.dtype)),
    "round": round_to_integer,
    "ne": not_equal,
    "logistic": logistic,
    "is_finite": is_finite,
    **{f"{op}_to": in_total_order(op) for op in ("eq", "le", "lt")},
    "clamp": clamp,
    "select_n": select_n,
    "shift_left": shift("shl", "u"),
    "shift_right_logical": shift("shr", "u"),
    "shift_right_arithmetic": shift("shr", "i"),
    "reduce_precision": reduce_precision,
    "convert_element_type": convert_element_type,
    "bitcast_convert_type": lambda t, x, new_dtype: t.op("bitcast", x, dtype=dtype_of(t.result)),
}
