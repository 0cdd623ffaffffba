"""Judges PyTorch's and JAX's own CPU kernels on normal data, at real sizes, with default settings.

Usage: PYTHON tests/bench/stock_kernels.py ASSAY [KERNEL...], where PYTHON has torch, jax and ml_dtypes.
"""

import json
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import torch
from torch.nn import functional

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
HEAD = dict.fromkeys("qkv", (1, 1, 2048, 64))
ROWS = (64, 4096)
CLASSES = 32768
LABELS = np.random.default_rng(0).integers(CLASSES, size=16)

# Each function takes the inputs in order, and gives the graph's outputs in order.
Kernel = namedtuple("Kernel", "shapes statements outputs functions")


def jax_attention(q, k, v, causal):
    swapped = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(*swapped, is_causal=causal).swapaxes(1, 2)


def flash_attention(q, k, v, causal, block=128):
    """Blocks of keys, a maximum that lags, and probabilities rounded to the values' dtype."""
    queries = torch.arange(q.shape[-2])[:, None]
    top = torch.full((*q.shape[:-1], 1), -torch.inf)
    total, sums = torch.zeros_like(top), torch.zeros(q.shape)
    for start in range(0, k.shape[-2], block):
        scores = q.float() @ k[..., start : start + block, :].float().mT
        scores *= q.shape[-1] ** -0.5 * np.log2(np.e)
        if causal:
            scores.masked_fill_(start + torch.arange(block) > queries, -torch.inf)
        greatest = scores.amax(-1, keepdim=True)
        new_top = torch.where(greatest > top + 8, greatest, top)
        weights, factor, top = torch.exp2(scores - new_top), torch.exp2(top - new_top), new_top
        total = total * factor + weights.sum(-1, keepdim=True)
        sums = (
            sums * factor + weights.to(v.dtype).float() @ v[..., start : start + block, :].float()
        )
    return (sums / total).to(v.dtype)


def attention(causal):
    return Kernel(
        HEAD,
        f"y = attention(q, k, v, causal={str(causal).lower()})",
        ["y"],
        {
            "torch": lambda *x: functional.scaled_dot_product_attention(*x, is_causal=causal),
            "jax": lambda *x: jax_attention(*x, causal),
            "flash": lambda *x: flash_attention(*x, causal),
        },
    )


def backward(forward):
    """The gradients by every operand, for a gradient of the result that is given as `g`."""
    names = list(forward.shapes)

    def by_torch(*inputs):
        operands = [x.requires_grad_() for x in inputs[:-1]]
        return torch.autograd.grad(forward.functions["torch"](*operands), operands, inputs[-1])

    def by_jax(*inputs):
        return jax.vjp(forward.functions["jax"], *inputs[:-1])[1](inputs[-1])

    return Kernel(
        forward.shapes | {"g": forward.shapes[names[0]]},
        forward.statements
        + "\nweighted = mul(y, g)\nloss = sum(weighted)\n"
        + "\n".join(f"d{name} = grad(loss, {name})" for name in names),
        [f"d{name}" for name in names],
        {"torch": by_torch, "jax": by_jax},
    )


def jax_cross_entropy(x):
    return -jax.numpy.take_along_axis(jax.nn.log_softmax(x), LABELS[:, None], -1).mean()


def of_rows(call, by_torch, by_jax, parameters=""):
    shapes = {"x": ROWS} | dict.fromkeys(parameters, ROWS[1:])
    return Kernel(shapes, f"y = {call}", ["y"], {"torch": by_torch, "jax": by_jax})


def jax_norm(x, w, b=None):
    """JAX has no norm of its own. This is how Flax computes one, with its statistics in f32."""
    wide = x.astype("float32")
    if b is None:
        return (wide * jax.lax.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-5) * w).astype(
            x.dtype
        )
    return (jax.nn.standardize(wide, epsilon=1e-5) * w + b).astype(x.dtype)


KERNELS = {
    "matmul": Kernel(
        {"a": ROWS, "b": ROWS[::-1]},
        "y = matmul(a, b)",
        ["y"],
        {"torch": torch.matmul, "jax": jax.numpy.matmul},
    ),
    "softmax": of_rows("softmax(x)", lambda x: x.softmax(-1), jax.nn.softmax),
    "attention": attention(False),
    "causal": attention(True),
    "rms_norm": of_rows(
        "rms_norm(x, w)", lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), jax_norm, "w"
    ),
    "layer_norm": of_rows(
        "layer_norm(x, w, b)",
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        jax_norm,
        "wb",
    ),
    "gelu": of_rows("gelu(x)", functional.gelu, lambda x: jax.nn.gelu(x, approximate=False)),
    "gelu-tanh": of_rows(
        "gelu(x, approximate=true)", lambda x: functional.gelu(x, approximate="tanh"), jax.nn.gelu
    ),
    "log_softmax": of_rows("log_softmax(x)", lambda x: x.log_softmax(-1), jax.nn.log_softmax),
    "softplus": of_rows("softplus(x)", functional.softplus, jax.nn.softplus),
    "silu": of_rows("silu(x)", functional.silu, jax.nn.silu),
    "cross-entropy": Kernel(
        {"x": (len(LABELS), CLASSES)},
        f"labels = input(i32, [{len(LABELS)}, 1], values={LABELS.tolist()})\n"
        "logs = log_softmax(x)\npicked = take_along_axis(logs, labels)\nm = mean(picked)\ny = neg(m)",
        ["y"],
        {
            "torch": lambda x: functional.cross_entropy(x, torch.from_numpy(LABELS)),
            "jax": jax_cross_entropy,
        },
    ),
}
KERNELS |= {
    f"{name}-backward": backward(kernel)
    for name, kernel in KERNELS.items()
    if name not in ("matmul", "cross-entropy")
}


def compute(framework, function, inputs, dtype):
    if framework == "jax":
        # XLA refuses to compile JAX's f16 attention for a CPU, and JAX runs it only op by op.
        refused = dtype is np.float16 and inputs[0].shape == HEAD["q"]
        results = (function if refused else jax.jit(function))(*map(jax.numpy.asarray, inputs))
        return [np.asarray(y, np.float32) for y in jax.tree.leaves(results)]
    own = getattr(torch, np.dtype(dtype).name)
    results = function(*(torch.from_numpy(x.astype(np.float32)).to(own) for x in inputs))
    return [y.float().numpy() for y in (results if isinstance(results, tuple) else [results])]


def judge(assay, folder, outputs, results, dtype, *flags):
    for name, values in zip(outputs, results, strict=True):
        np.save(folder / f"{name}.npy", values.astype(dtype))
    got = [f"--got={name}={folder / name}.npy" for name in outputs]
    done = subprocess.run(
        [assay, "judge", folder / "kernel.graph", "--json", *got, *flags],
        capture_output=True,
        check=False,
    )
    return json.loads(done.stdout)


def measure(assay, folder, name, dtype):
    kernel, rng = KERNELS[name], np.random.default_rng(1)
    inputs = [rng.standard_normal(shape).astype(DTYPES[dtype]) for shape in kernel.shapes.values()]
    lines = []
    for operand, values in zip(kernel.shapes, inputs, strict=True):
        np.save(folder / f"{operand}.npy", values)
        lines.append(f'{operand} = input({dtype}, {list(values.shape)}, file="{operand}.npy")')
    lines += [kernel.statements, f"output {', '.join(kernel.outputs)}\n"]
    (folder / "kernel.graph").write_text("\n".join(lines))
    for framework, function in kernel.functions.items():
        results = compute(framework, function, inputs, DTYPES[dtype])
        report = judge(assay, folder, kernel.outputs, results, DTYPES[dtype])
        line = f"{name:21}{dtype:5}{framework:6}{report['verdict']:13}"
        line += " ".join(f"{output['resolution']:9.2%}" for output in report["outputs"])
        if report["outside"]:
            (folder / "stepwise").write_text(
                "assay-profile 1\nfreedoms +stepwise +narrow-accumulator\n"
            )
            again = judge(
                assay,
                folder,
                kernel.outputs,
                results,
                DTYPES[dtype],
                f"--profile={folder / 'stepwise'}",
            )
            line += f"  {report['outside']} of {report['elements']} outside; rounding every step, {again['outside']}"
        print(line, flush=True)


def main(assay, *names):
    print(f"torch {torch.__version__}, jax {jax.__version__}")
    for name in names or KERNELS:
        for dtype in DTYPES:
            with tempfile.TemporaryDirectory() as folder:
                measure(assay, Path(folder), name, dtype)


if __name__ == "__main__":
    main(*sys.argv[1:])
