"""Flash attention, forward and backward."""

import math

import torch
import torch.nn.functional as F
from catalogue import Problem, normal
from torch import bfloat16, float16, float32

import assay

BLOCK = 128


def flash(
    q, k, v, causal=True, scale=1.0, diagonal=0, keys=None, rescales=True, total=float32,
    scores=float32, start=-math.inf, heads=torch.repeat_interleave, with_logsumexp=False,
):  # fmt: skip
    """Online softmax over blocks of keys, with the probabilities rounded to the values' dtype."""
    group = q.shape[1] // k.shape[1]
    k, v = heads(k, group, 1)[:, :, :keys], heads(v, group, 1)[:, :, :keys]
    scale *= math.log2(math.e) / math.sqrt(q.shape[-1])
    top = torch.full((*q.shape[:-1], 1), start)
    weight, out = torch.zeros_like(top), torch.zeros(q.shape, dtype=total)
    for first in range(0, k.shape[2], BLOCK):
        block = slice(first, first + BLOCK)
        s = (q.float() @ k[:, :, block].float().mT).to(scores).float() * scale
        if causal:
            seen = torch.ones(s.shape[-2:], dtype=torch.bool).tril(diagonal - first)
            s = s.masked_fill(~seen, -math.inf)
        new_top = torch.maximum(top, s.amax(-1, keepdim=True))
        p, factor = torch.exp2(s - new_top), torch.exp2(top - new_top)
        weight = weight * factor + p.sum(-1, keepdim=True)
        kept = out * factor if rescales or first < k.shape[2] - BLOCK else out
        out, top = (kept + p.to(v.dtype).float() @ v[:, :, block].float()).to(total), new_top
    out = (out / weight).to(q.dtype)
    return (out, (top + torch.log2(weight)) * math.log(2)) if with_logsumexp else out


def causal_attention(q, k, v):
    scores = q.float() @ k.float().transpose(-2, -1) / math.sqrt(q.shape[-1])
    mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    return (scores.masked_fill(~mask, -math.inf).softmax(-1) @ v.float()).to(q.dtype)


def heads_of(dtype, count, heads, length, width):
    return [normal(dtype, 1, heads, length, width) for _ in range(count)]


def skips_late_diagonal(q, k, v):
    """The last block of queries takes a path of its own, whose mask is off by one."""
    out = flash(q, k, v)
    out[:, :, -BLOCK:] = flash(q[:, :, -BLOCK:], k, v, diagonal=k.shape[2] - BLOCK - 1)
    return out


p = Problem(
    "attention", "causal bf16", causal_attention, lambda: heads_of(bfloat16, 3, 4, 2048, 64)
)
p.right("flash", flash)
p.right("PyTorch's kernel", F.scaled_dot_product_attention, is_causal=True)
p.wrong("late queries miss their own key", skips_late_diagonal)
p.wrong("the scale is 1% off", flash, scale=1.01)
p.wrong("no rescale at the last block", flash, rescales=False)
p.wrong("the last key is dropped", flash, keys=-1)
p.wrong("the scores are rounded to bf16", flash, scores=bfloat16)
p.wrong("the maximum starts from 0", flash, start=0.0)


def grouped_attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def grouped_inputs():
    return normal(float16, 1, 8, 512, 128), *heads_of(float16, 2, 2, 2000, 128)


def counts_padding(q, k, v):
    """The last block is loaded with zeros past the end, and is not masked."""
    padding = (0, 0, 0, -k.shape[2] % BLOCK)
    return flash(q, F.pad(k, padding), F.pad(v, padding), causal=False)


p = Problem("attention", "grouped f16", grouped_attention, grouped_inputs)
p.right("flash", flash, causal=False)
p.wrong("padding counts as keys", counts_padding)
p.wrong("the accumulator is bf16", flash, causal=False, total=bfloat16)
p.wrong("the ragged last block is dropped", flash, causal=False, keys=2000 // BLOCK * BLOCK)


def flash_backward(
    q, k, v, g, saved=float32, delta=1.0, key_scale=1.0, diagonal=0, queries=None, total=float32
):
    """Computes the probabilities again from the saved logsumexp, a block of queries at a time."""
    out, logsumexp = flash(q, k, v, with_logsumexp=True)
    logsumexp, scale, dtype = logsumexp.to(saved).float(), q.shape[-1] ** -0.5, q.dtype
    q, k, v, g = q.float(), k.float(), v.float(), g.float()
    d = (g * out.float()).sum(-1, keepdim=True) * delta
    dq, dk, dv = torch.zeros_like(q), *(torch.zeros(k.shape, dtype=total) for _ in range(2))
    for first in range(0, q.shape[2], BLOCK):
        rows = slice(first, first + BLOCK)
        seen = torch.ones(BLOCK, k.shape[2]).tril(first + (diagonal if first else 0))
        p = torch.exp((q[:, :, rows] @ k.mT * scale - logsumexp[:, :, rows]) + seen.log())
        ds = (p * (g[:, :, rows] @ v.mT - d[:, :, rows])).to(dtype).float()
        dq[:, :, rows] = ds @ k * scale
        if queries is not None and first + BLOCK == q.shape[2]:
            p[:, :, queries:], ds[:, :, queries:] = 0, 0
        dv += p.to(dtype).float().mT @ g[:, :, rows]
        dk += ds.mT @ q[:, :, rows] * (scale * key_scale)
    return dq.to(dtype), dk.to(dtype), dv.to(dtype)


def causal_sdpa(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


p = Problem(
    "attention backward",
    "causal bf16",
    assay.vjp(causal_sdpa),
    lambda: heads_of(bfloat16, 4, 4, 1024, 64),
)
p.right("flash", flash_backward)
# Where three blocks of queries give a value the gradients 512, 1 and -512, it gives 0.
p.wrong("PyTorch's CPU kernel, which adds up dV in bf16", assay.vjp(causal_sdpa))
p.wrong("the logsumexp is saved in bf16", flash_backward, saved=bfloat16)
p.wrong("the row sums of dO O are left out", flash_backward, delta=0.0)
p.wrong("dK is 3% too large", flash_backward, key_scale=1.03)
p.wrong("later blocks miss the diagonal", flash_backward, diagonal=-1)
p.wrong("dK and dV miss the last query", flash_backward, queries=-1)
