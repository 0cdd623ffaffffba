"""Puts each ATen op on the tape, or refuses it at the user's line."""

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
)
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only

from assay._builder import Builder
from assay._errors import Source, TraceError
from assay._torch.table import TRANSLATIONS, Refusal, bind, op_name
from assay._torch.tape import Tape, check_supported, select_result, storage_of

aten = torch.ops.aten

# A line in these packages is never the user's own.
_LIBRARIES = ("torch", "triton", "assay", "contextlib")

READS_DATA = "it reads a tensor's values into Python, so the graph would depend on the data"
_SHAPE_FROM_DATA = "the shape of its result depends on the data"
_FAKE_ERRORS: dict[type, str] = {
    DataDependentOutputException: READS_DATA,
    DynamicOutputShapeException: _SHAPE_FROM_DATA,
}


def _user_line() -> Source | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return Source(frame.f_code.co_filename, frame.f_lineno) if frame else None


def _why_missing(overload: Any) -> str:
    for tag, reason in (
        (torch.Tag.nondeterministic_seeded, "it draws random numbers, as dropout does in training"),
        (torch.Tag.data_dependent_output, READS_DATA),
        (torch.Tag.dynamic_output_shape, _SHAPE_FROM_DATA),
    ):
        if tag in overload.tags:
            return reason
    if overload.namespace != "aten":
        return "it is a custom op, so what it computes is not known"
    return "Assay has no translation for it"


class Recorder:
    def __init__(self, builder: Builder, tape: Tape) -> None:
        self._builder = builder
        self.tape = tape
        self.refusal: TraceError | None = None
        # Inside torch.func, ops arrive unwrapped, with neither requires_grad nor the grad mode.
        # So this is noted on the way in: the grad mode there, or None outside torch.func.
        self.func_grad_mode: bool | None = None

    @contextlib.contextmanager
    def at(self, name: str) -> Iterator[None]:
        """Gives the user's line to new nodes, and to a refusal of the op `name`."""
        source = self.tape.source = _user_line()
        try:
            yield
        except (Refusal, DynamicOutputShapeException, DataDependentOutputException) as error:
            reason = _FAKE_ERRORS.get(type(error), error)
            self._builder.source = source
            self.refusal = self.refusal or self._builder.refusal(f"cannot trace {name}: {reason}")
            raise self.refusal from None

    @property
    def grad_mode(self) -> bool:
        return torch.is_grad_enabled() if self.func_grad_mode is None else self.func_grad_mode

    def _tracked(self, tensor: torch.Tensor) -> bool:
        return tensor.requires_grad or self.func_grad_mode is not None

    def _read(self, tensor: torch.Tensor) -> Node:
        return self.tape.read(tensor, followed=self.grad_mode and self._tracked(tensor))

    def _add(self, overload: Any, operands: dict[str, Any], result: Any) -> list[Node]:
        """Adds a call, and returns a node for each of its results."""
        results = tree_leaves(result)
        for tensor in results:
            check_supported(tensor)
        node = self.tape.add(overload, (), operands, val=result)
        if isinstance(result, torch.Tensor):
            return [node]
        return [
            self.tape.add(select_result, (node, index), val=tensor)
            for index, tensor in enumerate(results)
        ]

    def record(self, overload: Any, args: Any, kwargs: Any) -> Any:
        # A scalar that was made from Python's numbers alone, such as a step count, has a value.
        is_item = overload is aten._local_scalar_dense.default
        if is_item and getattr(args[0], "constant", None) is not None:
            return overload(*args)
        if op_name(overload) not in TRANSLATIONS:
            raise Refusal(_why_missing(overload))
        if overload is aten.lift_fresh.default:
            fake = overload(*args)
            check_supported(fake)
            self.tape.define_constant(fake, args[0])
            return fake
        args, kwargs = tree_map_only(torch.Tensor, self.tape.fake, (args, kwargs))
        arguments = bind(overload, args, kwargs)
        if torch.Tag.inplace_view in overload.tags:
            view = getattr(aten, op_name(overload))(*args, **kwargs)
            self._record_views(overload, arguments, view, [args[0]])
            return overload(*args, **kwargs)
        if overload._schema.is_mutable:
            return self._record_write(overload, args, kwargs, arguments)
        result = overload(*args, **kwargs)
        results = tree_leaves(result)
        base = arguments.get("x")
        if (
            isinstance(base, torch.Tensor)
            and results
            and storage_of(base) == storage_of(results[0])
        ):
            self._record_views(overload, arguments, result, results)
        else:
            self.record_call(overload, arguments, result)
        return result

    def record_call(self, overload: Any, arguments: dict[str, Any], result: Any) -> None:
        operands = tree_map_only(torch.Tensor, self._read, arguments)
        nodes = self._add(overload, operands, result)
        for tensor, node in zip(tree_leaves(result), nodes, strict=True):
            self.tape.define(tensor, node)
        # Batch norm updates its running statistics, though its schema does not say so.
        if arguments.get("training") and arguments.get("running_mean") is not None:
            for index, name in ((-2, "running_mean"), (-1, "running_var")):
                tensor = arguments[name]
                update = self.tape.add(select_result, (nodes[0].args[0], index), val=tensor)
                self.tape.write(tensor, update, hidden=True)

    def _record_views(
        self, overload: Any, arguments: dict[str, Any], result: Any, views: list[torch.Tensor]
    ) -> None:
        base = arguments["x"]
        detach = op_name(overload) == "detach"
        followed = self.grad_mode and not detach
        operands = arguments | {"x": self.tape.read(base, followed=followed)}
        detached = detach or (not followed and self._tracked(base))
        for view, node in zip(views, self._add(overload, operands, result), strict=True):
            self.tape.define_view(view, node, base, detached=detached)

    def _record_write(self, overload: Any, args: Any, kwargs: Any, arguments: Any) -> Any:
        """Records an in-place op, or one with out=, as its plain form and a copy."""
        outs = [argument.name for argument in overload._schema.arguments if argument.is_out]
        plain = {name: value for name, value in kwargs.items() if name not in outs}
        targets = [kwargs[name] for name in outs] or [args[0]]
        value = getattr(aten, op_name(overload))(*args, **plain)
        nodes = self._add(overload, tree_map_only(torch.Tensor, self._read, arguments), value)
        for target, tensor, node in zip(targets, tree_leaves(value), nodes, strict=True):
            if (target.shape, target.dtype) != (tensor.shape, tensor.dtype):
                if outs:
                    raise Refusal("out= has another shape or dtype than the result")
                node = self.tape.add(aten._to_copy.default, (), {"x": node}, val=target)
            self.tape.write(target, node, hidden=not self.grad_mode and self._tracked(target))
        return overload(*args, **kwargs)
