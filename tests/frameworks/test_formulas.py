"""A reference says what is computed. However it is spelt, every sound kernel for it passes."""

import math

import pytest
import torch
import torch.nn.functional as F

import assay

HALVES = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
DTYPES = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
LENGTH, WIDTH = 160, 48
LATER = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1)
WINDOW = ~LATER & ~torch.ones_like(LATER).tril(-32)


def normal(dtype, *shapes):
    torch.manual_seed(0)
    return [torch.randn(shape).to(dtype) for shape in shapes]


def in_dtype(wide, function):
    def widened(*inputs):
        return function(*(x.to(wide) for x in inputs)).to(inputs[0].dtype)

    return widened


def flash(q, k, v, seen=~LATER):
    scores = (q.float() @ k.float().mT / math.sqrt(WIDTH)).masked_fill(~seen, -math.inf)
    terms = torch.exp2((scores - scores.amax(-1, keepdim=True)) * math.log2(math.e))
    return (terms.to(v.dtype).float() @ v.float() / terms.sum(-1, keepdim=True)).to(v.dtype)


def masked(q, k, v):
    return (q @ k.mT / math.sqrt(WIDTH)).masked_fill(LATER, -math.inf).softmax(-1) @ v


def added(q, k, v):
    scores = q @ k.transpose(2, 3) * WIDTH**-0.5 + LATER.to(q.dtype) * torch.finfo(q.dtype).min
    return F.softmax(scores, -1, dtype=torch.float32).to(q.dtype) @ v


def by_einsum(q, k, v):
    scores = torch.where(LATER, -math.inf, torch.einsum("bhid,bhjd->bhij", q, k) / WIDTH**0.5)
    return torch.einsum("bhij,bhjd->bhid", scores.softmax(-1), v)


def by_exp(q, k, v):
    scores = ((q * WIDTH**-0.5) @ k.mT).masked_fill(LATER, -math.inf)
    terms = (scores - scores.max(-1, keepdim=True).values).exp()
    return terms / terms.sum(-1, keepdim=True) @ v


def fused(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def heads(dtype, count=3):
    return normal(dtype, *[(1, 2, LENGTH, WIDTH)] * count)


@HALVES
@pytest.mark.parametrize("wide", [None, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("spelling", [masked, added, by_einsum, by_exp, fused])
def test_attention_in_any_spelling(spelling, wide, dtype):
    reference = in_dtype(wide, spelling) if wide else spelling
    assay.assert_correct(flash, reference, *heads(dtype))
    assay.assert_correct(reference, reference, *heads(dtype))
    late_leak = ~LATER
    late_leak[-2, -1] = True
    report = assay.probe(lambda *qkv: flash(*qkv, late_leak), reference, *heads(dtype))
    assert report.verdict == "fail"


@HALVES
@pytest.mark.parametrize("spelling", [masked, added, by_einsum])
def test_the_backward_pass_of_written_attention(spelling, dtype):
    reference = assay.vjp(spelling)
    for kernel in (reference, assay.vjp(in_dtype(torch.float32, spelling))):
        assert assay.probe(kernel, reference, *heads(dtype, 4)).verdict != "fail"
    assay.assert_correct(*[assay.vjp(in_dtype(torch.float32, spelling))] * 2, *heads(dtype, 4))


def test_attention_that_is_not_recognised_may_still_round_its_probabilities():
    def divides_last(q, k, v):
        scores = (q @ k.mT / math.sqrt(WIDTH)).masked_fill(LATER, -math.inf)
        terms = (scores - scores.amax(-1, keepdim=True)).exp()
        return terms @ v / terms.sum(-1, keepdim=True)

    assay.assert_correct(flash, in_dtype(torch.float32, divides_last), *heads(torch.float16))


@pytest.mark.parametrize("edge", [(-1, -33), (-1, -32)], ids=["one too many", "one too few"])
def test_both_edges_of_a_window_are_probed(edge):
    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, WINDOW)

    inputs = [x / 8 for x in heads(torch.bfloat16)]
    assay.assert_correct(lambda *qkv: flash(*qkv, WINDOW), reference, *inputs)
    wrong = WINDOW.clone()
    wrong[edge[0] - 1, edge[1] - 1] ^= True
    inputs[2] = torch.ones_like(inputs[2])  # on which no mask matters
    report = assay.probe(lambda *qkv: flash(*qkv, wrong), reference, *inputs)
    assert report.details["failures"][0]["probe"] == "peaks"


def layer_norm(x, w):
    return (x - x.mean(-1, keepdim=True)) / (x.var(-1, False, True) + 1e-5).sqrt() * w


def gelu(x, w):
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2))) * w


def tanh_gelu(x, w):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) * w


# A reference, and another sound way to compute it.
PAIRS = {
    "layer norm": (layer_norm, lambda x, w: F.layer_norm(x, w.shape, w)),
    "rms norm": (
        lambda x, w: x / (x * x).mean(-1, keepdim=True).add(1e-6).sqrt() * w,
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
    ),
    "gelu": (gelu, lambda x, w: F.gelu(x) * w),
    "tanh gelu": (tanh_gelu, lambda x, w: F.gelu(x, approximate="tanh") * w),
    "silu": (lambda x, w: x * torch.sigmoid(x) * w, lambda x, w: w * x / (1 + torch.exp(-x))),
    "tanh": (lambda x, w: x.tanh() + w, lambda x, w: 2 * torch.sigmoid(2 * x) - 1 + w),
    "relu": (lambda x, w: x.relu() * w, lambda x, w: x * (x > 0) * w),
    "linear": (lambda x, w: x @ x.T + w[:64], lambda x, w: torch.addmm(w[:64], x, x.T)),
    "softmax": (lambda x, w: (x + w).softmax(-1), lambda x, w: (x + w).log_softmax(-1).exp()),
}


@DTYPES
@pytest.mark.parametrize("name", PAIRS)
def test_written_layers(name, dtype):
    reference, other = PAIRS[name]
    inputs = normal(dtype, (64, 256), (256,))
    wide = in_dtype(torch.float64, reference)
    for kernel in (reference, in_dtype(torch.float32, other), wide):
        assay.assert_correct(kernel, reference, *inputs)
    assay.assert_correct(in_dtype(torch.float32, other), wide, *inputs)
    assert assay.probe(lambda *xs: wide(*xs) * 1.07, reference, *inputs).verdict == "fail"


@DTYPES
@pytest.mark.parametrize("name", PAIRS)
def test_their_backward_passes(name, dtype):
    reference = PAIRS[name][0]
    inputs = normal(dtype, (64, 256), (256,))
    inputs.append(torch.randn_like(reference(*inputs)))
    for kernel in (reference, in_dtype(torch.float32, reference)):
        report = assay.probe(assay.vjp(kernel), assay.vjp(reference), *inputs)
        assert report.verdict != "fail", report


def test_a_product_may_be_regrouped_in_its_own_dtype():
    inputs = normal(torch.bfloat16, *[(64, 256)] * 3)
    assay.assert_correct(lambda a, b, c: a * (b * c), lambda a, b, c: a * b * c, *inputs)
    assay.assert_correct(lambda a, b, c: a + (b + c), lambda a, b, c: a + b + c, *inputs)


def test_a_kernel_may_not_round_where_the_reference_does_not():
    def product(a, b, c):
        return a * b + c

    inputs = normal(torch.bfloat16, *[(64, 256)] * 3)
    assert assay.probe(product, in_dtype(torch.float32, product), *inputs).verdict == "fail"


def test_a_framework_that_rounds_too_often_is_named():
    report = assay.probe(*[lambda x: x.log_softmax(-1)] * 2, *normal(torch.bfloat16, (64, 256)))
    assert report.verdict == "fail" and "the framework's own kernel" in str(report)
