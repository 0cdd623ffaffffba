"""The bounds of fused ops admit real kernels, and reject the mistakes that kernels make."""

import ml_dtypes
import numpy as np

from cli import assay, graph, run_tests

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def normal(dtype, **shapes):
    """The lines of the inputs, and their values as float32."""
    rng, lines, values = np.random.default_rng(1), [], []
    for name, shape in shapes.items():
        values.append(rng.standard_normal(shape).astype(DTYPES[dtype]).astype(np.float32))
        np.save(f"{name}.npy", values[-1].astype(DTYPES[dtype]))
        lines.append(f'{name} = input({dtype}, {list(shape)}, file="{name}.npy")')
    return lines, values


def judged(status, lines, dtype, y, *flags):
    np.save("y.npy", np.asarray(y).astype(DTYPES[dtype]))
    return assay(
        status, "judge", graph("kernel.graph", *lines, "output y"), "--got=y=y.npy", *flags
    )


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def flash(q, k, v, dtype, diagonal=0, rescales=True, block=32):
    top, total, sums = np.full((len(q), 1), -np.inf, np.float32), 0, 0
    for start in range(0, len(k), block):
        scores = q @ k[start : start + block].T / np.float32(q.shape[1] ** 0.5)
        scores[start + np.arange(block) > np.arange(len(q))[:, None] + diagonal] = -np.inf
        new_top = np.maximum(top, scores.max(1, keepdims=True))
        weights, factor, top = np.exp(scores - new_top), np.exp(top - new_top), new_top
        rounded = weights.astype(DTYPES[dtype]).astype(np.float32)
        total = total * factor + weights.sum(1, keepdims=True)
        sums = sums * (factor if rescales else 1) + rounded @ v[start : start + block]
    return sums / total


def test_a_flash_loop_passes_and_its_usual_bugs_fail():
    for dtype in DTYPES:
        lines, operands = normal(dtype, q=(256, 64), k=(256, 64), v=(256, 64))
        lines.append("y = attention(q, k, v, causal=true)")
        judged(0, lines, dtype, flash(*operands, dtype))
        judged(1, lines, dtype, flash(*operands, dtype, rescales=False))
        judged(1, lines, dtype, flash(*operands, dtype) * 1.02)
        for math in ("strict", "fast"):
            judged(1, lines, dtype, flash(*operands, dtype, diagonal=1), "--math", math)


def test_a_gradient_of_attention_needs_its_row_sums():
    for dtype in DTYPES:
        lines, (q, k, v, g) = normal(dtype, q=(64, 16), k=(64, 16), v=(64, 16), g=(64, 16))
        lines += ["o = attention(q, k, v)", "w = mul(o, g)", "loss = sum(w)", "y = grad(loss, q)"]
        shares, slopes = softmax(q @ k.T / 4), g @ v.T
        row_sums = (g * (shares @ v).astype(DTYPES[dtype])).sum(1, keepdims=True)
        judged(0, lines, dtype, shares * (slopes - row_sums) @ k / 4)
        judged(1, lines, dtype, shares * slopes @ k / 4)


def test_a_half_softmax_is_sharp_and_stays_in_its_range():
    lines, [x] = normal("bf16", x=(512,))
    lines.append("y = softmax(x)")
    assert judged(0, lines, "bf16", softmax(x))["resolution"] < 0.01
    for constant in (0, 1, -1):
        assert judged(1, lines, "bf16", np.full(512, constant))["outside"] == 512


def test_a_long_half_matmul_shows_three_percent():
    lines, (a, b) = normal("bf16", a=(4, 4096), b=(4096, 4))
    lines.append("y = matmul(a, b)")
    judged(0, lines, "bf16", a @ b)
    judged(1, lines, "bf16", a @ b * 1.03)


def test_norms_reject_the_wrong_count_and_a_cancelling_variance():
    lines, (x, w) = normal("f32", x=(4, 512), w=(512,))
    lines += ["far = add(x, 64)", "y = layer_norm(far, w, 0)"]
    far = x + 64
    centred = far - far.mean(1, keepdims=True)
    judged(0, lines, "f32", centred / np.sqrt(far.var(1, keepdims=True) + 1e-5) * w)
    half = far.astype(np.float16)
    one_pass = (half * half).mean(1, keepdims=True) - half.mean(1, keepdims=True) ** 2
    judged(1, lines, "f32", centred / np.sqrt(np.abs(one_pass) + 1e-5) * w)
    lines[-2:] = ["y = rms_norm(x, w)"]
    for count, status in ((512, 0), (511, 1)):
        judged(status, lines, "f32", x / np.sqrt((x * x).sum(1, keepdims=True) / count + 1e-5) * w)


def test_one_gelu_does_not_pass_for_the_other():
    lines, [x] = normal("f32", x=(1000,))
    by_tanh = x / 2 * (1 + np.tanh(np.float32(2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))
    judged(0, [*lines, "y = gelu(x, approximate=true)"], "f32", by_tanh)
    judged(1, [*lines, "y = gelu(x)"], "f32", by_tanh)


def test_gelu_admits_a_polynomial_whose_error_is_absolute():
    # Near here, oneDNN's f32 kernel is off by 6 times the unit roundoff in the normal distribution.
    lines = ["x = input(f32, [1], values=[-2.9270084])", "y = gelu(x)"]
    exact = assay(0, "run", graph("exact.graph", *lines), "--backend=ref")["outputs"][0]["values"]
    judged(0, lines, "f32", np.add(exact, 2.927 * 6 * 2**-24))
    judged(1, lines, "f32", np.add(exact, 2.927 * 24 * 2**-24))


def test_rounding_every_step_needs_its_freedom():
    lines, [x] = normal("f16", x=(1000,))
    lines.append("y = silu(x)")
    half = x.astype(np.float16)
    stepwise = half * (1 / (1 + np.exp(-half)))
    judged(1, lines, "f16", stepwise)
    profile = graph("stepwise.profile", "assay-profile 1", "freedoms +stepwise")
    judged(0, lines, "f16", stepwise, "--profile", profile)


def test_tensor_cores_align_on_the_field_of_a_subnormal_factor():
    lines = [
        "a = input(f16, [2], values=[0x1p-24, 0x1.8p-13])",
        "b = input(f16, [2], values=[32768, 0x1p-12])",
        "u = cast(a, f32)",
        "v = cast(b, f32)",
        "m = mul(u, v)",
    ]
    for last in ("y = sum(m)", "y = matmul(a, b, dtype=f32)"):
        judged(0, [*lines, last], "f32", 2**-9, "--profile=h100")
        judged(1, [*lines, last], "f32", 2**-9)


run_tests(globals())
