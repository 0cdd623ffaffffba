"""A reference with its inputs, as the library's oracle."""

import os
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from assay._arrays import Array, dtype_name, listed, row_major, tensor_list, view
from assay._call import Call, name_of
from assay._errors import Source
from assay._frameworks import is_on_tensor_cores, strides_of, to_numpy
from assay._library import library, text_list
from assay._tracing import trace


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


Path = str | os.PathLike[str]
Reference = Callable[..., Any] | Path | bytes | OnnxModel

# It has no tf32, since a kernel that takes that unasked is among the commonest bugs.
_GPU_PROFILE = "assay-profile 1\nfreedoms +tensor-cores +fp8-accumulator\n"


def _is_graph_text(reference: str) -> bool:
    return "\n" in reference or ("=" in reference and not os.path.exists(reference))


def _shares_elements(tensor: Any) -> bool:
    """Whether two of its elements may lie in one place, as they do after a broadcast."""
    span = 1
    for stride, size in sorted(zip(map(abs, strides_of(tensor)), tensor.shape, strict=False)):
        if size > 1 and stride < span:
            return True
        span += stride * max(size - 1, 0)
    return False


class Oracle:
    def __init__(self, reference: Reference, call: Call, options: dict[str, Any]) -> None:
        self.reference, self.call = reference, call
        self.sources: dict[str, Source] = {}
        self.updated: list[int] = []
        self.has_fixed_weights = False
        if options["profile"] is None and any(map(is_on_tensor_cores, call.tensors)):
            options = {**options, "profile": _GPU_PROFILE}
        self._options = [f"{key}={value}" for key, value in options.items() if value is not None]
        self._options += [
            f"fixed={position}"
            for position, tensor in enumerate(call.tensors)
            if _shares_elements(tensor)
        ]
        self.handle: int = self._open(reference, [row_major(to_numpy(t)) for t in call.tensors])
        weakref.finalize(self, library().assay_oracle_free, self.handle)
        self.outputs = [t.name.decode() for t in listed(library().assay_oracle_output, self.handle)]

    def own_inputs(self) -> list[Array]:
        return [view(t).copy() for t in listed(library().assay_oracle_input, self.handle)]

    def _bound(self, arrays: list[Array], names: list[str]) -> tuple[Any, int, Any]:
        options = text_list([os.fsencode(option) for option in self._options])
        return tensor_list(arrays, names), len(arrays), options

    def _open(self, reference: Any, arrays: list[Array]) -> Any:
        if callable(reference):
            return self._open_function(reference, arrays)
        if hasattr(reference, "SerializeToString"):
            reference = reference.SerializeToString()
        bound = self._bound(arrays, [])
        if isinstance(reference, bytes):
            return library().assay_oracle_import(reference, len(reference), *bound)
        if not isinstance(reference, str | os.PathLike):
            raise TypeError(
                "the reference must be a function, a module, a graph or an ONNX model, and not a "
                f"{type(reference).__name__}: Assay needs to know what is computed, not one result"
            )
        if not (isinstance(reference, str) and _is_graph_text(reference)):
            return library().assay_oracle_read(os.fsencode(reference), *bound)
        if "\0" in reference:
            raise ValueError("the graph's text has a NUL character")
        graph = library().assay_graph_parse(reference.encode())
        try:
            return library().assay_oracle_new(graph, *bound)
        finally:
            library().assay_graph_free(graph)

    def _open_function(self, function: Callable[..., Any], arrays: list[Array]) -> Any:
        traced = trace(function, self.call)
        constants = traced.builder.constants
        self.sources, self.updated = traced.builder.sources, traced.updated
        self.has_fixed_weights = any(
            array.ndim > 1 and "f" in dtype_name(array.dtype) for array in constants.values()
        )
        self._options += ["formula=on", f"name={name_of(function)}"]
        self._options += [f"constant={name}" for name in constants]
        bound = self._bound([*arrays, *constants.values()], [*traced.inputs, *constants])
        return library().assay_oracle_new(traced.builder.graph, *bound)
