"""Two Triton kernels, each checked against a PyTorch reference with no tolerance to choose.

Each kernel has a switch that plants a bug, to show what Assay catches.
"""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl

import assay

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def halves(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=torch.float16, device=DEVICE) for shape in shapes]


@triton.jit
def attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, length, scale,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, DROP_LAST_KEY: tl.constexpr,
):  # fmt: skip
    """One program takes a block of one head's queries through the keys that they may see."""
    block, head = tl.program_id(0), tl.program_id(1)
    columns = head * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = block * BLOCK + tl.arange(0, BLOCK)[:, None]
    q = tl.load(q_ptr + queries * WIDTH + columns, mask=queries < length, other=0.0)
    key_count = length - 1 if DROP_LAST_KEY else length

    peak = tl.full([BLOCK], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    weighted = tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, (block + 1) * BLOCK, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        places = keys[:, None] * WIDTH + columns
        k = tl.load(k_ptr + places, mask=keys[:, None] < key_count, other=0.0)
        v = tl.load(v_ptr + places, mask=keys[:, None] < key_count, other=0.0)
        visible = (keys[None, :] <= queries) & (keys[None, :] < key_count)
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) * scale, float("-inf"))

        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        rescale = tl.exp(peak - new_peak)
        terms = tl.exp(scores - new_peak[:, None])
        total = total * rescale + tl.sum(terms, axis=1)
        weighted = weighted * rescale[:, None] + tl.dot(terms.to(v.dtype), v)
        peak = new_peak

    out = (weighted / total[:, None]).to(q.dtype)
    tl.store(out_ptr + queries * WIDTH + columns, out, mask=queries < length)


def flash_attention(q, k, v, drop_last_key=False):
    batch, heads, length, width = q.shape
    out = torch.empty_like(q)
    block = 64
    grid = (triton.cdiv(length, block), batch * heads)
    attention_kernel[grid](q, k, v, out, length, width**-0.5, width, block, drop_last_key)
    return out


def attention_reference(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def test_flash_attention():
    q, k, v = halves(*3 * [(1, 2, 150, 64)])
    assay.assert_correct(flash_attention, attention_reference, q, k, v)


def test_flash_attention_that_drops_the_last_key():
    q, k, v = halves(*3 * [(1, 2, 150, 64)])
    buggy = partial(flash_attention, drop_last_key=True)
    with pytest.raises(AssertionError) as raised:
        assay.assert_correct(buggy, attention_reference, q, k, v)
    assert not isinstance(raised.value, assay.Inconclusive)


@triton.jit
def rms_norm_kernel(
    x_ptr, weight_ptr, out_ptr, width, eps, BLOCK: tl.constexpr, EPS_OUTSIDE: tl.constexpr
):
    """One program normalises one row."""
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    places = tl.program_id(0) * width + columns
    x = tl.load(x_ptr + places, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside).to(tl.float32)
    mean_square = tl.sum(x * x, axis=0) / width
    root = tl.sqrt(mean_square) + eps if EPS_OUTSIDE else tl.sqrt(mean_square + eps)
    tl.store(out_ptr + places, (x / root * weight).to(out_ptr.dtype.element_ty), mask=inside)


def rms_norm(x, weight, eps_outside=False):
    rows, width = x.shape
    out = torch.empty_like(x)
    block = triton.next_power_of_2(width)
    rms_norm_kernel[(rows,)](x, weight, out, width, 1e-6, block, eps_outside)
    return out


def rms_norm_reference(x, weight):
    return F.rms_norm(x, weight.shape, weight, eps=1e-6)


def test_rms_norm():
    x, weight = halves((8, 1000), (1000,))
    assay.assert_correct(rms_norm, rms_norm_reference, x, weight)


def test_rms_norm_that_adds_eps_after_the_root():
    x, weight = halves((8, 1000), (1000,))
    buggy = partial(rms_norm, eps_outside=True)
    # On these inputs the bug hides inside PyTorch's tolerance. Assay also tries rows near zero.
    torch.testing.assert_close(buggy(x, weight), rms_norm_reference(x, weight))
    with pytest.raises(AssertionError) as raised:
        assay.assert_correct(buggy, rms_norm_reference, x, weight)
    assert not isinstance(raised.value, assay.Inconclusive)
