"""Graphs as lines of Python. A port runs the very lines that its bug reports show."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from assay_port import Graph, Literal, Statement, Tensor, Type, Unsupported
from assay_port.lazy_modules import ml_dtypes

ML_DTYPES = {
    "bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu", "f4e2m1": "float4_e2m1fn", "i4": "int4", "u4": "uint4",
}  # fmt: skip
LONG_NAMES = {"bool": "bool", **ML_DTYPES} | {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(
        getattr(ml_dtypes, ML_DTYPES[dtype]) if dtype in ML_DTYPES else LONG_NAMES[dtype]
    )


@cache  # NumPy works a dtype's name out anew each time
def short_name(dtype: np.dtype[Any]) -> str:
    return SHORT_NAMES[dtype.name]


def array_of(type_: Type, data: bytes) -> np.ndarray[Any, Any]:
    return np.frombuffer(data, numpy_dtype(type_.dtype)).reshape(type_.shape).copy()


def tensor_of(values: Any) -> Tensor:
    array = np.asarray(values)
    return Tensor(Type(short_name(array.dtype), array.shape), array.tobytes())


def spell(value: Any) -> str:
    if isinstance(value, Literal):
        return spell(value.value)
    if isinstance(value, list | tuple):
        return f"({', '.join(map(spell, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def run_lines(lines: list[str], scope: dict[str, Any]) -> dict[str, Any]:
    # Every piece of these lines is a form of ours or a number.
    exec(compile("\n".join(lines), "graph", "exec"), scope)  # noqa: S102
    return scope


@dataclass
class Site:
    """A statement, as a form sees it."""

    statement: Statement
    types: list[Type]  # of the operands
    result: Type

    def __getitem__(self, argument: str) -> Any:
        """None for one that the statement does not have."""
        return self.statement.arguments.get(argument)


# In a form, {0} is an operand, {all} every operand, {T} the result's dtype, {shape} its shape,
# and any other name an argument.
Form = str | Callable[[Site], str]


def text_of(form: Form, site: Site) -> str:
    return form if isinstance(form, str) else form(site)


@dataclass
class Dialect:
    forms: dict[str, Form]
    prefix: str  # of the names of values
    dtype: Callable[[str], str]
    literal: Callable[[Site, int, Literal], str]  # given its place among the operands

    def line(self, graph: Graph, statement: Statement) -> str:
        if statement.op not in self.forms:
            raise Unsupported(f"there is no {statement.op}")
        result = graph.types[statement.result]
        site = Site(statement, [graph.type_of(x) for x in statement.operands], result)
        operands = [
            self.literal(site, i, x) if isinstance(x, Literal) else f"{self.prefix}{x}"
            for i, x in enumerate(statement.operands)
        ]
        holes = {name: spell(value) for name, value in statement.arguments.items()}
        holes |= {"T": self.dtype(result.dtype), "shape": spell(result.shape)}
        holes |= {"all": ", ".join(operands), "data": f"data{statement.result}"}
        names = [
            f"{self.prefix}{statement.result + i}" for i in range(1 + (statement.op == "topk"))
        ]
        text = text_of(self.forms[statement.op], site)
        return f"{', '.join(names)} = {text.format(*operands, **holes)}"

    def lines(self, graph: Graph) -> list[str]:
        return [self.line(graph, statement) for statement in graph.statements]

    def evaluate(self, graph: Graph, names: dict[str, Any]) -> list[Any]:
        scope = run_lines(self.lines(graph), names | input_arrays(graph))
        return [scope[f"{self.prefix}{output}"] for output in graph.outputs]


def input_arrays(graph: Graph) -> dict[str, np.ndarray[Any, Any]]:
    """For an input that has a layout, this is its storage."""
    inputs = [statement for statement in graph.statements if statement.op == "input"]
    return {
        f"data{x.result}": array_of(x.stored_type(graph.types[x.result]), x.contents)
        for x in inputs
    }
