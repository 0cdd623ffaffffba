"""ONNX Runtime's CPU provider as a port. It takes each graph as Assay exports it."""

import base64
import re
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from assay_port import Failed, Graph, Port, Result, Unsupported, WrongElement, serve
from numpy_port import bug_report
from python_source import tensor_of

# The narrowest come first, since blame names the first that cures a failure.
OPTIMISERS = """CastElimination CastChainElimination Pad_Fusion EliminateIdentity NoopElimination
    ExpandElimination EliminateSlice DivMulFusion FuseReluClip NotWhereFusion GemmSumFusion
    GemmTransposeFusion ConstantFolding CommonSubexpressionElimination MatMulAddFusion ReshapeFusion
    TransposeOptimizer MatMulScaleFusion MatmulTransposeFusion NchwcTransformer"""
LEVELS = {"BASIC_OPTIMISATIONS": "ORT_ENABLE_BASIC", "NO_OPTIMISATIONS": "ORT_DISABLE_ALL"}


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
    return session.run(None, {})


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
            if "Only N can be zero" in str(error):
                raise Unsupported("a window over an empty axis other than the batch") from error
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
