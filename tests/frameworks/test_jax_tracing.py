"""Which calls become fused ops, how arguments are passed, and what is refused."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax import lax, nn

import assay
from jax_cases import check, exactly, normal, ops_of

X, W = normal(4, 6), normal(6, 5)
Q, K, BIAS = normal(2, 8, 4, 16), normal(2, 8, 2, 16), normal(2, 4, 8, 8)
SUPPORTING = {"input", "const", "contiguous", "reshape", "permute", "cast", "where"}

FUSED = [
    ("relu", nn.relu, X),
    ("silu", nn.swish, X),
    ("softplus", nn.softplus, X),
    ("gelu", nn.gelu, X),
    ("gelu", partial(nn.gelu, approximate=False), X),
    ("softmax", partial(nn.softmax, axis=0), X),
    ("softmax", jax.vmap(nn.softmax), X),
    ("log_softmax", nn.log_softmax, X),
    ("logsumexp", jax.scipy.special.logsumexp, X),
    ("mean", lambda x: x.mean(1, keepdims=True), X),
    ("attention", lambda q: nn.dot_product_attention(q, q, q), Q),
    ("attention", partial(nn.dot_product_attention, is_causal=True), Q[0], K[0], K[1]),
    ("attention", nn.dot_product_attention, Q, K, K, BIAS, BIAS > 0),
    ("attention", nn.dot_product_attention, Q, K, K, BIAS[0, 0]),
    ("attention", nn.dot_product_attention, Q[0], K[0], K[1], BIAS[:1]),
]


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("case", FUSED, ids=[case[0] for case in FUSED])
def test_a_call_is_one_op_unless_jax_rounds_its_steps_to_a_half(case, dtype):
    op, function, *inputs = case
    inputs = [x if x.dtype == bool else x.astype(dtype) for x in inputs]
    ops = [each for each in ops_of(jax.jit(function), *inputs) if each not in SUPPORTING]
    assert (ops == [op]) == (dtype == jnp.float32 or op in ("relu", "mean", "attention"))


def test_calls_from_one_line_are_told_apart():
    def thrice(x):
        for _ in range(3):
            x = nn.softmax(x)
        return x

    assert ops_of(thrice, X).count("softmax") == 3
    check(thrice, X)


def test_a_function_that_only_has_the_name_is_not_fused():
    @jax.jit
    def silu(x):
        return x * nn.sigmoid(2 * x)

    assert "silu" not in ops_of(silu, X)
    check(silu, X)


def test_pytrees_keywords_and_static_arguments():
    @partial(jax.jit, static_argnames="axis")
    def layer(weights, x, *, scale, axis):
        y = (x @ weights["w"] + weights["b"][0]) * scale
        return {"y": y, "best": (y.argmax(axis), None)}

    inputs, keywords = ({"w": W, "b": [W[0]]}, X), {"scale": W[1], "axis": 1}
    got = layer(*inputs, **keywords)
    assert assay.judge(got, layer, *inputs, **keywords).verdict == "pass"
    assert assay.judge(got, layer, *inputs, scale=W[2], axis=1).verdict == "fail"


def test_weights_in_a_loop_are_one_input():
    square = normal(6, 6)
    ops = ops_of(lambda x: lax.fori_loop(0, 3, lambda _, x: x @ square, x), X)
    assert (ops.count("input"), ops.count("matmul")) == (2, 3)


def test_what_no_result_needs_is_left_out():
    def noisy(x):
        jax.debug.print("{}", lax.lgamma(x))
        return -x

    assert ops_of(noisy, X) == ["input", "neg"]


REFUSED = {
    "lgamma": lambda x: lax.lgamma(x),
    "cholesky": lambda x: jnp.linalg.cholesky(x @ x.T),
    "complex64": lambda x: jnp.fft.fft(x).real,
    "key<fry>": lambda x: x + jax.random.normal(jax.random.key(0), x.shape),
    "pure_callback": lambda x: jax.pure_callback(abs, x, x),
    "while: its length is not static": lambda x: lax.while_loop(jnp.any, jnp.zeros_like, x),
    "scan: it unrolls to 5000 steps": lambda x: lax.fori_loop(0, 5000, lambda _, x: -x, x),
    "precision=TF32_TF32_F32": lambda x: jnp.dot(x, x.T, precision="TF32_TF32_F32"),
    "exp: a graph cannot say accuracy=": lambda x: lax.exp(x, accuracy=lax.Tolerance(atol=0.1)),
    "is_stable=False": lambda x: jnp.argsort(x, stable=False),
    "scatter: it applies a function": lambda x: x.at[exactly([0, 0])].apply(jnp.sin),
    "reduce_precision": lambda x: lax.reduce_precision(x, 5, 3),
    "reduce_or": lambda x: jnp.bitwise_or.reduce(x.astype(int)),
    "bitcast": lambda x: lax.bitcast_convert_type(x, jnp.uint8),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_and_the_line(cause):
    function = REFUSED[cause]
    with pytest.raises(assay.TraceError) as raised:
        assay.judge(X, function, X)
    assert cause in str(raised.value)
    assert f"{__file__}:{function.__code__.co_firstlineno}:" in str(raised.value)


def test_the_line_is_that_of_this_call_and_of_the_innermost_function():
    def first(x):
        return jnp.cbrt(x) + jnp.i0(x)

    def second(carry, row):
        return carry + jnp.i0(row), None

    jax.make_jaxpr(first)(X[0])
    with pytest.raises(assay.TraceError, match=r"return carry \+ jnp.i0\(row\)"):
        assay.judge(X[0], jax.jit(lambda x: lax.scan(second, x[0], x)[0]), X)


def test_the_line_is_found_inside_a_gradient():
    def loss(x):
        return lax.lgamma(x).sum()

    for function, *inputs in ((jax.jit(jax.grad(loss)), X), (assay.vjp(loss), X, X.sum())):
        with pytest.raises(assay.TraceError, match=r"return lax.lgamma"):
            assay.judge(X, function, *inputs)
