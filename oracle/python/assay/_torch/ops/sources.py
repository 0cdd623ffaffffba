"""Ops that make a tensor from numbers alone. The result's type already holds size and dtype."""

from typing import Any

import torch

from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import (
    Number,
    Operand,
    Term,
    arange,
    as_term,
    constant,
    op,
    scaled,
    unspecified,
)


@translates("zeros zeros_like new_zeros zero")
def _zeros(call: Call, x: Any = None, size: Any = None, dtype: Any = None) -> Term:
    return call.full(0)


@translates("ones ones_like new_ones")
def _ones(call: Call, x: Any = None, size: Any = None, dtype: Any = None) -> Term:
    return call.full(1)


@translates("full full_like new_full")
def _full(
    call: Call, fill_value: Number, x: Any = None, size: Any = None, dtype: Any = None
) -> Term:
    return call.full(fill_value)


@translates("scalar_tensor")
def _scalar_tensor(call: Call, s: Number, dtype: Any) -> Term:
    return call.full(s)


@translates("fill")
def _fill(call: Call, x: Term, value: Operand) -> Term:
    return as_term(call.builder, value, call.dtype).expand(call.shape)


@translates("empty empty_like empty_strided new_empty new_empty_strided")
def _empty(
    call: Call, x: Any = None, size: Any = None, stride: Any = None, dtype: Any = None
) -> Term:
    return unspecified(call.builder, call.dtype).expand(call.shape)


@translates("eye")
def _eye(call: Call, n: int, dtype: Any, m: int | None = None) -> Term:
    rows, columns = (arange(call.builder, size) for size in call.shape)
    return op("eq", rows.along(0, 2), columns).to(call.dtype)


# How a ramp of fractions is rounded is the kernel's own affair. It depends on no input, so
# PyTorch's values are taken as a constant.


@translates("arange")
def _arange(call: Call, end: Number, dtype: Any, start: Number = 0, step: Number = 1) -> Term:
    if start != int(start) or step != int(step) or call.dtype in ("f16", "bf16"):
        return constant(call.builder, torch.arange(start, end, step, dtype=call.result.dtype))
    ramp = scaled(arange(call.builder, call.shape[0]), int(step))
    return (ramp + int(start) if start else ramp).to(call.dtype)


@translates("linspace")
def _linspace(call: Call, start: Operand, end: Operand, steps: int, dtype: Any) -> Term:
    if isinstance(start, Term) or isinstance(end, Term):
        raise Refusal("its ends must be numbers")
    return constant(call.builder, torch.linspace(start, end, steps, dtype=call.result.dtype))
