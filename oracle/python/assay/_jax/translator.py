"""Walks a jaxpr, and hands each equation to the rule for its primitive."""

import contextlib
import functools
import inspect
import os
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

import assay
from assay._builder import Builder, Value
from assay._errors import Source
from assay._jax.fused import FusedCall, steps_of
from assay._jax.statements import Statements, Unsupported, dtype_of, number

# A rule takes the Translator, the operands, and by name every parameter that it understands.
Rule = Callable[..., Value | list[Value]]
SingleRule = Callable[..., Value]

# The most times that one equation is written out, counting the loops around it.
MOST_COPIES = 4096

# These parameters change no value.
HINTS = ("sharding", "out_sharding", "indices_are_sorted", "unique_indices")

JAX_FOLDER = os.path.join(jax.__path__[0], "")
LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (JAX_FOLDER, *assay.__path__, *map(sysconfig.get_path, ("stdlib", "purelib")))
)

signature_of = functools.cache(inspect.signature)


def source_of(step: Any) -> Source | None:
    traceback = step.source_info.traceback
    for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
        if not code.co_filename.startswith(LIBRARIES):
            return Source(code.co_filename, traceback.code_addr2line(code, offset))
    return None


class Translator(Statements):
    def __init__(self, builder: Builder, rules: Mapping[str, Rule]) -> None:
        super().__init__(builder)
        self.step: Any = None  # the equation that is being translated
        self.is_differentiated = False  # whether a `grad` will pass through the statements
        self._rules = rules
        self._steps_of = functools.cache(steps_of)
        self._copies = 1
        self._constants: dict[int, tuple[Any, Value]] = {}

    @property
    def results(self) -> list[Any]:
        return [x.aval for x in self.step.outvars]

    @property
    def result(self) -> Any:
        return self.step.outvars[0].aval

    @contextlib.contextmanager
    def unrolling(self, count: int) -> Iterator[None]:
        outer = self._copies
        if outer * count > MOST_COPIES:
            raise Unsupported(
                f"it unrolls to {outer * count} steps, and the limit is {MOST_COPIES}"
            )
        self._copies *= count
        yield
        self._copies = outer

    def call(self, jaxpr: Any, operands: Sequence[Value]) -> list[Value]:
        """Inlines a jaxpr. One that is not closed takes its constants as its first operands."""
        consts = jaxpr.consts if isinstance(jaxpr, ClosedJaxpr) else []
        jaxpr = jaxpr.jaxpr if isinstance(jaxpr, ClosedJaxpr) else jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *operands], strict=True))

        def read(x: Any) -> Value:
            found = x.val if isinstance(x, Literal) else known[x]
            return found if isinstance(found, Value) else self._constant(found, x.aval)

        caller, call_site = self.step, self.builder.source
        # JAX caches the jaxprs of its own functions, with the lines of whoever called them first.
        is_cached = (jaxpr.debug_info.func_filename or "").startswith(JAX_FOLDER)
        for step in self._steps_of(jaxpr):
            self.step = step
            self.builder.source = call_site if is_cached else source_of(step) or call_site
            try:
                results = self._translate(step, [read(x) for x in step.invars])
            except Unsupported as reason:
                raise self.builder.refusal(
                    f"cannot trace JAX's {name_of(step)}: {reason}"
                ) from None
            known.update(zip(step.outvars, results, strict=True))
        self.step, self.builder.source = caller, call_site
        return [read(x) for x in jaxpr.outvars]

    def _constant(self, array: Any, aval: Any) -> Value:
        dtype = dtype_of(aval)
        if not aval.shape:
            return self.const(dtype, number(array, dtype))
        if id(array) not in self._constants:
            # Holding the array keeps its id from being used again.
            value = self.builder.constant("constant", np.asarray(array, aval.dtype))
            self._constants[id(array)] = array, value
        return self._constants[id(array)][1]

    def _translate(self, step: Any, operands: list[Value]) -> list[Value]:
        wanted = [(dtype_of(aval), aval.shape) for aval in self.results]
        made = (
            step.emit(self, *operands)
            if isinstance(step, FusedCall)
            else self._apply(step, operands)
        )
        results = [made] if isinstance(made, Value) else made
        got = [(x.dtype, x.shape) for x in results]
        if got != wanted:
            raise Unsupported(f"its translation gives {got}, but JAX has {wanted}")
        return results

    def _apply(self, equation: Any, operands: list[Value]) -> Value | list[Value]:
        rule = self._rules.get(equation.primitive.name)
        if rule is None:
            raise Unsupported("a graph has no such op")
        params = {
            key: value
            for key, value in equation.params.items()
            if value is not None and key not in HINTS
        }
        understood = signature_of(rule).parameters
        if not any(each.kind == each.VAR_KEYWORD for each in understood.values()):
            for key in params.keys() - understood.keys():
                raise Unsupported(f"a graph cannot say {key}={params[key]}")
        return rule(self, *operands, **params)


def name_of(step: Any) -> str:
    return str(step.name if isinstance(step, FusedCall) else step.primitive.name)
