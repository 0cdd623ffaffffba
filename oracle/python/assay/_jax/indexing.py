"""Gathers, scatters and dynamic slices.

A graph indexes one axis at a time. So the operand's indexed axes are merged into the rows of a
table, and each index vector becomes row numbers.

A window that does not fit is moved until it does (`clip`), or is filled or dropped (`fill`). JAX
documents that `promise_in_bounds` clips a gather and drops an update.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jax import lax

from assay._builder import Operand, Value
from assay._jax.statements import Unsupported, identity, number
from assay._jax.translator import Rule, SingleRule, Translator

Mode = lax.GatherScatterMode


@dataclass
class Addresses:
    """Where the windows lie in an operand."""

    order: list[int]  # The operand's axes: first those that make the rows, and then the others.
    table: Value  # [rows, the other axes...]
    rows: Value  # [windows, the window's size on each axis of the rows...], moved to fit
    fits: Value  # [windows]: whether the window fitted as it was


def addresses(
    t: Translator,
    x: Value,
    indices: Value,
    sizes: Sequence[int],
    indexed: Sequence[int],
    batching: dict[int, int],
) -> Addresses:
    """`indexed` has the axis of each index, and `batching` maps axes of x to those of `indices`."""
    *batch, width = indices.shape
    count = math.prod(batch)
    vectors = t.reshape(t.cast(indices, "i64"), [count, width])
    starts, fits = {}, t.const("bool", True, [count])
    for i, axis in enumerate(indexed):
        start = t.item(vectors, 1, i)
        starts[axis] = t.op("minimum", t.op("maximum", start, 0), x.shape[axis] - sizes[axis])
        unmoved = t.op("eq", starts[axis], start)
        fits = t.op("and", fits, unmoved) if i else unmoved
    for axis, batch_axis in batching.items():
        starts[axis] = t.reshape(t.expand(t.ramp("i64", batch, batch_axis), batch), [count])

    every = range(len(x.shape))
    picked = [axis for axis in every if axis in starts or sizes[axis] != x.shape[axis]]
    others = [axis for axis in every if axis not in picked]
    shape = [count, *(sizes[axis] for axis in picked)]
    rows = t.const("i64", 0, shape)
    for i, axis in enumerate(picked):
        place = t.reshape(starts[axis], [count, *[1] * len(picked)]) if axis in starts else None
        if place is None or sizes[axis] != 1:
            offsets = t.ramp("i64", shape, i + 1)
            place = offsets if place is None else t.op("add", place, offsets)
        rows = t.op("add", t.op("mul", rows, x.shape[axis]), place) if i else t.expand(place, shape)
    table_shape = [math.prod(x.shape[axis] for axis in picked), *(x.shape[axis] for axis in others)]
    table = t.reshape(t.permute(x, picked + others), table_shape)
    return Addresses(picked + others, table, rows, fits)


def window_layout(
    rank: int, window_dims: Sequence[int], absent: Sequence[int], order: Sequence[int]
) -> list[int]:
    """The axes of a gather's result or a scatter's updates, in the order of the table's axes."""
    present = sorted(axis for axis in order if axis not in absent)
    batch = [axis for axis in range(rank) if axis not in window_dims]
    return batch + [window_dims[present.index(axis)] for axis in order if axis in present]


def where_fits(t: Translator, found: Addresses, inside: Value, outside: Operand) -> Value:
    fits = t.reshape(found.fits, [*found.fits.shape, *[1] * (len(inside.shape) - 1)])
    return t.op("where", fits, inside, outside)


def gather(
    t: Translator,
    x: Value,
    indices: Value,
    *,
    dimension_numbers: Any,
    slice_sizes: Sequence[int],
    mode: Any,
    fill_value: Any = None,
) -> Value:
    if mode == Mode.ONE_HOT:
        raise Unsupported("mode='one_hot' has no rule for an index out of range")
    dims = dimension_numbers
    batching = dict(zip(dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True))
    found = addresses(t, x, indices, slice_sizes, dims.start_index_map, batching)
    y = t.op("gather", found.table, found.rows, axis=0)
    if mode == Mode.FILL_OR_DROP:
        y = where_fits(t, found, y, number(fill_value, y.dtype))
    elif mode == Mode.PROMISE_IN_BOUNDS and t.is_differentiated:
        # JAX's gradient is a scatter in the same mode, which drops what the gather clipped.
        y = where_fits(t, found, y, t.op("detach", y))
    shape = t.result.shape
    absent = [*dims.collapsed_slice_dims, *batching]
    layout = window_layout(len(shape), dims.offset_dims, absent, found.order)
    return t.unpermute(t.reshape(y, [shape[axis] for axis in layout]), layout)


def combine(t: Translator, op: str, table: Value, rows: Value, updates: Value) -> Value:
    if op == "sub":
        return combine(t, "add", table, rows, t.op("neg", updates))
    if op in ("set", "add"):
        return t.op("scatter" if op == "set" else "scatter_add", table, rows, updates, axis=0)
    # A graph has no other scatter, so each row reduces the updates that name it.
    shape = [*rows.shape, *table.shape]
    hits = t.op(
        "eq", t.reshape(rows, [*rows.shape, *[1] * len(table.shape)]), t.ramp("i64", shape, 1)
    )
    spread = t.reshape(updates, [*rows.shape, 1, *table.shape[1:]])
    terms = t.op("where", hits, spread, identity(op, table.dtype))
    return t.op(op, t.op("concat", t.reshape(table, [1, *table.shape]), terms, axis=0), axes=[0])


def scatter(op: str) -> SingleRule:
    def rule(
        t: Translator,
        x: Value,
        indices: Value,
        updates: Value,
        *,
        dimension_numbers: Any,
        mode: Any,
        update_jaxpr: Any = None,
        update_consts: Any = (),
    ) -> Value:
        if op == "set" and update_jaxpr is not None:
            raise Unsupported("it applies a function at each index")
        dims = dimension_numbers
        batching = dict(
            zip(dims.operand_batching_dims, dims.scatter_indices_batching_dims, strict=True)
        )
        absent = [*dims.inserted_window_dims, *batching]
        window = iter(updates.shape[axis] for axis in dims.update_window_dims)
        sizes = [1 if axis in absent else next(window) for axis in range(len(x.shape))]
        found = addresses(t, x, indices, sizes, dims.scatter_dims_to_operand_dims, batching)
        table, rows = found.table, found.rows
        row_count, *others = table.shape
        if mode != Mode.CLIP:
            # An update that is dropped lands in a spare row.
            table = t.pad(table, [(0, 1, 0), *[(0, 0, 0)] * len(others)], 0)
            rows = where_fits(t, found, rows, row_count)
        layout = window_layout(len(updates.shape), dims.update_window_dims, absent, found.order)
        count = math.prod(rows.shape)
        updates = t.reshape(t.permute(updates, layout), [count, *others])
        table = t.narrow(combine(t, op, table, t.reshape(rows, [count]), updates), 0, 0, row_count)
        y = t.reshape(table, [x.shape[axis] for axis in found.order])
        return t.unpermute(y, found.order)

    return rule


def index_vector(t: Translator, starts: Sequence[Value]) -> Value:
    return t.op("stack", *starts, axis=0) if starts else t.const("i32", 0, [0])


def dynamic_slice(t: Translator, x: Value, *starts: Value, slice_sizes: Sequence[int]) -> Value:
    return t.op("dynamic_slice", x, index_vector(t, starts), shape=slice_sizes)


def dynamic_update_slice(t: Translator, x: Value, update: Value, *starts: Value) -> Value:
    every = tuple(range(len(x.shape)))
    # An axis that the update fills can only start at 0.
    moving = tuple(axis for axis in every if update.shape[axis] != x.shape[axis])
    indices = index_vector(t, [starts[axis] for axis in moving])
    dims = lax.ScatterDimensionNumbers(every, (), moving)
    return scatter("set")(t, x, indices, update, dimension_numbers=dims, mode=Mode.CLIP)


RULES: dict[str, Rule] = {
    "gather": gather,
    "scatter": scatter("set"),
    "scatter-mul": scatter("prod"),
    **{f"scatter-{op}": scatter(op) for op in ("add", "sub", "max", "min")},
    "dynamic_slice": dynamic_slice,
    "dynamic_update_slice": dynamic_update_slice,
}
