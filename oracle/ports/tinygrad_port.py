"""tinygrad 0.11 or later as a port. DEV chooses its device, which is CPU unless set."""

import gc
import os
import re
from contextlib import nullcontext
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

# tinygrad reads these as it loads. A campaign's kernels are not worth keeping on disk.
os.environ.setdefault("DEV", "CPU")
os.environ.setdefault("CACHELEVEL", "0")
os.environ.setdefault("PARALLEL", "0")
os.environ.setdefault("TRACEMETA", "0")

import numpy as np
import tinygrad
from tinygrad import Context, Device, Tensor, dtypes
from tinygrad.helpers import ContextVar

from assay_port import Failed, Fuel, Graph, Port, Result, Type, Unsupported, WrongElement, serve
from assay_port import Tensor as Output
from assay_port.numpy_source import bug_report
from assay_port.source import indented, input_arrays, numpy_dtype, run_lines
from tiny import rules
from tiny.forms import DTYPE_NAMES, dtype_text
from tiny.program import program_of

SWITCHES = {
    "NOOPT": {"NOOPT": 1},
    "NO_SPLIT_REDUCEOP": {"SPLIT_REDUCEOP": 0},
    "NO_MEMORY_PLANNER": {"NO_MEMORY_PLANNER": 1},
    "NO_TRANSCENDENTAL": {"TRANSCENDENTAL": 0},
}
# The interpreter runs the same kernels with no renderer.
SETTINGS: dict[str, Any] = SWITCHES | {"JIT": {}, "INTERPRETER": {"DEV": "PYTHON"}}
NAMES = {
    getattr(dtypes, long): short for short, long in DTYPE_NAMES.items() if hasattr(dtypes, long)
}
IMPORTS = ("Context", "Tensor", "TinyJit", "Variable", "dtypes", "nn")
jitted: dict[str, Any] = {}  # the latest function under the JIT, by its source


def context_of(graph: Graph) -> dict[str, Any]:
    return {key: value for name in graph.switches for key, value in SETTINGS[name].items()}


def outputs_of(graph: Graph) -> list[Any]:
    """Another binding of the vars that has the same source replays what the JIT has captured."""
    program = program_of(graph)
    scope = {name: getattr(tinygrad, name) for name in IMPORTS} | {"np": np} | input_arrays(graph)
    run_lines(program.prepare, scope)
    if program.define:
        key = repr((program.define, program.signature, graph.switches, graph.fuel))
        if key not in jitted:
            jitted.clear()
            jitted[key] = run_lines(program.define, scope)["f"]
        scope["f"] = jitted[key]
    run_lines(program.call, scope)
    return [scope[f"t{output}"] for output in graph.outputs]


def output_of(tensor: Any, expected: Type) -> Output:
    if NAMES.get(tensor.dtype) in ("f8e4m3", "f8e5m2"):
        bits = tensor.bitcast(dtypes.uint8).numpy()
        return Output(Type(NAMES[tensor.dtype], bits.shape), bits.tobytes())
    array = tensor.numpy()
    # numpy() widens bf16, and settles the dtype of a value that has only come from bare numbers.
    dtype = NAMES.get(tensor.dtype, expected.dtype)
    return Output(Type(dtype, array.shape), array.astype(numpy_dtype(dtype)).tobytes())


def release() -> str:
    try:
        is_installed = "site-packages" in tinygrad.__file__
        return version("tinygrad") if is_installed else "checkout"
    except PackageNotFoundError:
        return "checkout"


def missing_dtypes() -> str:
    """Whether a device has these depends on its compiler and hardware, so each is tried."""
    missing = ""
    for dtype in ("bf16", "f64", "f8e4m3", "f8e5m2"):
        try:
            (Tensor([1.0, 2.0]).cast(getattr(dtypes, DTYPE_NAMES[dtype])).realize() * 3).numpy()
        except Exception:  # noqa: BLE001 - each device fails in its own way
            missing += f"dtypes -{dtype}\n"
    return missing


def missing_ops() -> str:
    """Older releases lack some of the methods."""
    newer = ("copysign", "fmod", "cumprod", "cummax")
    return "".join(f"ops -{op}\n" for op in newer if not hasattr(Tensor, op))


class TinygradPort(Port):
    name = "tinygrad"
    forks = True
    feedback = True
    input_sets = 3  # it keeps its schedules and kernels, so these cost little
    version = release()
    switches = tuple(
        name for name, keys in SWITCHES.items() if keys.keys() <= ContextVar._cache.keys()
    )
    modes = ("JIT",)
    layers = (
        ("kernel optimiser", "NOOPT"),
        ("renderer", "INTERPRETER"),
        ("scheduler or front end", None),
    )
    subject = tinygrad

    def device(self) -> str:
        """Releases before 0.11 ignore DEV, and take whichever device they find."""
        wanted, used = os.environ["DEV"], str(Device.DEFAULT)
        if used.upper() not in re.split(r"[:+;]", wanted.upper()):
            raise Failed(f"DEV is {wanted}, but this tinygrad runs on {used}")
        Device[used]  # one that cannot open stops the start, and is no finding
        return wanted

    def profile(self) -> str:
        return (
            Path(__file__).with_name("tinygrad.profile").read_text()
            + missing_dtypes()
            + missing_ops()
        )

    def run(self, graph: Graph) -> Result:
        rules.watch.fired.clear()
        limit: Any = nullcontext()
        if graph.fuel is not None:
            self.fuel_used = Fuel(graph.fuel)
            limit = rules.limited_to(self.fuel_used)
            jitted.clear()
        try:
            with limit, Context(**context_of(graph)), np.errstate(all="ignore"):
                outputs = outputs_of(graph)
                types = [graph.types[output] for output in graph.outputs]
                tensors = [output_of(*pair) for pair in zip(outputs, types, strict=True)]
                return Result(tensors, features=sorted(rules.watch.fired))
        except NotImplementedError as error:
            raise Unsupported(str(error)) from error
        except AssertionError as error:
            if str(error).startswith("not supported"):  # as 0.11 says of most shifts
                raise Unsupported(str(error)) from error
            raise

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        lines = program_of(graph).lines()
        lines += [f"t{earlier}.numpy()" for earlier in graph.outputs[: wrong.output]]
        lines.append(f"got = t{graph.outputs[wrong.output]}.numpy()")
        opening = [f"# tinygrad {self.version}, with DEV={os.environ['DEV']}"]
        if context := context_of(graph):
            settings = ", ".join(f"{key}={value!r}" for key, value in context.items())
            lines = [f"with Context({settings}):", *indented(lines)]
        imported = [name for name in IMPORTS if re.search(rf"\b{name}\b", "\n".join(lines))]
        opening.append(f"from tinygrad import {', '.join(dict.fromkeys([*imported, 'dtypes']))}")
        output = graph.outputs[wrong.output]
        pair = f"t{output}.dtype", dtype_text(graph.types[output].dtype)
        return bug_report(graph, wrong, opening, lines, dtypes=pair)


if __name__ == "__main__":
    TinygradPort.fuel = "blame" if rules.start_watching() else False
    # Rewriting makes many small objects and few cycles, so the collector seldom has work.
    gc.freeze()
    gc.set_threshold(200_000)
    serve(TinygradPort())
