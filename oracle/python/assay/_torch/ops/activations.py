"""Activations and softmaxes. Each picks the branch at a kink that PyTorch's gradient picks."""

from assay._torch.ops.elementwise import clamp
from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import Term, literal, op, scaled, where


@translates("relu")
def _relu(call: Call, x: Term) -> Term:
    return op("relu", x)


@translates("gelu")
def _gelu(call: Call, x: Term, approximate: str) -> Term:
    if approximate not in ("none", "tanh"):
        raise Refusal(f"approximate={approximate!r} is not supported")
    return op("gelu", x, approximate=approximate == "tanh")


@translates("silu")
def _silu(call: Call, x: Term) -> Term:
    return op("silu", x)


@translates("softplus")
def _softplus(call: Call, x: Term, beta: float, threshold: float) -> Term:
    if beta == 1 and threshold >= 20 and x.dtype != "f64":
        return op("softplus", x)
    x = x.wide()
    z = scaled(x, beta)
    return where(z > threshold, x, op("softplus", z) / beta)


@translates("log_sigmoid_forward")
def _log_sigmoid(call: Call, x: Term) -> tuple[Term]:
    return (-op("softplus", -x),)


@translates("mish")
def _mish(call: Call, x: Term) -> Term:
    x = x.wide()
    return x * op("tanh", op("softplus", x))


@translates("elu")
def _elu(call: Call, x: Term, alpha: float, scale: float = 1, input_scale: float = 1) -> Term:
    x = x.wide()
    # The branch that is not taken must not overflow, or its gradient would be 0 times infinity.
    below = where(x > 0, 0, x) if call.differentiated else x
    negative = scaled(op("expm1", scaled(below, input_scale)), alpha * scale)
    return where(x > 0, scaled(x, scale), negative)


@translates("celu")
def _celu(call: Call, x: Term, alpha: float) -> Term:
    return _elu(call, x, alpha, input_scale=1 / alpha)


@translates("leaky_relu")
def _leaky_relu(call: Call, x: Term, negative_slope: float) -> Term:
    x = x.wide()
    return where(x > 0, x, x * negative_slope)


@translates("_prelu_kernel")
def _prelu(call: Call, x: Term, weight: Term) -> Term:
    return where(x > 0, x, x * weight)


@translates("hardtanh")
def _hardtanh(call: Call, x: Term, min_val: float, max_val: float) -> Term:
    return clamp(call, x, min_val, max_val)


def _relu6_of_shifted(call: Call, x: Term) -> Term:
    y = op("minimum", op("maximum", x + 3, 0), 6)
    return where(op("abs", x) < 3, x + 3, op("detach", y)) if call.differentiated else y


@translates("hardsigmoid")
def _hardsigmoid(call: Call, x: Term) -> Term:
    return _relu6_of_shifted(call, x.wide()) / 6


@translates("hardswish")
def _hardswish(call: Call, x: Term) -> Term:
    x = x.wide()
    return x * _relu6_of_shifted(call, x) / 6


@translates("threshold")
def _threshold(call: Call, x: Term, threshold: float, value: float) -> Term:
    x = x.wide()
    return where(x <= literal(threshold, x.dtype), literal(value, x.dtype), x)


@translates("hardshrink")
def _hardshrink(call: Call, x: Term, lambd: float) -> Term:
    return where(op("abs", x) <= lambd, 0, x)


@translates("softshrink")
def _softshrink(call: Call, x: Term, lambd: float) -> Term:
    x = x.wide()
    return where(op("abs", x) <= lambd, 0, where(x > 0, x - lambd, x + lambd))


@translates("glu")
def _glu(call: Call, x: Term, dim: int) -> Term:
    x, half = x.wide(), call.shape[dim]
    return x.narrow(dim, 0, half) * op("sigmoid", x.narrow(dim, half, 2 * half))


def _register_softmax(name: str) -> None:
    @translates(f"_{name}")
    def softmax(call: Call, x: Term, dim: int, half_to_float: bool) -> Term:
        return op(name, x.to(call.dtype).reshape(x.shape or [1]), axis=dim).reshape(x.shape)


_register_softmax("softmax")
_register_softmax("log_softmax")
