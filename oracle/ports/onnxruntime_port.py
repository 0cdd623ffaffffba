"""ONNX Runtime's CPU provider as a port. It takes each graph as Assay exports it."""

import base64
import ctypes
import math
import re
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from assay_port import Failed, Graph, Port, Result, Tensor, Type, Unsupported, WrongElement, serve
from numpy_port import bug_report

# The narrowest come first, since blame names the first that cures a failure.
OPTIMISERS = """CastElimination CastChainElimination Pad_Fusion EliminateIdentity NoopElimination
    ExpandElimination EliminateSlice DivMulFusion FuseReluClip NotWhereFusion GemmSumFusion
    GemmTransposeFusion ConstantFolding CommonSubexpressionElimination MatMulAddFusion ReshapeFusion
    TransposeOptimizer MatMulScaleFusion MatmulTransposeFusion NchwcTransformer"""
LEVELS = {"BASIC_OPTIMISATIONS": "ORT_ENABLE_BASIC", "NO_OPTIMISATIONS": "ORT_DISABLE_ALL"}
# It raises these as it does its failures, so only their words tell them apart.
STATED_LIMITS = {
    "Only N can be zero": "a window over an empty axis other than the batch",
    "should have no zero point": "a zero point of an 8-bit float that is not 0",
}
# By the numbers of TensorProto.DataType.
DTYPES = {
    **{1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64", 9: "bool", 10: "f16"},
    **{11: "f64", 12: "u32", 13: "u64", 16: "bf16", 17: "f8e4m3", 19: "f8e5m2", 21: "u4"},
    **{22: "i4", 23: "f4e2m1", 24: "f8e8m0"},
}
PACKED = ("i4", "u4", "f4e2m1")  # two to a byte, the first in its low bits


def level_of(graph: Graph) -> str:
    return next((LEVELS[name] for name in graph.switches if name in LEVELS), "ORT_ENABLE_ALL")


def disabled_in(graph: Graph) -> list[str]:
    return [name for name in graph.switches if name not in LEVELS]


def run_model(graph: Graph) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level_of(graph))
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(
        graph.model,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=disabled_in(graph),
        enable_fallback=0,
    )
    return session.run_with_ort_values(None, {})


def tensor_of(value: Any) -> Tensor:
    """Takes the bytes as they are, since NumPy has no storage dtypes."""
    dtype, shape = DTYPES[value.element_type()], tuple(value.shape())
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    if dtype in PACKED:
        data = bytes(half for byte in data for half in (byte & 15, byte >> 4))[: math.prod(shape)]
    return Tensor(Type(dtype, shape), data)


class OnnxRuntimePort(Port):
    name = "onnxruntime"
    version = ort.__version__
    switches = (*OPTIMISERS.split(), *LEVELS)
    forks = True
    takes = "onnx"

    def profile(self) -> str:
        parts = (Path(__file__).with_name(f"{name}.profile") for name in ("onnx", "onnxruntime"))
        return "".join(part.read_text() for part in parts)

    def run(self, graph: Graph) -> Result:
        try:
            return Result([tensor_of(output) for output in run_model(graph)])
        except errors.NotImplemented as error:
            raise Unsupported(str(error)) from error
        except (
            errors.Fail,
            errors.InvalidArgument,
            errors.InvalidGraph,
            errors.RuntimeException,
        ) as error:
            for words, limit in STATED_LIMITS.items():
                if words in str(error):
                    raise Unsupported(limit) from error
            # All are raised in one place, so the operator has to tell them apart.
            found = re.search(r"running (\w+) node|Op \((\w+)\)", str(error))
            place = (found[1] or found[2]) if found else "making a session"
            raise Failed(f"{type(error).__name__} in {place}\n{error}") from error

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        opening = [f"# onnxruntime {self.version}", "import base64", "import onnxruntime as ort"]
        lines = [
            f"model = base64.b64decode({base64.b64encode(graph.model).decode()!r})",
            "options = ort.SessionOptions()",
            f"options.graph_optimization_level = ort.GraphOptimizationLevel.{level_of(graph)}",
            f"disabled = {disabled_in(graph)}",
            "session = ort.InferenceSession(model, options, disabled_optimizers=disabled)",
            f"got = session.run(None, {{}})[{wrong.output}]",
        ]
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    serve(OnnxRuntimePort())
