"""Matrix products, quantised ones included, and attention."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.nn.functional import ScalingType

from assay._torch.table import Call, Refusal, translates, unsupported
from assay._torch.terms import Number, Term, concat, inner, literal, op, scaled


def _matmul(a: Term, b: Term, dtype: str) -> Term:
    return op("matmul", a, b) if a.dtype == b.dtype == dtype else op("matmul", a, b, dtype=dtype)


def _affine(call: Call, bias: Term, a: Term, b: Term, beta: Number, alpha: Number) -> Term:
    """beta * bias + alpha * a @ b, rounded once. With a beta of 0, the bias is not even read."""
    dtype = inner(call.dtype)
    product = scaled(_matmul(a, b, dtype), literal(alpha, dtype))
    return product + scaled(bias.to(dtype), literal(beta, dtype)) if beta else product


@translates("mm bmm _int_mm")
def _mm(call: Call, x: Term, mat2: Term, out_dtype: Any = None) -> Term:
    return _matmul(x, mat2, call.dtype)


translates("matmul vdot")(lambda call, x, other: _mm(call, x, other))
translates("mv")(lambda call, x, vec: _mm(call, x, vec))
translates("dot")(lambda call, x, tensor: _mm(call, x, tensor))


@translates("addmm")
def _addmm(
    call: Call, x: Term, mat1: Term, mat2: Term, beta: Number, alpha: Number, out_dtype: Any = None
) -> Term:
    return _affine(call, x, mat1, mat2, beta, alpha)


@translates("addmv")
def _addmv(call: Call, x: Term, mat: Term, vec: Term, beta: Number, alpha: Number) -> Term:
    return _affine(call, x, mat, vec, beta, alpha)


@translates("baddbmm")
def _baddbmm(
    call: Call,
    x: Term,
    batch1: Term,
    batch2: Term,
    beta: Number,
    alpha: Number,
    out_dtype: Any = None,
) -> Term:
    return _affine(call, x, batch1, batch2, beta, alpha)


@translates("linalg_cross")
def _cross(call: Call, x: Term, other: Term, dim: int) -> Term:
    def turn(v: Term, steps: int) -> Term:
        return concat([v.narrow(dim, steps, 3), v.narrow(dim, 0, steps)], dim)

    return turn(x, 1) * turn(other, 2) - turn(x, 2) * turn(other, 1)


@translates("_scaled_mm")
def _scaled_mm(
    call: Call,
    x: Term,
    mat2: Term,
    scale_a: Term,
    scale_b: Term,
    bias: Term | None,
    out_dtype: Any,
    use_fast_accum: bool,  # The profile says how precise an accumulator has to be.
) -> Term:
    if call.dtype not in ("f16", "bf16", "f32"):
        raise Refusal("its out_dtype must be float16, bfloat16 or float32")
    rows, columns = call.shape
    y = _matmul(x, mat2, "f32")
    for scale, shape in ((scale_a, (rows, 1)), (scale_b, (1, columns))):
        if scale.dtype != "f32" or (scale.size != 1 and scale.shape != shape):
            raise Refusal("only float32 scales for a whole tensor or for each row are supported")
        y = y * (scale.reshape([]) if scale.size == 1 else scale)
    return y if bias is None else y + bias.to("f32")


@translates("_scaled_mm_v2")
def _scaled_mm_v2(
    call: Call,
    x: Term,
    mat2: Term,
    scale_a: Sequence[Term],
    recipe_a: Sequence[int],
    swizzle_a: Sequence[int],
    scale_b: Sequence[Term],
    recipe_b: Sequence[int],
    swizzle_b: Sequence[int],
    bias: Term | None,
    out_dtype: Any,
    use_fast_accum: bool,
) -> Term:
    plain = [ScalingType.TensorWise.value], [ScalingType.RowWise.value]
    if recipe_a not in plain or recipe_b not in plain or any([*swizzle_a, *swizzle_b]):
        raise Refusal("only the recipes TensorWise and RowWise are supported")
    return _scaled_mm(call, x, mat2, scale_a[0], scale_b[0], bias, out_dtype, use_fast_accum)


@translates("scaled_dot_product_attention")
def _attention(
    call: Call,
    query: Term,
    key: Term,
    value: Term,
    attn_mask: Term | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,  # PyTorch has checked the heads against it.
) -> Term:
    batch = call.shape[:-2]
    query = query.expand(batch + query.shape[-2:])
    key, value = (x.reshape((1,) * (query.rank - x.rank) + x.shape) for x in (key, value))
    if key.shape[:-2] != value.shape[:-2]:
        raise Refusal("the keys and the values must have the same batch and heads")
    mask = () if attn_mask is None else (attn_mask,)
    options = {} if scale is None else {"scale": scale}
    return op("attention", query, key, value, *mask, causal=is_causal, **options)


@translates("_scaled_dot_product_flash_attention_for_cpu")
def _cpu_attention(
    call: Call,
    query: Term,
    key: Term,
    value: Term,
    attn_mask: Term | None,
    is_causal: bool,
    scale: float | None,
) -> tuple[Term, Callable[[], Term]]:
    """What is left of attention under vmap, where it cannot be recorded whole."""
    return _attention(call, query, key, value, attn_mask, is_causal, scale, True), unsupported
