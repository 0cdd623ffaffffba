"""Expresses a write to a view as a new value of the tensor that the view was taken from."""

import math
from typing import Any

import torch
from torch.fx import Node

from assay._torch import tape
from assay._torch.table import Refusal, op_name
from assay._torch.terms import TORCH_DTYPES, Complex, Term, concat, op, strided_positions

_RUNS = ("slice", "select", "split", "split_with_sizes", "unbind")


def written(base: Term | Complex, view: Node, value: Term | Complex) -> Term:
    """`base`, with `value` in the elements that the node `view` takes from it."""
    if isinstance(base, Complex) or isinstance(value, Complex):
        raise Refusal("the tensor is complex")
    if base.dtype != value.dtype:
        return op("bitcast", value, dtype=base.dtype)
    call: Any = view.args[0] if view.target is tape.select_result else view
    name = op_name(call.target)
    # The same view of a row-major tensor with no data shows where its elements lie.
    whole = torch.empty(base.shape, dtype=TORCH_DTYPES[base.dtype], device="meta")
    arguments = {key: argument for key, argument in call.kwargs.items() if key != "x"}
    part = getattr(torch.ops.aten, name)(whole, **arguments)
    if call is not view:
        part = part[view.args[1]]
    if value.size == 0:
        return base
    if name in _RUNS and arguments.get("step", 1) == 1:
        axis = arguments["dim"] % base.rank
        length = value.size * base.shape[axis] // base.size
        begin = part.storage_offset() // math.prod(base.shape[axis + 1 :])
        run = value.reshape([*base.shape[:axis], length, *base.shape[axis + 1 :]])
        after = base.narrow(axis, begin + length, base.shape[axis])
        return concat([base.narrow(axis, 0, begin), run, after], axis)
    order = sorted(range(value.rank), key=lambda axis: -part.stride(axis))
    if value.size == base.size and part.permute(order).is_contiguous():
        return value.permute(order).reshape(base.shape)
    positions = strided_positions(base.builder, part.shape, part.stride(), part.storage_offset())
    return op("scatter", base.reshape([base.size]), positions, value, axis=0).reshape(base.shape)
