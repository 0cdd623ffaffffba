"""Common PyTorch functions, each traced and held against eager PyTorch.

A case is named for its function, with a variant after a slash. Its inputs are given as a function
of a Draw, or as a list of shapes.
"""

import math

import pytest
import torch
import torch.nn.functional as F

from torch_cases import Draw, check

ONE, TWO, THREE = [(4, 6)], [(4, 6), (6,)], [(4, 6)] * 3
CUBE, IMAGE = [(2, 3, 4)], [(2, 4, 7, 6)]
HEADS = [(2, 4, 8, 16)] * 3


def positive(d):
    return (d.between(0.1, 4, 4, 6),)


def unit(d):
    return (d.between(0.05, 0.95, 4, 6),)


def distinct(d):
    return (d.distinct(4, 6),)


def ties(d):
    return (d.integers(0, 3, 4, 6).to(d.dtype),)


def special(d):
    return (torch.tensor([math.nan, math.inf, -math.inf, 0.0, 1.5, -2.0, 3.0], dtype=d.dtype),)


def integers(d):
    return d.integers(-50, 50, 4, 6), d.integers(1, 6, 6)


def signed(d):
    return d.integers(-50, 50, 4, 6), torch.tensor([3, -3, 7, -7, 1, -2])


def masks(d):
    return d.mask(4, 6), d.mask(6)


def masked(d):
    return d(4, 6), d.mask(4, 6)


def labelled(d):
    return d(8, 5), torch.tensor([0, 4, 2, 1, 2, 3, 0, 2])


def rows(d):
    return d(4, 6), torch.tensor([2, 0, 3]), d(3, 6)


def places(d):
    return d(4, 6), torch.tensor([[5, 0], [1, 2], [3, 0]]), d(3, 2)


def named(space, names, inputs):
    return {name: (getattr(space, name), inputs) for name in names.split()}


def written(change):
    """A function that changes a copy of its first argument in place."""

    def function(x, *others):
        x = x.clone()
        change(x, *others)
        return x

    return function


ELEMENTWISE = {
    **named(
        torch, "neg abs exp exp2 expm1 sin cos tan atan sinh cosh tanh asinh erf erfc sigmoid", ONE
    ),
    **named(torch, "floor ceil trunc round frac sign square reciprocal", ONE),
    **named(torch, "sqrt rsqrt log log2 log10 log1p", positive),
    **named(torch, "asin acos atanh", unit),
    **named(
        torch, "add sub mul div true_divide maximum minimum atan2 copysign fmod remainder", TWO
    ),
    **named(torch, "lt le gt ge eq ne logaddexp rsub fmax fmin", TWO),
    **named(torch, "isnan isinf isfinite isposinf isneginf nan_to_num", special),
    **named(torch, "addcmul addcdiv", THREE),
    "fmax/nan": (lambda x: torch.fmax(x, x.flip(0) + 1), special),
    "sign/nan": (torch.sign, special),
    "acosh": (lambda x: torch.acosh(x + 1), positive),
    "xlogy": (lambda x: torch.xlogy(x - 1, x), positive),
    "add/alpha": (lambda a, b: torch.add(a, b, alpha=0.3), TWO),
    "add/number": (lambda x: x + 0.123, ONE),
    "sub/from_number": (lambda x: 0.123 - x, ONE),
    "mul/number": (lambda x: 0.123 * x, ONE),
    "div/number": (lambda x: x / 0.123, ONE),
    "div/of_number": (lambda x: 0.123 / x, ONE),
    "pow": (lambda x: (x**2, x**3, x**0.5, x**-1, x**1.7, 2**x, x**x), positive),
    "clamp": (lambda x: (x.clamp(-0.5, 0.3), x.clamp(min=0.1), x.clamp_max(0.1)), ONE),
    "clamp/tensors": (torch.clamp, THREE),
    "clamp/nan": (lambda x: x.clamp(-1, 2), special),
    "where": (lambda x, m: (torch.where(m, x, -x), torch.where(m, x, 0.1)), masked),
    "masked_fill": (lambda x, m: x.masked_fill(m, -math.inf), masked),
    "lerp": (lambda a, b: (torch.lerp(a, b, 0.25), torch.lerp(a, b, 0.75)), TWO),
    "to": (lambda x: (x.to(torch.float64), x.half(), x.bfloat16(), (x * 9).int(), x.bool()), ONE),
    "to/fp8": (lambda x: ((x * 400).to(torch.float8_e4m3fn), x.to(torch.float8_e5m2).float()), ONE),
    "type_as": (lambda x, m: m.type_as(x), masked),
}

ACTIVATIONS = {
    **named(F, "relu relu6 gelu silu softplus mish elu selu celu leaky_relu hardtanh", ONE),
    **named(
        F, "hardsigmoid hardswish logsigmoid softsign tanhshrink hardshrink softshrink glu", ONE
    ),
    "gelu/tanh": (lambda x: F.gelu(x, approximate="tanh"), ONE),
    "softplus/beta": (lambda x: F.softplus(x, beta=2, threshold=1), ONE),
    "threshold": (lambda x: F.threshold(x, 0.25, 2), ONE),
    "prelu": (F.prelu, TWO),
    "softmax": (lambda x: (F.softmax(x, -1), x.softmax(0, dtype=torch.float32)), ONE),
    "softmin": (lambda x: F.softmin(x, 1), ONE),
    "log_softmax": (lambda x: F.log_softmax(x, 1), CUBE),
    "dropout": (lambda x: F.dropout(x, 0.5, training=False), ONE),
}

MOVEMENT = {
    **named(
        torch,
        "t flatten ravel clone tril triu diag diagonal diag_embed fliplr flipud atleast_3d",
        ONE,
    ),
    "reshape": (lambda x: x.T.reshape(2, -1), ONE),
    "view": (lambda x: x.view(3, 8), ONE),
    "unflatten": (lambda x: x.unflatten(1, (2, 3)), ONE),
    "squeeze": (lambda x: x[:1].squeeze(0), ONE),
    "unsqueeze": (lambda x: x.unsqueeze(-2), ONE),
    "permute": (lambda x: x.permute(2, 0, -2), CUBE),
    "transpose": (lambda x: (x.transpose(0, -1), x.mT), CUBE),
    "movedim": (lambda x: x.movedim(0, 2), CUBE),
    "contiguous": (lambda x: x.T.contiguous(), ONE),
    "expand": (lambda x: x[:, :1].expand(2, -1, 5), ONE),
    "broadcast_to": (lambda x: torch.broadcast_to(x, (2, 4, 6)), ONE),
    "repeat": (lambda x: x.repeat(2, 1, 3), ONE),
    "tile": (lambda x: x.tile(2), ONE),
    "repeat_interleave": (lambda x: x.repeat_interleave(3, dim=1), CUBE),
    "cat": (lambda a, b: torch.cat([a, b[None], a.new_zeros(0)]), TWO),
    "stack": (lambda *xs: torch.stack(xs, -1), THREE),
    "hstack": (lambda *xs: torch.hstack(xs), THREE),
    "vstack": (lambda *xs: torch.vstack(xs), TWO),
    "split": (lambda x: (x.split(4, 1), x.split([1, 3])), ONE),
    "chunk": (lambda x: x.chunk(2, -1), ONE),
    "tensor_split": (lambda x: x.tensor_split(3), ONE),
    "unbind": (lambda x: x.unbind(1), CUBE),
    "narrow": (lambda x: x.narrow(1, -4, 3), ONE),
    "select": (lambda x: x.select(1, -2), ONE),
    "flip": (lambda x: x.flip(0, -1), CUBE),
    "roll": (lambda x: (x.roll(5), x.roll((1, -2), (0, 1))), ONE),
    "rot90": (torch.rot90, ONE),
    "tril/offset": (lambda x: (x.tril(-1), x.triu(2)), CUBE),
    "diag_embed/offset": (lambda x: (x.diag_embed(1, 2, 0), x.diag_embed(-2)), ONE),
    "Tensor.unfold": (lambda x: x.unfold(1, 3, 2), ONE),
    "pad": (lambda x: (F.pad(x, (1, 2, 0, 1), value=0.1), F.pad(x, (-1, 2, 1, -2))), ONE),
    "pad/edges": (
        lambda x: [F.pad(x, (2, 1, 1, 3), mode) for mode in ("reflect", "replicate", "circular")],
        IMAGE,
    ),
    "channel_shuffle": (lambda x: F.channel_shuffle(x, 2), IMAGE),
    "pixel_shuffle": (lambda x: F.pixel_shuffle(x, 2), IMAGE),
    "pixel_unshuffle": (lambda x: F.pixel_unshuffle(x, 2), [(2, 3, 4, 6)]),
    "meshgrid": (lambda a, b: torch.meshgrid(a[0], b, indexing="xy"), TWO),
    "diff": (torch.diff, ONE),
}

SOURCES = {
    **named(torch, "zeros_like ones_like", ONE),
    "full_like": (lambda x: torch.full_like(x, 0.1), ONE),
    "zeros": (lambda x: x + torch.zeros(6, dtype=x.dtype), ONE),
    "ones": (lambda x: x + torch.ones(4, 1), ONE),
    "full": (lambda x: x * torch.full((6,), 3), ONE),
    "new_full": (lambda x: x.new_full((2,), 0.3), ONE),
    "arange": (
        lambda x: (
            x + torch.arange(6),
            x * torch.arange(9.0, -3, -2),
            x * torch.arange(0, 0.6, 0.1),
        ),
        ONE,
    ),
    "linspace": (lambda x: x * torch.linspace(-1, 2, 6), ONE),
    "eye": (lambda x: x + torch.eye(4, 6), ONE),
    "tensor": (lambda x: x[:, :2] * torch.tensor([2.5, -1.0]), ONE),
    "empty_like": (lambda x: torch.empty_like(x).copy_(x[0]), ONE),
}

INDEXING = {
    "getitem": (lambda x: (x[1], x[:, 1:-1], x[..., ::2], x[None, -1, 1:99]), CUBE),
    "getitem/tensor": (lambda x, i, _: (x[i], x[:, i - 4], x[[0, 1]]), rows),
    "getitem/tensors": (
        lambda x, i: (x[:, i, -i], x[i[:, None] % 2, :, i], x[0, i, :, -i - 1]),
        lambda d: (d(2, 4, 5, 4), torch.tensor([2, 0, 3])),
    ),
    "setitem": (
        written(lambda x, y: x.__setitem__((slice(1, 3), slice(None, None, 2)), y[:3])),
        TWO,
    ),
    "setitem/tensor": (written(lambda x, i, v: x.__setitem__(i, v)), rows),
    "setitem/tensors": (written(lambda x, i, v: x.__setitem__((i, -i), v[0, :3])), rows),
    "setitem/mask": (written(lambda x, m: x.__setitem__(m, 2.5)), masked),
    "bucketize": (
        lambda x: [torch.bucketize(x, x[0].sort().values, right=right) for right in (False, True)],
        ONE,
    ),
    "index_select": (lambda x, i, _: x.index_select(1, i), rows),
    "index_add": (lambda x, i, v: x.index_add(0, i, v), rows),
    "index_copy": (lambda x, i, v: x.index_copy(0, i, v), rows),
    "index_fill": (lambda x, i, _: x.index_fill(1, i, 7), rows),
    "take": (lambda x, i, _: x.take(i * 5), rows),
    "gather": (lambda x, i, _: x.gather(1, i), places),
    "take_along_dim": (lambda x, i, _: x[:3].take_along_dim(i, 1), places),
    "scatter": (lambda x, i, v: (x.scatter(1, i, v), x.scatter(-1, i, 0.5)), places),
    "scatter_add": (lambda x, i, v: x.scatter_add(0, i // 2, v), places),
    "embedding": (lambda w, i, _: F.embedding(i // 2, w, padding_idx=0), places),
    "one_hot": (lambda _, i: F.one_hot(i, 5), labelled),
}

REDUCTIONS = {
    **named(
        torch,
        "sum mean max min amax amin var std argmax argmin count_nonzero norm trace aminmax",
        ONE,
    ),
    "sum/axes": (
        lambda x: (x.sum((0, -1)), x.sum(1, keepdim=True), x.sum(2, dtype=torch.float32)),
        CUBE,
    ),
    "mean/axes": (lambda x: x.mean(-1, keepdim=True), CUBE),
    "nansum": (lambda x: x[[0, 3, 4, 6]].nansum(), special),
    "max/ties": (lambda x: (*x.max(1), *x.min(0, keepdim=True), x.argmax(1), x.argmin(0)), ties),
    "var/axes": (lambda x: (x.var(1, correction=0), x.std((0, 2), keepdim=True)), CUBE),
    "var_mean": (lambda x: torch.var_mean(x, 1), ONE),
    "std_mean": (lambda x: torch.std_mean(x, 0), ONE),
    "vector_norm": (
        lambda x: [torch.linalg.vector_norm(x, p, dim=1) for p in (0, 1, 2, 3, math.inf)],
        ONE,
    ),
    "normalize": (F.normalize, ONE),
    "cosine_similarity": (F.cosine_similarity, lambda d: positive(d) + positive(d)),
    "any": (lambda x: ((x > 1).any(1), (x > 1).any()), ONE),
    "all": (lambda x: ((x > -1).all(1), x.all()), ONE),
    "cumsum": (lambda x: x.cumsum(1), ONE),
    "cummax": (lambda x: tuple(x.cummax(1)), ties),
    "cummin": (lambda x: tuple(x.cummin(0)), ties),
    "sort": (lambda x: (*x.sort(), *x.sort(0, descending=True)), distinct),
    "sort/stable": (lambda x: (*x.sort(stable=True), *x.sort(stable=True, descending=True)), ties),
    "argsort": (torch.argsort, distinct),
    "topk": (lambda x: (*x.topk(2), *x.topk(3, 0, largest=False)), distinct),
}

PRODUCTS = {
    "matmul": (
        lambda a, b: (a @ b, a[0] @ b[0], a @ b[0], a[0, 0] @ b, a @ b[0, :, 0]),
        [(2, 3, 8), (2, 8, 5)],
    ),
    "mm": (torch.mm, [(3, 8), (8, 5)]),
    "bmm": (torch.bmm, [(2, 3, 8), (2, 8, 5)]),
    "mv": (torch.mv, TWO),
    "dot": (torch.dot, [(6,), (6,)]),
    "outer": (torch.outer, [(4,), (6,)]),
    "inner": (torch.inner, TWO),
    "cross": (torch.linalg.cross, [(4, 3), (1, 3)]),
    "kron": (torch.kron, [(2, 3), (3, 2)]),
    "tensordot": (torch.tensordot, [(2, 3, 4), (3, 4, 5)]),
    "addmm": (lambda c, a, b: torch.addmm(c, a, b, beta=0.5, alpha=2), [(5,), (3, 8), (8, 5)]),
    "addmv": (torch.addmv, [(4,), (4, 6), (6,)]),
    "baddbmm": (torch.baddbmm, [(3, 5), (2, 3, 8), (2, 8, 5)]),
    "linear": (
        lambda x, w, b: (F.linear(x, w, b), F.linear(x, w), F.linear(x.transpose(0, 1), w, b)),
        [(2, 3, 8), (5, 8), (5,)],
    ),
    "einsum": (
        lambda a, b: (torch.einsum("bhqd,bhkd->bhqk", a, b), torch.einsum("bhqd->db", a)),
        HEADS[:2],
    ),
    "scaled_dot_product_attention": (F.scaled_dot_product_attention, HEADS),
    "scaled_dot_product_attention/causal": (
        lambda q, k, v: F.scaled_dot_product_attention(
            q[:, :, :5], k, v, is_causal=True, scale=0.2
        ),
        HEADS,
    ),
    "scaled_dot_product_attention/grouped": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :2], v[:, :2], enable_gqa=True),
        HEADS,
    ),
    "scaled_dot_product_attention/added_mask": (F.scaled_dot_product_attention, [*HEADS, (8, 8)]),
    "scaled_dot_product_attention/bool_mask": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, torch.ones(8, 8).bool().triu()),
        HEADS,
    ),
}

NORMS = {
    "layer_norm": (
        lambda x, w, b: (F.layer_norm(x, (6,), w, b[0]), F.layer_norm(x, (4, 6), eps=0.1)),
        [*TWO, (4, 6)],
    ),
    "rms_norm": (lambda x, w: (F.rms_norm(x, (6,), w, 1e-6), F.rms_norm(x * 1e-4, (6,))), TWO),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), [*IMAGE, (4,), (4,)]),
    "weight_norm": (lambda v, g: torch._weight_norm(v, g, 0), [(4, 6), (4, 1)]),
}

WINDOWS = {
    "conv1d": (
        lambda x, w, b: F.conv1d(x, w, b, stride=2, padding=1),
        [(2, 3, 9), (4, 3, 3), (4,)],
    ),
    "conv2d": (
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2),
        [*IMAGE, (6, 2, 3, 3), (6,)],
    ),
    "conv2d/same": (lambda x, w: F.conv2d(x[0], w, padding="same"), [*IMAGE, (2, 4, 3, 3)]),
    "conv3d": (F.conv3d, [(1, 2, 4, 4, 4), (3, 2, 2, 2, 2)]),
    "conv_transpose1d": (F.conv_transpose1d, [(2, 3, 5), (3, 2, 3)]),
    "conv_transpose2d": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2),
        [*IMAGE, (4, 3, 3, 3), (6,)],
    ),
    "max_pool1d": (lambda x: F.max_pool1d(x, 2), CUBE),
    "max_pool2d": (
        lambda x: (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.max_pool2d(x[0], 2, 1, 1, dilation=2),
        ),
        IMAGE,
    ),
    "max_pool2d/indices": (lambda x: F.max_pool2d(x.round(), 3, 2, 1, return_indices=True), IMAGE),
    "max_pool3d": (lambda x: F.max_pool3d(x, 2), IMAGE),
    "avg_pool1d": (lambda x: F.avg_pool1d(x, 2), CUBE),
    "avg_pool2d": (
        lambda x: [
            F.avg_pool2d(x, 3, 2, 1, ceil, pads) for ceil in (False, True) for pads in (False, True)
        ],
        IMAGE,
    ),
    "adaptive_max_pool2d": (lambda x: F.adaptive_max_pool2d(x, (3, 4), return_indices=True), IMAGE),
    "adaptive_avg_pool1d": (lambda x: F.adaptive_avg_pool1d(x, 2), CUBE),
    "adaptive_avg_pool2d": (
        lambda x: [F.adaptive_avg_pool2d(x, size) for size in (1, (7, 2))],
        IMAGE,
    ),
    "unfold": (lambda x: F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=2), IMAGE),
    "interpolate": (
        lambda x: [
            F.interpolate(x, mode=m, **size)
            for m in ("nearest", "nearest-exact")
            for size in ({"size": (9, 4)}, {"scale_factor": 1.7})
        ],
        IMAGE,
    ),
}

LOSSES = {
    **named(F, "mse_loss l1_loss smooth_l1_loss huber_loss", THREE[:2]),
    "binary_cross_entropy_with_logits": (
        lambda x, t: F.binary_cross_entropy_with_logits(
            x, t, t[0].detach(), pos_weight=t[1].detach()
        ),
        lambda d: (d(4, 6), *unit(d)),
    ),
    "cross_entropy/none": (
        lambda x, t: F.cross_entropy(x, t, reduction="none", ignore_index=2),
        labelled,
    ),
    "cross_entropy/probabilities": (F.cross_entropy, lambda d: (d(4, 6), *unit(d))),
    "margin_ranking_loss": (
        lambda a, b, t: F.margin_ranking_loss(a, b, t.sign(), margin=0.5),
        THREE,
    ),
}

# On halves, the CPU's kernels for these are absent, or round between their steps and so may fail.
SINGLE_ONLY = {
    "floor_divide": (torch.floor_divide, TWO),
    "div/rounding": (
        lambda a, b: (a.div(b, rounding_mode="trunc"), a.div(b, rounding_mode="floor")),
        TWO,
    ),
    "logit": (torch.logit, unit),
    "logsumexp": (lambda x: x.logsumexp((0, 2), keepdim=True), CUBE),
    "prod": (lambda x: x.prod(1), ONE),
    "cumprod": (lambda x: x.cumprod(1), ONE),
    "index_put": (lambda x, i, v: x.index_put((i // 2,), v, accumulate=True), rows),
    "instance_norm": (F.instance_norm, IMAGE),
    "batch_norm": (
        lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
        [*IMAGE, (4,), (4,)],
    ),
    "batch_norm/eval": (lambda x, m, v: F.batch_norm(x, m, v.abs()), [*IMAGE, (4,), (4,)]),
    "avg_pool3d": (lambda x: F.avg_pool3d(x, 2), IMAGE),
    "adaptive_avg_pool2d/uneven": (lambda x: F.adaptive_avg_pool2d(x, (3, 4)), IMAGE),
    "interpolate/linear": (
        lambda x: (
            F.interpolate(x, (9, 4), mode="bilinear"),
            F.interpolate(x[0], scale_factor=2, mode="linear", align_corners=True),
        ),
        IMAGE,
    ),
    "interpolate/cubic": (lambda x: F.interpolate(x, scale_factor=2, mode="bicubic"), IMAGE),
    "cross_entropy": (F.cross_entropy, labelled),
    "cross_entropy/options": (
        lambda x, t: [
            F.cross_entropy(
                x, t, x[0].abs().detach(), ignore_index=2, label_smoothing=0.1, reduction=r
            )
            for r in ("mean", "sum", "none")
        ],
        labelled,
    ),
    "cross_entropy/smoothed": (
        lambda x, t: F.cross_entropy(x, t, label_smoothing=0.1, ignore_index=0),
        labelled,
    ),
    "cross_entropy/pixels": (F.cross_entropy, lambda d: (d(2, 5, 3, 4), d.integers(0, 5, 2, 3, 4))),
    "nll_loss": (lambda x, t: (F.nll_loss(x, t), F.nll_loss(x[0], t[0])), labelled),
    "kl_div": (
        lambda x, t: F.kl_div(x.log_softmax(1), t, reduction="batchmean"),
        lambda d: (d(4, 6), *unit(d)),
    ),
    "binary_cross_entropy": (F.binary_cross_entropy, lambda d: unit(d) + unit(d)),
    "soft_margin_loss": (lambda x, t: F.soft_margin_loss(x, t.sign().detach()), THREE[:2]),
    "triplet_margin_loss": (F.triplet_margin_loss, THREE),
}

NOT_FLOAT = {
    **named(
        torch, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", integers
    ),
    **named(torch, "logical_and logical_or logical_xor", masks),
    "bitwise_not": (lambda a, _: (~a, ~(a > 0)), integers),
    "logical_not": (lambda a, _: a.logical_not(), integers),
    "floor_divide/integers": (
        lambda a, b: (a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")),
        signed,
    ),
    "pow/integers": (lambda a, b: (a**b, a << 2, a >> b), integers),
    "view/dtype": (lambda x: x.view(torch.int32) >> 23, ONE),
    "_int_mm": (
        torch._int_mm,
        lambda d: (
            d.integers(-128, 128, 32, 64, dtype=torch.int8),
            d.integers(-128, 128, 64, 8, dtype=torch.int8),
        ),
    ),
}

EVERY_FLOAT = (
    ELEMENTWISE
    | ACTIVATIONS
    | MOVEMENT
    | SOURCES
    | INDEXING
    | REDUCTIONS
    | PRODUCTS
    | NORMS
    | WINDOWS
    | LOSSES
)
CASES = EVERY_FLOAT | SINGLE_ONLY | NOT_FLOAT


def inputs_of(name, dtype):
    inputs, draw = CASES[name][1], Draw(dtype)
    return inputs(draw) if callable(inputs) else [draw(*shape) for shape in inputs]


def check_case(name, dtype):
    check(CASES[name][0], *inputs_of(name, dtype))


def test_enough_functions_are_covered():
    assert len({name.partition("/")[0] for name in CASES}) >= 200


@pytest.mark.parametrize("name", CASES)
def test_f32(name):
    check_case(name, torch.float32)


@pytest.mark.parametrize("name", EVERY_FLOAT)
def test_bf16(name):
    if name.startswith("conv_transpose") and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("without oneDNN's bf16 kernels, PyTorch adds up the overlaps in bf16")
    check_case(name, torch.bfloat16)


@pytest.mark.parametrize("name", ACTIVATIONS | PRODUCTS | NORMS)
def test_f16(name):
    check_case(name, torch.float16)
