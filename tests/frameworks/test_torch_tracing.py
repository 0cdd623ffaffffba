"""Promotion, mutation, closures, devices and refusals in the tracing of PyTorch."""

import inspect
import operator

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses.fake_tensor import FakeTensorMode

import assay
from torch_cases import Draw, check, run, statements

KINDS = [
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
]


def numbers(dtype, *values):
    return torch.tensor(values).to(dtype)


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize("function", [operator.add, operator.mul, operator.truediv, operator.lt])
def test_promotion(function, dtype):
    def against_each_kind(x, *others):
        others = [*others, *(other[0] for other in others), True, 3, 2.6]
        return [function(x, other) for other in others] + [function(other, x) for other in others]

    inputs = numbers(dtype, 1, 2.3, 100), *(numbers(kind, 2.6, 1, 90) for kind in KINDS)
    report = assay.judge(against_each_kind(*inputs), against_each_kind, *inputs)
    assert report.verdict == "pass", report


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.int32])
def test_integers_add_up_in_64_bits_and_have_float_functions(dtype):
    check(
        lambda x: (x.sum(), x.cumsum(0), x.prod(), x.amax(), x.sqrt(), x / 2),
        numbers(dtype, 100, 120, 7),
    )


def test_an_integer_number_wraps():
    check(lambda x: (x + 200, x * -3, x > -1), numbers(torch.uint8, 1, 100, 255))


def test_the_default_dtype_is_followed():
    torch.set_default_dtype(torch.float64)
    try:
        check(lambda x: x / 3 + torch.ones(1), torch.arange(4))
    finally:
        torch.set_default_dtype(torch.float32)


def test_autocast():
    def mixed(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            heads = x[None, None]
            return (
                F.linear(x, w, w[:, 0]),
                heads @ heads.mT,
                F.scaled_dot_product_attention(heads, heads, heads),
                F.mse_loss(x, w),
            )

    draw = Draw()
    check(mixed, draw(8, 16), draw(8, 16))


def test_inference_mode():
    draw = Draw()
    with torch.inference_mode():
        check(
            lambda x, w: F.linear(x.T.reshape(4, 6), w).softmax(-1).half(), draw(4, 6), draw(3, 6)
        )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap():
    check(torch.vmap(lambda x: F.scaled_dot_product_attention(x, x, x)), Draw()(2, 1, 2, 4, 8))
    check(torch.vmap(lambda a, b: F.rms_norm(a @ b, (3,))), Draw()(2, 4, 6), Draw()(2, 6, 3))


@pytest.mark.parametrize("rowwise", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_scaled_mm(dtype, rowwise):
    def product(a, b, scale_a, scale_b, bias):
        return torch._scaled_mm(a, b.T, scale_a, scale_b, bias, out_dtype=dtype)

    # The CPU scales the operands and not their product. With powers of two, that is the same.
    draw, fp8 = Draw(), Draw(torch.float8_e4m3fn)
    scales = [
        2.0 ** draw.integers(-3, 3, *shape)
        for shape in ([(16, 1), (1, 32)] if rowwise else [(1,), (1,)])
    ]
    check(product, fp8(16, 64), fp8(32, 64), *scales, draw(32).to(dtype))


def test_scaled_mm_with_recipes():
    whole = F.ScalingType.TensorWise
    a = Draw(torch.float8_e4m3fn)(16, 32)
    check(lambda a, scale: F.scaled_mm(a, a.T, scale, whole, scale, whole), a, torch.tensor([0.5]))


def test_keyword_arguments_and_nested_results():
    def function(x, *, weight, options):
        return {"y": x * weight * options["scale"], "more": (x.sum(), [x > options["limit"]])}

    draw = Draw()
    check(function, draw(4, 6), weight=draw(6), options={"scale": 0.5, "limit": draw(4, 1)})


def test_inputs_of_any_layout_and_with_requires_grad():
    draw = Draw()
    a, b, c = draw(6, 4).T, draw(4, 13)[:, 1::2], draw(6).expand(4, 6)
    check(lambda a, b, c: (a.reshape(-1), a.T.view(-1), b * c), a, b, c.requires_grad_())


def test_a_gpu_is_traced_by_its_own_rules():
    """Only the CPU rounds the number to a half before it adds. No GPU is needed to trace for one."""
    with FakeTensorMode():
        x = torch.empty(4, 6, dtype=torch.bfloat16, device="cuda")
    assert statements(lambda x: x + 0.1, x) == ["input", "cast", "add", "cast"]
    assert "const" in statements(lambda x: x + 0.1, torch.empty(4, 6, dtype=torch.bfloat16))


def test_tracing_computes_nothing():
    x = torch.zeros(1).expand(2**14, 2**14)
    assert statements(lambda x: torch.outer(x.flatten(), x[0, :1024]).sum(), x)[-1] == "sum"


@pytest.mark.parametrize(
    ("function", "fused"),
    [
        (lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), "attention"),
        (lambda x: F.layer_norm(x, (8,)), "layer_norm"),
        (lambda x: F.rms_norm(x, (8,)), "rms_norm"),
        (lambda x: x.softmax(-1), "softmax"),
        (lambda x: x.log_softmax(-1), "log_softmax"),
        (lambda x: x.logsumexp(-1), "logsumexp"),
        (lambda x: x.mean(-1), "mean"),
        (lambda x: x @ x, "matmul"),
        (lambda x: F.avg_pool2d(x, 2), "avgpool2d"),
        (lambda x: F.max_pool2d(x, 2), "maxpool2d"),
        (lambda x: F.interpolate(x, scale_factor=2), "resize"),
        (F.gelu, "gelu"),
        (F.silu, "silu"),
        (F.softplus, "softplus"),
    ],
)
def test_a_fused_op_is_one_statement(function, fused):
    ops = statements(function, Draw(torch.bfloat16)(1, 2, 8, 8))
    assert [op for op in ops if op not in ("input", "const")] == [fused]


def views_follow_their_base(x):
    y = x.clone()
    row, flat, (left, right) = y[1], y.view(-1), y.chunk(2, 1)
    y.T[2].mul_(2)
    right += left
    y.diagonal().zero_()
    flat[::5] = 7
    y.view(torch.int32)[3] ^= 1 << 31 - 9
    return y, row, left


def shapes_change_in_place(x):
    y = x * 2
    before = y.sum(0)
    y.t_().unsqueeze_(0)
    y[0, 1] = 3
    return before, y


def results_keep_the_dtype_of_the_target(x):
    y = x.bfloat16()
    y += x
    return y, x.clone().gt_(0), torch.mul(x, x, out=torch.empty_like(x))


def filled_piece_by_piece(x):
    y = torch.empty(2, 6)
    y[0], y[1] = x[3], x[0].exp()
    torch.matmul(x[None, :1, :2], x[None, :2, :3], out=y[None, 1:, :3])
    return y


@pytest.mark.parametrize(
    "function",
    [
        views_follow_their_base,
        shapes_change_in_place,
        results_keep_the_dtype_of_the_target,
        filled_piece_by_piece,
    ],
)
def test_writes(function):
    check(function, Draw()(4, 6))


def test_an_updated_input_is_checked():
    def append(cache, x):
        cache[:, 2] = x

    def misplace(cache, x):
        cache[:, 3] = x

    draw = Draw()
    cache, x = draw(4, 6), draw(4)
    assert assay.probe(append, append, cache, x).verdict == "pass"
    assert assay.probe(misplace, append, cache, x).verdict == "fail"


def test_batch_norm_updates_its_statistics():
    def train(x, mean, variance):
        return F.batch_norm(x, mean, variance, training=True), mean, variance

    def copies(x, mean, variance):
        return train(x, mean.clone(), variance.clone())

    draw = Draw()
    check(copies, draw(8, 3), draw(3), draw.between(1, 2, 3))


def test_tracing_leaves_a_module_as_it_was():
    module, x = torch.nn.BatchNorm1d(3), Draw()(8, 3)
    got = F.batch_norm(x, None, None, training=True)
    assert assay.judge(got, module, x).verdict == "pass"
    assert module.num_batches_tracked == 0
    assert not module.running_mean.any()


def test_what_pytorch_leaves_open_is_no_pass():
    x = torch.ones(8)
    for function in (lambda x: x.argsort(), lambda x: x.topk(3).indices, torch.empty_like):
        assert assay.judge(run(function, x), function, x).verdict == "inconclusive"


@torch.library.custom_op("example::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


def branch(x):
    return x if x.sum() > 0 else -x


def swallow(x):
    try:
        return x * x.max().item()
    except NotImplementedError:
        return x


# Each function, the line within it that is refused, and words of the message.
REFUSED = [
    (branch, 1, "depend on the data"),
    (swallow, 2, "depend on the data"),
    (lambda x: x * x.tolist()[0][0], 0, "tolist"),
    (lambda x: torch.from_numpy(x.numpy()), 0, "numpy"),
    (lambda x: x[x > 0], 0, "aten::index.*depends on the data"),
    (lambda x: x.nonzero(), 0, "aten::nonzero.*depends on the data"),
    (lambda x: x + torch.randn_like(x), 0, "randn_like.*random"),
    (lambda x: F.dropout(x, 0.5), 0, "random"),
    (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1), 0, "dropout_p=0.1"),
    (lambda x: torch.fft.rfft(x).real, 0, "fft"),
    (lambda x: torch.complex(x, x).exp().real, 0, "aten::exp.*complex"),
    (lambda x: torch.linalg.inv(x[:, :4]), 0, "linalg_inv"),
    (lambda x: double(x), 0, "example::double.*custom op"),
    (lambda x: x.round(decimals=2), 0, "decimals=2"),
    (lambda x: x.topk(2, sorted=False).values, 0, "sorted=False"),
    (lambda x: F.avg_pool2d(x[None], 2, divisor_override=3), 0, "divisor_override=3"),
    (lambda x: F.interpolate(x[None], scale_factor=1.3, mode="linear"), 0, "scale_factor"),
    (lambda x: x.view(torch.int16), 0, "width"),
    (lambda x: x.view(1, 1, 1, 1, 1, 1, 1, 4, 6).sum(), 0, "aten::view"),
]


@pytest.mark.parametrize(
    ("function", "offset", "words"), REFUSED, ids=[words for _, _, words in REFUSED]
)
def test_a_refusal_names_the_op_and_the_line(function, offset, words):
    x = Draw()(4, 6)
    with pytest.raises(assay.TraceError, match=words) as refusal:
        assay.judge(x, function, x)
    assert f"{__file__}:{inspect.getsourcelines(function)[1] + offset}:" in str(refusal.value)
