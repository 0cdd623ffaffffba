"""Turns a reference that is a function or a module into a graph."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assay._arrays import dtype_name
from assay._builder import Builder, Traced
from assay._call import Call, name_of
from assay._errors import TraceError
from assay._frameworks import Framework, framework_of, from_numpy, to_numpy

_TRACED: tuple[Framework, ...] = ("torch", "jax")


@dataclass
class Trace:
    builder: Builder
    inputs: list[str]
    updated: list[int]  # the inputs whose new contents follow the results among the outputs


def tracer(framework: Framework) -> Any:
    return importlib.import_module(f"assay._{framework}")


def _trace_with(framework: Framework, reference: Callable[..., Any], call: Call) -> Trace:
    builder = Builder()
    tensors = [
        tensor if framework_of(tensor) == framework else from_numpy(to_numpy(tensor), framework)
        for tensor in call.tensors
    ]
    for name, given, tensor in zip(call.names, call.tensors, tensors, strict=True):
        if dtype_name(given.dtype) != dtype_name(tensor.dtype):
            raise TraceError(f"{name} is {given.dtype}, which JAX has only with jax_enable_x64")
    inputs = [
        builder.input(name, dtype_name(tensor.dtype), tuple(tensor.shape))
        for name, tensor in zip(call.names, tensors, strict=True)
    ]
    paths: list[str] = []

    def flat(*arguments: Any) -> list[Any]:
        results = call.run(reference, arguments)
        paths[:] = results
        return list(results.values())

    traced: Traced = tracer(framework).trace(builder, flat, tensors, inputs)
    if not traced.outputs and not traced.updates:
        raise ValueError(f"{name_of(reference)} returns no tensor, and writes to none")
    # A result that the caller already has comes without what was written to the inputs.
    updates = traced.updates if call.runs_kernel or not traced.outputs else {}
    for path, value in zip(paths, traced.outputs, strict=True):
        builder.output(value, path)
    for position, value in updates.items():
        builder.source = builder.sources.get(value.name)
        target = inputs[position]
        builder.output(builder.op("assign", target, value), f"{target.name}.after")
    return Trace(builder, [value.name for value in inputs], list(updates))


def trace(reference: Callable[..., Any], call: Call) -> Trace:
    """Tries the inputs' own framework, and then any other that the program has imported."""
    kinds = {framework_of(tensor) for tensor in call.tensors}
    imported = sorted((f for f in _TRACED if f in sys.modules), key=lambda f: f not in kinds)
    failures: list[Exception] = []
    for framework in imported:
        try:
            return _trace_with(framework, reference, call)
        except Exception as error:  # a function of one framework fails in the other
            # The other framework might take a refused function, and give it another meaning.
            if isinstance(error, TraceError) and framework in kinds:
                raise
            failures.append(error)
    if kinds & set(_TRACED):
        raise failures[0]
    for failure in failures:
        if isinstance(failure, TraceError):
            raise failure
    raise TraceError(
        f"{name_of(reference)} could not be traced. A reference is a function or a module of "
        "PyTorch or JAX, a graph, or an ONNX model; a function of NumPy cannot be traced"
    ) from (failures[0] if failures else None)
