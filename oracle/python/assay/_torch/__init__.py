"""Traces a PyTorch function or module into a graph. docs/tracing.md says what it takes."""

from collections.abc import Callable, Sequence
from typing import Any

from assay._builder import Builder, Traced, Value
from assay._torch import ops as ops
from assay._torch.autograd import vjp
from assay._torch.capture import capture
from assay._torch.translate import translate

__all__ = ["trace", "vjp"]


def trace(
    builder: Builder,
    function: Callable[..., Sequence[Any]],
    tensors: Sequence[Any],
    inputs: Sequence[Value],
) -> Traced:
    """Adds the statements of `function(*tensors)` to `builder`, without computing it."""
    return translate(builder, capture(builder, function, tensors), inputs)
