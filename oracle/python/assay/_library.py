"""The C library, and its failures as exceptions."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from assay._errors import Inconclusive

MAX_RANK = 8


class CTensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("data", c_void_p),
    )


Tensors = POINTER(CTensor)


class CCall(ctypes.Structure):
    _fields_ = (
        ("context", c_void_p),
        ("inputs", Tensors),
        ("outputs", Tensors),
        ("input_count", c_int),
        ("output_count", c_int),
    )


KernelFunction = ctypes.CFUNCTYPE(c_int, POINTER(CCall))

_Handle = c_void_p
_BOUND = (Tensors, c_int, POINTER(c_char_p))
# The result and then the parameters of each function, without its `assay_`.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "error": (c_int,),
    "error_message": (c_char_p,),
    "graph_new": (_Handle,),
    "graph_parse": (_Handle, c_char_p),
    "graph_text": (c_char_p, _Handle),
    "graph_free": (None, _Handle),
    "bool": (_Handle, _Handle, c_int),
    "int": (_Handle, _Handle, c_int64),
    "uint": (_Handle, _Handle, c_uint64),
    "float": (_Handle, _Handle, c_double),
    "op": (_Handle, _Handle, c_char_p, POINTER(_Handle), c_int, c_char_p),
    "result": (_Handle, _Handle, _Handle, c_int),
    "name": (_Handle, _Handle, _Handle, c_char_p),
    "output": (c_int, _Handle, _Handle),
    "typer_new": (_Handle, _Handle),
    "typer_free": (None, _Handle),
    "typer_type": (c_int, _Handle, _Handle, Tensors),
    "oracle_new": (_Handle, _Handle, *_BOUND),
    "oracle_read": (_Handle, c_char_p, *_BOUND),
    "oracle_import": (_Handle, c_char_p, c_size_t, *_BOUND),
    "oracle_free": (None, _Handle),
    "oracle_input": (Tensors, _Handle, c_int),
    "oracle_output": (Tensors, _Handle, c_int),
    "judge": (_Handle, _Handle, Tensors, c_int),
    "probe": (_Handle, _Handle, KernelFunction, c_void_p),
    "report_text": (c_char_p, _Handle),
    "report_json": (c_char_p, _Handle),
    "report_input": (Tensors, _Handle, c_int),
    "report_result": (Tensors, _Handle),
    "report_wrong": (Tensors, _Handle),
    "report_free": (None, _Handle),
}

# By AssayStatus. What the oracle cannot do is never a pass, and never the kernel's fault.
_EXCEPTIONS: dict[int, type[Exception]] = {1: ValueError, 2: Inconclusive, 4: MemoryError}


def _failure() -> Exception:
    message = library().assay_error_message().decode(errors="replace")
    return _EXCEPTIONS.get(library().assay_error(), RuntimeError)(message)


def _check_handle(handle: Any, _function: Any, _arguments: Any) -> Any:
    if handle is None:
        raise _failure()
    return handle


def _check_status(status: Any, _function: Any, _arguments: Any) -> Any:
    if status:
        raise _failure()
    return status


@functools.cache
def library() -> ctypes.CDLL:
    """Loads it on first use. Each function then raises where C would report a failure."""
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libassay.so.0")))
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, f"assay_{name}")
        function.restype, function.argtypes = result, parameters
        if result in (_Handle, c_char_p):
            function.errcheck = _check_handle
        elif result is c_int and name != "error":
            function.errcheck = _check_status
    return loaded


def text_list(texts: Sequence[bytes]) -> Any:
    return (c_char_p * (len(texts) + 1))(*texts, None)
