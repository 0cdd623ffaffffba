"""Gradients of PyTorch functions, in each of their spellings, held against eager autograd."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import assay
from test_torch_ops import CASES, inputs_of
from torch_cases import Draw, check, statements

DIFFERENTIATED = [
    "exp",
    "tanh",
    "sigmoid",
    "sqrt",
    "rsqrt",
    "log",
    "abs",
    "add",
    "mul",
    "div",
    "maximum",
    "pow",
    "lerp",
    "where",
    "clamp/tensors",
    "addcmul",
    "relu",
    "gelu",
    "gelu/tanh",
    "silu",
    "softplus",
    "softplus/beta",
    "mish",
    "elu",
    "leaky_relu",
    "prelu",
    "hardswish",
    "logsigmoid",
    "glu",
    "softmax",
    "log_softmax",
    "logsumexp",
    "layer_norm",
    "group_norm",
    "batch_norm",
    "permute",
    "expand",
    "repeat",
    "cat",
    "split",
    "roll",
    "pad",
    "pad/edges",
    "tril",
    "getitem",
    "getitem/tensors",
    "setitem",
    "setitem/tensor",
    "index_put",
    "gather",
    "scatter",
    "scatter_add",
    "embedding",
    "sum/axes",
    "mean/axes",
    "var/axes",
    "normalize",
    "cumsum",
    "max/ties",
    "cummax",
    "sort/stable",
    "topk",
    "matmul",
    "linear",
    "einsum",
    "addmm",
    "scaled_dot_product_attention",
    "scaled_dot_product_attention/causal",
    "scaled_dot_product_attention/grouped",
    "scaled_dot_product_attention/added_mask",
    "conv2d",
    "conv_transpose2d",
    "max_pool2d",
    "max_pool2d/indices",
    "avg_pool2d",
    "interpolate",
    "interpolate/linear",
    "cross_entropy",
    "cross_entropy/options",
    "cross_entropy/pixels",
    "mse_loss",
    "huber_loss",
    "binary_cross_entropy_with_logits",
]


def check_vjp(function, *inputs):
    def floats(*inputs):
        return [y for y in tree_leaves(function(*inputs)) if y.is_floating_point()]

    draw = Draw(seed=2)
    cotangents = [draw(*y.shape).to(y.dtype) for y in floats(*inputs)]
    check(assay.vjp(floats), *inputs, cotangents)


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_f32(name):
    check_vjp(CASES[name][0], *inputs_of(name, torch.float32))


@pytest.mark.parametrize(
    "name", ["gelu", "silu", "softmax", "bmm", "addmm", "embedding", "scaled_dot_product_attention"]
)
def test_bf16(name):
    check_vjp(CASES[name][0], *inputs_of(name, torch.bfloat16))


KINKS = {
    "clamp": lambda x: x.clamp(0, 1),
    "clamp to a tensor": lambda x: x.clamp(min=x.new_ones(())),
    "relu6": lambda x: F.relu6(x * 2),
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "leaky_relu": F.leaky_relu,
    "elu": lambda x: F.elu(x * 50, 2.0),
    "amax": lambda x: x.amax(1),
    "max": lambda x: x.max(),
    "norm": lambda x: x.norm(dim=1),
    "std": lambda x: x.std(1),
}


@pytest.mark.parametrize("name", KINKS)
def test_kinks_and_ties_go_as_in_pytorch(name):
    x = torch.tensor([[0.0, 0, 0, 0], [3, 1, 3, -3], [0.5, 2, -1, 2], [0.25, 0.75, 1.5, -0.5]])
    check_vjp(KINKS[name], x)


def loss(x, w):
    return F.silu(x * w).sum()


def by_grad(x, w):
    x, w = x.requires_grad_(), w.requires_grad_()
    return torch.autograd.grad(loss(x, w), (x, w))


def by_backward(x, w):
    x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
    loss(x, w).backward()
    torch.autograd.backward(x * 3, torch.ones_like(x))
    return x.grad, w.grad


def by_retain_grad(x, w):
    y = x.requires_grad_() * w
    y.retain_grad()
    y.exp().sum().backward()
    return y.grad, x.grad


def by_func_grad(x, w):
    return torch.func.grad_and_value(loss, argnums=(0, 1))(x, w)


def by_func_vjp(x, w):
    y, pull_back = torch.func.vjp(lambda a: F.rms_norm(a, (6,), w), x)
    return y, pull_back(x.flip(0))


def variable_is_a_constant_too(x, w):
    return torch.func.grad(lambda a: (a.sin() * x).sum())(x)


def func_grad_under_no_grad(x, w):
    with torch.no_grad():
        return torch.func.grad(loss)(x, w)


def cotangent_depends_on_the_variable(x, w):
    y = x.requires_grad_().exp()
    return torch.autograd.grad(y, x, y * w)


def stopped(x, w):
    before = x * 5
    x.requires_grad_()
    with torch.no_grad():
        scale = x.abs()
        scale.clamp_(min=0.5)
    return torch.autograd.grad((x * scale * x.detach() * x.data + before).sum(), x)


def second_gradient(x, w):
    (first,) = torch.autograd.grad(x.requires_grad_().sin().sum(), x, create_graph=True)
    return torch.autograd.grad((first * w).sum(), x)


def nested_func_grad(x, w):
    return torch.func.grad(lambda a: torch.func.grad(lambda b: (b * b * a * a).sum())(a).sum())(x)


def through_writes(x, w):
    y = x.requires_grad_() * w
    row = y[1]
    y[:, :2] = 0
    y.mul_(3)
    return torch.autograd.grad(row.exp().sum(), x)


def checkpointed(x, w):
    return torch.autograd.grad(checkpoint(loss, x.requires_grad_(), w, use_reentrant=False), x)


def two_steps_of_descent(x, w):
    w = w.clone().requires_grad_()
    for _ in range(2):
        (w * x).exp().mean().backward()
        with torch.no_grad():
            w -= 0.1 * w.grad
        w.grad.zero_()
    return w


def a_step_of_adam(x, w):
    w = w.clone().requires_grad_()
    optimiser = torch.optim.AdamW([w], lr=0.1)
    loss(x, w).backward()
    optimiser.step()
    return w


def through_complex_numbers(x, w):
    pairs = torch.view_as_complex(x.requires_grad_().view(4, 3, 2))
    turned = torch.view_as_real(pairs * torch.polar(w[:3], w[3:]).conj())
    return torch.autograd.grad(turned.sin().sum(), x)


SPELLINGS = [
    by_grad,
    by_backward,
    by_retain_grad,
    by_func_grad,
    by_func_vjp,
    variable_is_a_constant_too,
    func_grad_under_no_grad,
    cotangent_depends_on_the_variable,
    stopped,
    second_gradient,
    nested_func_grad,
    through_writes,
    checkpointed,
    two_steps_of_descent,
    a_step_of_adam,
    through_complex_numbers,
]


@pytest.mark.parametrize("function", SPELLINGS)
def test_spelling(function):
    draw = Draw()
    check(function, draw(4, 6), draw(6))


def test_a_module_keeps_its_own_gradients():
    torch.manual_seed(1)
    layer = torch.nn.Linear(6, 3)

    def step(x):
        layer.zero_grad()
        layer(x).square().sum().backward()
        return layer.weight.grad, layer.bias.grad

    x = Draw()(4, 6)
    got = step(x)
    assert assay.judge(got, step, x).verdict == "pass"
    assert layer.weight.grad is got[0]


def test_the_gradient_of_a_fused_op_is_not_split():
    q = Draw(torch.bfloat16)(1, 2, 8, 16)
    ops = statements(assay.vjp(F.scaled_dot_product_attention), q, q, q, q)
    assert (ops.count("attention"), ops.count("grad")) == (1, 3)
    assert not {"matmul", "softmax", "exp"} & set(ops)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return x * x

    @staticmethod
    def backward(ctx, g):
        return g * (ctx.saved_tensors[0] * ctx.factor), None


@pytest.mark.parametrize(("factor", "verdict"), [(2, "pass"), (2.01, "fail")])
def test_vjp_runs_the_backward_of_a_kernel(factor, verdict):
    draw = Draw()
    kernel = assay.vjp(lambda x: Square.apply(x, factor))
    assert assay.probe(kernel, assay.vjp(torch.square), draw(4, 6), draw(4, 6)).verdict == verdict


def test_the_forward_of_a_custom_function_traces():
    check(lambda x: Square.apply(x, 7) + 1, Draw()(4, 6).requires_grad_())


def custom_backward(x):
    return Square.apply(x, 7)


def tensor_hook(x):
    y = x * 2
    y.register_hook(torch.neg)
    return y


def node_hook(x):
    y = x.exp()
    y.grad_fn.register_prehook(lambda gradients: (-gradients[0],))
    return y


def saved_tensor_hook(x):
    with torch.autograd.graph.saved_tensors_hooks(torch.round, torch.clone):
        return x.sin()


def through_fp8(x):
    return x.to(torch.float8_e4m3fn).float()


def hidden_write(x):
    y = x * 2
    y.data.round_()
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (custom_backward, "Square is an autograd.Function"),
        (tensor_hook, "hook"),
        (node_hook, "hook"),
        (saved_tensor_hook, "hook"),
        (through_fp8, "float8"),
        (hidden_write, "round_"),
    ],
)
def test_a_backward_that_may_not_be_the_derivative_is_refused(function, reason):
    x = Draw()(4, 6)
    with pytest.raises(assay.TraceError, match=reason):
        assay.judge(x, assay.vjp(function), x, x)
