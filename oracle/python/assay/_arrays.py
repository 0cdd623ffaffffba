"""NumPy arrays as the library's tensors, and back."""

import ctypes
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay._library import MAX_RANK, CTensor

Array = NDArray[Any]

# What NumPy or ml_dtypes calls each dtype, in the order of AssayDType.
NUMPY_NAMES = {
    "bool": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
}
DTYPE_NAMES = list(NUMPY_NAMES)
_BY_NUMPY_NAME = {spelling: name for name, spelling in NUMPY_NAMES.items()}


class _Dtypes(dict[str, np.dtype[Any]]):
    """Importing ml_dtypes takes most of a second, so it waits until one of its dtypes is used."""

    def __missing__(self, name: str) -> np.dtype[Any]:
        spelling = NUMPY_NAMES[name]
        is_builtin = spelling in np.sctypeDict
        kind = spelling if is_builtin else getattr(importlib.import_module("ml_dtypes"), spelling)
        return self.setdefault(name, np.dtype(kind))


DTYPES = _Dtypes()


def dtype_name(dtype: object) -> str:
    """Assay's name for a dtype of NumPy, JAX or PyTorch, which all spell theirs alike."""
    spelling = getattr(dtype, "name", None) or str(dtype).removeprefix("torch.")
    if spelling not in _BY_NUMPY_NAME:
        raise TypeError(f"Assay has no dtype {spelling}")
    return _BY_NUMPY_NAME[spelling]


def row_major(array: Array) -> Array:
    if array.ndim > MAX_RANK:
        raise ValueError(f"a tensor has rank {array.ndim}, which is past the limit of {MAX_RANK}")
    return np.require(array, DTYPES[dtype_name(array.dtype)], ["C", "A", "E"])


def describe(tensor: CTensor, array: Array) -> None:
    """Points the tensor at a row-major array, which the caller keeps alive."""
    tensor.dtype = DTYPE_NAMES.index(dtype_name(array.dtype))
    tensor.rank = array.ndim
    tensor.shape[: array.ndim] = array.shape
    tensor.data = array.ctypes.data


def tensor_list(arrays: Sequence[Array], names: Sequence[str] = ()) -> Any:
    tensors = (CTensor * len(arrays))()
    for tensor, array in zip(tensors, arrays, strict=True):
        describe(tensor, array)
    for tensor, name in zip(tensors, names, strict=False):
        tensor.name = name.encode()
    return tensors


def view(tensor: CTensor) -> Array:
    """The tensor's own memory, which lasts only as long as the library says."""
    dtype, shape = DTYPES[DTYPE_NAMES[tensor.dtype]], tensor.shape[: tensor.rank]
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(tensor.data)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


def listed(tensor_at: Callable[[int, int], Any], handle: int) -> list[CTensor]:
    """All that a function such as assay_oracle_input gives."""
    tensors: list[CTensor] = []
    while pointer := tensor_at(handle, len(tensors)):
        tensors.append(pointer.contents)
    return tensors
