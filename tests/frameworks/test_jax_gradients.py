"""Gradients from JAX's own transformations, and from assay.vjp, held against XLA's."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax import lax, nn

import assay
from jax_cases import check, exactly, normal, ops_of, positive

X, Y, P, W = normal(4, 6), normal(4, 6, seed=1), positive(4, 6), normal(6, 5)
IMAGE = normal(2, 4, 6, 5)
KINKS = exactly([-1.0, 0.0, 0.0, 1.0, 1.0], "float32")
INDICES = exactly([3, 0, -1, 9])
Q, K, V = normal(1, 8, 4, 16), normal(1, 8, 2, 16), normal(1, 8, 2, 16, seed=1)
BIAS = normal(4, 8, 8)
HALVES = X.astype(jnp.bfloat16), W.astype(jnp.bfloat16)


@jax.custom_vjp
def straight_through(x):
    return jnp.round(x)


straight_through.defvjp(lambda x: (jnp.round(x), None), lambda _, g: (g,))
leaky_backward = jax.custom_jvp(nn.relu)
leaky_backward.defjvps(lambda g, _, x: jnp.where(x > 0, g, g / 8))


def pool(start, combine):
    return lambda x: lax.reduce_window(x, start, combine, (1, 1, 3, 2), (1, 1, 2, 1), "SAME")


def conv(x, w):
    return lax.conv_general_dilated(x, w, (2, 1), "SAME", feature_group_count=2)


# These have the same derivative in a graph as in JAX.
SAME = {
    "dense": (lambda x, w: jnp.tanh(x @ w / 4), X, W),
    "arithmetic": (lambda x, p: (x**3 / p, jnp.exp(x) * lax.rsqrt(p) + jnp.log(p)), X, P),
    "ties": (lambda x: nn.relu(x) + jnp.maximum(x, 0) * 2 + x.max(), KINKS),
    "activations": (lambda x: [f(x) for f in (nn.gelu, nn.silu, nn.softplus, nn.sigmoid)], X),
    "softmax": (nn.softmax, X),
    "cross-entropy": (lambda x, i: -nn.log_softmax(x)[jnp.arange(4), i].mean(), X, INDICES),
    "logsumexp": (partial(nn.logsumexp, axis=1), X),
    "rms norm": (lambda x, w: x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w, X, Y[0]),
    "attention": (partial(nn.dot_product_attention, is_causal=True), Q, K, V),
    "attention with a bias": (nn.dot_product_attention, Q, K, V, BIAS, BIAS > -1),
    "bf16 to f32": (partial(jnp.dot, preferred_element_type="float32"), *HALVES),
    "movement": (lambda x: jnp.tile(jnp.pad(x[::2, ::-1], 1), 2).T.cumsum(0), X),
    "updates": (lambda x, y: lax.dynamic_update_slice(x.at[INDICES].add(y), y[:2], (3, 0)), X, Y),
    "conv": (conv, IMAGE, normal(6, 2, 3, 3)),
    "sum pool": (pool(0.0, lax.add), IMAGE),
    "embedding": (lambda x, i: (x[i], jnp.take(x, i, 0, fill_value=1)), X, INDICES),
    "stop_gradient": (lambda x: x * lax.stop_gradient(x), X),
    "one array twice": (lambda x, y: x * jnp.sin(y), X, X),
    "scan": (lambda x: lax.scan(lambda h, row: (h * row, h), x[0], x), X),
    "checkpoint": (jax.checkpoint(lambda x: jnp.sin(x) @ W), X),
}
# A graph's own gradient of these would be another, so the backward pass is traced from JAX.
OTHER = {
    "abs": (jnp.abs, KINKS),
    "max pool with ties": (pool(-jnp.inf, lax.max), jnp.round(IMAGE)),
    "custom_vjp": (lambda x: straight_through(x) * 3, X),
    "custom_jvp around relu": (leaky_backward, X),
    "cond": (lambda x: lax.cond(x.sum() > 99, jnp.sqrt, jnp.sin, x), X),
    "through fp8": (lambda x: x.astype(jnp.float8_e4m3fn).astype(x.dtype), X),
    "sort": (jnp.sort, X),
}
CASES = SAME | OTHER


def jax_vjp(function):
    def gradients(*arguments):
        *inputs, cotangent = arguments
        return [g for g in jax.vjp(function, *inputs)[1](cotangent) if g.dtype != jax.float0]

    return gradients


def with_cotangent(function, *inputs):
    results = jax.eval_shape(function, *inputs)
    return *inputs, jax.tree.map(lambda y: normal(*y.shape, dtype=y.dtype, seed=2), results)


@pytest.mark.parametrize("name", CASES)
def test_jax_vjp(name):
    check(jax_vjp(CASES[name][0]), *with_cotangent(*CASES[name]))


@pytest.mark.parametrize("name", CASES)
def test_assay_vjp(name):
    function, arguments = CASES[name][0], with_cotangent(*CASES[name])
    check(assay.vjp(function), *arguments, kernel=jax_vjp(function))
    assert ("grad" in ops_of(assay.vjp(function), *arguments)) == (name in SAME)


def test_grad_and_value_and_grad_of_a_pytree():
    def loss(layer, x):
        return ((x @ layer["w"] + layer["b"]) ** 2).mean()

    layer = {"w": W, "b": W[0]}
    check(jax.grad(loss), layer, X)
    check(jax.value_and_grad(loss, argnums=(0, 1)), layer, X)


def test_jvp_and_a_second_derivative():
    check(lambda x, y: jax.jvp(jnp.sin, (x,), (y,)), X, Y)
    check(jax.grad(lambda x: jax.grad(lambda x: (x**4).sum())(x).sum()), X)


def test_assay_vjp_runs_as_a_kernel_on_pytrees():
    def function(layer, x):
        return x[layer["rows"]] @ layer["w"]

    arguments = {"rows": INDICES % 4, "w": W}, X, normal(4, 5)
    by_layer, by_x = assay.vjp(function)(*arguments)
    assert (by_layer["rows"], by_layer["w"].shape, by_x.shape) == (None, W.shape, X.shape)
    check(assay.vjp(function), *arguments)


def test_python_numbers_are_static_and_have_no_gradient():
    backward = assay.vjp(lambda x, scale, axis: nn.softmax(x * scale, axis))
    assert len(backward(X, 0.5, 0, Y)) == 1
    check(lambda x, g: backward(x, 0.5, 0, g), X, Y)


def test_a_cotangent_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"cotangent is .*\[6, 5\].* gives .*\[4, 6\]"):
        assay.vjp(jnp.sin)(X, W)
