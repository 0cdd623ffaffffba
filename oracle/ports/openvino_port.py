"""OpenVINO as a port, on the device that ASSAY_OPENVINO_DEVICE names. It takes ONNX."""

import base64
import os
import re
import sys
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

# Importing the model converter sends a telemetry event. This makes OpenVINO do without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
# ruff: noqa: E402

import numpy as np
import onnx
import openvino as ov

from assay_port import Failed, Graph, Literal, Port, Result, Unsupported, WrongElement, serve
from assay_port.numpy_source import bug_report
from assay_port.onnx_modes import MODES, fed_model
from assay_port.source import input_arrays, tensor_of

DEVICE = os.environ.get("ASSAY_OPENVINO_DEVICE") or "CPU"
# By default it computes f32 in bf16 or f16 on a device that has those.
FULL_PRECISION = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_PRECISION_HINT": "f32"}
CPU_SETTINGS = {
    "NO_SNIPPETS": {"SNIPPETS_MODE": "DISABLE"},
    "NO_LOW_PRECISION_TRANSFORMS": {"LP_TRANSFORMS_MODE": "NO"},
}

# It raises these as it does its failures, so only their words tell them apart.
STATED_LIMITS = (
    "No conversion rule found for operations: .*",
    "Ngraph::Node::evaluate.. is not implemented for op: [\\w:]+",
    "only supports resize on spatial dimensions",
    "cannot be divided by block_size|must be divisible by the block size",
)


@cache
def core() -> Any:
    return ov.Core()


def settings_of(graph: Graph) -> dict[str, str]:
    settings = FULL_PRECISION | ({"INFERENCE_NUM_THREADS": "1"} if DEVICE == "CPU" else {})
    for name in graph.switches:
        settings |= CPU_SETTINGS.get(name, {})
    return settings


class Job(NamedTuple):
    model: bytes
    inputs: dict[str, int]  # the values to feed, by the model's names
    outputs: list[int]  # positions among the model's own


def job_of(graph: Graph) -> Job:
    if not (own := graph.own_model):
        # OpenVINO folds an input that has a default, and would run no kernel.
        return Job(*fed_model(graph), list(range(len(graph.outputs))))
    parts = onnx.load_model_from_string(graph.model).graph
    for constant in parts.initializer:
        if constant.name in own.inputs:
            raise Unsupported(f"it takes the input {constant.name} for a constant")
        if constant.external_data:
            raise Unsupported("it finds no external data for a model that is in memory")
    outputs = [declared.name for declared in parts.output]
    return Job(graph.model, own.inputs, [outputs.index(name) for name in own.outputs])


def kernels_of(compiled: Any) -> list[str]:
    """Each kind of node that is left after the transformations, with its kernel."""
    facts = (node.get_rt_info() for node in compiled.get_runtime_model().get_ops())
    return sorted({f"{x['layerType'].astype(str)}:{x['primitiveType'].astype(str)}" for x in facts})


@lru_cache(maxsize=4)
def compiled_model(model: bytes, **settings: str) -> Any:
    """With dynamic shapes, another binding of a var may have the same model."""
    return core().compile_model(core().read_model(model), DEVICE, settings)


def require_narrow_integers(graph: Graph, arrays: dict[str, Any]) -> None:
    """The CPU plugin holds an i64 in 32 bits. The profile has no op that makes a longer one."""
    numbers = [array for array in arrays.values() if array.dtype == "int64"]
    for x in graph.statements:
        literals = [y for y in (*x.operands, *x.arguments.values()) if isinstance(y, Literal)]
        numbers += [y.value for y in literals if y.dtype == "i64"]
        is_converted = x.op == "cast" and graph.type_of(x.operands[0]).is_float
        if is_converted and graph.types[x.result].dtype == "i64":
            raise Unsupported("it holds an i64 in 32 bits, which a float may not fit")
    if any(np.any((x < -(2**31)) | (x >= 2**31)) for x in numbers):
        raise Unsupported("it holds an i64 in 32 bits")


def run_model(graph: Graph) -> Result:
    model, fed, fetched = job_of(graph)
    arrays = input_arrays(graph)
    if DEVICE == "CPU" and not graph.own_model:
        require_narrow_integers(graph, arrays)
    compiled = compiled_model(model, **settings_of(graph))
    request = compiled.create_infer_request()
    # It drops an input that nothing reads.
    names = (name for x in compiled.inputs for name in x.names & {*fed})
    request.infer({name: arrays[f"data{fed[name]}"] for name in names})
    outputs = [tensor_of(request.get_output_tensor(i).data) for i in fetched]
    return Result(outputs, features=kernels_of(compiled))


class OpenVinoPort(Port):
    name = "openvino"
    version = ov.__version__.partition("-")[0]
    switches = tuple(CPU_SETTINGS if DEVICE == "CPU" else ())
    modes = MODES
    layers = (("plugin", "CONSTANT_INPUTS"), ("importer or common transformations", None))
    subject = ov
    commit = "".join(ov.__version__.split("-")[2:3])
    forks = True
    feedback = True
    takes = "onnx"
    own_models = True

    def device(self) -> str:
        core().get_property(DEVICE, "FULL_DEVICE_NAME")  # a missing device stops the start
        return DEVICE

    def profile(self) -> str:
        parts = (Path(__file__).with_name(f"{name}.profile") for name in ("onnx", "openvino"))
        return "".join(part.read_text() for part in parts)

    def run(self, graph: Graph) -> Result:
        try:
            return run_model(graph)
        except Exception as error:
            if limit := re.search("|".join(STATED_LIMITS), str(error)):
                raise Unsupported(limit[0]) from error
            # Each layer wraps the message of the one below, so the last place is the cause's.
            places = list(re.finditer(r"\w+\.[ch]pp:\d+", str(error)))
            if not places:
                raise
            raise Failed(
                f"an error at {places[-1][0]}\n{str(error)[places[-1].end() + 1 :].strip()}"
            ) from error

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        model, fed, fetched = job_of(graph)
        opening = [
            f"# openvino {self.version}",
            "import base64",
            "import sys",
            "sys.modules['openvino.tools.ovc'] = None  # it would send telemetry",
            "import openvino as ov",
        ]
        lines = [
            f"model = ov.Core().read_model(base64.b64decode({base64.b64encode(model).decode()!r}))",
            f"compiled = ov.compile_model(model, {DEVICE!r}, {settings_of(graph)})",
            f"inputs = {{{', '.join(f'{name!r}: data{value}' for name, value in fed.items())}}}",
            "request = compiled.create_infer_request()",
            "request.infer({k: inputs[k] for x in compiled.inputs for k in x.names & {*inputs}})",
            f"got = request.get_output_tensor({fetched[wrong.output]}).data",
        ]
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    serve(OpenVinoPort())
