"""Arithmetic, comparisons, math functions and casts, with PyTorch's promotion."""

import dataclasses
import math
from typing import Any

import torch

from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import (
    DTYPES,
    TORCH_DTYPES,
    Number,
    Operand,
    Term,
    as_term,
    const,
    inner,
    is_float,
    is_half,
    literal,
    op,
    promote,
    scaled,
    where,
)

_SAME_NAME = (
    "neg abs sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan sinh cosh tanh "
    "asinh acosh atanh erf erfc sigmoid"
)


def _common_dtype(a: Operand, b: Operand) -> str:
    """The dtype in which PyTorch compares two operands. A tensor of rank 0 counts for less."""
    examples: list[Any] = [
        torch.empty([0] * min(v.rank, 1), dtype=TORCH_DTYPES[v.dtype], device="meta")
        if isinstance(v, Term)
        else v
        for v in (a, b)
    ]
    return DTYPES[torch.result_type(*examples)]


def _rounded(call: Call, operand: Operand) -> Operand:
    """An operand in the inner dtype, after it was converted to the result's."""
    if isinstance(operand, Term):
        return operand.to(call.dtype).wide()
    value = literal(operand, call.dtype)
    if is_half(call.dtype) and torch.tensor(value, dtype=call.result.dtype).item() != value:
        return const(call.builder, "f32", value).to(call.dtype).wide()
    return literal(value, inner(call.dtype))


def _unrounded(call: Call, name: str, operand: Operand) -> Operand:
    """The same for the kernels that take a scalar from the host straight into f32."""
    if not is_half(call.dtype):
        return _rounded(call, operand)
    if not isinstance(operand, Term):
        return literal(operand, "f32")
    if operand.rank == 0 and call.types[name].on_cpu and (name != "x" or not call.result.on_cpu):
        return operand.to("f32")
    return _rounded(call, operand)


def _is_plain(call: Call, *operands: Operand) -> bool:
    """Whether one statement in the result's own dtype does what PyTorch does."""
    return call.dtype != "bool" and all(
        isinstance(operand, Term) and (operand.rank > 0 or operand.dtype == call.dtype)
        for operand in operands
    )


def _binary(call: Call, name: str, x: Operand, other: Operand) -> Term:
    if _is_plain(call, x, other):
        return op(name, promote(x, call.dtype), promote(other, call.dtype))
    return op(name, _rounded(call, x), _rounded(call, other))


def _product(call: Call, name: str, x: Operand, other: Operand) -> Term:
    if _is_plain(call, x, other):
        return _binary(call, name, x, other)
    return op(name, _unrounded(call, "x", x), _unrounded(call, "other", other))


def _sum(call: Call, name: str, x: Operand, other: Operand, alpha: Number) -> Term:
    if alpha == 1 and _is_plain(call, x, other):
        return _binary(call, name, x, other)
    # The CPU's add rounds its scalars to a half first, and a GPU's does not.
    if call.result.on_cpu:
        a, b, factor = (_rounded(call, operand) for operand in (x, other, alpha))
    else:
        a, b = _unrounded(call, "x", x), _unrounded(call, "other", other)
        factor = literal(alpha, inner(call.dtype))
    if alpha != 1 or not isinstance(a, Term):
        b = scaled(as_term(call.builder, b, inner(call.dtype)), factor)
    return op(name, a, b)


@translates("add")
def _add(call: Call, x: Operand, other: Operand, alpha: Number) -> Term:
    return _sum(call, "add", x, other, alpha)


@translates("sub")
def _sub(call: Call, x: Operand, other: Operand, alpha: Number) -> Term:
    return _sum(call, "sub", x, other, alpha)


@translates("rsub")
def _rsub(call: Call, x: Operand, other: Operand, alpha: Number) -> Term:
    types = {"other" if name == "x" else "x": type for name, type in call.types.items()}
    return _sum(dataclasses.replace(call, types=types), "sub", other, x, alpha)


@translates("mul")
def _mul(call: Call, x: Operand, other: Operand) -> Term:
    return _product(call, "mul", x, other)


@translates("div")
def _div(call: Call, x: Operand, other: Operand, rounding_mode: str | None = None) -> Term:
    if rounding_mode == "floor":
        return _floor_divide(call, x, other)
    if not is_float(call.dtype):
        return _binary(call, "cdiv", x, other)
    quotient = _product(call, "div", x, other)
    return op("trunc", quotient) if rounding_mode else quotient


def _other_sign(remainder: Term, divisor: Term) -> Term:
    return op("ne", remainder, 0) & op("ne", remainder < 0, divisor < 0)


@translates("floor_divide")
def _floor_divide(call: Call, x: Operand, other: Operand) -> Term:
    if not is_float(call.dtype):
        return _binary(call, "floordiv", x, other)
    # As in Python, this is the floor of the exact quotient, and not of the rounded one.
    a, b = (
        as_term(call.builder, _unrounded(call, name, operand), inner(call.dtype))
        for name, operand in (("x", x), ("other", other))
    )
    remainder = op("fmod", a, b)
    quotient = op("round", (a - remainder) / b)
    floor = op("copysign", where(_other_sign(remainder, b), quotient - 1, quotient), a / b)
    result = where(op("eq", b, 0), a / b, floor)
    return op("detach", result) if call.differentiated else result


@translates("remainder")
def _remainder(call: Call, x: Operand, other: Operand) -> Term:
    if not is_float(call.dtype):
        return _binary(call, "floormod", x, other)
    divisor = as_term(call.builder, _rounded(call, other), inner(call.dtype))
    remainder = op("fmod", _rounded(call, x), divisor)
    return where(_other_sign(remainder, divisor), remainder + divisor, remainder)


@translates("fmod")
def _fmod(call: Call, x: Operand, other: Operand) -> Term:
    return _binary(call, "fmod" if is_float(call.dtype) else "cmod", x, other)


@translates("pow")
def _pow(call: Call, x: Operand, exponent: Operand) -> Term:
    if isinstance(x, Term) and not isinstance(exponent, Term):
        x = x.to(call.dtype)
        if exponent == 0:
            return call.full(1)
        if exponent == 1:
            return x
        if exponent == 2 and call.dtype != "bool":
            return x * x
        if exponent in (3, -2) and is_half(call.dtype):
            # PyTorch multiplies these out, and each product rounds to a half.
            return x * x * x if exponent == 3 else op("recip", x * x)
        roots = {0.5: "sqrt", -0.5: "rsqrt", -1: "recip"}
        if exponent in roots:
            return op(roots[exponent], x)
    return _binary(call, "pow", x, exponent)


def _register_unary(name: str, ours: str) -> None:
    translates(name)(lambda call, x: op(ours, x.to(call.dtype)))


def _register_rounding(name: str) -> None:
    translates(name)(lambda call, x: op(name, x) if is_float(x.dtype) else x)


def _register_binary(names: str, ours: str) -> None:
    translates(names)(lambda call, x, other: _binary(call, ours, x, other))


def _register_comparison(name: str) -> None:
    @translates(name)
    def compare(call: Call, x: Term, other: Operand) -> Term:
        dtype = _common_dtype(x, other)
        return op(name, x.to(dtype), promote(other, dtype))


def _register_logical(name: str) -> None:
    translates(f"logical_{name}")(lambda call, x, other: op(name, x.to("bool"), other.to("bool")))


for _name in _SAME_NAME.split():
    _register_unary(_name, _name)
_register_unary("reciprocal", "recip")
_register_unary("bitwise_not", "not")
for _name in ("floor", "ceil", "trunc", "round"):
    _register_rounding(_name)
for _name in ("maximum", "minimum", "atan2", "copysign"):
    _register_binary(_name, _name)
_register_binary("bitwise_left_shift __lshift__", "shl")
_register_binary("bitwise_right_shift __rshift__", "shr")
for _name in ("and", "or", "xor"):
    _register_binary(f"bitwise_{_name}", _name)
    _register_logical(_name)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _register_comparison(_name)


@translates("logical_not")
def _logical_not(call: Call, x: Term) -> Term:
    return ~x.to("bool")


@translates("log10")
def _log10(call: Call, x: Term) -> Term:
    return op("log", x.to(call.dtype).wide()) / math.log(10)


@translates("frac")
def _frac(call: Call, x: Term) -> Term:
    return x - op("trunc", x)


@translates("sign sgn")
def _sign(call: Call, x: Term) -> Term:
    if not is_float(x.dtype):
        return op("sign", x.wide())
    return where(x.is_nan(), 0, op("sign", x))


@translates("isnan")
def _isnan(call: Call, x: Term) -> Term:
    return x.is_nan()


@translates("isinf")
def _isinf(call: Call, x: Term) -> Term:
    return op("eq", op("abs", x), math.inf) if is_float(x.dtype) else call.full(False)


@translates("isposinf")
def _isposinf(call: Call, x: Term) -> Term:
    return op("eq", x, math.inf) if is_float(x.dtype) else call.full(False)


@translates("isneginf")
def _isneginf(call: Call, x: Term) -> Term:
    return op("eq", x, -math.inf) if is_float(x.dtype) else call.full(False)


@translates("nan_to_num")
def _nan_to_num(
    call: Call, x: Term, nan: float | None, posinf: float | None, neginf: float | None
) -> Term:
    if not is_float(x.dtype):
        return x
    largest = torch.finfo(call.result.dtype).max
    y = where(x.is_nan(), nan or 0, x)
    y = where(op("eq", x, math.inf), largest if posinf is None else posinf, y)
    return where(op("eq", x, -math.inf), -largest if neginf is None else neginf, y)


@translates("where")
def _where(call: Call, condition: Term, x: Term, other: Term) -> Term:
    return where(condition.to("bool"), x.to(call.dtype), other.to(call.dtype))


@translates("masked_fill")
def _masked_fill(call: Call, x: Term, mask: Term, value: Operand) -> Term:
    return where(mask, promote(value, x.dtype), x)


@translates("clamp clamp_min clamp_max")
def clamp(call: Call, x: Term, min: Operand | None = None, max: Operand | None = None) -> Term:
    y = x = x.to(call.dtype)
    inside = []
    for bound, extreme, within in ((min, "maximum", "gt"), (max, "minimum", "lt")):
        if bound is not None:
            y = op(extreme, y, promote(bound, call.dtype))
            if call.differentiated and not isinstance(bound, Term):
                inside.append(op(within, x, promote(bound, call.dtype)))
    # At a bound that is a number, PyTorch's gradient is 0. A tensor takes half, as in maximum.
    return where(inside[0] & inside[-1], x, op("detach", y)) if inside else y


@translates("lerp")
def _lerp(call: Call, x: Term, end: Term, weight: Operand) -> Term:
    start, end = x.to(call.dtype).wide(), end.to(call.dtype).wide()
    w = as_term(call.builder, weight, inner(call.dtype))
    step = end - start
    return where(op("abs", w) < 0.5, start + w * step, end - step * (1 - w))


@translates("addcmul")
def _addcmul(call: Call, x: Term, tensor1: Term, tensor2: Term, value: Number) -> Term:
    x, a, b = (term.to(call.dtype).wide() for term in (x, tensor1, tensor2))
    factor = literal(value, a.dtype)
    return x + (scaled(a, factor) * b if call.result.on_cpu else scaled(a * b, factor))


@translates("addcdiv")
def _addcdiv(call: Call, x: Term, tensor1: Term, tensor2: Term, value: Number) -> Term:
    x, a, b = (term.to(call.dtype).wide() for term in (x, tensor1, tensor2))
    return x + (scaled(a, value) / b if call.result.on_cpu else scaled(a / b, value))


@translates("xlogy")
def _xlogy(call: Call, x: Operand, other: Operand) -> Term:
    a, b = (as_term(call.builder, operand, call.dtype) for operand in (x, other))
    return where(op("eq", a, 0) & ~b.is_nan(), 0, a * op("log", b))


def _register_nan_ignoring(name: str, ours: str) -> None:
    @translates(name)
    def extreme(call: Call, x: Term, other: Term) -> Term:
        a, b = x.to(call.dtype), other.to(call.dtype)
        return where(op(ours, a, b) | b.is_nan(), a, b)


_register_nan_ignoring("fmax", "ge")
_register_nan_ignoring("fmin", "le")


@translates("logaddexp")
def _logaddexp(call: Call, x: Term, other: Term) -> Term:
    pair = (term.to(call.dtype).expand(call.shape) for term in (x, other))
    return op("logsumexp", op("stack", *pair, axis=0), axes=[0])


@translates("logit")
def _logit(call: Call, x: Term) -> Term:
    x = x.to(call.dtype).wide()
    return op("log", x / (1 - x))


def convert(x: Term, dtype: str) -> Term:
    """A cast as PyTorch makes it. It reaches a narrow float through f32."""
    if dtype == x.dtype:
        return x
    if dtype == "f8e8m0":
        raise Refusal("a cast to float8_e8m0fnu is not supported")
    if is_float(dtype) and dtype not in ("f32", "f64") and x.dtype in ("f64", "i32", "i64"):
        x = x.to("f32")
    return op("cast", x, dtype=dtype, saturate=True) if dtype == "f8e4m3" else x.to(dtype)


@translates("_to_copy")
def _to_copy(call: Call, x: Term, dtype: Any = None) -> Term:
    return convert(x, call.dtype)


@translates("copy")
def _copy(call: Call, x: Term, src: Operand) -> Term:
    if not isinstance(src, Term):
        return call.full(src)
    return convert(src, call.dtype).expand(call.shape)
