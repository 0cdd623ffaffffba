"""What users of PyTorch and JAX see of a call: its arguments, and its messages."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import assay


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_kernel_gets_the_callers_kind_of_tensor():
    packed = torch.randn(2, 40, 3, 16, dtype=torch.float16, requires_grad=True)
    inputs = packed.unbind(2)

    def kernel(*tensors):
        for given, own in zip(tensors, inputs, strict=True):
            assert (given.dtype, given.stride()) == (own.dtype, own.stride())
            assert given.requires_grad and given.storage_offset() == own.storage_offset()
        return F.scaled_dot_product_attention(*tensors)

    assert assay.assert_correct(kernel, F.scaled_dot_product_attention, *inputs).details["probes"]

    def on_jax(x):
        assert isinstance(x, jax.Array) and x.dtype == jnp.bfloat16
        return x.astype("float32").sum(-1).astype(x.dtype)

    assay.assert_correct(on_jax, lambda x: x.sum(-1), jnp.ones((4, 64), jnp.bfloat16))


def test_a_kernel_that_ignores_strides_fails():
    x = torch.randn(8, 16).T
    flat = assay.probe(lambda x: x.as_strided(x.shape, (8, 1)) * 2, lambda x: x * 2, x)
    assert flat.verdict == "fail" and flat.counterexample[0].stride() == x.stride()


def test_numpy_arrays_may_meet_a_reference_of_either_framework():
    x = np.random.default_rng(0).standard_normal((8, 32), "f")
    for reference in (lambda x: torch.tanh(x), lambda x: jnp.tanh(x)):
        assay.assert_correct(np.tanh, reference, x)
    with pytest.raises(assay.TraceError, match="jax_enable_x64"):
        assay.assert_correct(np.tanh, lambda x: jnp.tanh(x), x.astype("d"))


def test_keyword_arguments_and_containers_reach_both_sides():
    def layer(x, *, weights, scale):
        return {"y": F.linear(x, weights["w"], weights["b"]) * scale, "top": x.amax(-1)}

    def swaps_order(x, *, weights, scale):
        return dict(reversed(layer(x, weights=weights, scale=scale).items()))

    x, weights = torch.randn(8, 64), {"w": torch.randn(4, 64), "b": torch.randn(4)}
    assay.assert_correct(swaps_order, layer, x, weights=weights, scale=0.5)
    report = assay.probe(
        lambda x, **k: layer(x.half().float(), **k), layer, x, weights=weights, scale=2
    )
    assert report.counterexample_kwargs["scale"] == 2 and "output.top" in report.wrong
    assert str(report).endswith("layer, x, weights=weights, scale=scale, only='given')")


def test_layers_with_fixed_weights_are_told_what_would_help():
    nn, x = torch.nn, torch.randn(8, 256).bfloat16()
    module = nn.Sequential(*(nn.Sequential(nn.Linear(256, 256), nn.SiLU()) for _ in range(4)))
    module.bfloat16()
    report = assay.probe(module, module, x)
    assert report.verdict == "inconclusive" and "weights as inputs" in str(report)


def test_no_probe_changes_a_modules_weights():
    module = torch.nn.Sequential(torch.nn.Linear(256, 32), torch.nn.GELU())
    before = module[0].weight.clone()
    report = assay.assert_correct(module, module, torch.randn(16, 256))
    assert report.details["probes"] and torch.equal(module[0].weight, before)


def test_what_the_reference_writes_the_kernel_has_to_write():
    def step(weight, gradient):
        weight.sub_(gradient, alpha=0.1)

    inputs = torch.randn(8, 8), torch.randn(8, 8)
    assay.assert_correct(step, step, *inputs)
    assert "weight.after" in assay.probe(lambda weight, gradient: None, step, *inputs).wrong
    assert assay.judge(inputs[0] * 2, lambda x: x.mul_(2), inputs[0]).verdict == "pass"


def test_an_inconclusive_verdict_names_the_users_line():
    def reference(x, w):
        hidden = torch.tanh(x)
        return hidden @ w  # too long for arbitrary data

    inputs = torch.randn(2, 1 << 18), torch.randn(1 << 18, 2)
    with pytest.raises(assay.Inconclusive, match=r"test_verdicts.py:\d+: return hidden @ w"):
        assay.assert_correct(reference, reference, *inputs)


def test_a_failure_bounds_its_wrong_elements():
    def kernel(x):
        y = x.relu()
        y[1, 30:, -1] += torch.arange(10) + 1
        return y

    report = assay.probe(kernel, torch.relu, torch.ones(2, 40, 64))
    assert "all lie within output[1, 30:40, 63]" in str(report)
    assert "output[1, 39, 63]: got 11.0" in str(report)


def test_arithmetic_is_measured_through_a_transposed_result():
    def reference(a, b):
        return (a @ b).T

    inputs = torch.randn(24, 512), torch.randn(512, 40)
    report = assay.probe(lambda a, b: reference(a.bfloat16().float(), b), reference, *inputs)
    assert report.arithmetic[0]["operand_bits"] == [8, 24]


def test_a_backward_pass_has_probes_of_its_own():
    def attention(q, k, v):
        return F.scaled_dot_product_attention(q.float(), k.float(), v.float()).to(q.dtype)

    inputs = [torch.randn(1, 1, 1024, 64, dtype=torch.bfloat16) for _ in range(4)]
    backward = assay.vjp(attention)
    assert assay.judge(backward(*inputs), backward, *inputs).verdict == "inconclusive"
    assert assay.assert_correct(backward, backward, *inputs).resolution < 0.05
