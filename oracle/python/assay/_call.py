"""A call's arguments and results, as flat lists of tensors."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from assay._frameworks import framework_of


def _children(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list | tuple) else None


def _tensors(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if framework_of(value):
        yield path, value
    for key, child in _children(value) or ():
        yield from _tensors(child, f"{path}.{key}")


def _replaced(value: Any, tensors: Iterator[Any]) -> Any:
    if framework_of(value):
        return next(tensors)
    children = _children(value)
    if children is None or not any(True for _ in _tensors(value, "")):
        return value
    items = {key: _replaced(child, tensors) for key, child in children}
    if isinstance(value, Mapping):
        mapping: Any = copy.copy(value)
        mapping.update(items)
        return mapping
    return getattr(value, "_make", type(value))(list(items.values()))


def results_of(result: Any, path: str = "output") -> dict[str, Any]:
    """The tensors in a function's result, by their paths. A mapping's order does not count."""
    if result is None:
        return {}
    if dataclasses.is_dataclass(result) and not isinstance(result, Mapping):
        result = {each.name: getattr(result, each.name) for each in dataclasses.fields(result)}
    children = _children(result)
    if children is None:
        is_number = isinstance(result, int | float | np.generic)
        if not (framework_of(result) or is_number or hasattr(result, "__array__")):
            raise TypeError(f"{path} is a {type(result).__name__}, and not a tensor")
        return {path: result}
    if isinstance(result, Mapping):
        children.sort(key=lambda item: str(item[0]))
    return {
        inner: tensor
        for key, child in children
        for inner, tensor in results_of(child, f"{path}.{key}").items()
    }


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # of a functools.partial
    return str(getattr(function, "__name__", type(function).__name__))


def _parameter_names(function: Any, count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):  # a graph, or a function that is built in
        parameters = inspect.Signature().parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


class Call:
    """The arguments that both the kernel and the reference get. Only their tensors ever vary."""

    def __init__(
        self, reference: Any, args: Sequence[Any], kwargs: Mapping[str, Any], runs_kernel: bool
    ) -> None:
        self.runs_kernel = runs_kernel
        if not callable(reference):  # a graph has no arguments but tensors
            args = [np.asarray(arg) if isinstance(arg, np.generic) else arg for arg in args]
        self._args, self._kwargs = tuple(args), dict(kwargs)
        names = _parameter_names(reference, len(args))
        arguments = [*zip(names, args, strict=True), *kwargs.items()]
        found = [pair for name, value in arguments for pair in _tensors(value, name)]
        self.names = [name for name, _ in found]
        self.tensors = [tensor for _, tensor in found]
        self.spelling = [*names, *(f"{name}={name}" for name in kwargs)]

    def arguments(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = _replaced((self._args, self._kwargs), iter(tensors))
        return args, kwargs

    def run(self, function: Callable[..., Any], tensors: Sequence[Any]) -> dict[str, Any]:
        args, kwargs = self.arguments(tensors)
        return results_of(function(*args, **kwargs))
