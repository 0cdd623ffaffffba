"""Matrix products and convolutions.

A `Precision` only lets a device round the operands, which is for a profile to allow. So the graph
has the full product, whichever is given.
"""

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from assay._builder import Value
from assay._jax.statements import STORAGE, Unsupported, bits, dtype_of, inner_dtype, is_float
from assay._jax.translator import Rule, Translator

# The dtype that each algorithm rounds its operands to. All of these accumulate in f32 or wider.
ALGORITHMS = {
    lax.DotAlgorithmPreset.DEFAULT: None,
    lax.DotAlgorithmPreset.ANY_F8_ANY_F8_F32: None,
    lax.DotAlgorithmPreset.F16_F16_F32: "f16",
    lax.DotAlgorithmPreset.BF16_BF16_F32: "bf16",
    lax.DotAlgorithmPreset.F32_F32_F32: "f32",
    lax.DotAlgorithmPreset.F64_F64_F64: "f64",
}


def rounded_operands(t: Translator, a: Value, b: Value, precision: Any) -> tuple[Value, Value]:
    if precision is None or type(precision) is tuple:
        return a, b
    if precision not in ALGORITHMS:
        raise Unsupported(f"precision={precision} is arithmetic that only a profile can allow")
    dtype = ALGORITHMS[precision]
    return (t.cast(a, dtype), t.cast(b, dtype)) if dtype else (a, b)


def holds(wide: str, narrow: str) -> bool:
    if wide in STORAGE or "bool" in (wide, narrow) or is_float(wide) != is_float(narrow):
        return False
    return wide == narrow or bits(wide) > bits(narrow)


def product_dtype(result: str, *operands: Value) -> str:
    """The result's dtype if it holds the operands, and else one to compute in before a cast."""
    if all(holds(result, x.dtype) for x in operands):
        return result
    dtypes = [result, *(x.dtype for x in operands)]
    return inner_dtype(max(dtypes, key=lambda dtype: (is_float(dtype), bits(dtype))))


def dot_general(
    t: Translator,
    a: Value,
    b: Value,
    *,
    dimension_numbers: Any,
    precision: Any = None,
    preferred_element_type: Any = None,
) -> Value:
    (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
    a, b = rounded_operands(t, a, b, precision)
    dtype = product_dtype(dtype_of(t.result), a, b)

    def matrices(x: Value, batch: Sequence[int], summed: Sequence[int], is_left: bool) -> Value:
        free = [axis for axis in range(len(x.shape)) if axis not in (*batch, *summed)]
        rows, columns = (free, summed) if is_left else (summed, free)
        groups = [*([axis] for axis in batch), rows, columns]
        shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
        x = t.reshape(t.permute(x, [*batch, *rows, *columns]), shape)
        return x if holds(dtype, x.dtype) else t.cast(x, dtype)

    a, b = matrices(a, a_batch, a_summed, True), matrices(b, b_batch, b_summed, False)
    wider = {} if a.dtype == b.dtype == dtype else {"dtype": dtype}
    product = t.op("matmul", a, b, **wider)
    return t.reshape(t.cast(product, dtype_of(t.result)), t.result.shape)


def conv_general_dilated(
    t: Translator,
    x: Value,
    w: Value,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    precision: Any = None,
    preferred_element_type: Any = None,
) -> Value:
    rank = len(window_strides)
    if not 1 <= rank <= 3:
        raise Unsupported(f"it has {rank} spatial axes, and a graph's convolutions have 1 to 3")
    x, w = rounded_operands(t, x, w, precision)
    dtype = product_dtype(dtype_of(t.result), x, w)
    x = t.permute(t.cast(x, dtype), dimension_numbers.lhs_spec)
    w = t.permute(t.cast(w, dtype), dimension_numbers.rhs_spec)
    if batch_group_count > 1:
        # Each group of the batch meets its own filters, as a group of channels does.
        batch, channels, *space = x.shape
        batch //= batch_group_count
        x = t.permute(t.reshape(x, [batch_group_count, batch, channels, *space]), [1, 0])
        x = t.reshape(x, [batch, batch_group_count * channels, *space])
    cropping = [
        (min(before, 0), min(after, 0), step - 1)
        for (before, after), step in zip(padding, lhs_dilation, strict=True)
    ]
    y = t.op(
        f"conv{rank}d",
        t.pad(x, [(0, 0, 0), (0, 0, 0), *cropping], 0),
        w,
        stride=window_strides,
        padding=[(max(before, 0), max(after, 0)) for before, after in padding],
        dilation=rhs_dilation,
        groups=feature_group_count * batch_group_count,
    )
    return t.unpermute(t.cast(y, dtype_of(t.result)), dimension_numbers.out_spec)


RULES: dict[str, Rule] = {"dot_general": dot_general, "conv_general_dilated": conv_general_dilated}
