"""The part of a port that does not depend on whether PyTorch compiles the function."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from assay_port import Graph, Literal, Port, Tensor, Type, Unsupported, WrongElement
from assay_port.numpy_source import NUMPY, bug_report
from assay_port.source import ML_DTYPES, SHORT_NAMES, indented, input_arrays, run_lines
from assay_port.symbolic import binding_of
from pytorch.spellings import dtype_text
from pytorch.translation import Translation

DEVICE = os.environ.get("ASSAY_TORCH_DEVICE") or "cpu"
ROTATIONS = {f"SPELLING_{i}": i for i in (1, 2, 3)}
# Each is a context in which the function is called.
KERNEL_SETTINGS = {
    "NO_MKLDNN": "torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)",
    "NO_FLASH_ATTENTION": "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)",
}


def require_device() -> None:
    try:
        torch.zeros(1, device=DEVICE).cpu()
    except Exception as error:  # noqa: BLE001 - each kind of device fails in its own way
        sys.exit(f"ASSAY_TORCH_DEVICE: PyTorch cannot use '{DEVICE}': {error}")


def output_of(tensor: Any) -> Tensor:
    """The dtype is PyTorch's own, so that Assay sees a wrong one."""
    dtype = SHORT_NAMES[str(tensor.dtype).removeprefix("torch.")]
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    data = dense.view(-1).view(torch.uint8).numpy().tobytes() if dense.numel() else b""
    return Tensor(Type(dtype, tuple(tensor.shape)), data)


def execute(lines: list[str], scope: dict[str, Any]) -> dict[str, Any]:
    return run_lines(lines, scope | {"torch": torch, "F": F, "np": np, "device": DEVICE})


def call_lines(translation: Translation) -> list[str]:
    """They set `outputs`. Numbers that are arguments have other values in a first call."""
    lines = [f"outputs = f({translation.arguments(translation.numbers)})"]
    if translation.numbers:
        lines.insert(0, f"f({translation.arguments(translation.other_numbers())})")
    settings = [KERNEL_SETTINGS[x] for x in translation.graph.switches if x in KERNEL_SETTINGS]
    return [f"with {', '.join(settings)}:", *indented(lines)] if settings else lines


def call(translation: Translation, scope: dict[str, Any], graph: Graph) -> list[Tensor]:
    """Calls the `f` of that scope on the inputs of `graph`."""
    names = scope | input_arrays(graph) | binding_of(graph)
    outputs = execute(call_lines(translation), names)["outputs"]
    return [output_of(tensor) for tensor in outputs]


def in_doubles(graph: Graph) -> Graph:
    """NumPy has no grad or assign. For those, the second opinion is eager PyTorch in f64."""

    def widened(x: Any) -> Any:
        return replace(x, dtype="f64") if isinstance(x, Literal | Type) and "f" in x.dtype else x

    types = [widened(type_) for type_ in graph.types]
    if types != graph.types and any(x.op == "bitcast" for x in graph.statements):
        raise Unsupported("a graph with a bitcast has no second opinion in f64")
    statements = [replace(x, operands=[*map(widened, x.operands)]) for x in graph.statements]
    return replace(graph, statements=statements, types=types)


class PyTorchPort(Port):
    version = str(torch.__version__)
    subject = torch
    commit = str(torch.version.git_version)
    forks = DEVICE == "cpu"
    profiles: tuple[str, ...] = ("torch.profile",)

    def device(self) -> str:
        used = torch.zeros(1, device=DEVICE).device
        return str(torch.cuda.get_device_name(used) if used.type == "cuda" else used)

    def profile(self) -> str:
        return "".join((Path(__file__).parents[1] / name).read_text() for name in self.profiles)

    def translation(self, graph: Graph) -> Translation:
        rotation = sum(ROTATIONS.get(switch, 0) for switch in graph.switches)
        return Translation(graph, rotation, is_dynamic="DYNAMIC" in graph.switches)

    def definition(self, translation: Translation) -> list[str]:
        """The lines that define `f`."""
        return translation.function()

    def run_eagerly(self, graph: Graph) -> list[Tensor]:
        """Only eager PyTorch may refuse a graph. What it runs, the compiler has to run too."""
        translation = self.translation(graph)
        try:
            return call(translation, execute(translation.function(), {}), graph)
        except NotImplementedError as error:
            raise Unsupported(str(error).partition("\n")[0]) from error
        except RuntimeError as error:
            if "ZeroDivisionError" in str(error):
                raise Unsupported("PyTorch refuses to divide an integer by zero") from error
            raise

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        dtype = graph.types[graph.outputs[wrong.output]].dtype
        dtypes = f"outputs[{wrong.output}].dtype", dtype_text(dtype)
        is_numpys = dtype not in ML_DTYPES
        to_numpy = f"[{wrong.output}].cpu(){'' if is_numpys else '.float()'}.numpy()"
        got = f"got = outputs{to_numpy}"
        opening = [f"# PyTorch {self.version}", "import torch", "import torch.nn.functional as F"]
        translation = self.translation(graph)
        lines = [
            f"device = {DEVICE!r}",
            *(f"{var} = {binding_of(graph)[var]}" for var in translation.vars),
            *self.definition(translation),
            *call_lines(translation),
            got,
        ]
        if all(statement.op in NUMPY.forms for statement in graph.statements):
            return bug_report(graph, wrong, opening, lines, dtypes=dtypes)
        want = [
            *Translation(in_doubles(graph)).function("in_doubles"),
            f"inputs = [{Translation(graph).arguments([])}]",
            "inputs = [x.double() if x.is_floating_point() else x for x in inputs]",
            f"want = in_doubles(*inputs){to_numpy}",
        ]
        return bug_report(graph, wrong, opening, lines, want, dtypes)
