"""The port's side of docs/writing-a-port.md. Subclass Port, and hand one to serve()."""

from assay_port.messages import (
    STORAGE_DTYPES,
    Failed,
    Fuel,
    Graph,
    Layout,
    Literal,
    OwnModel,
    Program,
    Result,
    Rewrite,
    Statement,
    Tensor,
    Type,
    Unsupported,
    WrongElement,
    read_literal,
)
from assay_port.port import Port
from assay_port.serving import serve

__all__ = [
    "STORAGE_DTYPES",
    "Failed",
    "Fuel",
    "Graph",
    "Layout",
    "Literal",
    "OwnModel",
    "Port",
    "Program",
    "Result",
    "Rewrite",
    "Statement",
    "Tensor",
    "Type",
    "Unsupported",
    "WrongElement",
    "read_literal",
    "serve",
]
