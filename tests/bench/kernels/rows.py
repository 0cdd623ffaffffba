"""Norms, activations, RoPE and cross-entropy."""

import math

import torch
import torch.nn.functional as F
from catalogue import Problem, keep_bits, normal
from torch import bfloat16, float16, float32

import assay

TOKENS, WIDTH, HIDDEN, VOCABULARY = 1024, 4096, 11008, 32000


def llama_norm(x, weight):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def rms(x, weight, eps=1e-6, fewer=0, squares=float32, columns=None, outside=False):
    wide = x.float()
    mean = (wide * wide).to(squares).float()[:, :columns].sum(-1, keepdim=True) / (WIDTH - fewer)
    root = mean.sqrt() + eps if outside else (mean + eps).sqrt()
    return (wide * weight.float() / root).to(x.dtype)


def norm_inputs(dtype):
    return normal(dtype, TOKENS, WIDTH), 1 + normal(dtype, WIDTH, scale=0.1), normal(dtype, WIDTH)


p = Problem("norm", "RMS, f16", llama_norm, lambda: norm_inputs(float16)[:2])
p.right("in f32 throughout", rms)
p.right("the reference itself", llama_norm)
p.wrong("eps is 1e-5, not 1e-6", rms, eps=1e-5)
p.wrong("eps is outside the root", rms, outside=True)
p.wrong("the squares are taken in f16", rms, squares=float16)
p.wrong("the last column is not summed", rms, columns=-1)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, x.shape[-1:], weight, bias)


def normalises(x, weight, bias, correction=0, one_pass=False, saved=float32):
    wide = x.float()
    mean = wide.mean(-1, keepdim=True)
    variance = wide.var(-1, keepdim=True, correction=correction)
    if one_pass:
        variance = (wide * wide).mean(-1, keepdim=True) - mean * mean
    scale = torch.rsqrt(variance + 1e-5).to(saved).float()
    return ((wide - mean) * scale * weight.float() + bias.float()).to(x.dtype)


p = Problem("norm", "layer, bf16", layer_norm, lambda: norm_inputs(bfloat16))
p.right("F.layer_norm", layer_norm)
p.right("two passes", normalises)
p.wrong("N - 1 for N", normalises, correction=1)
p.wrong("1 / deviation is rounded to bf16", normalises, saved=bfloat16)

p = Problem(
    "norm",
    "layer, f32, width 768",
    layer_norm,
    lambda: (normal(float32, 4096, 768), normal(float32, 768), normal(float32, 768)),
)
p.right("F.layer_norm", layer_norm)
p.wrong("a one-pass variance", normalises, one_pass=True)


def gelu(x):
    return F.gelu(x)


def by_erf(x, root=2**-0.5):
    return (0.5 * x.float() * (1 + torch.erf(x.float() * root))).to(x.dtype)


p = Problem("activation", "GELU, bf16", gelu, lambda: [normal(bfloat16, TOKENS, 3072)])
p.right("by erf", by_erf)
p.wrong("the tanh approximation", F.gelu, approximate="tanh")
p.wrong("a constant of three digits", by_erf, root=0.707)


def swiglu(gate, up):
    return F.silu(gate) * up


def gates(gate, up, sigmoid=torch.sigmoid):
    return (gate.float() * sigmoid(gate.float()) * up.float()).to(gate.dtype)


p = Problem(
    "activation", "SwiGLU, f16", swiglu, lambda: [normal(float16, 256, HIDDEN) for _ in range(2)]
)
p.right("by exp2", gates, sigmoid=lambda x: 1 / (1 + torch.exp2(-x * math.log2(math.e))))
p.wrong("exp(x) / (1 + exp(x)) overflows", gates, sigmoid=lambda x: x.exp() / (1 + x.exp()))
p.wrong("the gate is clamped to 8", gates, sigmoid=lambda x: x.clamp(-8, 8).sigmoid())
p.wrong("a sigmoid of 10 bits", gates, sigmoid=lambda x: keep_bits(x.sigmoid(), 10, True))


def rope(x, positions):
    frequencies = 1 / 10000 ** (torch.arange(0, 128, 2).float() / 128)
    angles = torch.outer(positions.float(), frequencies).repeat(1, 2)
    low, high = x.float().chunk(2, -1)
    return (x.float() * angles.cos() + torch.cat((-high, low), -1) * angles.sin()).to(x.dtype)


def rotates(x, positions, table=float32, frequency=float32, place=float32, base=10000.0):
    frequencies = torch.exp(torch.arange(64) * (-math.log(base) / 64)).to(frequency).float()
    angles = positions.to(place).float()[:, None] * frequencies
    cos, sin = angles.cos().to(table).float(), angles.sin().to(table).float()
    low, high = x.float().chunk(2, -1)
    return torch.cat((low * cos - high * sin, high * cos + low * sin), -1).to(x.dtype)


p = Problem("RoPE", "bf16", rope, lambda: (normal(bfloat16, 1, 8, 2560, 128), torch.arange(2560)))
p.right("frequencies by exp", rotates)
p.wrong("cos and sin are kept in bf16", rotates, table=bfloat16)
p.wrong("frequencies are kept in f16", rotates, frequency=float16)
p.wrong("positions are kept in f16", rotates, place=float16)
p.wrong("the base is 10,001", rotates, base=10001.0)


def cross_entropy(logits, targets):
    return F.cross_entropy(logits.float(), targets)


def losses(logits, targets, columns=None, shifts=True, counts_all=False, saved=float32):
    wide, counted = logits.float(), targets != -100
    top = wide.amax(-1, keepdim=True) * shifts
    logsumexp = (wide - top)[:, :columns].exp().sum(-1).log() + top[:, 0]
    each = logsumexp.to(saved).float() - wide.gather(1, targets.clamp(min=0)[:, None])[:, 0]
    return each[counted].sum() / (len(targets) if counts_all else counted.sum())


def loss_inputs():
    targets = torch.randint(VOCABULARY, (128,))
    targets[5] = -100
    return normal(bfloat16, 128, VOCABULARY), targets


p = Problem("cross-entropy", "bf16 logits", cross_entropy, loss_inputs)
p.right("by logsumexp", losses)
p.wrong("no maximum is taken off", losses, shifts=False)
p.wrong("the last column is not summed", losses, columns=-1)
p.wrong("an ignored target counts in the mean", losses, counts_all=True)
p.wrong("the logsumexp is rounded to bf16", losses, saved=bfloat16)


def loss_gradient(logits, targets, g, zeroes_ignored=True, saved=float32):
    wide, counted = logits.float(), targets != -100
    shares = torch.exp(wide - wide.logsumexp(-1, keepdim=True).to(saved).float())
    shares[counted, targets[counted]] -= 1
    shares[~counted] *= not zeroes_ignored
    return (shares * (g / counted.sum())).to(logits.dtype)


p = Problem(
    "cross-entropy",
    "backward",
    assay.vjp(cross_entropy),
    lambda: (*loss_inputs(), torch.tensor(1.0)),
)
p.right("softmax minus one-hot", loss_gradient)
p.wrong("an ignored row gets a gradient", loss_gradient, zeroes_ignored=False)
p.wrong("the logsumexp is saved in bf16", loss_gradient, saved=bfloat16)
