"""Each op as a line of tinygrad."""

import inspect
import math

from tinygrad import Tensor

from assay_port import Layout, Literal, Unsupported
from assay_port.source import LONG_NAMES, Form, Site, spell, text_of
from assay_port.symbolic import Size, var_name

# Newer releases give a constant a buffer unless told not to, and it is then never folded.
LAZY = ", buffer=False" if "buffer" in inspect.signature(Tensor.full).parameters else ""
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "floormod": "%", "shl": "<<",
    "shr": ">>", "and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "eq": "==", "ne": "!=",
}  # fmt: skip
TAKES_NUMBERS = {*OPERATORS, "pow", "maximum", "minimum", "cdiv"}
METHODS = """sqrt exp2 log2 sin trunc floor ceil round exp log cos tanh erf sigmoid neg abs relu
    sign contiguous detach contiguous_backward rsqrt tan sinh cosh asin acos atan asinh acosh atanh
    silu softplus"""
DTYPE_NAMES = LONG_NAMES | {"f8e4m3": "fp8e4m3", "f8e5m2": "fp8e5m2"}
# tinygrad does not take these from NumPy, so they travel as their bits.
CARRIERS = {"bf16": "uint16", "f8e4m3": "uint8", "f8e5m2": "uint8"}


def dtype_text(dtype: str) -> str:
    return f"dtypes.{DTYPE_NAMES[dtype]}"


def literal(site: Site, place: int, x: Literal) -> str:
    """A bare number where a user would write one, and else a lazy constant."""
    first = site.statement.operands[0]
    if place == 1 and site.statement.op in TAKES_NUMBERS and not isinstance(first, Literal):
        return spell(x)
    return f"Tensor({spell(x)}, dtype={dtype_text(x.dtype)})"


def view(layout: Layout, shape: tuple[int, ...]) -> str:
    """tinygrad takes no strides. These movements of the storage give that view, with no copy."""
    if not math.prod(shape):
        return f"[{layout.offset}:{layout.offset}].reshape({{shape}})"
    text = f"[{layout.offset}:]" if layout.offset else ""
    length = layout.storage - layout.offset  # of the last axis, which is split again and again
    axes = sorted((a for a in range(len(shape)) if shape[a] > 1), key=lambda a: -layout.strides[a])
    for done, axis in enumerate(axes):
        whole = shape[axis] * layout.strides[axis]
        if whole != length:
            text += f"[..., :{whole}]" if whole < length else f".pad((0, {whole - length}))"
        length = layout.strides[axis]
        text += f".reshape({spell([*(shape[a] for a in axes[: done + 1]), length])})"
    text += "[..., 0]"
    if axes != sorted(axes):
        text += f".permute({spell([axes.index(a) for a in sorted(axes)])})"
    return text if len(axes) == len(shape) else text + ".reshape({shape})"


def buffer(dtype: str, data: str) -> str:
    if carrier := CARRIERS.get(dtype):
        return f"Tensor({data}.view(np.{carrier})).bitcast({dtype_text(dtype)}).realize()"
    return f"Tensor({data}).realize()"


def moves(site: Site) -> str:
    """From an input's buffer to the input. A symbolic axis is the start of a longer one."""
    if layout := site.statement.layout:
        return view(layout, site.result.shape)
    if any(isinstance(size, Size) for size in site.result.shape):
        return f".shrink({spell([(0, size) for size in site.result.shape])})"
    return ""


def source(site: Site) -> str:
    if moves(site) or site.result.dtype in CARRIERS:
        return buffer(site.result.dtype, "{data}") + moves(site)
    return "Tensor({data})" if site.result.shape else "Tensor({data}.reshape(1)).reshape(())"


def same_dtype(form: str) -> Form:
    """tinygrad widens narrow integers as it sums, where ours wrap."""
    return lambda site: form if site.result.is_float else form + ".cast({T})"


def along_axes(form: Form) -> Form:
    def choose(site: Site) -> str:
        return text_of(form, site) if site["axes"] else "{0}"

    return choose


def gelu(site: Site) -> str:
    if site["approximate"]:
        return "{0}.gelu()"
    if "approximate" not in inspect.signature(Tensor.gelu).parameters:
        raise Unsupported("this release has only the approximate gelu")
    return "{0}.gelu('none')"


def cmod(_site: Site) -> str:
    return "{0}.fmod({1})" if hasattr(Tensor, "fmod") else "{0} - {0}.idiv({1}) * {1}"


def padding(site: Site) -> str:
    """Where the two ends differ, tinygrad takes them in one flat list, from the last axis back."""
    if isinstance(site["padding"][0], int):
        return "{padding}"
    return spell([end for pair in reversed(site["padding"]) for end in pair])


def window(form: str) -> Form:
    return lambda site: form.replace("{padding}", padding(site))


def convolution(form: str) -> Form:
    return lambda site: text_of(same_dtype(text_of(window(form), site)), site)


def with_weights(layer: str, *weights: str) -> str:
    """A layer of tinygrad.nn, with the operands after the first as its parameters."""
    given = ", ".join(f"{name}={{{i + 1}}}" for i, name in enumerate(weights))
    return f"(lambda layer: vars(layer).update({given}) or layer({{0}}))(nn.{layer})"


def rms_norm(site: Site) -> str:
    if len(site.types[1].shape) > 1:
        raise Unsupported("RMSNorm takes one axis")
    if site.result.dtype == "f64":
        raise Unsupported("RMSNorm computes in f32")
    return with_weights("RMSNorm({1}.shape[0], {eps})", "weight")


def attention(site: Site) -> str:
    q, k = site.types[0].shape, site.types[1].shape
    has_mask = len(site.types) > 3
    if site["softcap"].value or not math.isclose(site["scale"].value, q[-1] ** -0.5, rel_tol=1e-7):
        raise Unsupported("scaled_dot_product_attention has no softcap, and one scale")
    if has_mask and site["causal"]:
        raise Unsupported("scaled_dot_product_attention takes a mask or is causal, not both")
    options = "{3}" if has_mask else "is_causal={causal}"
    if len(q) > 2 and k[-3] not in (1, q[-3]):
        options += ", enable_gqa=True"
    return f"{{0}}.scaled_dot_product_attention({{1}}, {{2}}, {options})"


def resize(site: Site) -> str:
    options = {
        ("nearest", "asymmetric"): "'nearest'",
        ("nearest", "half_pixel"): "'nearest-exact'",
        ("linear", "half_pixel"): "'linear'",
        ("linear", "align_corners"): "'linear', align_corners=True",
    }.get((site["mode"], site["coordinates"]))
    if not options:
        raise Unsupported(f"interpolate has no {site['mode']} mode with {site['coordinates']}")
    if site["mode"] == "linear" and site.result.dtype == "f64":
        raise Unsupported("interpolate has weights in f32")
    old, new = site.types[0].shape, site.result.shape
    changed = [axis for axis in range(len(new)) if old[axis] != new[axis]]
    return f"{{0}}.interpolate({spell(new[changed[0] :])}, {options})" if changed else "{0}"


def strided_slice(site: Site) -> str:
    steps = ", ".join(f"::{step}" for step in site["steps"])
    return f"{{0}}.shrink({{bounds}})[{steps}]" if steps else "{0}"


def from_start(site: Site) -> str:
    """gather and scatter take no negative index."""
    return f"({{1}}.cast(dtypes.int64) % {max(site.types[0].shape[site['axis']], 1)})"


def take_along_axis(site: Site) -> str:
    axis, shape = site["axis"], site.result.shape
    whole = (*shape[:axis], site.types[0].shape[axis], *shape[axis + 1 :])
    return f"{{0}}.expand({spell(whole)}).gather({axis}, {from_start(site)}.expand({{shape}}))"


def scatter(site: Site) -> str:
    """tinygrad has an index for each update, where we have one for each slice."""
    axis, indices = site["axis"], site.types[1].shape
    before, after = site.result.shape[:axis], site.result.shape[axis + 1 :]
    flat = spell((*before, math.prod(indices), *after))
    line = spell((*[1] * len(before), math.prod(indices), *[1] * len(after)))
    index = f"{from_start(site)}.reshape({line}).expand({flat})"
    values = f"{{2}}.expand({spell((*before, *indices, *after))}).reshape({flat})"
    if site.statement.op == "scatter_add":
        return f"{{0}}.scatter_reduce({axis}, {index}, {values}, 'sum').cast({{T}})"
    return f"{{0}}.scatter({axis}, {index}, {values})"


def matmul(site: Site) -> str:
    """Its own `dtype` widens only the sum, and would leave each product to wrap or overflow."""
    return "{0}.cast({T}).matmul({1}.cast({T}))" if site["dtype"] else "{0}.matmul({1})"


# tinygrad's 2d calls take any number of axes.
WINDOW_FORMS: dict[str, Form] = {
    "conv": convolution("{0}.conv2d({1}, None, {groups}, {stride}, {dilation}, {padding})"),
    "conv_transpose": convolution(
        "{0}.conv_transpose2d({1}, None, {groups}, {stride}, {dilation}, {padding}, "
        "{output_padding})"
    ),
    "maxpool": window("{0}.max_pool2d({kernel}, {stride}, padding={padding})"),
    "avgpool": window(
        "{0}.avg_pool2d({kernel}, {stride}, padding={padding}, count_include_pad=False)"
    ),
}
FORMS: dict[str, Form] = {
    **{op: f"{{0}} {sign} {{1}}" for op, sign in OPERATORS.items()},
    **{op: f"{{0}}.{op}()" for op in METHODS.split()},
    **{op: f"{{0}}.{op}({{1}})" for op in ("pow", "maximum", "minimum", "copysign", "fmod")},
    **{f"{op}{rank}d": form for op, form in WINDOW_FORMS.items() for rank in (1, 2, 3)},
    **{
        op: along_axes(f"{{0}}.{op}({{axes}}, {{keepdims}})")
        for op in ("prod", "max", "min", "mean")
    },
    **{op: f"{{0}}.{op}({{axis}}).cast({{T}})" for op in ("argmax", "argmin")},
    "input": source,
    "var": lambda site: f"Tensor({var_name(site.statement.result)}).cast({{T}})",
    "const": "Tensor.full({shape}, {value}, dtype={T}" + LAZY + ")",
    "arange": lambda site: (
        "Tensor.arange({n}, dtype={T})"
        if site.result.dtype in ("i32", "i64")
        else "Tensor.arange({n}).cast({T})"
    ),
    "recip": "{0}.reciprocal()",
    "mulacc": "{0} * {1} + {2}",
    "cdiv": "{0}.idiv({1})" if hasattr(Tensor, "idiv") else "{0}.div({1}, rounding_mode='trunc')",
    "cmod": cmod,
    "not": "~{0}",
    "where": "{0}.where({1}, {2})",
    "cast": "{0}.cast({T})",
    "bitcast": "{0}.bitcast({T})",
    "reshape": "{0}.reshape({shape})",
    "permute": along_axes("{0}.permute({axes})"),
    "expand": "{0}.expand({shape})",
    "flip": along_axes("{0}.flip({axes})"),
    "pad": lambda site: "{0}.pad({widths}, value={value})" if site.result.shape else "{0}",
    "shrink": "{0}.shrink({bounds})",
    "stack": "Tensor.stack({all}, dim={axis})",
    "concat": "Tensor.cat({all}, dim={axis})",
    "sum": along_axes(same_dtype("{0}.sum({axes}, {keepdims})")),
    "slice": strided_slice,
    "matmul": matmul,
    "gelu": gelu,
    # Without keepdim it takes only one axis.
    "logsumexp": along_axes("{0}.logsumexp({axes}, keepdim=True).reshape({shape})"),
    "log_softmax": "{0}.log_softmax({axis})",
    "rms_norm": rms_norm,
    "layer_norm": with_weights("LayerNorm({1}.shape, {eps})", "weight", "bias"),
    "attention": attention,
    "resize": resize,
    "cumprod": same_dtype("{0}.cumprod({axis})"),
    "cummax": "{0}.cummax({axis})[0]",
    "take_along_axis": take_along_axis,
    "scatter": scatter,
    "scatter_add": scatter,
    # The operands of an op have to share a device, so the value comes back.
    "copy": lambda site: f"{{0}}.to('CPU:{site['device'] + 1}').to(None)",
    "softmax": "{0}.softmax({axis})",
    "cumsum": same_dtype("{0}.cumsum({axis})"),
    "sort": "{0}.sort({axis}, {descending})[0]",
    "topk": "(lambda v, i: (v, i.cast(dtypes.int64)))(*{0}.topk({k}, {axis}))",
    "gather": lambda site: "{0}[" + ":, " * site.statement.arguments["axis"] + "{1}]",
}
