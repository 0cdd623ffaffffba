"""A graph with vars as one export of JAX, whose shapes are polymorphic."""

from functools import lru_cache
from typing import Any

import numpy as np
from jax.errors import InconclusiveDimensionOperation

from assay_port import Graph
from assay_port.dataflow import has_empty_value
from assay_port.jax_source import PREAMBLE, dtype_text, function_lines
from assay_port.source import run_lines, spell
from assay_port.symbolic import binding_of, var_name, with_symbols

SYMBOLIC_SIZES = "symbolic sizes"  # the feature of a graph that was exported
LONGEST_CARRIER = 1 << 24


def is_dynamic(graph: Graph) -> bool:
    """JAX takes every symbolic size to be at least 1."""
    values = binding_of(graph).values()
    if "DYNAMIC" not in graph.switches or not values:
        return False
    return not has_empty_value(graph) and all(0 < value <= LONGEST_CARRIER for value in values)


def carriers(graph: Graph) -> dict[str, Any]:
    """JAX reads the vars from shapes, so each is also the length of a further argument."""
    return {name: np.zeros(value, np.int8) for name, value in binding_of(graph).items()}


def carrier_texts(graph: Graph) -> list[str]:
    return [f"np.zeros({value}, np.int8)" for value in binding_of(graph).values()]


def export_lines(graph: Graph) -> list[str]:
    """They define `exported`, which takes the inputs and then the carriers."""
    ranges = {var_name(x.result): x.var for x in graph.statements if x.var}
    limits = [f"{name} >= {max(low, 1)}" for name, (low, _) in ranges.items()]
    limits += [f"{name} <= {high}" for name, (_, high) in ranges.items()]
    names = ", ".join(ranges)
    graph = with_symbols(graph)
    types = [graph.types[x.result] for x in graph.statements if x.op == "input"]
    specs = [f"{spell(type_.shape)}, {dtype_text(type_.dtype)}" for type_ in types]
    specs += [f"({name},), jnp.int8" for name in ranges]
    return [
        f"[{names}] = jax.export.symbolic_shape({names!r}, constraints={limits})",
        *function_lines(graph),
        f"specs = [{', '.join(f'jax.ShapeDtypeStruct({spec})' for spec in specs)}]",
        f"with_carriers = jax.jit(lambda *all: f(*all[:{len(types)}]), keep_unused=True)",
        "exported = jax.export.export(with_carriers)(*specs)",
    ]


@lru_cache(maxsize=8)
def exported_by(*lines: str) -> Any:
    try:
        return run_lines([*PREAMBLE, *lines], {})["exported"]
    except (InconclusiveDimensionOperation, TypeError, ValueError, NotImplementedError):
        # JAX cannot always prove two sizes equal. Any other fault shows again with numbers.
        return None


def export_of(graph: Graph) -> Any:
    """Bindings with the same lines share one. It is None where the sizes have to be numbers."""
    return exported_by(*export_lines(graph)) if is_dynamic(graph) else None
