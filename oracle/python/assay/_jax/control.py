"""Calls are inlined, loops are unrolled, and a branch is a choice between all its results."""

from typing import Any

from assay._builder import Value
from assay._jax.elementwise import select_n
from assay._jax.statements import Unsupported
from assay._jax.translator import Rule, Translator


def inline(parameter: str) -> Rule:
    """The rule for a call. Its other parameters tell how to compile or differentiate the body."""

    def rule(t: Translator, *operands: Value, **params: Any) -> list[Value]:
        return t.call(params[parameter], operands)

    return rule


def cond(
    t: Translator, index: Value, *operands: Value, branches: Any, branches_platforms: Any = None
) -> list[Value]:
    if branches_platforms is not None:
        if None not in branches_platforms:
            raise Unsupported("it has no default branch, so its result depends on the platform")
        return t.call(branches[branches_platforms.index(None)], operands)
    results = [t.call(branch, operands) for branch in branches]
    return [select_n(t, index, *cases) for cases in zip(*results, strict=True)]


def platform_index(t: Translator, *, platforms: Any) -> Value:
    """Only a `cond` reads this, and that takes its default branch."""
    return t.const("i32", len(platforms) - 1)


def scan(
    t: Translator,
    *operands: Value,
    jaxpr: Any,
    length: int,
    num_consts: int,
    num_carry: int,
    reverse: bool,
    unroll: int,
) -> list[Value]:
    consts, carry = operands[:num_consts], operands[num_consts : num_consts + num_carry]
    sequences = operands[num_consts + num_carry :]
    if length == 0:
        return [*carry, *(t.full(aval, 0) for aval in t.results[num_carry:])]
    rows = []
    with t.unrolling(length):
        for i in reversed(range(length)) if reverse else range(length):
            items = [t.item(sequence, 0, i) for sequence in sequences]
            results = t.call(jaxpr, [*consts, *carry, *items])
            carry = tuple(results[:num_carry])
            rows.append(results[num_carry:])
    columns = zip(*(rows[::-1] if reverse else rows), strict=True)
    return [*carry, *(t.op("stack", *column, axis=0) for column in columns)]


def while_loop(t: Translator, *operands: Value, **params: Any) -> list[Value]:
    raise Unsupported("its length is not static; use scan, or fori_loop with Python bounds")


RULES: dict[str, Rule] = {
    "jit": inline("jaxpr"),
    "remat2": inline("jaxpr"),
    "closed_call": inline("call_jaxpr"),
    "custom_jvp_call": inline("call_jaxpr"),
    "custom_vjp_call": inline("call_jaxpr"),
    "cond": cond,
    "platform_index": platform_index,
    "scan": scan,
    "while": while_loop,
}
