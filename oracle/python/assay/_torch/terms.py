"""The builder's values with Python's operators, so that a translation reads as a formula."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from assay import _arrays
from assay._builder import Builder, Value
from assay._frameworks import to_numpy

Number = bool | int | float

DTYPES: dict[torch.dtype, str] = {
    getattr(torch, spelling): name
    for name, spelling in _arrays.NUMPY_NAMES.items()
    if name not in ("f4e2m1", "i4", "u4")  # PyTorch packs these, or has no ops on them.
}
TORCH_DTYPES = {name: dtype for dtype, name in DTYPES.items()}


def is_float(dtype: str) -> bool:
    return bool(TORCH_DTYPES[dtype].is_floating_point)


def is_half(dtype: str) -> bool:
    return dtype in ("f16", "bf16")


def inner(dtype: str) -> str:
    """The dtype in which PyTorch computes on `dtype`. A graph has no arithmetic on bool."""
    return "f32" if is_half(dtype) else "u8" if dtype == "bool" else dtype


def literal(value: Number, dtype: str) -> Number:
    """A Python number as PyTorch converts it: integers wrap, and halves go through f32."""
    if dtype == "bool":
        return bool(value)
    if dtype == "f64":
        return float(value)
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    limits = torch.iinfo(TORCH_DTYPES[dtype])
    return int((int(value) - limits.min) % 2**limits.bits + limits.min)


@dataclass(frozen=True, eq=False)
class Term:
    """A value of the graph. A movement or a cast that would change nothing adds no statement."""

    builder: Builder
    value: Value

    @property
    def dtype(self) -> str:
        return self.value.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def to(self, dtype: str) -> Term:
        return self if dtype == self.dtype else op("cast", self, dtype=dtype)

    def wide(self) -> Term:
        return self.to(inner(self.dtype))

    def reshape(self, shape: Sequence[int]) -> Term:
        return self if tuple(shape) == self.shape else op("reshape", self, shape=list(shape))

    def expand(self, shape: Sequence[int]) -> Term:
        return self if tuple(shape) == self.shape else op("expand", self, shape=list(shape))

    def permute(self, axes: Sequence[int]) -> Term:
        return self if list(axes) == sorted(axes) else op("permute", self, axes=list(axes))

    def narrow(self, axis: int, begin: int, end: int) -> Term:
        if (begin, end) == (0, self.shape[axis]):
            return self
        bounds = [[0, size] for size in self.shape]
        bounds[axis] = [begin, end]
        return op("shrink", self, bounds=bounds)

    def along(self, axis: int, rank: int) -> Term:
        """This vector, shaped to broadcast along one axis of `rank` axes."""
        return self.reshape([self.size] + [1] * (rank - 1 - axis % rank))

    def is_nan(self) -> Term:
        return op("ne", self, self)

    def __neg__(self) -> Term:
        return op("neg", self)

    def __add__(self, other: Operand) -> Term:
        return op("add", self, other)

    def __sub__(self, other: Operand) -> Term:
        return op("sub", self, other)

    def __rsub__(self, other: Operand) -> Term:
        return op("sub", other, self)

    def __mul__(self, other: Operand) -> Term:
        return op("mul", self, other)

    def __truediv__(self, other: Operand) -> Term:
        return op("div", self, other)

    def __lt__(self, other: Operand) -> Term:
        return op("lt", self, other)

    def __le__(self, other: Operand) -> Term:
        return op("le", self, other)

    def __gt__(self, other: Operand) -> Term:
        return op("gt", self, other)

    def __ge__(self, other: Operand) -> Term:
        return op("ge", self, other)

    def __and__(self, other: Operand) -> Term:
        return op("and", self, other)

    def __or__(self, other: Operand) -> Term:
        return op("or", self, other)

    def __invert__(self) -> Term:
        return op("not", self)


Operand = Term | Number


@dataclass(frozen=True)
class Complex:
    """A complex tensor, which a graph holds as two real ones."""

    real: Term
    imag: Term


def op(name: str, *operands: Operand, **arguments: Any) -> Term:
    """Adds a statement. At least one operand is a Term."""
    builder = next(operand.builder for operand in operands if isinstance(operand, Term))
    values = [operand.value if isinstance(operand, Term) else operand for operand in operands]
    return Term(builder, builder.op(name, *values, **arguments))


def topk(x: Term, count: int, axis: int) -> Term:
    """The places of the largest elements. In a tie, the lower place comes first."""
    return Term(x.builder, x.builder.result(op("topk", x, k=count, axis=axis).value, 1))


def where(condition: Term, a: Operand, b: Operand) -> Term:
    return op("where", condition, a, b)


def concat(parts: Sequence[Term], axis: int) -> Term:
    parts = [part for part in parts if part.shape[axis]] or parts[:1]
    return parts[0] if len(parts) == 1 else op("concat", *parts, axis=axis)


def const(builder: Builder, dtype: str, value: Number, shape: Sequence[int] = ()) -> Term:
    value = literal(value, dtype)
    return Term(builder, builder.op("const", dtype=dtype, value=value, shape=list(shape)))


def arange(builder: Builder, count: int) -> Term:
    return Term(builder, builder.op("arange", dtype="i64", n=count))


def constant(builder: Builder, tensor: torch.Tensor) -> Term:
    return Term(builder, builder.constant("constant", to_numpy(tensor)))


def unspecified(builder: Builder, dtype: str) -> Term:
    """A scalar that may be anything, as a NaN that is cast to an integer is."""
    return const(builder, "f32", math.nan).to("i64").to(dtype)


def promote(operand: Operand, dtype: str) -> Operand:
    return operand.to(dtype) if isinstance(operand, Term) else literal(operand, dtype)


def as_term(builder: Builder, operand: Operand, dtype: str) -> Term:
    return operand.to(dtype) if isinstance(operand, Term) else const(builder, dtype, operand)


def scaled(x: Term, factor: Operand) -> Term:
    return x if factor == 1 else x * factor


def strided_positions(
    builder: Builder, shape: Sequence[int], strides: Sequence[int], offset: int
) -> Term:
    """Where each element of a strided view lies in its flat storage."""
    positions = const(builder, "i64", offset)
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        positions = positions + scaled(arange(builder, size), stride).along(axis, len(shape))
    return positions
