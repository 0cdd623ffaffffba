"""PyTorch's ways to say each op. The first of each is the plainest."""

import math

from assay_port import Literal, Unsupported
from assay_port.source import LONG_NAMES, Site, spell
from pytorch.layers import LAYERS, flat_widths

OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "floormod": "%", "shl": "<<",
    "shr": ">>", "and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "eq": "==", "ne": "!=", "pow": "**",
}  # fmt: skip
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
SAME_NAME = """sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc sigmoid trunc floor ceil round neg abs relu sign add sub mul div pow
    atan2 copysign fmod"""
METHODS = {op: op for op in (*SAME_NAME.split(), *COMPARISONS)} | {
    "recip": "reciprocal", "cmod": "fmod", "floordiv": "floor_divide", "floormod": "remainder",
    "shl": "bitwise_left_shift", "shr": "bitwise_right_shift", "and": "bitwise_and",
    "or": "bitwise_or", "xor": "bitwise_xor", "not": "bitwise_not",
}  # fmt: skip
TAKES_NUMBERS = {*OPERATORS, "cdiv", "cmod", "fmod", "copysign"}
PREFIX = "t"
ON_DEVICE = "dtype={T}, device=device"


def dtype_text(dtype: str) -> str:
    return f"torch.{LONG_NAMES[dtype]}"


def takes_number(site: Site, place: int, x: Literal) -> bool:
    """Whether this operand may be a Python number, and not a tensor."""
    op, operands = site.statement.op, site.statement.operands
    if op == "pow" and not site.result.is_float and x.value < 0:
        return False  # PyTorch raises, where we leave the result open
    return place == 1 and op in TAKES_NUMBERS and not isinstance(operands[0], Literal)


def elementwise(site: Site) -> list[str]:
    op = site.statement.op
    name, other = METHODS[op], "{1}" if len(site.types) > 1 else ""
    forms = [f"{{0}} {OPERATORS[op]} {{1}}"] if op in OPERATORS else []
    forms.append(f"torch.{name}({{all}})")
    if site.types[0] == site.result:
        forms.append(f"{{0}}.clone().{name}_({other})")
    if op == "floordiv":
        forms.append("torch.div({0}, {1}, rounding_mode='floor')")
    if op in ("and", "or", "xor", "not") and site.result.dtype == "bool" and not has_literal(site):
        forms.append(f"torch.logical_{op}({{all}})")
    return forms


def has_literal(site: Site) -> bool:
    return any(isinstance(x, Literal) for x in site.statement.operands)


def where(site: Site) -> list[str]:
    forms = ["torch.where({all})", "{1}.where({0}, {2})"]
    if isinstance(site.statement.operands[1], Literal) and site.result.dtype[:2] != "f8":
        forms.append("{2}.expand({shape}).masked_fill({0}, {1})")
    return forms


def cast(site: Site) -> list[str]:
    if site["saturate"]:
        raise Unsupported("PyTorch has no cast that saturates")
    return ["{0}.to({T})", f"torch.empty({{shape}}, {ON_DEVICE}).copy_({{0}})"]


def arange(site: Site) -> list[str]:
    """PyTorch's own ramp is defined only as far as its dtype counts."""
    exact = {"i8": 127, "u8": 255, "i16": 32767, "f16": 2048, "bf16": 256}
    exact |= dict.fromkeys(("i32", "i64", "f32", "f64"), 1 << 24)
    if site["n"] <= exact.get(site.result.dtype, -1):
        return [f"torch.arange({{n}}, {ON_DEVICE})"]
    return ["torch.arange({n}, device=device).to({T})"]


def at(axis: int, index: str) -> str:
    return f"[{':, ' * axis}{index}]"


def pad(site: Site) -> list[str]:
    if not site.result.shape:
        return ["{0}"]
    inside = ", ".join(
        f"{before}:{size - after}"
        for (before, after), size in zip(site["widths"], site.result.shape, strict=True)
    )
    whole = f"{PREFIX}{site.statement.result}"
    forms = [f"torch.full({{shape}}, {{value}}, {ON_DEVICE}); {whole}[{inside}] = {{0}}"]
    # F.pad takes its value as a double.
    if site.result.is_float or abs(site["value"].value) <= 1 << 53:
        forms.insert(0, f"F.pad({{0}}, {flat_widths(site['widths'])}, value={{value}})")
    return forms


def strided_slice(site: Site) -> list[str]:
    """PyTorch has no negative step."""
    if not site.result.shape:
        return ["{0}"]
    bounds, steps = site["bounds"], site["steps"] or [1] * len(site["bounds"])
    if backward := [axis for axis, step in enumerate(steps) if step < 0]:
        cut = ", ".join(f"{begin}:{end}" for begin, end in bounds)
        every = ", ".join(f"::{abs(step)}" for step in steps)
        return [f"{{0}}[{cut}].flip({spell(backward)})[{every}]"]
    cuts = [
        f"{begin}:{end}" + f":{step}" * (step > 1)
        for (begin, end), step in zip(bounds, steps, strict=True)
    ]
    forms = [f"{{0}}[{', '.join(cuts)}]"]
    if set(steps) == {1}:
        axes = [(axis, begin, end - begin) for axis, (begin, end) in enumerate(bounds)]
        forms.append("{0}" + "".join(f".narrow{spell(arguments)}" for arguments in axes))
    return forms


def dynamic_slice(site: Site) -> list[str]:
    text = "{0}"
    for axis, (old, new) in enumerate(zip(site.types[0].shape, site.result.shape, strict=True)):
        start = f"{{1}}[{axis}].long().clamp(0, {old - new})"
        text += f".index_select({axis}, {start} + torch.arange({new}, device=device))"
    return [text]


def own_dtype(site: Site) -> str:
    """PyTorch sums integers in int64 unless it is told otherwise."""
    return "" if site.result.is_float else ", dtype={T}"


def reduction(site: Site) -> list[str]:
    op, axes = site.statement.op, site["axes"]
    if not axes:
        return ["{0}"]
    dtype = own_dtype(site) if op in ("sum", "prod") else ""
    name = {"max": "amax", "min": "amin"}.get(op, op)
    forms = [f"{{0}}.{name}({{axes}}, {{keepdims}}{dtype})"]
    if op == "prod":  # it takes one axis, and a second call would round again
        kept = [axis for axis in range(len(site.types[0].shape)) if axis not in axes]
        merged = f"{{0}}.permute({spell(kept + axes)}).flatten({len(kept)})"
        one = f"{{0}}.prod({axes[0]}, {{keepdims}}{dtype})"
        forms = [one if len(axes) == 1 else f"{merged}.prod(-1{dtype}).reshape({{shape}})"]
    if op in ("max", "min") and len(axes) == 1:
        forms.append(f"{{0}}.{op}({axes[0]}, {{keepdims}}).values")
    if op != "logsumexp" and not site.result.shape:
        forms.insert(0, f"torch.{op}({{0}}{dtype})")
    return forms


def matmul(site: Site) -> list[str]:
    if any(x.dtype != site.result.dtype for x in site.types):
        return ["{0}.to({T}) @ {1}.to({T})"]
    a, b = (x.shape for x in site.types)
    name = {(1, 1): "dot", (2, 1): "mv", (2, 2): "mm"}.get((len(a), len(b)))
    forms = ["{0} @ {1}", *[f"torch.{name}({{all}})"] * bool(name)]
    if len(b) == 2:
        forms.append("F.linear({0}, {1}.T)")
    if len(a) > 1 and len(b) > 1:
        forms.append("torch.einsum('...ij,...jk->...ik', {all})")
    return forms


def indices(site: Site) -> tuple[str, str]:
    """In range, since PyTorch raises where we leave the result open: signed, and from the start."""
    size = site.types[0].shape[site["axis"]]
    if not size and 0 not in site.types[1].shape:
        raise Unsupported("PyTorch refuses an index into an empty axis")
    wide = "{1}" if site.types[1].dtype == "i64" else "{1}.long()"
    return f"{wide}.clamp({-size}, {size - 1})", f"({wide} % {max(size, 1)})"


def gather(site: Site) -> list[str]:
    signed, from_start = indices(site)
    forms = [f"{{0}}.index_select({{axis}}, {from_start}.flatten()).reshape({{shape}})"]
    # An index of rank 0 would be read by Python.
    if site.types[1].shape:
        forms.insert(0, "{0}" + at(site["axis"], signed))
    if len(site.types[0].shape) == 2 and site["axis"] == 0:
        forms.append(f"F.embedding({from_start}, {{0}})")
    return forms


def take_along_axis(site: Site) -> list[str]:
    axis, shape, index = site["axis"], site.result.shape, indices(site)[1]
    whole = spell((*shape[:axis], site.types[0].shape[axis], *shape[axis + 1 :]))
    return [
        f"{{0}}.expand({whole}).gather({axis}, {index}.expand({{shape}}))",
        f"torch.take_along_dim({{0}}, {index}, {axis})",
    ]


def scatter(site: Site) -> list[str]:
    axis, index = site["axis"], f"{indices(site)[1]}.flatten()"
    before, after = site.result.shape[:axis], site.result.shape[axis + 1 :]
    flat = spell((*before, math.prod(site.types[1].shape), *after))
    values = f"{{2}}.expand({spell((*before, *site.types[1].shape, *after))}).reshape({flat})"
    each = f"{index}[(...,{' None,' * len(after)})].expand({flat})"
    adds = site.statement.op == "scatter_add"
    forms = [
        f"{{0}}.{site.statement.op}({axis}, {each}, {values})",
        f"{{0}}.index_{'add' if adds else 'copy'}({axis}, {index}, {values})",
    ]
    if axis == 0:
        forms.append(f"{{0}}.index_put(({index},), {values}, accumulate={adds})")
    return forms


def topk(site: Site) -> list[str]:
    """torch.topk promises no order among equal elements, so it gives only the values."""
    order = "{0}.argsort(dim={axis}, descending=True, stable=True).narrow({axis}, 0, {k})"
    return [f"{{0}}.topk({{k}}, {{axis}}).values, {order}"]


def extreme_index(site: Site) -> list[str]:
    op = site.statement.op
    if site.types[0].dtype == "bool":
        return [f"{{0}}.{op[3:]}({{axis}}).indices"]
    return [f"{{0}}.{op}({{axis}})", f"{{0}}.{op[3:]}({{axis}}).indices"]


FIXED = {
    **dict.fromkeys(("contiguous_backward", "copy", "shard"), ("{0}",)),
    "const": (f"torch.full({{shape}}, {{value}}, {ON_DEVICE})",),
    "maximum": ("torch.maximum({all})", "torch.clamp({0}, min={1})"),
    "minimum": ("torch.minimum({all})", "torch.clamp({0}, max={1})"),
    "mulacc": ("{0} * {1} + {2}", "torch.addcmul({2}, {0}, {1})"),
    "cdiv": ("torch.div({0}, {1}, rounding_mode='trunc')",),
    "bitcast": ("{0}.view({T})",),
    "reshape": ("{0}.reshape({shape})",),
    "permute": ("{0}.permute({axes})",),
    "expand": ("{0}.expand({shape})", "torch.broadcast_to({0}, {shape}).clone()"),
    "flip": ("{0}.flip({axes})",),
    "contiguous": ("{0}.contiguous()", "{0}.clone()"),
    "detach": ("{0}.detach()",),
    "stack": ("torch.stack([{all}], {axis})",),
    "concat": ("torch.cat([{all}], {axis})",),
    "cummax": ("{0}.cummax({axis}).values",),
    "sort": ("{0}.sort(dim={axis}, descending={descending}, stable=True).values",),
}
BY_SITE = {
    **dict.fromkeys(METHODS, elementwise),
    **dict.fromkeys(("sum", "prod", "max", "min", "mean", "logsumexp"), reduction),
    **dict.fromkeys(("argmax", "argmin"), extreme_index),
    **dict.fromkeys(("shrink", "slice"), strided_slice),
    **dict.fromkeys(("scatter", "scatter_add"), scatter),
    **dict.fromkeys(
        ("cumsum", "cumprod"),
        lambda site: [f"{{0}}.{site.statement.op}({{axis}}{own_dtype(site)})"],
    ),
    **{
        f.__name__: f
        for f in (where, cast, arange, pad, dynamic_slice, matmul, gather, take_along_axis, topk)
    },
    **LAYERS,
}


def spellings(site: Site) -> list[str]:
    op = site.statement.op
    return list(FIXED[op]) if op in FIXED else BY_SITE[op](site)


OPS = (*FIXED, *BY_SITE)
