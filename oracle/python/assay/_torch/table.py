"""The table of ATen ops, and how a call's arguments reach its translation.

A translation is a function of a Call and of the op's arguments, by their names in its schema.
An argument that it does not name must have its default, so none can be ignored by accident.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from assay._builder import Builder
from assay._torch.terms import DTYPES, Number, Term, const


class Refusal(Exception):
    """A use of an op that a graph cannot express. The catcher adds the op and the user's line."""


@dataclass(frozen=True)
class Type:
    """What PyTorch knows of a tensor without its data, at the time that an op made it."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    on_cpu: bool

    @property
    def name(self) -> str:
        """The graph's dtype, which for a complex tensor is that of its parts."""
        return DTYPES[self.dtype.to_real()]

    @staticmethod
    def of(tensor: torch.Tensor) -> "Type":
        return Type(tensor.dtype, tuple(tensor.shape), tensor.device.type == "cpu")


@dataclass(frozen=True)
class Call:
    """One call of an op, as PyTorch typed it."""

    builder: Builder
    types: Mapping[str, Type]  # Of the arguments that are tensors.
    result: Type  # Of the first result.
    differentiated: bool  # A gradient may pass through it, so ties and kinks matter.

    @property
    def dtype(self) -> str:
        return self.result.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.result.shape

    def full(self, value: Number) -> Term:
        return const(self.builder, self.dtype, value, self.shape)


Translation = Callable[..., Any]
T = TypeVar("T", bound=Translation)

TRANSLATIONS: dict[str, Translation] = {}
MOVES: set[str] = set()

# These say where and how a tensor is stored, and change no value.
_PLACEMENT = {"device", "layout", "pin_memory", "memory_format", "non_blocking"}


def translates(names: str, *, moves: bool = False) -> Callable[[T], T]:
    """Registers a translation for every overload of the named ops, in-place forms included.

    It may return f32 for a half result, which is then rounded once. Of several results, it may
    give a function for one that is costly or may be refused. An op that only `moves` elements
    works on complex tensors too.
    """

    def register(translation: T) -> T:
        for name in names.split():
            TRANSLATIONS[name] = translation
            if moves:
                MOVES.add(name)
        return translation

    return register


def unsupported() -> Term:
    """Stands for a result that an op gives only for its own backward pass."""
    raise Refusal("only its first result is supported")


def op_name(overload: Any) -> str:
    """The name under which an op is in the table. Only ATen's ops lose their namespace."""
    name: str = overload._schema.name.removeprefix("aten::")
    if name.startswith("__i"):
        return "__" + name[3:]
    return name if name.endswith("__") else name.removesuffix("_")


@functools.cache
def _parameters(translation: Translation) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(translation).parameters.items())[1:])


def bind(overload: Any, args: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the op's translation takes. The schema's `self` or `input` is `x`."""
    parameters = _parameters(TRANSLATIONS[op_name(overload)])
    bound = {}
    for position, argument in enumerate(overload._schema.arguments):
        name, default = argument.name, argument.default_value
        value = args[position] if position < len(args) else kwargs.get(name, default)
        key = "x" if name in ("self", "input") else name
        if key in parameters:
            bound[key] = value
        elif argument.is_out or name in _PLACEMENT:
            continue
        elif isinstance(value, torch.Tensor):
            raise Refusal(f"its argument {name} is not supported")
        elif value != default:
            raise Refusal(f"{name}={value!r} is not supported")
    for name, parameter in parameters.items():
        if name not in bound and parameter.default is parameter.empty:
            raise Refusal(f"its overload {overload} is not supported")
    return bound
