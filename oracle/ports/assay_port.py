"""The port's side of the protocol in docs/ports.md. Subclass Port, and hand one to serve()."""

import json
import math
import os
import sys
import traceback
from dataclasses import dataclass, field, replace
from typing import IO, Any

PROTOCOL = 1
# These have no arithmetic. A value takes one byte, and fills it from the lowest bit.
STORAGE_DTYPES = ("f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1", "i4", "u4")
Number = bool | int | float


@dataclass(frozen=True)
class Type:
    dtype: str
    shape: tuple[int, ...]

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    @property
    def bytes(self) -> int:
        is_byte = self.dtype == "bool" or self.dtype in STORAGE_DTYPES
        width = 1 if is_byte else int(self.dtype.lstrip("iubf")) // 8
        return width * math.prod(self.shape)


@dataclass(frozen=True)
class Tensor:
    type: Type
    data: bytes  # row-major and little-endian


@dataclass(frozen=True)
class Literal:
    dtype: str
    value: Number  # already rounded to the dtype


@dataclass(frozen=True)
class Layout:
    """Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ... in the storage."""

    offset: int
    strides: tuple[int, ...]
    storage: int  # its length. All of these count elements


@dataclass(frozen=True)
class Statement:
    op: str
    operands: list[int | Literal]  # values are numbered from 0, in the order that they are made
    arguments: dict[str, Any]
    result: int  # the number of its first
    contents: bytes  # of an input: its elements in row-major order, or with a layout its storage
    layout: Layout | None = None  # only for a port whose profile has the form `layouts`

    def stored_type(self, type_: Type) -> Type:
        """The type of `contents`, for an input of this type."""
        return Type(type_.dtype, (self.layout.storage,)) if self.layout else type_


@dataclass
class Graph:
    statements: list[Statement]
    types: list[Type]  # of each value
    outputs: list[int]
    switches: list[str]
    fuel: int | None
    model: bytes  # for a port that takes ONNX

    def type_of(self, operand: int | Literal) -> Type:
        return Type(operand.dtype, ()) if isinstance(operand, Literal) else self.types[operand]


@dataclass
class Result:
    outputs: list[Tensor]
    last_rewrite: str = ""
    features: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class WrongElement:
    output: int  # a position in Graph.outputs
    index: int
    slack: float  # how far apart two right values may be


class Unsupported(Exception):
    """The graph is valid, but the subject does not claim to run it."""


class Failed(Exception):
    """The subject failed. The first line is the same for every graph that meets the same fault."""


class Port:
    name = "port"
    version = ""
    switches: tuple[str, ...] = ()
    fuel = False
    forks = False  # only for a subject that opens no device before serve()
    takes = "graph"

    def profile(self) -> str:
        """The text of a profile file."""
        return "assay-profile 1"

    def run(self, graph: Graph) -> Result:
        raise NotImplementedError

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        raise Unsupported("this port writes no scripts")


def read_literal(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    dtype, text = item["dtype"], item["literal"]
    if dtype == "bool":
        return Literal(dtype, text == "true")
    return Literal(dtype, float(text) if "f" in dtype else int(text))


def read_layout(item: dict[str, Any] | None) -> Layout | None:
    return Layout(item["offset"], tuple(item["strides"]), item["storage"]) if item else None


def read_graph(request: dict[str, Any], payload: bytes) -> Graph:
    statements: list[Statement] = []
    types: list[Type] = []
    used = 0
    for item in request["statements"]:
        results = [Type(result["dtype"], tuple(result["shape"])) for result in item["results"]]
        operands = [read_literal(operand) for operand in item["operands"]]
        arguments = {name: read_literal(value) for name, value in item["arguments"].items()}
        layout = read_layout(item.get("layout"))
        statement = Statement(item["op"], operands, arguments, len(types), b"", layout)
        size = statement.stored_type(results[0]).bytes if statement.op == "input" else 0
        statements.append(replace(statement, contents=payload[used : used + size]))
        types += results
        used += size
    switches, fuel = request["switches"], request.get("fuel")
    return Graph(statements, types, request["outputs"], switches, fuel, payload[used:])


def answer(port: Port, request: dict[str, Any], payload: bytes) -> tuple[dict[str, Any], bytes]:
    if request["request"] == "describe":
        facts = {
            key: getattr(port, key) for key in ("name", "version", "switches", "fuel", "takes")
        }
        profile = port.profile() if request["wants_profile"] else ""
        return facts | {"protocol": PROTOCOL, "profile": profile}, b""
    graph = read_graph(request, payload)
    if request["request"] == "script":
        return {"script": port.script(graph, WrongElement(**request["wrong"]))}, b""
    result = port.run(graph)
    header = vars(result) | {"outputs": [vars(tensor.type) for tensor in result.outputs]}
    return header, b"".join(tensor.data for tensor in result.outputs)


def describe_exception(error: Exception) -> str:
    """Its first line is the same for every graph that meets the same fault."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{frame.name} of {os.path.basename(frame.filename)}"
    return f"{type(error).__name__} in {place}\n{str(error)[:600]}".replace("\0", "")


def fork_after_each_crash(replies: IO[bytes]) -> None:
    """Returns only in a child. The parent answers for one that a signal has ended."""
    while child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code >= 0:
            os._exit(code)
        replies.write(json.dumps({"signal": -code, "bytes": 0}).encode() + b"\n")
        replies.flush()


def serve(port: Port) -> None:
    # What the subject prints goes to standard error, where it cannot spoil a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if port.forks:
        fork_after_each_crash(replies)
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        try:
            header, payload = answer(port, request, sys.stdin.buffer.read(request["bytes"]))
        except Unsupported as reason:
            header, payload = {"unsupported": str(reason)}, b""
        except Failed as reason:
            header, payload = {"error": str(reason)[:800]}, b""
        except Exception as error:  # noqa: BLE001 - whatever the subject raises is a finding
            header, payload = {"error": describe_exception(error)}, b""
        replies.write(json.dumps(header | {"bytes": len(payload)}).encode() + b"\n" + payload)
        replies.flush()
