"""What requests and replies hold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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
    var: list[int] | None = None  # of a const that stands for a var: its least and greatest value
    formulas: dict[str, Any] = field(default_factory=dict)  # see assay_port.symbolic

    def stored_type(self, type_: Type) -> Type:
        """The type of `contents`, for an input of this type."""
        return Type(type_.dtype, (self.layout.storage,)) if self.layout else type_


@dataclass(frozen=True)
class OwnModel:
    """How to run a model that is the user's own, and not an export of the graph."""

    inputs: dict[str, int]  # the values to feed, by the model's names
    outputs: list[str]  # to fetch; the model may have others
    folder: str  # of its external data


@dataclass
class Graph:
    statements: list[Statement]
    types: list[Type]  # of each value
    outputs: list[int]
    switches: list[str]
    fuel: int | None
    model: bytes  # for a port that takes ONNX
    own_model: OwnModel | None = None  # only for a port that has `own_models`

    def type_of(self, operand: int | Literal) -> Type:
        return Type(operand.dtype, ()) if isinstance(operand, Literal) else self.types[operand]

    def input(self, value: int) -> Tensor:
        """The contents of an input; with a layout, its storage."""
        (statement,) = (x for x in self.statements if x.result == value)
        return Tensor(statement.stored_type(self.types[value]), statement.contents)


@dataclass(frozen=True)
class Rewrite:
    """Where a rule is written, and what one firing of it did. Any of these may be left out."""

    file: str = ""
    line: int = 0
    before: str = ""
    after: str = ""


@dataclass
class Result:
    outputs: list[Tensor]
    last_rewrite: str = ""
    features: Sequence[int | str] = field(default_factory=list)  # such as the passes that fired


@dataclass
class Fuel:
    """Counts the rewrites of one run. A port that keeps one in `Port.fuel_used` is described by it
    even when the run ends in an exception."""

    limit: int
    firings: int = 0
    last_rewrite: str = ""
    rewrite: Rewrite = Rewrite()

    def take(self, name: str) -> bool:
        """Whether this rewrite may fire."""
        if self.firings >= self.limit:
            return False
        self.firings += 1
        self.last_rewrite = name
        return True


# A compiled graph. It is called with that graph, whose inputs may have other contents each time.
Program = Callable[[Graph], Result]


@dataclass(frozen=True)
class WrongElement:
    output: int  # a position in Graph.outputs
    index: int
    slack: float  # how far from the exact value a right one may be, on the wrong one's side
    right: str | None = None  # the exact value as text, if the failure is a wrong value


class Unsupported(Exception):
    """The graph is valid, but the subject does not claim to run it."""


class Failed(Exception):
    """The subject failed. The first line is the same for every graph that meets the same fault."""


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
        symbols = item.get("var"), item.get("formulas", {})
        statement = Statement(item["op"], operands, arguments, len(types), b"", layout, *symbols)
        size = statement.stored_type(results[0]).bytes if statement.op == "input" else 0
        statements.append(replace(statement, contents=payload[used : used + size]))
        types += results
        used += size
    switches, fuel = request["switches"], request.get("fuel")
    graph = Graph(statements, types, request["outputs"], switches, fuel, payload[used:])
    if own := request.get("own_model"):
        values = [x.result for x in statements if x.op == "input"]
        fed = {name: value for name, value in zip(own["inputs"], values, strict=True) if name}
        graph.own_model = OwnModel(fed, own["outputs"], own["folder"])
    return graph
