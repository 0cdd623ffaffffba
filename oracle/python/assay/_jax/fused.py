"""Finds the calls of JAX's own functions that a graph has as one op.

Most of them leave only their steps in a jaxpr, but each step records the code that made it. That
only suggests a call. The function is then traced again, with the arguments that it seems to have
had, and the steps must be exactly those. So a form that is not listed here, or one that `grad` has
taken apart, is left to be translated step by step.
"""

import functools
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Var, jaxprs_in_params

from assay._builder import Value
from assay._jax.matching import match
from assay._jax.statements import Statements

# No listed function has more steps than this.
MOST_STEPS = 64


@dataclass
class Guess:
    """How a function may have been called, and what that call is in a graph."""

    operands: list[Any]  # By position, with None for one that is left out.
    options: dict[str, Any]
    emit: Callable[..., Value]  # It takes the Statements, and the operands that are there.


@dataclass
class FusedCall:
    """Stands for the equations of one call, and has the fields that they have."""

    name: str
    invars: list[Any]
    outvars: list[Any]
    source_info: Any
    length: int
    emit: Callable[..., Value]


def unary(op: str, options: dict[str, Any], x: Any, **arguments: Any) -> Guess:
    return Guess([x], options, lambda s, x: s.op(op, x, **arguments))


def activation(op: str) -> Callable[[Sequence[Any]], Iterator[Guess]]:
    return lambda steps: iter([unary(op, {}, steps[0].invars[0])])


def gelu(steps: Sequence[Any]) -> Iterator[Guess]:
    for approximate in (True, False):
        options = {"approximate": approximate}
        yield unary("gelu", options, steps[0].invars[-1], **options)


def along_an_axis(op: str) -> Callable[[Sequence[Any]], Iterator[Guess]]:
    def guesses(steps: Sequence[Any]) -> Iterator[Guess]:
        x = steps[0].invars[0]
        for axis in reversed(range(x.aval.ndim)):
            yield unary(op, {"axis": axis}, x, axis=axis)

    return guesses


def reduction(op: str) -> Callable[[Sequence[Any]], Iterator[Guess]]:
    def guesses(steps: Sequence[Any]) -> Iterator[Guess]:
        # A mean of halves starts with a cast.
        for axes in (step.params["axes"] for step in steps[:2] if "axes" in step.params):
            for keepdims in (True, False):
                options = {"axis": tuple(axes), "keepdims": keepdims}
                yield unary(op, options, steps[0].invars[0], axes=axes, keepdims=keepdims)

    return guesses


def emit_attention(
    s: Statements,
    query: Value,
    key: Value,
    value: Value,
    *masks: Value,
    is_causal: bool,
    scale: float,
) -> Value:
    def heads_first(x: Value) -> Value:
        return s.permute(s.reshape(x, [*[1] * (4 - len(x.shape)), *x.shape]), [0, 2, 1, 3])

    masks = tuple(x if x.dtype in ("bool", query.dtype) else s.cast(x, "f32") for x in masks)
    if len(masks) == 2:
        bias, keep = masks
        masks = (s.op("where", keep, bias, -math.inf),)
    operands = [*map(heads_first, (query, key, value)), *masks]
    y = s.op("attention", *operands, causal=is_causal, scale=scale)
    return s.reshape(s.permute(y, [0, 2, 1, 3]), query.shape)


def attention(steps: Sequence[Any]) -> Iterator[Guess]:
    """Each operand is read once, before the second product ends. A literal scales the first."""
    products = [i for i, step in enumerate(steps) if step.primitive.name == "dot_general"]
    if len(products) < 2:
        return
    steps = steps[: products[1] + 1]
    made = {var for step in steps for var in step.outvars}
    read = [x for step in steps for x in step.invars if isinstance(x, Var) and x not in made]
    masks = [x for x in read if x.aval.dtype == bool]
    floats = [x for x in read if x.aval.dtype != bool]
    scales = [step.invars[1] for step in steps if step.primitive.name == "mul"]
    # JAX takes the softmax of f64 scores in f32, which is not the op on f64.
    if not scales or isinstance(scales[0], Var) or any(x.aval.dtype == np.float64 for x in floats):
        return
    # Operands of lower rank are read first.
    orders = [
        "query key value",
        "query bias key value",
        "bias query key value",
        "query key value bias",
    ]
    for names in (order.split() for order in orders if len(order.split()) == len(floats)):
        named = dict(zip(names, floats, strict=True))
        operands = [*map(named.get, ("query", "key", "value", "bias")), *masks[:1]]
        for is_causal in (False, True):
            options: dict[str, Any] = {"is_causal": is_causal, "scale": float(scales[0].val)}
            yield Guess(operands, options, functools.partial(emit_attention, **options))


GUESSES = {
    jax.nn.relu: activation("relu"),
    jax.nn.silu: activation("silu"),
    jax.nn.softplus: activation("softplus"),
    jax.nn.gelu: gelu,
    jax.nn.softmax: along_an_axis("softmax"),
    jax.nn.log_softmax: along_an_axis("log_softmax"),
    jax.nn.logsumexp: reduction("logsumexp"),
    jnp.mean: reduction("mean"),
    jax.nn.dot_product_attention: attention,
}
# On f16 and bf16 the others round every step, which a fused op may not. Their steps are kept.
WHOLE_ON_HALVES = (jax.nn.relu, jnp.mean, jax.nn.dot_product_attention)
BY_DEFINITION = {
    (code.co_filename, code.co_firstlineno): function
    for function in GUESSES
    for code in [inspect.unwrap(function).__code__]
}


def callers(equation: Any) -> list[Any]:
    """The listed functions that the equation is a step or a call of, outermost first."""
    traceback = equation.source_info.traceback
    codes = reversed(traceback.raw_frames()[0]) if traceback else ()
    places = [(code.co_filename, code.co_firstlineno) for code in codes]
    for body in jaxprs_in_params(equation.params):
        places.append((body.debug_info.func_filename, body.debug_info.func_lineno))
    return [BY_DEFINITION[place] for place in places if place in BY_DEFINITION]


@functools.lru_cache(maxsize=256)
def template(function: Any, avals: tuple[Any, ...], **options: Any) -> Any:
    return jax.make_jaxpr(functools.partial(function, **options))(*avals).jaxpr


def reads(steps: Sequence[Any]) -> Counter[Any]:
    return Counter(x for step in steps for x in step.invars if isinstance(x, Var))


def confirm(
    function: Any, guess: Guess, steps: Sequence[Any], all_reads: Counter[Any]
) -> FusedCall | None:
    """The call that the steps start with, if the guess is right."""
    dtype = guess.operands[0].aval.dtype
    least_size = 2 if function in WHOLE_ON_HALVES else 4
    if not jnp.issubdtype(dtype, jnp.floating) or dtype.itemsize < least_size:
        return None
    avals = tuple(None if x is None else x.aval for x in guess.operands)
    try:
        jaxpr = template(function, avals, **guess.options)
    except (TypeError, ValueError):  # The function does not take such operands.
        return None
    steps = steps[: len(jaxpr.eqns)]
    atoms = match(jaxpr, steps)
    if atoms is None or not all(x in atoms for x in (*jaxpr.invars, *jaxpr.outvars)):
        return None
    operands, results = ([atoms[x] for x in ends] for ends in (jaxpr.invars, jaxpr.outvars))
    own_reads = reads(steps)
    inner = (x for step in steps for x in step.outvars if x not in results)
    if any(all_reads[x] > own_reads[x] for x in inner):
        return None
    return FusedCall(
        function.__name__, operands, results, steps[0].source_info, len(steps), guess.emit
    )


def steps_of(jaxpr: Any) -> list[Any]:
    """The equations that the results need, with a FusedCall in place of the steps of each."""
    equations = jaxpr.eqns
    needed = {x for x in jaxpr.outvars if isinstance(x, Var)}
    all_reads = reads(equations) + Counter(needed)
    steps: list[Any] = []
    i, under_way = 0, []
    while i < len(equations):
        functions, ahead = callers(equations[i]), equations[i : i + MOST_STEPS]
        calls = (
            confirm(function, guess, ahead, all_reads)
            for function in functions
            if function not in under_way and equations[i].invars
            for guess in GUESSES[function](ahead)
        )
        call = next(filter(None, calls), None)
        steps.append(call or equations[i])
        i += call.length if call else 1
        under_way = [] if call else functions
    kept = []
    for step in reversed(steps):
        if needed.intersection(step.outvars):
            needed.update(reads([step]))
            kept.append(step)
    return kept[::-1]
