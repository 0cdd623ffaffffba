"""Kernels that fuse several layers: a gated perceptron, and attention with its projections."""

import torch
import torch.nn.functional as F
from catalogue import Problem, normal
from products import tiled
from torch import bfloat16, float8_e4m3fn, float16

TOKENS, WIDTH, HIDDEN, HEADS = 128, 1024, 2816, 16


def weights(dtype, *shapes):
    return [normal(dtype, *shape, scale=shape[0] ** -0.5) for shape in shapes]


def perceptron(x, gate, up, down):
    return (F.silu(x @ gate) * (x @ up)) @ down


def fused(x, gate, up, down, activation=F.silu, stored=bfloat16, terms=HIDDEN, **sums):
    hidden = activation(x.float() @ gate.float()) * (x.float() @ up.float())
    return tiled(hidden.to(stored).to(x.dtype)[:, :terms], down[:terms], **sums)


def perceptron_inputs():
    shapes = (WIDTH, HIDDEN), (WIDTH, HIDDEN), (HIDDEN, WIDTH)
    return normal(bfloat16, TOKENS, WIDTH), *weights(bfloat16, *shapes)


p = Problem("layers", "bf16 gated perceptron", perceptron, perceptron_inputs)
p.right("fused", fused)
p.wrong("GELU for SiLU", fused, activation=F.gelu)
p.wrong("the hidden values through fp8", fused, stored=float8_e4m3fn)
p.wrong("the last hidden value is dropped", fused, terms=HIDDEN - 1)
p.wrong("the second sum in bf16", fused, block=64, total=bfloat16)


def self_attention(x, wq, wk, wv, wo, scale=0.125, ahead=0):
    q, k, v = ((x @ w).unflatten(1, (HEADS, -1)).transpose(0, 1) for w in (wq, wk, wv))
    mask = torch.ones(len(x), len(x), dtype=torch.bool).tril(ahead)
    y = F.scaled_dot_product_attention(q, k, v, mask, scale=scale)
    return y.transpose(0, 1).flatten(1) @ wo


def attention_inputs():
    return normal(float16, TOKENS, WIDTH), *weights(float16, *[(WIDTH, WIDTH)] * 4)


p = Problem("layers", "f16 attention with projections", self_attention, attention_inputs)
p.right("in f32", lambda *tensors: self_attention(*(x.float() for x in tensors)).half())
p.wrong("the mask is off by one", self_attention, ahead=1)
p.wrong("the scale is 10% off", self_attention, scale=0.1375)
