"""ONNX Runtime's CPU provider as a port. It takes Assay's export, or the user's own model."""

import base64
import ctypes
import math
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from assay_port import Failed, Graph, Port, Result, Tensor, Type, Unsupported, WrongElement, serve
from assay_port.diagnostics import STANDARD_ERROR, captured
from assay_port.numpy_source import bug_report, dtype_text
from assay_port.onnx_modes import MODES, fed_model
from assay_port.source import ML_DTYPES

# The narrowest come first, since blame names the first that cures a failure.
OPTIMISERS = """CastElimination CastChainElimination Pad_Fusion EliminateIdentity NoopElimination
    ExpandElimination EliminateSlice DivMulFusion FuseReluClip NotWhereFusion GemmSumFusion
    GemmTransposeFusion ConstantFolding CommonSubexpressionElimination MatMulAddFusion ReshapeFusion
    TransposeOptimizer MatMulScaleFusion MatmulTransposeFusion NchwcTransformer ConvAddFusion
    ConvMulFusion ConvActivationFusion GeluFusionL1 GeluFusionL2 FastGeluFusion QuickGeluFusion
    BiasGeluFusion LayerNormFusionL1 SimplifiedLayerNormFusion SkipLayerNormFusion
    GemmActivationFusion GatherSliceToSplitFusion ConstantSharing DoubleQDQPairsRemover
    QDQS8ToU8Transformer QDQPropagationTransformer QDQSelectorActionTransformer"""
LEVELS = {"BASIC_OPTIMISATIONS": "ORT_ENABLE_BASIC", "NO_OPTIMISATIONS": "ORT_DISABLE_ALL"}
# It raises these as it does its failures, so only their words tell them apart.
STATED_LIMITS = {
    "Only N can be zero": "a window over an empty axis other than the batch",
    "should have no zero point": "a zero point of an 8-bit float that is not 0",
}
LOG_INFO, LOG_FATAL = 1, 4
EXTERNAL_DATA = "session.model_external_initializers_file_folder_path"
FAILURES = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.RuntimeException)
# By the numbers of TensorProto.DataType.
DTYPES = {
    **{1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64", 9: "bool", 10: "f16"},
    **{11: "f64", 12: "u32", 13: "u64", 16: "bf16", 17: "f8e4m3", 19: "f8e5m2", 21: "u4"},
    **{22: "i4", 23: "f4e2m1", 24: "f8e8m0"},
}
NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
PACKED = ("i4", "u4", "f4e2m1")  # two to a byte, the first in its low bits


def level_of(graph: Graph) -> str:
    return next((LEVELS[name] for name in graph.switches[::-1] if name in LEVELS), "ORT_ENABLE_ALL")


def disabled_in(graph: Graph) -> list[str]:
    return [name for name in graph.switches if name not in (*LEVELS, *MODES)]


def job_of(graph: Graph) -> tuple[bytes, dict[str, int]]:
    """The model, and the values to feed it by name. An export holds its inputs as defaults."""
    if graph.own_model:
        return graph.model, graph.own_model.inputs
    return fed_model(graph) if set(graph.switches) & set(MODES) else (graph.model, {})


def open_session(graph: Graph, model: bytes, level: str) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = 1
    options.log_severity_level = LOG_INFO
    if graph.own_model:
        options.add_session_config_entry(EXTERNAL_DATA, graph.own_model.folder)
    return ort.InferenceSession(
        model,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=disabled_in(graph),
        enable_fallback=0,
    )


def require_loadable(graph: Graph) -> None:
    """A user's model may have an opset or an operator that this release does not claim."""
    try:
        session = open_session(graph, graph.model, "ORT_DISABLE_ALL")
    except FAILURES as error:
        raise Unsupported(f"it does not load the model: {error}") from error
    taken = {x.name for x in (*session.get_inputs(), *session.get_overridable_initializers())}
    if graph.own_model and (refused := graph.own_model.inputs.keys() - taken):
        raise Unsupported(f"it takes the input {min(refused)} for a constant")


def run_model(graph: Graph) -> Result:
    own = graph.own_model
    model, inputs = job_of(graph)
    with captured(STANDARD_ERROR) as log:
        if own:
            require_loadable(graph)
        session = open_session(graph, model, level_of(graph))
    # Only its log tells which optimisers changed the model.
    fired = sorted(set(re.findall(r"GraphTransformer (\S+) modified: 1", log.getvalue())))
    quiet = ort.RunOptions()
    quiet.log_severity_level = LOG_FATAL
    fed = {name: value_of(graph.input(value)) for name, value in inputs.items()}
    outputs = session.run_with_ort_values(own and own.outputs, fed, quiet)
    return Result([tensor_of(output) for output in outputs], features=fired)


def value_of(tensor: Tensor) -> Any:
    dtype, data = tensor.type.dtype, tensor.data
    if dtype in PACKED:
        pairs = zip(data[::2], data[1::2] + b"\0", strict=False)
        data = bytes(low & 15 | high << 4 & 255 for low, high in pairs)
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(tensor.type.shape), NUMBERS[dtype])
    if data:
        ctypes.memmove(value.data_ptr(), data, len(data))
    return value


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
    modes = MODES if find_spec("onnx") else ()
    layers = (
        ("extended and layout optimisers", "BASIC_OPTIMISATIONS"),
        ("basic optimisers", "NO_OPTIMISATIONS"),
        ("kernels", None),
    )
    subject = ort
    commit = "".join(re.findall(r"git-commit-id=(\w+)", ort.get_build_info()))
    forks = True
    feedback = True
    takes = "onnx"
    own_models = True

    def device(self) -> str:
        return "CPUExecutionProvider"

    def profile(self) -> str:
        parts = (Path(__file__).with_name(f"{name}.profile") for name in ("onnx", "onnxruntime"))
        return "".join(part.read_text() for part in parts)

    def run(self, graph: Graph) -> Result:
        try:
            return run_model(graph)
        except errors.NotImplemented as error:
            raise Unsupported(str(error)) from error
        except FAILURES as error:
            for words, limit in STATED_LIMITS.items():
                if words in str(error):
                    raise Unsupported(limit) from error
            # All are raised in one place, so the operator has to tell them apart.
            found = re.search(r"running (\w+) node|Op \((\w+)\)", str(error))
            place = (found[1] or found[2]) if found else "making a session"
            raise Failed(f"{type(error).__name__} in {place}\n{error}") from error

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        opening = [f"# onnxruntime {self.version}", "import base64", "import onnxruntime as ort"]
        model, inputs = job_of(graph)
        fed = ", ".join(f"{name!r}: data{value}" for name, value in inputs.items())
        lines = [
            f"model = base64.b64decode({base64.b64encode(model).decode()!r})",
            "options = ort.SessionOptions()",
            f"options.graph_optimization_level = ort.GraphOptimizationLevel.{level_of(graph)}",
            f"disabled = {disabled_in(graph)}",
        ]
        fetched = None
        if own := graph.own_model:
            lines.append(f"options.add_session_config_entry({EXTERNAL_DATA!r}, {own.folder!r})")
            fetched = own.outputs
        lines += [
            "session = ort.InferenceSession(model, options, disabled_optimizers=disabled)",
        ]
        due = graph.types[graph.outputs[wrong.output]]
        if due.dtype in ML_DTYPES and due.dtype not in PACKED and not fed:
            # It has no way to give these to NumPy.
            opening.append("import ctypes")
            lines += [
                f"value = session.run_with_ort_values({fetched}, {{}})[{wrong.output}]",
                "data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())",
                f"got = np.frombuffer(data, {dtype_text(due.dtype)}).reshape(value.shape())",
            ]
        else:
            lines.append(f"got = session.run({fetched}, {{{fed}}})[{wrong.output}]")
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    serve(OnnxRuntimePort())
