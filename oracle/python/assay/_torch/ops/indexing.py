"""Reads and writes at indices that are tensors."""

import math
from collections.abc import Sequence

from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import Number, Operand, Term, arange, as_term, literal, op, scaled, where


@translates("embedding")
def _embedding(call: Call, weight: Term, indices: Term, padding_idx: int) -> Term:
    rows = op("gather", weight, indices, axis=0)
    if padding_idx < 0 or not call.differentiated:
        return rows
    padding = op("eq", indices, padding_idx).reshape([*indices.shape, 1])
    return where(padding, op("detach", rows), rows)


def _vector(x: Term) -> Term:
    """PyTorch lets a scalar be indexed as a vector of one element."""
    return x.reshape(x.shape or [1])


@translates("index_select", moves=True)
def _index_select(call: Call, x: Term, dim: int, index: Term) -> Term:
    return op("gather", _vector(x), _vector(index), axis=dim).reshape(call.shape)


@translates("take")
def _take(call: Call, x: Term, index: Term) -> Term:
    return op("gather", x.reshape([x.size]), index, axis=0)


def _corner(x: Term, shape: Sequence[int], keep: int | None = None) -> Term:
    """The first elements of `x` that fill `shape`, with all of the axis `keep`."""
    for axis, size in enumerate(shape):
        if axis != keep:
            x = x.narrow(axis, 0, size)
    return x


@translates("gather")
def _gather(call: Call, x: Term, dim: int, index: Term) -> Term:
    if index.size == 0:
        return call.full(0)
    x, index = _vector(x), _vector(index)
    picked = op("take_along_axis", _corner(x, index.shape, dim % x.rank), index, axis=dim)
    return picked.reshape(call.shape)


def _write(x: Term, index: Term, values: Term, axis: int, *, add: bool) -> Term:
    if add and x.dtype == "bool":
        return op("scatter_add", x.to("i64"), index, values.to("i64"), axis=axis).to("bool")
    return op("scatter_add" if add else "scatter", x, index, values, axis=axis)


def _scatter_elements(x: Term, dim: int, index: Term, src: Operand, *, add: bool) -> Term:
    if index.size == 0:
        return x
    shape, index = x.shape or (1,), _vector(index).to("i64")
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    positions = scaled(index, strides[dim])
    for axis, size in enumerate(index.shape):
        if axis != dim % len(shape):
            ramp = scaled(arange(x.builder, size), strides[axis])
            positions = positions + ramp.along(axis, len(shape))
    values = as_term(x.builder, src, x.dtype)
    if values.rank:
        values = _corner(values, index.shape)
    return _write(x.reshape([x.size]), positions, values, 0, add=add).reshape(x.shape)


@translates("scatter")
def _scatter(
    call: Call, x: Term, dim: int, index: Term, src: Term | None = None, value: Number = 0
) -> Term:
    return _scatter_elements(x, dim, index, value if src is None else src, add=False)


@translates("scatter_add")
def _scatter_add(call: Call, x: Term, dim: int, index: Term, src: Term) -> Term:
    return _scatter_elements(x, dim, index, src, add=True)


@translates("index_add")
def _index_add(call: Call, x: Term, dim: int, index: Term, source: Term, alpha: Number) -> Term:
    source = scaled(source.wide(), literal(alpha, x.dtype)).to(x.dtype) if alpha != 1 else source
    return _write(_vector(x), _vector(index), source, dim, add=True).reshape(x.shape)


@translates("index_copy")
def _index_copy(call: Call, x: Term, dim: int, index: Term, source: Term) -> Term:
    return _write(_vector(x), _vector(index), source, dim, add=False).reshape(x.shape)


@translates("index_fill")
def _index_fill(call: Call, x: Term, dim: int, index: Term, value: Operand) -> Term:
    return _index_copy(call, x, dim, index, as_term(call.builder, value, x.dtype))


@translates("bucketize")
def _bucketize(call: Call, x: Operand, boundaries: Term, out_int32: bool, right: bool) -> Term:
    """Counts the boundaries that lie below each element, which are sorted. NaN is past them all."""
    if not isinstance(x, Term) or x.dtype != boundaries.dtype:
        raise Refusal("the elements must be a tensor with the dtype of the boundaries")
    below = ~op("lt" if right else "le", x.reshape([*x.shape, 1]), boundaries)
    return op("sum", below.to(call.dtype), axes=[-1])


class _Indexed:
    """Advanced indexing as one index into one axis, which the indexed axes are merged into.

    That axis stays in place if they are neighbours. Otherwise it comes first, as in NumPy.
    """

    def __init__(self, x: Term, indices: Sequence[Term | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.dtype in ("bool", "u8") for index in given.values()):
            raise Refusal("how many elements a mask selects depends on the data")
        others = [axis for axis in range(x.rank) if axis not in given]
        self.axis = min(given) if max(given) - min(given) < len(given) else 0
        self._order = [*others[: self.axis], *given, *others[self.axis :]]
        self._shape = [x.shape[axis] for axis in self._order]
        sizes = [x.shape[axis] for axis in given]
        after = self._shape[self.axis + len(given) :]
        self.merged = x.permute(self._order).reshape(
            [*self._shape[: self.axis], math.prod(sizes), *after]
        )
        self.index = next(iter(given.values()))
        for size, index in list(zip(sizes, given.values(), strict=True))[1:]:
            # The first index may stay negative, since the merged one counts from the end too.
            index = index.to("i64")
            self.index = self.index.to("i64") * size + where(index < 0, index + size, index)

    def restore(self, merged: Term) -> Term:
        inverse = [self._order.index(axis) for axis in range(len(self._order))]
        return merged.reshape(self._shape).permute(inverse)


@translates("index _unsafe_index", moves=True)
def _index(call: Call, x: Term, indices: Sequence[Term | None]) -> Term:
    indexed = _Indexed(x, indices)
    return op("gather", indexed.merged, indexed.index, axis=indexed.axis)


@translates("index_put")
def _index_put(
    call: Call, x: Term, indices: Sequence[Term | None], values: Term, accumulate: bool
) -> Term:
    values = values.to(x.dtype)
    *before, last = indices
    if last is not None and last.dtype == "bool" and not any(before):
        trailing = x.rank - len(before) - last.rank
        if math.prod(values.shape[: max(values.rank - trailing, 0)]) == 1:
            values = values.reshape(values.shape[max(values.rank - trailing, 0) :])
            new = x.wide() + values.wide() if accumulate else values
            return where(last.reshape(last.shape + (1,) * trailing), new.to(x.dtype), x)
    indexed = _Indexed(x, indices)
    return indexed.restore(
        _write(indexed.merged, indexed.index, values, indexed.axis, add=accumulate)
    )
