"""The NumPy port, with kernels that simulate other arithmetic or have a planted bug.

The argument is KIND, or KIND:NUMBER for a fault in the nth statement of some op.
"""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from assay_port import Result, serve
from assay_port.lazy_modules import ml_dtypes
from assay_port.numpy_ops import HELPERS
from assay_port.numpy_source import NUMPY
from assay_port.source import numpy_dtype, tensor_of
from numpy_port import NumPyPort


def keep(x, bits, cut=False):
    """Rounds to this many significand bits, to nearest even or toward zero."""
    if bits is None:
        return x
    fraction, exponent = np.frexp(x)
    return np.ldexp((np.trunc if cut else np.rint)(np.ldexp(fraction, bits)), exponent - bits)


@dataclass(frozen=True)
class Arithmetic:
    first: int | None = None
    second: int | None = None
    cuts_operands: bool = False
    product: int | None = None
    accumulator: int = 24
    truncates: bool = False
    lanes: int = 1
    partials: int | None = None  # the bits of the sum of each 32 terms, and of their total
    aligned: tuple[int, int] | None = None  # products a block, and the fraction bits they keep

    def matmul(self, a, b):
        a = keep(a.astype(np.float64), self.first, self.cuts_operands)
        b = keep(b.astype(np.float64), self.second, self.cuts_operands)
        terms = [keep(a[:, k, None] * b[k], self.product) for k in range(len(b))]
        if self.aligned:
            return self.on_tensor_cores(terms)
        if self.partials:
            blocks = [self.total(terms[k : k + 32]) for k in range(0, len(terms), 32)]
            return replace(self, accumulator=self.partials).total(blocks)
        return self.total([self.total(terms[lane :: self.lanes]) for lane in range(self.lanes)])

    def total(self, terms):
        total = 0.0
        for term in terms:
            total = keep(total + term, self.accumulator, self.truncates)
        return total

    def on_tensor_cores(self, terms):
        block, fraction = self.aligned
        total = np.zeros_like(terms[0])
        for k in range(0, len(terms), block):
            group = np.stack([total, *terms[k : k + block]])
            unit = np.ldexp(1.0, np.frexp(abs(group).max(0))[1] - 1 - fraction)
            total = keep((np.trunc(group / unit) * unit).sum(0), self.accumulator, cut=True)
        return total


ARITHMETIC = {
    "fused": Arithmetic(),
    "unfused": Arithmetic(product=24),
    "lanes": Arithmetic(lanes=8),
    "f64-accumulator": Arithmetic(accumulator=53),
    "tf32": Arithmetic(11, 11),
    "tf32-cut": Arithmetic(11, 11, cuts_operands=True),
    "tf32-first": Arithmetic(first=11),
    "bf16-second": Arithmetic(second=8),
    "bf16-operands": Arithmetic(8, 8),
    "16-bit-operands": Arithmetic(16, 16),
    "fp8-operands": Arithmetic(4, 4),
    "bf16-products": Arithmetic(product=8),
    "f16-products": Arithmetic(product=11),
    "bf16-accumulator": Arithmetic(accumulator=8),
    "f16-accumulator": Arithmetic(accumulator=11),
    "all-f16": Arithmetic(11, 11, product=11, accumulator=11),
    "bf16-partials": Arithmetic(partials=8),
    "truncating": Arithmetic(truncates=True),
    "a100": Arithmetic(11, 11, cuts_operands=True, aligned=(8, 24)),
    "h100-fp8": Arithmetic(accumulator=14, aligned=(32, 13)),
}
KIND, _, PLACE = sys.argv[1].partition(":")


def flash_attention(q, k, v, causal, scale):
    """Blocks of queries and keys, an online softmax, and probabilities in the values' dtype."""
    block, dtype = 512, v.dtype
    q, k, v = (x.astype(np.float32) for x in (q, k, v))
    if KIND == "tf32-attention":
        q, k, v = (keep(x, 11) for x in (q, k, v))
    scale = np.float32(scale * (1.01 if KIND == "scale-off" else 1))
    keys = k.shape[-2] - (KIND == "last-key-dropped")
    ahead = int(KIND == "mask-off-by-one")
    out = np.empty((*q.shape[:-1], v.shape[-1]), np.float32)
    for i in range(0, q.shape[-2], block):
        queries = q[..., i : i + block, :]
        top, total, sums = np.float32(-np.inf), 0, 0
        for j in range(0, min(keys, i + block + ahead) if causal else keys, block // 2):
            seen = slice(j, min(j + block // 2, keys))
            scores = queries @ k[..., seen, :].swapaxes(-1, -2) * scale
            if causal:
                rows = i + np.arange(queries.shape[-2])[:, None]
                scores[..., np.arange(seen.start, seen.stop) > rows + ahead] = -np.inf
            new_top = np.maximum(top, scores.max(-1, keepdims=True))
            fade, weights = np.exp(top - new_top), np.exp(scores - new_top)
            total = total * fade + weights.sum(-1, keepdims=True)
            weights = keep(weights, 11) if KIND == "tf32-attention" else weights.astype(dtype)
            sums = sums * (1 if KIND == "no-rescale" else fade)
            sums, top = sums + weights.astype(np.float32) @ v[..., seen, :], new_top
        out[..., i : i + block, :] = sums / total
    return out * np.float32(1.02 if KIND == "output-off" else 1)


def norm(x, weight, bias, eps):
    """In f32 and two passes. With no bias, it is rms_norm."""
    x = x.astype(np.float32)
    mean = 0 if bias is None else x.mean(-1, keepdims=True)
    squares = ((x - mean) ** 2).sum(-1, keepdims=True)
    if KIND == "one-pass":
        squares = np.cumsum(x * x, -1)[..., -1:] - mean * mean * x.shape[-1]
    variance = squares / np.float32(x.shape[-1] - (KIND == "n-minus-1"))
    y = (x - mean) / np.sqrt(variance + np.float32(1e-5 if KIND == "wrong-eps" else eps))
    y = y * weight.astype(np.float32)
    return y if bias is None else y + bias.astype(np.float32)


def matmul(a, b):
    if KIND in ARITHMETIC:
        return ARITHMETIC[KIND].matmul(a, b)
    return a.astype(np.float32) @ b.astype(np.float32)


FORMS = NUMPY.forms | {
    "matmul": "simulated_matmul({0}, {1}).astype({T})",
    "attention": "flash_attention({0}, {1}, {2}, {causal}, {scale}).astype({T})",
    "rms_norm": "simulated_norm({0}, {1}, None, {eps}).astype({T})",
    "layer_norm": "simulated_norm({0}, {1}, {2}, {eps}).astype({T})",
    "fused_quotient": "(np.float64({0}) * {1} + {2}).astype({T}) / {3}",
    "one_percent_off": "({0} * 1.01).astype({T})",
}
if KIND == "neg-copies":
    FORMS["neg"] = "{0}"
if KIND == "permute-flips":
    FORMS["permute"] = "np.flip(np.transpose({0}, {axes}), 0)"
NAMES = {"np": np, "math": math, "ml_dtypes": ml_dtypes} | {f.__name__: f for f in HELPERS}
NAMES |= {"simulated_matmul": matmul, "flash_attention": flash_attention, "simulated_norm": norm}


def wrong_statement(graph):
    """`off-OP:N` is the nth such op. `fused-OP:N` is what uses it, unless it is an output."""
    fault, _, op = KIND.partition("-")
    alike = [x for x in graph.statements if x.op == op]
    if fault not in ("off", "fused") or not PLACE or int(PLACE) >= len(alike):
        return None
    chosen = alike[int(PLACE)]
    if fault == "off":
        return chosen
    users = [x for x in graph.statements if chosen.result in x.operands]
    return users[0] if users and chosen.result not in graph.outputs else None


def recomputing(graph, statement):
    """What divides a mulacc has its own copy of that, with the product fused."""
    made = {x.result: x for x in graph.statements if x.op == "mulacc"}
    if statement.op != "div" or statement.operands[0] not in made:
        return statement
    operands = [*made[statement.operands[0]].operands, statement.operands[1]]
    return replace(statement, op="fused_quotient", operands=operands)


class SimulatedPort(NumPyPort):
    def profile(self):
        freedom = "freedoms +wide-intermediates" if KIND == "stays-wide" else ""
        return f"{super().profile()}dtypes +bf16\n{freedom}\n"

    def run(self, graph):
        shown = [numpy_dtype(graph.types[output].dtype) for output in graph.outputs]
        if KIND == "stays-wide":  # so an intermediate that it shows is not the one that it uses
            for x in graph.statements:
                if x.op != "input":
                    graph.types[x.result] = replace(graph.types[x.result], dtype="f32")
        if KIND == "recomputes":
            graph.statements = [recomputing(graph, x) for x in graph.statements]
        if wrong := wrong_statement(graph):
            off = replace(wrong, op="one_percent_off", operands=[wrong.result])
            graph.statements.insert(graph.statements.index(wrong) + 1, off)
        with np.errstate(all="ignore"):
            results = replace(NUMPY, forms=FORMS).evaluate(graph, NAMES)
            if KIND == "doubles-uncut" and len(results) == 1:
                results = [2 * results[0]]
            return Result([tensor_of(x.astype(t)) for x, t in zip(results, shown, strict=True)])


serve(SimulatedPort())
