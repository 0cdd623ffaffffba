"""A blocked attention under jax.jit, checked against JAX's own with no tolerance to choose."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest

import assay

BLOCK = 64


@partial(jax.jit, static_argnames="accumulator")
def blocked_attention(q, k, v, accumulator=jnp.float32):
    """Causal attention on [length, heads, width] that holds the scores of one block of keys."""
    length, heads, width = q.shape
    queries = jnp.arange(length)[:, None, None]

    def add_block(state, block):
        peak, total, weighted = state
        keys, k, v = block
        scores = jnp.einsum("qhw,khw->qhk", q, k, preferred_element_type=jnp.float32)
        scores = jnp.where(keys <= queries, scores * width**-0.5, -jnp.inf)
        new_peak = jnp.maximum(peak, scores.max(-1, keepdims=True))
        rescale, terms = jnp.exp(peak - new_peak), jnp.exp(scores - new_peak)
        total = total * rescale + terms.sum(-1, keepdims=True)
        weighted = weighted * rescale + jnp.einsum("qhk,khw->qhw", terms, v.astype(jnp.float32))
        return (new_peak, total, weighted.astype(accumulator)), None

    column = jnp.zeros((length, heads, 1))
    start = (column - jnp.inf, column, jnp.zeros(q.shape, accumulator))
    blocks = [x.reshape(-1, BLOCK, *x.shape[1:]) for x in (jnp.arange(length), k, v)]
    (_, total, weighted), _ = jax.lax.scan(add_block, start, blocks)
    return (weighted / total).astype(q.dtype)


def reference(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


@pytest.fixture
def qkv():
    return tuple(jax.random.normal(jax.random.key(0), (3, 256, 2, 64), jnp.float16))


def test_blocked_attention(qkv):
    assay.assert_correct(blocked_attention, reference, *qkv)


def test_blocked_attention_that_accumulates_in_bfloat16(qkv):
    buggy = partial(blocked_attention, accumulator=jnp.bfloat16)
    with pytest.raises(AssertionError) as raised:
        assay.assert_correct(buggy, reference, *qkv)
    assert not isinstance(raised.value, assay.Inconclusive)
