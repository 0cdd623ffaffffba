"""Each function is traced, and held against what XLA computes for it."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

from jax_cases import check, exactly, integers, normal, positive

X, Y, P = normal(4, 6), normal(4, 6, seed=1), positive(4, 6)
CUBE, ROW, W = normal(3, 4, 5), normal(6), normal(6, 5)
M, N = integers(-50, 50, 4, 6), integers(1, 9, 4, 6)
IMAGE = normal(2, 7, 6, 4)
SPECIAL = exactly([0.0, -0.0, np.inf, -np.inf, np.nan, 1.5, -2.5, 0.5, 0.49999997], np.float32)
TIES = exactly([[2, 1, 2, 0, 1, 2], [np.nan, 1, -np.inf, 1, np.inf, np.nan]], np.float32)
INSIDE, OUTSIDE = exactly([3, 0, -1, 0]), exactly([1, 4, -5, 100, -2])
Q, K, V = normal(2, 8, 4, 16), normal(2, 10, 2, 16), normal(2, 10, 2, 16, seed=1)
MASK = exactly(np.random.default_rng(0).random((2, 1, 8, 10)) < 0.7).at[..., 0].set(True)
NHWC = ("NHWC", "HWIO", "NHWC")
BF16, F16, F8, I8 = jnp.bfloat16, jnp.float16, jnp.float8_e4m3fn, jnp.int8


def each(*functions):
    return lambda *inputs: [function(*inputs) for function in functions]


def conv(strides=(1, 1), padding="SAME", **options):
    return lambda x, w: lax.conv_general_dilated(
        x, w, strides, padding, dimension_numbers=NHWC, **options
    )


def pool(start, combine, padding, **options):
    return lambda x: lax.reduce_window(
        x, start, combine, (1, 3, 2, 1), (1, 2, 2, 1), padding, **options
    )


def layer_norm(x, weight, bias):
    deviation = x - x.mean(-1, keepdims=True)
    return deviation * lax.rsqrt(x.var(-1, keepdims=True) + 1e-6) * weight + bias


def rope(x):
    angles = jnp.arange(x.shape[0])[:, None] * 100.0 ** (-jnp.arange(3) / 3)
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate(
        [a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1
    )


def recurrence(x, reverse):
    def step(state, row):
        state = jnp.tanh(state / 2 + row)
        return state, state.sum()

    return lax.scan(step, jnp.zeros(6), x, reverse=reverse)


ELEMENTWISE = {
    "arithmetic": (each(jnp.add, jnp.subtract, jnp.multiply, jnp.divide), X, ROW),
    "weak scalars": (lambda x, n: (x * 0.1 + 2, n / 4, n * 1.5), X, M),
    "promotion": (lambda x, n, h: (x + n, h * x, h + n, n + (x > 0)), X, M, Y.astype(BF16)),
    "signs": (each(jnp.negative, jnp.abs, jnp.sign, jnp.isnan, jnp.isinf, jnp.isfinite), SPECIAL),
    "copysign": (jnp.copysign, X, Y),
    "rounding": (each(jnp.floor, jnp.ceil, jnp.trunc, jnp.round, lax.round), SPECIAL),
    "roots": (each(jnp.sqrt, lax.rsqrt, jnp.reciprocal, jnp.square), P),
    "exponentials": (each(jnp.exp, jnp.exp2, jnp.expm1), X),
    "logarithms": (each(jnp.log, jnp.log2, jnp.log10, jnp.log1p), P),
    "trigonometry": (each(jnp.sin, jnp.cos, jnp.tan, jnp.arcsin, jnp.arccos, jnp.arctan), P),
    "hyperbolic": (each(jnp.sinh, jnp.cosh, jnp.tanh, jnp.arcsinh, jnp.arctanh, lambda x: jnp.arccosh(x + 2)), P),
    "two operands": (each(jnp.arctan2, jnp.hypot, jnp.logaddexp, jnp.maximum, jnp.minimum), X, Y),
    "error function": (each(lax.erf, lax.erfc), X),
    "powers": (lambda p, x, n: (p**x, x**3, x**-2, x**0, 2.0**x, p**n, n**2, n**n), P, X, N),
    "remainders": (each(jnp.fmod, jnp.remainder), X, P),
    "comparisons": (each(jnp.less, jnp.less_equal, jnp.greater, jnp.greater_equal, jnp.equal, jnp.not_equal), M // 10, N),
    "where": (lambda x, y: jnp.where(x > 0, x, y[0]), X, Y),
    "select of three": (lambda n, x, y: lax.select_n(n % 3, x, y, x * y), N, X, Y),
    "clip": (lambda x: (jnp.clip(x, -0.5, 0.25), lax.clamp(-0.5, x, 0.25)), X),
    "nan_to_num": (jnp.nan_to_num, SPECIAL),
    "integer division": (each(jnp.floor_divide, jnp.mod, lax.div, lax.rem), M, N),
    "bits": (each(jnp.bitwise_and, jnp.bitwise_or, jnp.bitwise_xor, lambda m, n: ~m), M, N),
    "shifts of any count": (each(lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical), M, integers(-2, 36, 4, 6)),
    "unsigned shifts": (each(lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical), M.astype(jnp.uint8), N.astype(jnp.uint8)),
    "bools": (each(jnp.add, jnp.multiply, jnp.maximum, jnp.minimum, jnp.logical_xor, jnp.less), X > 0, Y > 0),
    "casts": (lambda x: [(x * 9).astype(dtype) for dtype in (BF16, F16, F8, jnp.float8_e5m2, I8, bool)], X),
    "bitcast": (lambda x: x.view(jnp.int32), X),
    "reduce_precision": (lambda x: lax.reduce_precision(x, 8, 7), X),
    "fp8 arithmetic": (each(jnp.add, jnp.multiply, jnp.less), X.astype(F8), Y.astype(F8)),
    "int4": (lambda n: n.astype(jnp.int4).astype(jnp.float32), N),
}  # fmt: skip

MOVEMENT = {
    "reshape": (lambda x: (x.reshape(5, -1), lax.reshape(x, (60,), (2, 0, 1)), x[:, None].squeeze(1)), CUBE),
    "transpose": (lambda x: (x.T, jnp.moveaxis(x, 0, -1), jnp.flip(x, (0, 2))), CUBE),
    "broadcast": (lambda r: (jnp.broadcast_to(r, (2, 6)), lax.broadcast_in_dim(r, (2, 6, 3), (1,))), ROW),
    "slices": (lambda x: (x[1:, :2], x[::2, 1::3], x[::-1, -1], x[..., 4:1:-2]), CUBE),
    "joins": (lambda x, y: (jnp.concatenate([x, y], 1), jnp.stack([x, y], 1)), X, Y),
    "splits": (lambda x: (jnp.split(x, [1, 4], 1), jnp.unstack(x)), X),
    "repeats": (lambda x: (jnp.tile(x, (2, 3)), jnp.repeat(x, 2, 1), jnp.roll(x, 2, 1)), X),
    "pad": (lambda x: [jnp.pad(x, ((1, 2), (0, 3)), mode) for mode in ("constant", "edge", "reflect", "wrap")], X),
    "interior and negative padding": (lambda x, r: lax.pad(x, r[0], ((-1, 2, 1), (3, -2, 2))), X, ROW),
    "triangles": (each(jnp.tril, partial(jnp.triu, k=1), jnp.diagonal, jnp.trace), X),
    "ramps": (lambda x: (x + jnp.arange(6), x @ jnp.eye(6), x * jnp.linspace(1, 2, 6)), X),
    "one_hot": (lambda n: nn.one_hot(n, 9), N),
    "no change": (lambda x: jax.device_put(lax.optimization_barrier(lax.stop_gradient(jnp.copy(x)))), X),
}  # fmt: skip

PRODUCTS = {
    "matmul": (jnp.matmul, X, W),
    "vectors": (lambda x, r: (x @ r, r @ r, jnp.outer(r, r)), X, ROW),
    "batched": (jnp.matmul, CUBE, normal(3, 5, 2)),
    "einsum": (partial(jnp.einsum, "abcd,dbea->ceb"), normal(2, 3, 4, 5), normal(5, 3, 6, 2)),
    "highest precision": (partial(jnp.dot, precision="highest"), X, W),
    "bf16 product": (jnp.matmul, X.astype(BF16), W.astype(BF16)),
    "f16 product": (jnp.matmul, X.astype(F16), W.astype(F16)),
    "bf16 to f32": (partial(jnp.dot, preferred_element_type=jnp.float32), X.astype(BF16), W.astype(BF16)),
    "fp8 to f32": (partial(jnp.dot, preferred_element_type=jnp.float32), X.astype(F8), W.astype(F8)),
    "fp8 to fp8": (jnp.dot, X.astype(F8), W.astype(F8)),
    "int8 to int32": (partial(jnp.dot, preferred_element_type=jnp.int32), M.astype(I8), M.T.astype(I8)),
    "int8 that wraps": (jnp.dot, M.astype(I8), M.T.astype(I8)),
    "bool product": (jnp.dot, X > 0.5, W > 0.5),
    "conv": (conv((2, 1)), IMAGE, normal(3, 2, 4, 5)),
    "dilated conv": (conv(padding=((2, -1), (0, 1)), lhs_dilation=(2, 1), rhs_dilation=(1, 2)), IMAGE, normal(3, 2, 4, 5)),
    "grouped conv": (conv(feature_group_count=2), IMAGE, normal(3, 3, 2, 6)),
    "batch groups": (conv(batch_group_count=2), normal(4, 5, 5, 3), normal(3, 3, 3, 6)),
    "bf16 conv to f32": (conv(preferred_element_type=jnp.float32), IMAGE.astype(BF16), normal(3, 2, 4, 5, dtype=BF16)),
    "conv_transpose": (lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"), IMAGE, normal(3, 3, 4, 2)),
    "conv3d": (lambda x, w: lax.conv(x, w, (1, 2, 1), "VALID"), normal(1, 2, 4, 5, 3), normal(3, 2, 2, 2, 2)),
    "convolve": (jnp.convolve, ROW, normal(3)),
}  # fmt: skip

REDUCTIONS = {
    "reductions": (each(jnp.sum, partial(jnp.prod, axis=1), partial(jnp.max, axis=(0, 2)), partial(jnp.min, axis=-1, keepdims=True)), CUBE),
    "mean": (each(jnp.mean, lambda x: x.mean((0, 2), keepdims=True), lambda x: x.mean(1, where=x > -1)), CUBE),
    "mean of integers": (jnp.mean, M),
    "spread": (each(jnp.var, partial(jnp.std, axis=1, ddof=1), jnp.linalg.norm), X),
    "any and all": (each(*(partial(f, axis=0) for f in (jnp.any, jnp.all, jnp.max, jnp.min, jnp.sum))), X > 0),
    "scans": (each(*(partial(f, axis=1) for f in (jnp.cumsum, jnp.cumprod, lax.cummax, lax.cummin))), X),
    "reversed scans": (each(*(partial(f, axis=1, reverse=True) for f in (lax.cumsum, lax.cummin))), M),
    "argmax": (each(partial(jnp.argmax, axis=1), partial(jnp.argmin, axis=1), jnp.argmax), TIES),
    "sort": (each(jnp.sort, partial(jnp.sort, axis=0, descending=True)), TIES),
    "argsort": (each(jnp.argsort, partial(jnp.argsort, descending=True)), TIES),
    "sort by two keys": (lambda n, m, x: lax.sort((n // 4, m // 30, x), num_keys=2), N, M, X),
    "top_k": (lambda x: lax.top_k(x, 3), TIES),
    "top_k of zeros": (lambda x: lax.top_k(x, 3), exactly([-0.0, 0.0, 2, -1], np.float32)),
    "over nothing": (lambda x: (x + x[:0].sum(0), (x[:0] > 0).all(0), x[:0].max(0, initial=1.0)), X),
    "median": (partial(jnp.median, axis=1), X),
    "max pool": (pool(-jnp.inf, lax.max, "SAME"), IMAGE),
    "min pool": (pool(jnp.inf, lax.min, "VALID", window_dilation=(1, 2, 1, 1)), IMAGE),
    "sum pool": (pool(0.0, lax.add, "SAME", base_dilation=(1, 1, 2, 1)), IMAGE),
    "integer pool": (pool(np.int32(-(2**31)), lax.max, "SAME"), integers(-99, -1, 1, 5, 5, 2)),
    "resize": (lambda x: [jax.image.resize(x, (8, 12), method) for method in ("nearest", "linear")], P),
}  # fmt: skip

INDEXING = {
    "rows": (lambda x, i: (x[i], x[:, i], x[i, i], x[i[:, None], i], x[1:3, i]), X, INSIDE),
    "an index out of range is clamped": (lambda x, i: (x[i], x.at[i].get(mode="clip")), X, OUTSIDE),
    "take fills": (lambda x, i: (jnp.take(x, i, 0), jnp.take(x, i, 0, fill_value=7), jnp.take(x > 0, i, 0)), X, OUTSIDE),
    "small indices": (lambda x, i: x[i], normal(40, 9), integers(0, 40, 5, dtype=jnp.uint8)),
    "take_along_axis": (lambda x, n: jnp.take_along_axis(x, n - 3, 1), X, N),
    "windows": (jax.vmap(lambda x, i: lax.dynamic_slice(x, (i, 1), (2, 3))), CUBE, OUTSIDE[:3]),
    "dynamic_slice": (lambda x, i: [lax.dynamic_slice(x, (i[k], i[0]), (2, 3)) for k in range(5)], X, OUTSIDE),
    "dynamic_update_slice": (lambda x, y, i: [lax.dynamic_update_slice(x, y[:2, :3], (i[k], i[0])) for k in range(5)], X, Y, OUTSIDE),
    "set": (lambda x, y: (x.at[1:3, ::2].set(y[:2, :3]), x.at[0].set(1.0), x.at[:, -1].set(y[:, 0])), X, Y),
    "an update out of range is dropped": (lambda x, i: (x.at[i].set(9.0), x.at[i, i].add(9.0)), X, OUTSIDE),
    "a clipped update": (lambda x, i: x.at[i].add(1.0, mode="clip"), X, OUTSIDE),
    "repeated updates": (lambda x, y, i: [getattr(x.at[i], name)(y) for name in ("add", "subtract", "multiply", "max", "min")], X, Y, INSIDE),
    "batched updates": (jax.vmap(lambda x, n, y: x.at[n].add(y)), X, N, Y),
    "segments": (lambda x, i: (jax.ops.segment_sum(x, i, 5), jax.ops.segment_max(x, i, 5)), X, INSIDE),
    "bincount": (lambda n: jnp.bincount(n.ravel(), length=7), N),
    "searchsorted": (lambda r, x: jnp.searchsorted(jnp.sort(r), x), ROW, X),
}  # fmt: skip

NETWORKS = {
    "rectifiers": (each(nn.relu, nn.relu6, nn.leaky_relu, nn.hard_tanh, nn.hard_silu), X),
    "exponential units": (each(nn.elu, nn.selu, nn.celu), X),
    "sigmoids": (each(nn.sigmoid, nn.log_sigmoid, nn.soft_sign, nn.glu), X),
    "gelu": (each(nn.gelu, partial(nn.gelu, approximate=False)), X),
    "silu": (each(nn.silu, nn.softplus, nn.mish), X),
    "softmax": (each(nn.softmax, partial(nn.softmax, axis=0), partial(nn.softmax, axis=(0, 1))), CUBE),
    "masked softmax": (lambda x: nn.softmax(x, where=x > -1), X),
    "log_softmax": (each(nn.log_softmax, partial(nn.log_softmax, axis=1)), CUBE),
    "logsumexp": (each(nn.logsumexp, partial(nn.logsumexp, axis=1, keepdims=True), lambda x: nn.logsumexp(x, 0, b=x * x)), CUBE),
    "standardize": (nn.standardize, X),
    "layer norm": (layer_norm, X, ROW, Y[0]),
    "rope": (rope, X),
    "cross-entropy": (lambda x, i: -nn.log_softmax(x)[jnp.arange(4), i].mean(), X, INSIDE),
    "attention": (nn.dot_product_attention, Q, K, V),
    "causal attention": (partial(nn.dot_product_attention, is_causal=True, scale=0.3), Q[0], K[0], V[0]),
    "attention with a mask and a bias": (partial(nn.dot_product_attention, is_causal=True), Q, K, V, normal(4, 8, 10), MASK),
    "local attention": (partial(nn.dot_product_attention, local_window_size=(2, 1)), Q, K, V),
}  # fmt: skip

CONTROL = {
    "jit": (jax.jit(lambda x: jax.jit(jnp.sin)(x) * 2), X),
    "closure over weights": (lambda x: jax.jit(lambda x: x @ W)(x + np.arange(6, dtype=np.float32)), X),
    "vmap": (jax.vmap(lambda x: nn.softmax(x) @ nn.gelu(x), in_axes=1), X),
    "checkpoint": (jax.checkpoint(lambda x: jnp.sin(x) * x), X),
    "cond": (lambda x: [lax.cond(x[0, 0] > bound, jnp.exp, lambda x: jnp.log(x * x), x) for bound in (-9, 9)], X),
    "switch": (lambda x, i: [lax.switch(k, (jnp.sin, jnp.cos, jnp.abs), x) for k in i], X, OUTSIDE),
    "scan": (partial(recurrence, reverse=False), X),
    "reversed scan": (partial(recurrence, reverse=True), X),
    "fori_loop": (lambda x: lax.fori_loop(1, 4, lambda i, total: total + x[i] * i, x[0]), X),
    "associative_scan": (lambda x: lax.associative_scan(jnp.add, x, axis=1), X),
}  # fmt: skip

CASES = ELEMENTWISE | MOVEMENT | PRODUCTS | REDUCTIONS | INDEXING | NETWORKS | CONTROL


@pytest.mark.parametrize("name", CASES)
def test_function(name):
    check(*CASES[name])


def in_dtype(dtype, tensors):
    return jax.tree.map(lambda x: x if x.dtype == jnp.int32 else x.astype(dtype), tensors)


@pytest.mark.parametrize("dtype", [BF16, F16])
@pytest.mark.parametrize(
    "name",
    [
        "arithmetic",
        "roots",
        "mean",
        "sort",
        "conv",
        "max pool",
        "rows",
        "gelu",
        "silu",
        "softmax",
        "log_softmax",
        "logsumexp",
        "layer norm",
    ],
)
def test_halves(name, dtype, tmp_path):
    function, *inputs = CASES[name]
    profile = None
    if dtype == F16 and name in ("arithmetic", "softmax"):
        # XLA multiplies by a reciprocal that it has rounded to f16, as docs/tracing.md says.
        profile = tmp_path / "stepwise.profile"
        profile.write_text("assay-profile 1\nfreedoms +stepwise\n")
    check(function, *in_dtype(dtype, inputs), profile=profile)


@pytest.mark.parametrize("dtype", [BF16, F16])
@pytest.mark.parametrize("name", ["gelu", "silu", "softmax", "log_softmax", "causal attention"])
def test_halves_admit_a_kernel_that_rounds_once(name, dtype):
    function, *inputs = CASES[name]

    def kernel(*halves):
        return in_dtype(dtype, function(*in_dtype(jnp.float32, halves)))

    check(function, *in_dtype(dtype, inputs), kernel=kernel)


def test_an_algorithm_rounds_the_operands():
    # XLA's CPU backend skips that rounding, so the kernel is written out.
    def kernel(x, w):
        return lax.reduce_precision(x, 8, 7) @ lax.reduce_precision(w, 8, 7)

    check(partial(jnp.dot, precision="BF16_BF16_F32"), X, W, kernel=kernel)


def test_doubles():
    with jax.enable_x64():
        check(lambda x: nn.softmax(x @ x.T * 0.1), normal(4, 6, dtype=np.float64))
