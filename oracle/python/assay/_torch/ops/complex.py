"""As much of complex arithmetic as rotary embeddings use: making, moving and multiplying."""

from collections.abc import Mapping
from typing import Any

from torch.fx.node import map_aggregate

from assay._torch.table import MOVES, TRANSLATIONS, Call, Refusal, translates
from assay._torch.terms import Complex, Term, op


@translates("view_as_complex")
def _view_as_complex(call: Call, x: Term) -> Complex:
    return Complex(*(x.narrow(-1, part, part + 1).reshape(call.shape) for part in (0, 1)))


@translates("view_as_real")
def _view_as_real(call: Call, x: Complex) -> Term:
    return op("stack", x.real, x.imag, axis=-1)


@translates("complex")
def _complex(call: Call, real: Term, imag: Term) -> Complex:
    return Complex(real.expand(call.shape), imag.expand(call.shape))


@translates("polar")
def _polar(call: Call, abs: Term, angle: Term) -> Complex:
    return Complex(abs * op("cos", angle), abs * op("sin", angle))


@translates("_conj")
def _conj(call: Call, x: Complex) -> Complex:
    return Complex(x.real, -x.imag)


def translate_complex(name: str, call: Call, arguments: Mapping[str, Any]) -> Any:
    """Translates an op that takes or gives a complex tensor."""
    translation = TRANSLATIONS[name]
    if translation.__module__ == __name__:
        return translation(call, **arguments)
    a, b = arguments.get("x"), arguments.get("other")
    if name == "mul" and isinstance(a, Complex) and isinstance(b, Complex):
        p, q, r, s = (part.to(call.dtype) for part in (a.real, a.imag, b.real, b.imag))
        return Complex(p * r - q * s, p * s + q * r)
    moved = arguments.get("tensors", [a]) if name in MOVES or name == "_to_copy" else [None]
    if call.result.dtype.is_complex and all(isinstance(operand, Complex) for operand in moved):
        return Complex(*(translation(call, **_part(arguments, part)) for part in ("real", "imag")))
    raise Refusal("a complex tensor can only be moved, conjugated, or multiplied by another")


def _part(arguments: Mapping[str, Any], part: str) -> Any:
    return map_aggregate(
        dict(arguments), lambda v: getattr(v, part) if isinstance(v, Complex) else v
    )
