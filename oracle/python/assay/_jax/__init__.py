"""Turns a JAX function into a graph, through its jaxpr."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from assay._builder import Builder, Traced, Value
from assay._jax import (
    control,
    elementwise,
    gradients,
    indexing,
    movement,
    products,
    reductions,
    windows,
)
from assay._jax.gradients import vjp
from assay._jax.translator import Translator

__all__ = ["trace", "vjp"]

RULES = {
    primitive: rule
    for group in (
        control,
        elementwise,
        gradients,
        indexing,
        movement,
        products,
        reductions,
        windows,
    )
    for primitive, rule in group.RULES.items()
}


def trace(
    builder: Builder,
    function: Callable[..., Sequence[Any]],
    tensors: Sequence[Any],
    inputs: Sequence[Value],
) -> Traced:
    jaxpr = jax.make_jaxpr(function)(*tensors)
    return Traced(Translator(builder, RULES).call(jaxpr, inputs))
