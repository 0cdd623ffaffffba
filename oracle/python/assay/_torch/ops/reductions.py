"""Sums, means, extremes, variances, vector norms and scans."""

import math
from collections.abc import Sequence
from typing import Any

from assay._torch.table import Call, Refusal, translates
from assay._torch.terms import Term, op, where

Dims = int | Sequence[int] | None


def axes_of(x: Term, dim: Dims) -> list[int]:
    """The axes that a reduction takes. An empty list means all, as None does."""
    dims = [dim] if isinstance(dim, int) else dim
    return sorted(d % x.rank for d in dims) if dims and x.rank else list(range(x.rank))


def reduce(name: str, x: Term, dim: Dims = None, keepdim: bool = False) -> Term:
    return op(name, x, axes=axes_of(x, dim), keepdims=keepdim) if x.rank else x


def _converted(call: Call, x: Term) -> Term:
    """PyTorch converts to the result's dtype before it reduces. So integers add up as i64."""
    return x.to("bool").to("i64") if call.dtype == "bool" else x.to(call.dtype)


def _register_reduction(names: str, ours: str) -> None:
    @translates(names)
    def reduction(
        call: Call, x: Term, dim: Dims = None, keepdim: bool = False, dtype: Any = None
    ) -> Term:
        return reduce(ours, _converted(call, x), dim, keepdim).to(call.dtype)


for _name in ("sum", "prod", "mean", "logsumexp"):
    _register_reduction(_name, _name)
_register_reduction("amax", "max")
_register_reduction("amin", "min")


def _register_scan(name: str) -> None:
    @translates(name)
    def scan(call: Call, x: Term, dim: int, dtype: Any) -> Term:
        return (op(name, _converted(call, x), axis=dim) if x.rank else x).to(call.dtype)


_register_scan("cumsum")
_register_scan("cumprod")


@translates("nansum")
def _nansum(call: Call, x: Term, dim: Dims, keepdim: bool, dtype: Any) -> Term:
    return reduce("sum", _converted(call, where(x.is_nan(), 0, x)), dim, keepdim).to(call.dtype)


@translates("aminmax")
def _aminmax(call: Call, x: Term, dim: Dims, keepdim: bool) -> tuple[Term, Term]:
    return reduce("min", x.wide(), dim, keepdim), reduce("max", x.wide(), dim, keepdim)


@translates("count_nonzero")
def _count_nonzero(call: Call, x: Term, dim: Dims, keepdim: bool = False) -> Term:
    return reduce("sum", x.to("bool").to("i64"), dim, keepdim)


@translates("any")
def _any(call: Call, x: Term, dim: Dims = None, keepdim: bool = False) -> Term:
    # Here an empty list means no axis.
    hits = x.to("bool") if dim == [] else _count_nonzero(call, x, dim, keepdim) > 0
    return hits.to(call.dtype)


@translates("all")
def _all(call: Call, x: Term, dim: Dims = None, keepdim: bool = False) -> Term:
    return op("eq", _any(call, ~x.to("bool"), dim, keepdim), 0).to(call.dtype)


@translates("trace")
def _trace(call: Call, x: Term) -> Term:
    rows, columns = x.shape
    bounds = [[0, min(rows, columns) * (columns + 1) - columns if x.size else 0]]
    diagonal = op("slice", x.reshape([x.size]), bounds=bounds, steps=[columns + 1])
    return reduce("sum", diagonal.to(call.dtype))


def variance(x: Term, dim: Dims, correction: float | None, keepdim: bool) -> Term:
    deviations = x - reduce("mean", x, dim, keepdim=True)
    squares = deviations * deviations
    if correction == 0:
        return reduce("mean", squares, dim, keepdim)
    count = math.prod(x.shape[axis] for axis in axes_of(x, dim))
    freedom = max(count - (1 if correction is None else correction), 0)
    return reduce("sum", squares, dim, keepdim) / freedom


def _root(call: Call, total: Term, order: float = 2) -> Term:
    """The root in a norm or a deviation. At zero, PyTorch's gradient is 0 and not NaN."""
    if call.differentiated:
        total = where(op("eq", total, 0), 0, total)
    return op("sqrt", total) if order == 2 else op("pow", total, 1 / order)


@translates("var")
def _var(call: Call, x: Term, dim: Dims, correction: float | None, keepdim: bool) -> Term:
    return variance(x.wide(), dim, correction, keepdim)


@translates("std")
def _std(call: Call, x: Term, dim: Dims, correction: float | None, keepdim: bool) -> Term:
    return _root(call, _var(call, x, dim, correction, keepdim))


def _register_with_mean(name: str, spread: Any) -> None:
    @translates(name)
    def both(
        call: Call, x: Term, dim: Dims, correction: float | None, keepdim: bool
    ) -> tuple[Term, Term]:
        return spread(call, x, dim, correction, keepdim), reduce("mean", x, dim, keepdim)


_register_with_mean("var_mean", _var)
_register_with_mean("std_mean", _std)


@translates("linalg_vector_norm")
def _vector_norm(call: Call, x: Term, ord: float, dim: Dims, keepdim: bool, dtype: Any) -> Term:
    x = x.to(call.dtype).wide()
    if x.size == 0:
        return call.full(0)
    if ord == 0:
        return _count_nonzero(call, x, dim, keepdim).to(x.dtype)
    if ord == 2:
        return _root(call, reduce("sum", x * x, dim, keepdim))
    if ord in (1, math.inf, -math.inf):
        name = "sum" if ord == 1 else "max" if ord > 0 else "min"
        return reduce(name, op("abs", x), dim, keepdim)
    if ord < 1 and call.differentiated:
        raise Refusal("the gradient of a norm whose order is below 1 is not supported")
    return _root(call, reduce("sum", op("pow", op("abs", x), ord), dim, keepdim), ord)


@translates("norm")
def _norm(
    call: Call, x: Term, p: float | None, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Term:
    return _vector_norm(call, x, 2 if p is None else p, dim, keepdim, dtype)
