"""Builds a graph for a tracer. The library types each statement, and remembers nothing of the
user's code, so the lines that statements came from are kept here."""

import re
import weakref
from ctypes import c_void_p
from dataclasses import dataclass, field
from typing import Any

from assay._arrays import DTYPE_NAMES, Array, dtype_name, row_major
from assay._errors import Source, TraceError
from assay._library import CTensor, library

_LITERAL_NAMES = {"true", "false", "nan", "inf", "infinity"}


@dataclass(frozen=True, eq=False)
class Value:
    handle: int
    name: str
    dtype: str  # Assay's own name, such as "bf16"
    shape: tuple[int, ...]


Operand = Value | bool | int | float


@dataclass
class Traced:
    outputs: list[Value]
    # The new contents of each input that the function writes to, by its position.
    updates: dict[int, Value] = field(default_factory=dict)


def _argument_text(argument: Any) -> str:
    if isinstance(argument, list | tuple):
        return f"[{', '.join(map(_argument_text, argument))}]"
    return float.hex(argument) if isinstance(argument, float) else str(argument).lower()


class Builder:
    def __init__(self) -> None:
        self.graph: int = library().assay_graph_new()
        self._typer: int = library().assay_typer_new(self.graph)
        weakref.finalize(self, library().assay_graph_free, self.graph)
        weakref.finalize(self, library().assay_typer_free, self._typer)
        self.source: Source | None = None  # a tracer sets it before each of the framework's ops
        self.sources: dict[str, Source] = {}
        self.constants: dict[str, Array] = {}
        self._names = set(_LITERAL_NAMES)
        self._named: set[int] = set()  # the inputs and the outputs, whose names have to stay
        self._uses: dict[str, int] = {}

    def refusal(self, problem: str) -> TraceError:
        """The error for something that cannot be expressed, at the present line."""
        return TraceError(problem + (f"\n  at {self.source}" if self.source else ""))

    def op(self, op: str, *operands: Operand, name: str = "", **arguments: Any) -> Value:
        """Appends a statement, spelt as in graph files, and gives its first result."""
        handles = (c_void_p * len(operands))(*map(self._operand, operands))
        text = ", ".join(f"{key}={_argument_text(value)}" for key, value in arguments.items())
        try:
            handle = library().assay_op(
                self.graph, op.encode(), handles, len(operands), text.encode()
            )
            return self._value(handle, name or op)
        except ValueError as error:
            raise self.refusal(re.sub(r"^statement \d+: ", "", str(error))) from None

    def result(self, value: Value, position: int) -> Value:
        """A later result of the statement that gave `value`, such as the indices of topk."""
        return self._value(library().assay_result(self.graph, value.handle, position), value.name)

    def cast(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == dtype else self.op("cast", x, dtype=dtype)

    def input(self, name: str, dtype: str, shape: tuple[int, ...]) -> Value:
        value = self.op("input", name=name, dtype=dtype, shape=shape)
        self._named.add(value.handle)
        return value

    def constant(self, name: str, array: Array) -> Value:
        """A tensor that the function closes over, such as a weight. No probe changes it."""
        value = self.input(name, dtype_name(array.dtype), array.shape)
        self.constants[value.name] = row_major(array)
        return value

    def output(self, value: Value, name: str) -> None:
        """Each output needs a statement of its own, whose name messages then use."""
        self.source = self.sources.get(value.name)
        if value.handle in self._named:
            value = self.op("contiguous", value)
        self._named.add(self._value(value.handle, name).handle)
        library().assay_output(self.graph, value.handle)

    def text(self) -> str:
        return str(library().assay_graph_text(self.graph).decode())

    def _operand(self, operand: Operand) -> Any:
        if isinstance(operand, Value):
            return operand.handle
        if isinstance(operand, bool):
            return library().assay_bool(self.graph, operand)
        if isinstance(operand, int) and -(2**63) <= operand < 2**64:
            make = library().assay_int if operand < 0 else library().assay_uint
            return make(self.graph, operand)
        return library().assay_float(self.graph, operand)

    def _fresh_name(self, wish: str) -> str:
        stem = name = re.sub(r"[^\w.]|^(?=[\d._]|$)", "v", wish[:48], flags=re.ASCII)
        while name.lower() in self._names:
            self._uses[stem] = self._uses.get(stem, 0) + 1
            name = f"{stem}_{self._uses[stem]}"
        self._names.add(name.lower())
        return name

    def _value(self, handle: int, wish: str) -> Value:
        name, tensor = self._fresh_name(wish), CTensor()
        library().assay_name(self.graph, handle, name.encode())
        library().assay_typer_type(self._typer, handle, tensor)
        if self.source:
            self.sources[name] = self.source
        return Value(handle, name, DTYPE_NAMES[tensor.dtype], tuple(tensor.shape[: tensor.rank]))
