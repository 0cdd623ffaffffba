"""Tells whether some equations are exactly those of a given jaxpr."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

# JAX makes these anew for each call. They hold a derivative, which the body's identity settles.
THUNKS = ("jvp_jaxpr_fun",)


def match(template: Any, equations: Sequence[Any]) -> dict[Any, Any] | None:
    """What stands for each variable of the template, or None if the equations are others."""
    if len(equations) != len(template.eqns) or template.constvars:
        return None
    atoms: dict[Any, Any] = {}
    for want, got in zip(template.eqns, equations, strict=True):
        if not (
            want.primitive is got.primitive
            and len(want.invars) == len(got.invars)
            and all(bind(atoms, a, b) for a, b in zip(want.invars, got.invars, strict=True))
            and want.params.keys() == got.params.keys()
            and all(
                same(want.params[key], got.params[key]) for key in want.params if key not in THUNKS
            )
        ):
            return None
        atoms.update(zip(want.outvars, got.outvars, strict=True))
    return atoms


def bind(atoms: dict[Any, Any], want: Any, got: Any) -> bool:
    if (want.aval.shape, want.aval.dtype) != (got.aval.shape, got.aval.dtype):
        return False
    if isinstance(want, Literal):
        return isinstance(got, Literal) and np.array_equal(want.val, got.val, equal_nan=True)
    return atoms.setdefault(want, got) is got


def same(want: Any, got: Any) -> bool:
    """Compares two parameters. Jaxprs must also have been traced from the same function."""
    if isinstance(want, ClosedJaxpr):
        return same(want.jaxpr, got.jaxpr)
    if not isinstance(want, Jaxpr):
        return bool(want == got)
    if want.debug_info.func_src_info != got.debug_info.func_src_info:
        return False
    atoms = match(want, got.eqns)
    ends, others = [*want.invars, *want.outvars], [*got.invars, *got.outvars]
    return (
        atoms is not None
        and len(ends) == len(others)
        and all(bind(atoms, a, b) for a, b in zip(ends, others, strict=True))
    )
