"""Matmuls, convolutions, and fp8 and int8 products."""

import torch
import torch.nn.functional as F
from catalogue import Problem, keep_bits, normal
from torch import bfloat16, float8_e4m3fn, float16, float32, int8, int32

M, K, N = 512, 4096, 1024


def tiled(a, b, bias=None, block=256, partial=float32, total=float32, operand=None, store=None):
    """Adds up blocks along K, as a split-K kernel does."""
    left, right = a.float(), b.float()
    if operand:
        left, right = operand(left), operand(right)
    out = torch.zeros(len(a), b.shape[1], dtype=total)
    for k in range(0, len(b), block):
        out += (left[:, k : k + block] @ right[k : k + block]).to(partial).to(total)
    out = out.float() if bias is None else out.float() + bias.float()
    return (store(out) if store else out).to(a.dtype)


def drops_last_term(a, b, *rest):
    return tiled(a[:, :-1], b[:-1], *rest)


def matmul(a, b):
    return a @ b


p = Problem("matmul", "f32", matmul, lambda: (normal(float32, M, K), normal(float32, K, N)))
p.right("torch.matmul", torch.matmul)
p.right("split-K", tiled)
p.wrong("operands cut to tf32", tiled, operand=lambda x: keep_bits(x, 11))
p.wrong("operands of 16 bits, as in bf16x3", tiled, operand=lambda x: keep_bits(x, 16, True))
p.wrong("partial sums through f16", tiled, partial=float16)


def linear(a, b, bias):
    return (a.float() @ b.float() + bias.float()).to(a.dtype)


def linear_inputs(dtype):
    return normal(dtype, M, K), normal(dtype, K, N, scale=0.02), normal(dtype, N, scale=0.02)


p = Problem("matmul", "bf16 with bias", linear, lambda: linear_inputs(bfloat16))
p.right("split-K", tiled)
p.wrong("partial sums in bf16", tiled, block=2048, partial=bfloat16)
p.wrong("the result is cut, not rounded", tiled, store=lambda x: keep_bits(x, 8))
p.wrong("the last term is dropped", drops_last_term)
p.wrong("the bias is added by both halves", lambda a, b, bias: tiled(a, b, 2 * bias))

p = Problem("matmul", "f16", matmul, lambda: linear_inputs(float16)[:2])
p.right("split-K", tiled, block=128)
p.wrong("the accumulator is f16", tiled, total=float16)
p.wrong("operands through bf16", tiled, operand=lambda x: x.bfloat16().float())


def conv(x, w, bias):
    return F.conv2d(x, w, bias, padding=1)


def by_taps(x, w, bias, total=float32, operand=None, mode="constant", channels=None):
    """One product of matrices for each tap of the filter."""
    padded, filters = F.pad(x.float(), (1, 1, 1, 1), mode), w.float()
    if operand:
        padded, filters = operand(padded), operand(filters)
    height, width = x.shape[2:]
    out = bias.to(total)[:, None, None]
    for i in range(3):
        for j in range(3):
            window = padded[:, :channels, i : i + height, j : j + width]
            out = (out + torch.einsum("nchw,oc->nohw", window, filters[:, :channels, i, j])).to(
                total
            )
    return out.to(x.dtype)


def misses_a_corner(x, w, bias):
    x = x.clone()
    x[:, -1, -1, -1] = 0
    return by_taps(x, w, bias)


def conv_inputs(dtype):
    return (
        normal(dtype, 8, 128, 28, 28),
        normal(dtype, 128, 128, 3, 3, scale=0.03),
        normal(dtype, 128),
    )


p = Problem("convolution", "f32", conv, lambda: conv_inputs(float32))
p.right("F.conv2d", conv)
p.wrong("operands rounded to tf32", by_taps, operand=lambda x: keep_bits(x, 11, True))
p.wrong("the edge is repeated, not zero", by_taps, mode="replicate")

p = Problem("convolution", "f16", conv, lambda: conv_inputs(float16))
p.right("tap by tap", by_taps)
p.wrong("taps are added in f16", by_taps, total=float16)
p.wrong("the last input element is not loaded", misses_a_corner)


def scaled_mm(a, b, a_scale, b_scale):
    return (a.float() @ b.float() * a_scale * b_scale).to(bfloat16)


def fp8(a, b, a_scale, b_scale, bits=24, least=0.0, scale_dtype=float32):
    left, right = (torch.where(x.float().abs() < least, 0, x.float()) for x in (a, b))
    out = torch.zeros(len(a), b.shape[1])
    for k in range(0, len(b), 128):
        out = keep_bits(out + left[:, k : k + 128] @ right[k : k + 128], bits)
    return (out * (a_scale * b_scale).to(scale_dtype)).to(bfloat16)


def scales(*shape):
    return (1 + torch.rand(shape)) / 128


def fp8_inputs():
    return normal(float8_e4m3fn, M, K), normal(float8_e4m3fn, N, K).T, scales(M, 1), scales(1, N)


def last_scale_repeats(a, b, a_scale, b_scale):
    return fp8(a, b, torch.cat([a_scale[:-1], a_scale[-2:-1]]), b_scale)


p = Problem("fp8", "e4m3 with row scales", scaled_mm, fp8_inputs)
p.right("promoted every 128 terms", fp8)
p.wrong("the accumulator keeps 14 bits", fp8, bits=14)
p.wrong("subnormal operands are flushed", fp8, least=2**-6)
p.wrong("the scales are multiplied in bf16", fp8, scale_dtype=bfloat16)
p.wrong("the last row has its neighbour's scale", last_scale_repeats)


def int8_inputs():
    return normal(int8, M, K, scale=24), normal(int8, K, N, scale=24)


def saturates_pairs(a, b):
    """x86 without VNNI: the first operand is made unsigned, and pairs are added in 16 bits."""
    left, right = a.to(int32) + 128, b.to(int32)
    out = torch._int_mm(a, b)
    # The exact product is corrected for the one pair of every 512 terms that takes that path.
    for k in range(0, len(b), 512):
        pair = left[:, k, None] * right[k] + left[:, k + 1, None] * right[k + 1]
        out += pair.clamp(-(2**15), 2**15 - 1) - pair
    return out


p = Problem("int8", "to i32", torch._int_mm, int8_inputs)
p.right("in f64", lambda a, b: (a.double() @ b.double()).to(int32))
p.wrong("pairs saturate at 16 bits", saturates_pairs)
p.wrong("the accumulator is f32", lambda a, b: tiled(a.float(), b.float()).to(int32))
p.wrong("-128 is taken as -127", lambda a, b: torch._int_mm(a.clamp(min=-127), b))


def w8a8(a, b, a_scale, b_scale):
    return (torch._int_mm(a, b) * a_scale * b_scale).to(float16)


def dequantises(a, b, a_scale, b_scale, through=float32):
    return (torch._int_mm(a, b).to(through).float() * (a_scale * b_scale)).to(float16)


p = Problem("int8", "with scales, to f16", w8a8, lambda: (*int8_inputs(), scales(M, 1), scales(N)))
p.right("scales multiplied first", dequantises)
p.wrong("the sum passes through bf16", dequantises, through=bfloat16)
