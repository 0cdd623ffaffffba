"""tinygrad 0.11 or later as a port. DEV chooses its device, which is CPU unless set."""

import inspect
import os
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

# tinygrad reads these as it loads. A campaign's kernels are not worth keeping on disk.
os.environ.setdefault("DEV", "CPU")
os.environ.setdefault("CACHELEVEL", "0")
os.environ.setdefault("PARALLEL", "0")

import numpy as np
import tinygrad
from tinygrad import Context, Tensor, dtypes
from tinygrad.helpers import ContextVar

from assay_port import Graph, Literal, Port, Result, Type, Unsupported, WrongElement, serve
from assay_port import Tensor as Output
from numpy_port import bug_report
from python_source import LONG_NAMES, SHORT_NAMES, Dialect, Form, Site, numpy_dtype, spell

SWITCHES = {
    "NOOPT": {"NOOPT": 1},
    "NO_SPLIT_REDUCEOP": {"SPLIT_REDUCEOP": 0},
    "NO_MEMORY_PLANNER": {"NO_MEMORY_PLANNER": 1},
    "NO_TRANSCENDENTAL": {"TRANSCENDENTAL": 0},
}
# Newer releases give a constant a buffer unless told not to, and it is then never folded.
LAZY = ", buffer=False" if "buffer" in inspect.signature(Tensor.full).parameters else ""
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "floormod": "%", "shl": "<<",
    "shr": ">>", "and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "eq": "==", "ne": "!=",
}  # fmt: skip
TAKES_NUMBERS = {*OPERATORS, "pow", "maximum", "minimum", "cdiv"}
METHODS = """sqrt exp2 log2 sin trunc floor ceil round exp log cos tanh erf sigmoid neg abs relu
    sign contiguous detach contiguous_backward"""


def dtype_text(dtype: str) -> str:
    return f"dtypes.{LONG_NAMES[dtype]}"


def literal(site: Site, place: int, x: Literal) -> str:
    """A bare number where a user would write one, and else a lazy constant."""
    first = site.statement.operands[0]
    if place == 1 and site.statement.op in TAKES_NUMBERS and not isinstance(first, Literal):
        return spell(x)
    return f"Tensor({spell(x)}, dtype={dtype_text(x.dtype)})"


def source(site: Site) -> str:
    if site.result.dtype == "bf16":  # which tinygrad does not take from NumPy
        return "Tensor({data}.view(np.uint16)).bitcast({T}).realize()"
    return "Tensor({data})" if site.result.shape else "Tensor({data}.reshape(1)).reshape(())"


def same_dtype(form: str) -> Form:
    """tinygrad widens narrow integers as it sums, where ours wrap."""
    return lambda site: form if site.result.is_float else form + ".cast({T})"


def along_axes(form: Form) -> Form:
    def choose(site: Site) -> str:
        text = form if isinstance(form, str) else form(site)
        return text if site.statement.arguments["axes"] else "{0}"

    return choose


def cmod(_site: Site) -> str:
    return "{0}.fmod({1})" if hasattr(Tensor, "fmod") else "{0} - {0}.idiv({1}) * {1}"


FORMS: dict[str, Form] = {
    **{op: f"{{0}} {sign} {{1}}" for op, sign in OPERATORS.items()},
    **{op: f"{{0}}.{op}()" for op in METHODS.split()},
    **{op: f"{{0}}.{op}({{1}})" for op in ("pow", "maximum", "minimum", "matmul")},
    **{
        op: along_axes(f"{{0}}.{op}({{axes}}, {{keepdims}})")
        for op in ("prod", "max", "min", "mean")
    },
    **{op: f"{{0}}.{op}({{axis}}).cast({{T}})" for op in ("argmax", "argmin")},
    "input": source,
    "const": "Tensor.full({shape}, {value}, dtype={T}" + LAZY + ")",
    "arange": lambda site: (
        "Tensor.arange({n}, dtype={T})"
        if site.result.dtype in ("i32", "i64")
        else "Tensor.arange({n}).cast({T})"
    ),
    "recip": "{0}.reciprocal()",
    "mulacc": "{0} * {1} + {2}",
    "cdiv": "{0}.idiv({1})" if hasattr(Tensor, "idiv") else "{0}.div({1}, rounding_mode='trunc')",
    "cmod": cmod,
    "not": "~{0}",
    "where": "{0}.where({1}, {2})",
    "cast": "{0}.cast({T})",
    "bitcast": "{0}.bitcast({T})",
    "reshape": "{0}.reshape({shape})",
    "permute": along_axes("{0}.permute({axes})"),
    "expand": "{0}.expand({shape})",
    "flip": along_axes("{0}.flip({axes})"),
    "pad": lambda site: "{0}.pad({widths}, value={value})" if site.result.shape else "{0}",
    "shrink": "{0}.shrink({bounds})",
    "stack": "Tensor.stack({all}, dim={axis})",
    "concat": "Tensor.cat({all}, dim={axis})",
    "sum": along_axes(same_dtype("{0}.sum({axes}, {keepdims})")),
    "softmax": "{0}.softmax({axis})",
    "cumsum": same_dtype("{0}.cumsum({axis})"),
    "sort": "{0}.sort({axis}, {descending})[0]",
    "topk": "(lambda v, i: (v, i.cast(dtypes.int64)))(*{0}.topk({k}, {axis}))",
    "gather": lambda site: "{0}[" + ":, " * site.statement.arguments["axis"] + "{1}]",
    "conv2d": same_dtype("{0}.conv2d({1}, None, {groups}, {stride}, {dilation}, {padding})"),
    "maxpool2d": "{0}.max_pool2d({kernel}, {stride}, padding={padding})",
    "avgpool2d": "{0}.avg_pool2d({kernel}, {stride}, padding={padding}, count_include_pad=False)",
}
TINYGRAD = Dialect(FORMS, "t", dtype_text, literal)
NAMES = {
    getattr(dtypes, long): short for long, short in SHORT_NAMES.items() if hasattr(dtypes, long)
}


def context_of(graph: Graph) -> dict[str, int]:
    return {key: value for name in graph.switches for key, value in SWITCHES[name].items()}


def output_of(tensor: Any, expected: Type) -> Output:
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
    for dtype in ("bf16", "f64"):
        try:
            (Tensor([1.0, 2.0]).cast(getattr(dtypes, LONG_NAMES[dtype])).realize() * 3).numpy()
        except Exception:  # noqa: BLE001 - each device fails in its own way
            missing += f"dtypes -{dtype}\n"
    return missing


class TinygradPort(Port):
    name = "tinygrad"
    forks = True
    version = release()
    switches = tuple(
        name for name, keys in SWITCHES.items() if keys.keys() <= ContextVar._cache.keys()
    )

    def profile(self) -> str:
        return Path(__file__).with_name("tinygrad.profile").read_text() + missing_dtypes()

    def run(self, graph: Graph) -> Result:
        try:
            with Context(**context_of(graph)), np.errstate(all="ignore"):
                outputs = TINYGRAD.evaluate(graph, {"Tensor": Tensor, "dtypes": dtypes, "np": np})
                types = [graph.types[output] for output in graph.outputs]
                return Result([output_of(*pair) for pair in zip(outputs, types, strict=True)])
        except NotImplementedError as error:
            raise Unsupported(str(error)) from error
        except AssertionError as error:
            if str(error).startswith("not supported"):  # as 0.11 says of most shifts
                raise Unsupported(str(error)) from error
            raise

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        lines = TINYGRAD.lines(graph)
        lines += [f"t{earlier}.numpy()" for earlier in graph.outputs[: wrong.output]]
        lines.append(f"got = t{graph.outputs[wrong.output]}.numpy()")
        opening = [f"# tinygrad {self.version}, with DEV={os.environ['DEV']}"]
        if context := context_of(graph):
            settings = ", ".join(f"{key}={value}" for key, value in context.items())
            lines = [f"with Context({settings}):", *(f"    {line}" for line in lines)]
        opening.append(f"from tinygrad import {'Context, ' if context else ''}Tensor, dtypes")
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    serve(TinygradPort())
