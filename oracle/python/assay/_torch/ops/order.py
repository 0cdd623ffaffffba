"""Ops that find places by comparing elements, with PyTorch's rules for ties."""

from collections.abc import Callable

from assay._torch.ops.reductions import reduce
from assay._torch.table import Call, translates
from assay._torch.terms import Term, arange, concat, const, is_float, op, topk, unspecified, where

Results = tuple[Term | Callable[[], Term], Callable[[], Term]]


def _comparable(x: Term) -> Term:
    x = x.reshape(x.shape or [1])
    return x.wide() if x.dtype == "bool" else x


def _register_extreme(name: str) -> None:
    @translates(f"arg{name}")
    def place(call: Call, x: Term, dim: int | None, keepdim: bool) -> Term:
        x = _comparable(x.reshape([x.size]) if dim is None else x)
        return op(f"arg{name}", x, axis=dim or 0).reshape(call.shape)

    @translates(name)
    def extreme(
        call: Call, x: Term, dim: int | None = None, keepdim: bool = False
    ) -> Term | Results:
        x = _comparable(x)
        if dim is None:
            return reduce(name, x)

        def values() -> Term:
            if not call.differentiated:
                return reduce(name, x, dim, keepdim).reshape(call.shape)
            # The gradient goes to the first extreme alone, where a reduction would share it.
            shape = list(x.shape)
            shape[dim] = 1
            first = place(call, x, dim, keepdim).reshape(shape)
            return op("take_along_axis", x, first, axis=dim).reshape(call.shape)

        return values, lambda: place(call, x, dim, keepdim)


_register_extreme("max")
_register_extreme("min")


def _stable_order(x: Term, axis: int, count: int, descending: bool) -> Term:
    """The places of the first `count` elements of a stable sort."""
    if descending:
        return topk(x, count, axis)
    last = x.shape[axis] - 1
    backward = topk(op("flip", x, axes=[axis]), last + 1, axis)
    return (last - op("flip", backward, axes=[axis])).narrow(axis, 0, count)


def _any_order(x: Term, axis: int, count: int, descending: bool) -> Term:
    """The same for an unstable sort, which leaves the places of equal elements unspecified."""
    seen = min(count + 1, x.shape[axis])
    order = _stable_order(x, axis, seen, descending)
    if seen < 2:
        return order.narrow(axis, 0, count)
    values = op("take_along_axis", x, order, axis=axis)
    a, b = values.narrow(axis, 0, seen - 1), values.narrow(axis, 1, seen)
    equal = op("eq", a, b) | (a.is_nan() & b.is_nan())
    edge = const(x.builder, "bool", False, [*x.shape[:axis], 1, *x.shape[axis + 1 :]])
    tied = concat([edge, equal], axis) | concat([equal, edge], axis)
    return where(tied, unspecified(x.builder, "i64"), order).narrow(axis, 0, count)


def _sorted(call: Call, x: Term, dim: int, descending: bool, stable: bool | None) -> Results:
    x = _comparable(x)
    axis = dim % x.rank
    count = (call.shape or (1,))[axis]

    def places() -> Term:
        return (_stable_order if stable else _any_order)(x, axis, count, descending)

    def values() -> Term:
        if call.differentiated and not stable:
            return op("take_along_axis", x, places(), axis=axis)
        return op("sort", x, axis=axis, descending=descending).narrow(axis, 0, count)

    return lambda: values().reshape(call.shape), lambda: places().reshape(call.shape)


@translates("sort")
def _sort(call: Call, x: Term, dim: int, descending: bool, stable: bool | None = None) -> Results:
    return _sorted(call, x, dim, descending, stable)


@translates("topk")
def _topk(call: Call, x: Term, k: int, dim: int, largest: bool) -> Results:
    return _sorted(call, x, dim, largest, stable=False)


def _register_running(name: str, reverse: Callable[[Term], Term]) -> None:
    @translates(name)
    def running(call: Call, x: Term, dim: int) -> Results:
        x = _comparable(x)
        extremes = reverse(op("cummax", reverse(x), axis=dim))

        def places() -> Term:
            # Of equal elements, PyTorch gives the last.
            ramp = arange(call.builder, x.shape[dim]).along(dim, x.rank)
            return op("cummax", where(op("eq", x, extremes) | x.is_nan(), ramp, 0), axis=dim)

        values = op("take_along_axis", x, places(), axis=dim) if call.differentiated else extremes
        return values.reshape(call.shape), lambda: places().reshape(call.shape)


_register_running("cummax", lambda x: x)
_register_running("cummin", lambda x: -x if is_float(x.dtype) else ~x)
