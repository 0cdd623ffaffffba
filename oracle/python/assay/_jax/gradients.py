"""A vector-Jacobian product that a graph has as its own `grad`.

`jax.grad` leaves only the steps of the backward pass, and a fused op is then lost. `vjp` records
the forward pass as well, in a primitive of its own.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun, jaxprs_in_params
from jax.interpreters import mlir

from assay._builder import Value
from assay._jax.fused import FusedCall, steps_of
from assay._jax.translator import Rule, Translator

# The primitives whose translation has JAX's derivative, at ties and at zero too. Among those that
# do not are `abs`, `clamp`, the max pools, `cond` and any function with a custom derivative.
SAME_DERIVATIVE = """
    add add_any sub mul div neg max min square integer_pow sqrt rsqrt exp exp2 expm1 log log1p
    sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf erfc logistic floor ceil sign
    select_n convert_element_type stop_gradient copy name jit remat2 scan
    broadcast_in_dim reshape squeeze transpose rev slice split unstack concatenate stack tile pad
    dot_general conv_general_dilated reduce_sum reduce_max reduce_min reduce_window_sum cumsum
    gather dynamic_slice dynamic_update_slice scatter-add
""".split()  # noqa: SIM905


def is_floating(x: Any) -> bool:
    return hasattr(x, "dtype") and jnp.issubdtype(x.dtype, jnp.floating)


def floating_leaves(tree: Any) -> list[Any]:
    return list(filter(is_floating, jax.tree.leaves(tree)))


def with_floats(tree: Any, floats: Iterable[Any], of_other: Callable[[Any], Any]) -> Any:
    """The tree with these in place of its floating arrays, and its other leaves mapped."""
    rest = iter(floats)
    return jax.tree.map(lambda x: next(rest) if is_floating(x) else of_other(x), tree)


def has_same_derivative(jaxpr: Any) -> bool:
    for step in steps_of(jaxpr):
        operands, results = (
            [x.aval.dtype for x in ends if is_floating(x.aval)]
            for ends in (step.invars, step.outvars)
        )
        if isinstance(step, FusedCall) or not (operands and results):
            continue
        # A graph's gradient does not pass through a storage dtype, and JAX's does.
        if step.primitive.name not in SAME_DERIVATIVE or any(
            dtype.itemsize < 2 for dtype in operands + results
        ):
            return False
        if not all(map(has_same_derivative, jaxprs_in_params(step.params))):
            return False
    return True


def run_backward(*operands: Any, forward: Any) -> list[Any]:
    """JAX's own gradients. The operands are constants, inputs, and a cotangent for each result."""
    first, last = len(forward.constvars), len(forward.constvars) + len(forward.invars)
    _, pullback = jax.vjp(
        jaxpr_as_fun(ClosedJaxpr(forward, operands[:first])), *operands[first:last]
    )
    return list(pullback(list(operands[last:])))


vjp_p = Primitive("assay_vjp")
vjp_p.multiple_results = True
vjp_p.def_impl(run_backward)
vjp_p.def_abstract_eval(lambda *avals, forward: [x.aval for x in forward.invars])
mlir.register_lowering(vjp_p, mlir.lower_fun(run_backward))


def vjp(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """A function of `(*inputs, cotangent)` that gives the gradient of each floating input.

    The cotangent has the structure of the function's result. The gradient of a pytree has its
    structure, with None for a leaf that is not a floating array.
    """

    def gradients(*arguments: Any) -> tuple[Any, ...]:
        *inputs, cotangent = arguments

        def floating_results(*floats: Any) -> list[Any]:
            return floating_leaves(function(*with_floats(inputs, floats, lambda other: other)))

        forward = jax.make_jaxpr(floating_results)(*floating_leaves(inputs))
        cotangents = floating_leaves(cotangent)
        given, wanted = (
            [f"{x.dtype}{list(x.shape)}" for x in group]
            for group in (cotangents, forward.out_avals)
        )
        if given != wanted:
            raise ValueError(f"the cotangent is {given}, but the function gives {wanted}")
        operands = [*forward.consts, *floating_leaves(inputs), *cotangents]
        trees = with_floats(inputs, vjp_p.bind(*operands, forward=forward.jaxpr), lambda _: None)
        return tuple(tree for tree in trees if jax.tree.leaves(tree))

    return gradients


def translate_vjp(t: Translator, *operands: Value, forward: Any) -> list[Value]:
    if not (forward.outvars and has_same_derivative(forward)):
        backward = jax.make_jaxpr(lambda *all: run_backward(*all, forward=forward))
        return t.call(backward(*(x.aval for x in t.step.invars)), operands)
    first, last = len(forward.constvars), len(forward.constvars) + len(forward.invars)
    # Each input gets a name of its own, since it may be another's value or the cotangent's source.
    inputs = [t.op("contiguous", x) for x in operands[first:last]]
    t.is_differentiated = True
    results = t.call(forward, [*operands[:first], *inputs])
    t.is_differentiated = False
    pairs = zip(results, operands[last:], strict=True)
    # The gradient of this loss hands each result its cotangent exactly.
    losses = [t.op("sum", t.op("mul", y, cotangent)) for y, cotangent in pairs]
    if len(losses) > 1:
        losses = [t.op("sum", t.op("stack", *(t.cast(loss, "f32") for loss in losses), axis=0))]
    return [t.op("grad", losses[0], x) for x in inputs]


def stop_gradient(t: Translator, x: Value) -> Value:
    return t.op("detach", x) if t.is_differentiated else x


RULES: dict[str, Rule] = {vjp_p.name: translate_vjp, "stop_gradient": stop_gradient}
