"""What the tests of the JAX tracer share: inputs, and the check of a function against XLA."""

import re

import jax
import jax.numpy as jnp
import numpy as np

import assay
from assay._call import Call
from assay._tracing import trace


def normal(*shape, dtype=jnp.float32, seed=0):
    return jnp.asarray(np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype))


def positive(*shape, dtype=jnp.float32):
    return jnp.asarray(np.random.default_rng(shape).uniform(0.1, 0.9, shape).astype(dtype))


def integers(low, high, *shape, dtype=jnp.int32, seed=0):
    return jnp.asarray(np.random.default_rng([seed, *shape]).integers(low, high, shape, dtype))


def exactly(values, dtype=None):
    return jnp.asarray(np.array(values, dtype))


def spoiled(result):
    """The result with one element changed: a float's largest finite one, by a quarter."""
    values = np.array(result)
    flat = values.reshape(-1)
    if jnp.issubdtype(values.dtype, jnp.floating):
        largest = np.nan_to_num(np.abs(flat.astype(np.float64)), posinf=0).argmax()
        flat[largest] = float(flat[largest]) * 0.75
    else:
        flat[-1] = not flat[-1]
    return jnp.asarray(values)


def check(function, *inputs, kernel=None, **options):
    """XLA's result passes, and it fails once any one of its outputs is spoiled."""
    got = jax.jit(kernel or function)(*inputs)
    report = assay.judge(got, function, *inputs, **options)
    assert report.verdict == "pass", str(report)
    leaves, tree = jax.tree.flatten(got)
    for i, leaf in enumerate(leaves):
        wrong = tree.unflatten([*leaves[:i], spoiled(leaf), *leaves[i + 1 :]])
        assert assay.judge(wrong, function, *inputs, **options).verdict == "fail", f"output {i}"


def ops_of(function, *inputs):
    """The ops of the traced graph, in order."""
    text = trace(function, Call(function, inputs, {}, runs_kernel=True)).builder.text()
    return re.findall(r"= (\w+)\(", text)
